//! `route`, `explain`, `invoke`, `get`, `confirm` and `cancel`, against a router.

use std::time::Duration;

use skillet_engine::InvocationId;
use skillet_proto::v1::{
    self, Invocation, State, cancel_request, confirm_request, get_invocation_request, invoke_request,
    read_output_request,
};
use skillet_router::grpc::wire::duration;
use skillet_skill::{Code, Problem};
use tokio::time::Instant;

use crate::{
    args::{Cancel, Confirm, Explain, Get, Invoke, Route},
    client::Client,
    report::{Exit, Report},
    views,
};

/// A wait is made in spells of this length, to tell of a ticket when it opens.
const SPELL: Duration = Duration::from_secs(2);

pub async fn route(flags: Route) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.place.server).await?;
    let request = v1::RouteRequest {
        query: flags.query,
        limit: flags.limit,
        include_skills: false,
        session_id: flags.session.unwrap_or_default(),
        domains: flags.scope.domains,
        context: flags.scope.context.unwrap_or_default(),
        extract_arguments: flags.extract,
    };
    Ok(views::routing::report(&client.ask(async || client.skills().route(request.clone()).await).await?))
}

pub async fn explain(flags: Explain) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request = v1::GetRouteRequest { route_id: flags.route_id };
    Ok(views::routing::stored(client.ask(async || client.skills().get_route(request.clone()).await).await?))
}

pub async fn invoke(flags: Invoke) -> anyhow::Result<Report> {
    // Made here, not by the router, so that a retry is the same call.
    let request_id = flags.request_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let invoked = async {
        let request = v1::InvokeRequest {
            target: flags
                .name
                .clone()
                .map(invoke_request::Target::Skill)
                .or(flags.query.clone().map(invoke_request::Target::Query)),
            arguments_json: flags.arguments.text()?,
            request_id: request_id.clone(),
            session_id: flags.session.clone().unwrap_or_default(),
            deadline: flags.deadline.and_then(duration),
            wait: None,
            domains: flags.scope.domains.clone(),
            context: flags.scope.context.clone().unwrap_or_default(),
            route_id: flags.route_id.clone().unwrap_or_default(),
        };
        let client = Client::connect(&flags.place.server).await?;
        let until = Instant::now() + if flags.no_wait { Duration::ZERO } else { flags.result.timeout };
        let call = client
            .ask(async || {
                client.skills().invoke(v1::InvokeRequest { wait: time_left(until), ..request.clone() }).await
            })
            .await?;
        let until = if call.state() == State::NeedsConfirmation { Instant::now() } else { until };
        complete(&client, call, until, flags.result.full).await
    };
    Ok(match invoked.await {
        Ok(call) => accepted(&call, flags.no_wait),
        Err(problem) => views::invocation::refused(&request_id, problem),
    })
}

pub async fn confirm(flags: Confirm) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let id = confirm_request::Id::InvocationId(find(&client, &flags.id).await?.invocation_id);
    let request = v1::ConfirmRequest { id: Some(id), wait: None };
    let call = client.ask(async || client.skills().confirm(request.clone()).await).await?;
    let until = Instant::now() + if flags.no_wait { Duration::ZERO } else { flags.result.timeout };
    Ok(accepted(&complete(&client, call, until, flags.result.full).await?, flags.no_wait))
}

fn accepted(call: &Invocation, no_wait: bool) -> Report {
    let report = views::invocation::report(call);
    if no_wait && report.exit == Exit::StillWaiting { Report { exit: Exit::Done, ..report } } else { report }
}

pub async fn get(flags: Get) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let until = Instant::now() + if flags.wait { flags.result.timeout } else { Duration::ZERO };
    let call = complete(&client, find(&client, &flags.id).await?, until, flags.result.full).await?;
    Ok(views::invocation::report(&call))
}

pub async fn cancel(flags: Cancel) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request = v1::CancelRequest {
        id: Some(cancel_request::Id::InvocationId(find(&client, &flags.id).await?.invocation_id)),
    };
    let call = client.ask(async || client.skills().cancel(request.clone()).await).await?;
    let report = views::invocation::report(&call);
    Ok(match call.state() {
        State::Cancelled => Report { exit: Exit::Done, ..report },
        State::AwaitingHuman => {
            Report { complaint: "Not cancelled: only its ticket can end this call.".into(), ..report }
        }
        _ => Report {
            exit: Exit::Failed,
            complaint: "Not cancelled: the call had already finished.".into(),
            ..report
        },
    })
}

/// Any text can be a request id, even one that looks like an invocation id.
pub(super) async fn find(client: &Client, id: &str) -> Result<Invocation, Problem> {
    if InvocationId::parse(id).is_some() {
        match fetch(client, get_invocation_request::Id::InvocationId(id.into()), Instant::now()).await {
            Err(problem) if problem.code == Code::INVOCATION_NOT_FOUND => {}
            found => return found,
        }
    }
    fetch(client, get_invocation_request::Id::RequestId(id.into()), Instant::now()).await
}

async fn fetch(
    client: &Client,
    id: get_invocation_request::Id,
    until: Instant,
) -> Result<Invocation, Problem> {
    client
        .ask(async || {
            client
                .skills()
                .get_invocation(v1::GetInvocationRequest {
                    id: Some(id.clone()),
                    wait: time_left(until),
                    include_arguments: false,
                })
                .await
        })
        .await
}

/// Waits for the result, through a router's restart too, and reads all of its output if asked.
async fn complete(
    client: &Client,
    mut call: Invocation,
    until: Instant,
    full: bool,
) -> Result<Invocation, Problem> {
    let mut announced = String::new();
    while views::invocation::is_waiting(&call) && Instant::now() < until {
        if call.state() == State::AwaitingHuman && announced != call.ticket_id {
            announced.clone_from(&call.ticket_id);
            tracing::info!("waiting for a person; see `skillet tickets show {announced}`");
        }
        let id = get_invocation_request::Id::InvocationId(call.invocation_id.clone());
        call = Invocation { replayed: call.replayed, ..fetch(client, id, until).await? };
    }
    if full && call.shortened.take().is_some() {
        call.output_json.clear();
        let mut next = Some(0);
        while let Some(offset) = next {
            let request = v1::ReadOutputRequest {
                id: Some(read_output_request::Id::InvocationId(call.invocation_id.clone())),
                offset,
                limit: u32::MAX,
            };
            let page = client.ask(async || client.skills().read_output(request.clone()).await).await?;
            call.output_json.push_str(&page.text);
            next = page.next_offset;
        }
    }
    Ok(call)
}

fn time_left(until: Instant) -> Option<prost_types::Duration> {
    duration(until.saturating_duration_since(Instant::now()).min(SPELL))
}
