use std::{sync::Arc, time::Duration};

use skillet_engine::{InvocationId, Target};
use skillet_proto::v1::{
    self, cancel_request, get_invocation_request, invoke_request, read_output_request, skills_server::Skills,
};
use skillet_skill::{Code, Problem, Retry};
use tokio::time::Instant;
use tonic::{Request, Response, Status};

use super::{status::from_problem, wire};
use crate::{ANONYMOUS, Router, accept, calls::not_found, router::interrupted};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const DEFAULT_CANDIDATES: u32 = 5;
const MOST_CANDIDATES: u32 = 50;
const DEFAULT_PAGE_BYTES: u32 = 256 << 10;
const MOST_PAGE_BYTES: u32 = 1 << 20;

pub(super) struct Service(pub Arc<Router>);

type Answer<T> = Result<Response<T>, Status>;

/// Each request has a type of its own for the same pair of ids.
macro_rules! invocation_id {
    ($request:ident, $id:expr) => {
        match $id {
            Some($request::Id::InvocationId(id)) => InvocationId::parse(id).ok_or_else(not_found),
            Some($request::Id::RequestId(id)) => Ok(InvocationId::of(ANONYMOUS, id)),
            None => Err(invalid("No call is named.", "Set `invocation_id` or `request_id`.")),
        }
        .map_err(from_problem)
    };
}

#[tonic::async_trait]
impl Skills for Service {
    async fn route(&self, request: Request<v1::RouteRequest>) -> Answer<v1::RouteResponse> {
        let request = request.into_inner();
        let limit = if request.limit == 0 { DEFAULT_CANDIDATES } else { request.limit.min(MOST_CANDIDATES) };
        let routing = self.0.route(request.query, limit as usize).await.map_err(from_problem)?;
        Ok(Response::new(wire::routing(routing, request.include_skills)))
    }

    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Answer<v1::DescribeResponse> {
        let catalogue = &self.0.catalogue;
        let stored = catalogue.resolve(&request.get_ref().skill).await.map_err(from_problem)?;
        let manifest = catalogue.manifest(&stored).await.map_err(|error| from_problem(error.into()))?;
        let history = catalogue.history(&stored.pin.name);
        let versions = history.versions.iter().map(|(version, stored)| {
            wire::version(&stored.pin, stored.published_at, history.live.as_ref() == Some(version))
        });
        Ok(Response::new(v1::DescribeResponse {
            skill: Some(wire::skill(&manifest)),
            versions: versions.collect(),
        }))
    }

    async fn invoke(&self, request: Request<v1::InvokeRequest>) -> Answer<v1::Invocation> {
        let answer_by = answer_by(&request, request.get_ref().wait, DEFAULT_WAIT);
        let mut request = request.into_inner();
        let unnamed = request.request_id.is_empty();
        if unnamed {
            request.request_id = uuid::Uuid::new_v4().to_string();
        }
        let request_id = request.request_id.clone();
        let invoked = async {
            let (answer_by, request) = (answer_by?, call_request(request)?);
            let wakeups =
                self.0.store.ledger.listen(&InvocationId::of(&request.caller, &request.request_id)).await;
            // tonic drops this handler when the caller gives up, which must not part a record from its job.
            let router = self.0.clone();
            let accepted =
                tokio::spawn(async move { router.accept(request).await }).await.map_err(interrupted)??;
            let record = self
                .0
                .wait(accepted.record, wakeups, answer_by.saturating_duration_since(Instant::now()))
                .await;
            Ok::<_, Problem>(wire::invocation(record, accepted.replayed))
        };
        let not_about_the_call =
            [Code::REQUEST_ID_CONFLICT, Code::OVERLOADED, Code::UNAVAILABLE, Code::DATA_UNREADABLE];
        match invoked.await {
            Ok(invocation) => Ok(Response::new(invocation)),
            Err(problem) if unnamed && problem.code == Code::UNAVAILABLE => {
                let fix = format!(
                    "The outcome is unknown. Send the request again with the request_id {request_id}."
                );
                Err(from_problem(Problem { fix, ..problem }))
            }
            Err(problem) if not_about_the_call.contains(&problem.code) => Err(from_problem(problem)),
            Err(problem) => Ok(Response::new(wire::rejected(request_id, problem))),
        }
    }

