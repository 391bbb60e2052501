//! `route`, `explain`, `invoke`, `get`, `confirm` and `cancel`, against a router.

use std::time::Duration;

use skillet_client::Client;
use skillet_proto::v1::{self, Invocation, State, cancel_request, confirm_request, invoke_request::Target};
use skillet_skill::Problem;
use tokio::time::Instant;

use crate::{
    args::{Cancel, Confirm, Explain, Get, Invoke, ResultFlags, Route},
    report::{Exit, Report},
    views,
};

pub async fn route(flags: Route) -> anyhow::Result<Report> {
    let client = flags.source.server.connect().await?;
    let request = v1::RouteRequest {
        query: flags.query,
        limit: flags.limit,
        include_skills: false,
        session_id: flags.session.unwrap_or_default(),
        domains: flags.scope.domains,
        context: flags.scope.context.unwrap_or_default(),
        extract_arguments: flags.extract,
    };
    Ok(views::routing::report(&client.send(request).await?))
}

pub async fn explain(flags: Explain) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    Ok(views::routing::stored(client.send(v1::GetRouteRequest { route_id: flags.route_id }).await?))
}

pub async fn invoke(flags: Invoke) -> anyhow::Result<Report> {
    // The id is made here and not by the router, so that a retry is the same call.
    let request_id = flags.request_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let invoked = async {
        let request = v1::InvokeRequest {
            target: flags.name.clone().map(Target::Skill).or(flags.query.clone().map(Target::Query)),
            arguments_json: flags.arguments.text()?,
            request_id: request_id.clone(),
            session_id: flags.session.clone().unwrap_or_default(),
            deadline: flags.deadline.and_then(|deadline| deadline.try_into().ok()),
            wait: None,
            domains: flags.scope.domains.clone(),
            context: flags.scope.context.clone().unwrap_or_default(),
            route_id: flags.route_id.clone().unwrap_or_default(),
        };
        let client = flags.source.server.connect().await?;
        let deadline = flags.result.deadline(!flags.no_wait);
        let call = client.invoke(request, deadline).await?;
        let deadline = if call.state() == State::NeedsConfirmation { Instant::now() } else { deadline };
        flags.result.fetch(&client, call, deadline).await
    };
    Ok(match invoked.await {
        Ok(call) => accepted(&call, flags.no_wait),
        Err(problem) => views::invocation::refused(&request_id, problem),
    })
}

pub async fn confirm(flags: Confirm) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let id = confirm_request::Id::InvocationId(client.find_call(&flags.id).await?.invocation_id);
    let call = client.send(v1::ConfirmRequest { id: Some(id), wait: None }).await?;
    let call = flags.result.fetch(&client, call, flags.result.deadline(!flags.no_wait)).await?;
    Ok(accepted(&call, flags.no_wait))
}

pub async fn get(flags: Get) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let deadline = flags.result.deadline(flags.wait);
    let call = client.find_call(&flags.id).await?;
    Ok(views::invocation::report(&flags.result.fetch(&client, call, deadline).await?))
}

pub async fn cancel(flags: Cancel) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let id = cancel_request::Id::InvocationId(client.find_call(&flags.id).await?.invocation_id);
    let call = client.send(v1::CancelRequest { id: Some(id) }).await?;
    let report = views::invocation::report(&call);
    let (exit, stderr) = match call.state() {
        State::Cancelled => (Exit::Done, ""),
        State::AwaitingHuman => (report.exit, "Not cancelled: only its ticket can end this call."),
        _ => (Exit::Failed, "Not cancelled: the call had already finished."),
    };
    Ok(Report { exit, stderr: stderr.into(), ..report })
}

/// With `--no-wait`, a call that was accepted and has not finished counts as success.
fn accepted(call: &Invocation, no_wait: bool) -> Report {
    let report = views::invocation::report(call);
    if no_wait && report.exit == Exit::StillWaiting { Report { exit: Exit::Done, ..report } } else { report }
}

impl ResultFlags {
    fn deadline(&self, waits: bool) -> Instant {
        Instant::now() + if waits { self.timeout } else { Duration::ZERO }
    }

    /// Waits for the call's result until `deadline`, and with `--full` reads all of its output.
    async fn fetch(
        &self,
        client: &Client,
        call: Invocation,
        deadline: Instant,
    ) -> Result<Invocation, Problem> {
        let on_ticket = |id: &str| tracing::info!("waiting for a person; see `skillet tickets show {id}`");
        let mut call = client.wait(call, deadline, on_ticket).await?;
        if self.full {
            client.read_whole_output(&mut call).await?;
        }
        Ok(call)
    }
}
