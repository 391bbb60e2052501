//! The routers that a drill talks to.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::anyhow;
use skillet_proto::{
    Connection,
    v1::{
        self, faults_client::FaultsClient, fleet_client::FleetClient, get_invocation_request::Id,
        skills_client::SkillsClient, tickets_client::TicketsClient,
    },
};
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Response, Status};
use tonic_types::StatusExt;

/// A frozen router never answers.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// Within that, so that a router that is well has answered.
pub(crate) const WAIT: prost_types::Duration = prost_types::Duration { seconds: 1, nanos: 500_000_000 };
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Fleet {
    pub routers: Vec<Connection>,
    /// The same as another caller, where the drill has one.
    pub stranger: Option<Connection>,
    pub patience: Duration,
    turn: AtomicUsize,
}

impl Fleet {
    pub fn new(routers: Vec<Connection>, stranger: Option<Connection>, patience: Duration) -> Self {
        Self { routers, stranger, patience, turn: AtomicUsize::new(0) }
    }

    pub fn router(&self, number: usize) -> Connection {
        self.routers[number % self.routers.len()].clone()
    }

    /// Asks each router in turn, until one has an answer that is no outage.
    pub async fn ask<T, F>(&self, rpc: impl Fn(Connection) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let give_up = Instant::now() + self.patience;
        loop {
            let answer = timeout(self.patience, rpc(self.router(self.turn.fetch_add(1, Relaxed)))).await;
            match answer.unwrap_or_else(|_| Err(Status::unavailable("no answer"))) {
                Err(status) if is_passing(&status) && Instant::now() < give_up => sleep(RETRY_PAUSE).await,
                answer => return answer.map(Response::into_inner),
            }
        }
    }

    /// `None` if there is no such call.
    pub async fn get(&self, request_id: &str) -> anyhow::Result<Option<v1::Invocation>> {
        match self.ask(|router| get(router, Id::RequestId(request_id.into()))).await {
            Err(status) if code(&status) == "INVOCATION_NOT_FOUND" => Ok(None),
            answer => answer.map(Some).map_err(told),
        }
    }

    pub async fn ticket(&self, invocation_id: &str) -> anyhow::Result<v1::Ticket> {
        let id = || Some(v1::get_ticket_request::Id::InvocationId(invocation_id.into()));
        let get =
            async |router| TicketsClient::new(router).get_ticket(v1::GetTicketRequest { id: id() }).await;
        self.ask(get).await.map_err(told)
    }

    pub async fn close_ticket(&self, ticket_id: &str) -> anyhow::Result<()> {
        let request = v1::ResolveTicketRequest {
            ticket_id: ticket_id.into(),
            resolution: Some(v1::resolve_ticket_request::Resolution::Fail("It was part of a drill.".into())),
            note: "closed by `skillet drill`".into(),
        };
        match self.ask(async |router| TicketsClient::new(router).resolve_ticket(request.clone()).await).await
        {
            Err(status) if code(&status) != "TICKET_CLOSED" => Err(told(status)),
            _ => Ok(()),
        }
    }

    pub async fn hits(&self, fault_id: &str) -> anyhow::Result<Vec<String>> {
        let get = async |router| {
            FaultsClient::new(router).get_fault(v1::GetFaultRequest { fault_id: fault_id.into() }).await
        };
        Ok(self.ask(get).await.map_err(told)?.hit_invocation_ids)
    }

    pub async fn end_fault(&self, fault_id: &str) -> anyhow::Result<()> {
        let end = async |router| {
            FaultsClient::new(router).end_fault(v1::EndFaultRequest { fault_id: fault_id.into() }).await
        };
        self.ask(end).await.map(drop).map_err(told)
    }

    pub async fn jobs(&self) -> anyhow::Result<u64> {
        let pools =
            self.ask(async |router| FleetClient::new(router).list_pools(v1::ListPoolsRequest {}).await).await;
        Ok(pools.map_err(told)?.pools.iter().map(|pool| pool.jobs).sum())
    }
}

pub(crate) async fn invoke(
    router: Connection,
    request: v1::InvokeRequest,
) -> Result<Response<v1::Invocation>, Status> {
    promptly(SkillsClient::new(router).invoke(request)).await
}

pub(crate) async fn get(router: Connection, id: Id) -> Result<Response<v1::Invocation>, Status> {
    let request = v1::GetInvocationRequest { id: Some(id), wait: None, include_arguments: false };
    promptly(SkillsClient::new(router).get_invocation(request)).await
}

/// Until the call ends, or a short while.
pub(crate) async fn wait(router: Connection, request_id: &str) -> Result<Response<v1::Invocation>, Status> {
    let id = Some(Id::RequestId(request_id.into()));
    promptly(SkillsClient::new(router).get_invocation(v1::GetInvocationRequest {
        id,
        wait: Some(WAIT),
        include_arguments: false,
    }))
    .await
}

async fn promptly<T>(rpc: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
    timeout(ANSWER_TIMEOUT, rpc).await.unwrap_or_else(|_| Err(Status::unavailable("no answer")))
}

/// The problem's code; empty if the error is not a router's own.
pub(crate) fn code(status: &Status) -> String {
    status.get_details_error_info().map(|info| info.reason).unwrap_or_default()
}

fn is_passing(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::ResourceExhausted) || code(status).is_empty()
}

pub(crate) fn told(status: Status) -> anyhow::Error {
    anyhow!("{}", status.message())
}

/// Asks until `check` gives something, or time runs out.
pub(crate) async fn until<T, F: Future<Output = Option<T>>>(
    patience: Duration,
    check: impl Fn() -> F,
) -> Option<T> {
    let give_up = Instant::now() + patience;
    loop {
        match check().await {
            None if Instant::now() < give_up => sleep(RETRY_PAUSE).await,
            found => return found,
        }
    }
}