    async fn get_invocation(&self, request: Request<v1::GetInvocationRequest>) -> Answer<v1::Invocation> {
        let answer_by = answer_by(&request, request.get_ref().wait, Duration::ZERO).map_err(from_problem)?;
        let id = invocation_id!(get_invocation_request, &request.get_ref().id)?;
        let wakeups = self.0.store.ledger.listen(&id).await;
        let record = self.0.find(&id).await.map_err(from_problem)?.record;
        let record = self.0.wait(record, wakeups, answer_by.saturating_duration_since(Instant::now())).await;
        Ok(Response::new(wire::invocation(record, false)))
    }

    async fn read_output(&self, request: Request<v1::ReadOutputRequest>) -> Answer<v1::ReadOutputResponse> {
        let request = request.into_inner();
        let id = invocation_id!(read_output_request, &request.id)?;
        let limit =
            if request.limit == 0 { DEFAULT_PAGE_BYTES } else { request.limit.clamp(4, MOST_PAGE_BYTES) };
        let page = self.0.read_output(&id, request.offset, limit.into()).await.map_err(from_problem)?;
        Ok(Response::new(v1::ReadOutputResponse {
            text: page.text,
            next_offset: page.next_offset,
            total_bytes: page.total_bytes,
        }))
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Answer<v1::Invocation> {
        let id = invocation_id!(cancel_request, &request.get_ref().id)?;
        Ok(Response::new(wire::invocation(self.0.cancel(&id).await.map_err(from_problem)?, false)))
    }
}

fn call_request(request: v1::InvokeRequest) -> Result<accept::Request, Problem> {
    let target = match request.target {
        Some(invoke_request::Target::Skill(skill)) => Target::Skill(skill),
        Some(invoke_request::Target::Query(query)) => Target::Query(query),
        None => return Err(invalid("Nothing is named to run.", "Set `skill` or `query`.")),
    };
    Ok(accept::Request {
        caller: ANONYMOUS.into(),
        request_id: request.request_id,
        session_id: Some(request.session_id).filter(|id| !id.is_empty()),
        target,
        arguments: request.arguments_json,
        deadline: duration("deadline", request.deadline)?,
    })
}

/// When to stop waiting. That is before the RPC's own deadline, at which tonic would answer
/// CANCELLED and the caller would not learn that the call was accepted.
fn answer_by<T>(
    request: &Request<T>,
    wait: Option<prost_types::Duration>,
    default: Duration,
) -> Result<Instant, Problem> {
    let wait = duration("wait", wait)?.unwrap_or(default).min(Duration::from_secs(24 * 3600));
    let rpc_timeout =
        request.metadata().get("grpc-timeout").and_then(|value| grpc_timeout(value.to_str().ok()?));
    let in_time = rpc_timeout.map(|timeout| timeout - (timeout / 5).min(Duration::from_secs(1)));
    Ok(Instant::now() + in_time.map_or(wait, |in_time| wait.min(in_time)))
}

fn grpc_timeout(header: &str) -> Option<Duration> {
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let nanoseconds = match unit {
        "H" => 3_600_000_000_000,
        "M" => 60_000_000_000,
        "S" => 1_000_000_000,
        "m" => 1_000_000,
        "u" => 1_000,
        "n" => 1,
        _ => return None,
    };
    Duration::from_nanos(nanoseconds).checked_mul(amount.parse().ok()?)
}

fn duration(field: &str, value: Option<prost_types::Duration>) -> Result<Option<Duration>, Problem> {
    value
        .map(Duration::try_from)
        .transpose()
        .map_err(|_| invalid(&format!("`{field}` is negative."), "Leave it out, or use a positive time."))
}

fn invalid(message: &str, fix: &str) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
}
