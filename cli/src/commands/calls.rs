//! `invoke`, `get`, `confirm` and `cancel`, against a router.

use std::time::Duration;

use skillet_client::Client;
use skillet_proto::v1::{
    self, Invocation, State, cancel_request, confirm_request, invoke_request::Target, read_output_request,
};
use skillet_skill::Problem;
use tokio::time::Instant;

use super::transfers::FileStore;
use crate::{
    args,
    report::{Exit, Report},
    views,
};

pub async fn invoke(flags: args::Invoke) -> Report {
    // The id is made here and not by the router, so that a retry is the same call.
    let request_id = flags.request_id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let invoked = async {
        let client = flags.subject.bind(flags.source.server.connect().await?);
        let request = v1::InvokeRequest {
            target: flags.name.map(Target::Skill).or(flags.query.map(Target::Query)),
            arguments_json: flags.arguments.text(FileStore::Router(&client)).await?,
            credentials: flags.credentials.for_request()?,
            request_id: request_id.clone(),
            session_id: flags.session.unwrap_or_default(),
            deadline: flags.deadline.and_then(|deadline| deadline.try_into().ok()),
            wait: None,
            context: flags.scope.context(),
            domains: flags.scope.domains,
            route_id: flags.route_id.unwrap_or_default(),
            ..Default::default()
        };
        let deadline = flags.result.deadline(!flags.no_wait);
        let mut call = client.invoke(request, deadline).await?;
        if call.confirmation.is_none() {
            call = flags.result.fetch(&client, call, deadline).await?;
        }
        let mut answered = 0;
        while let Some(number) = asked(&call).filter(|number| flags.yes && *number > answered) {
            answered = number;
            call = match flags.result.confirm(&client, &call, number, String::new(), deadline).await {
                Ok(confirmed) => confirmed,
                // The call was accepted and someone else may confirm it, so it is not reported as rejected.
                Err(problem) => return Ok(views::invocation::report(&call).and_failure(problem)),
            };
        }
        Ok(FileStore::Router(&client)
            .save_files(&call, &flags.result.files, accepted(&call, flags.no_wait))
            .await)
    };
    invoked.await.unwrap_or_else(|problem| views::invocation::refused(&request_id, problem))
}

pub async fn confirm(client: Client, flags: args::Confirm) -> anyhow::Result<Report> {
    let args::Confirm { id, number, reason, no_wait, subject, result } = flags;
    let client = subject.bind(client);
    let call = client.find_call(&id).await?;
    if let Some(open) = asked(&call).filter(|open| *open != number) {
        let stderr =
            format!("Not confirmed: the call waits for its confirmation number {open}, not {number}.");
        return Ok(views::invocation::report(&call).with_stderr(stderr));
    }
    let call =
        result.confirm(&client, &call, number, reason.unwrap_or_default(), result.deadline(!no_wait)).await?;
    Ok(FileStore::Router(&client).save_files(&call, &result.files, accepted(&call, no_wait)).await)
}

pub async fn get(client: Client, flags: args::Get) -> anyhow::Result<Report> {
    let client = flags.subject.bind(client);
    let deadline = flags.result.deadline(flags.wait);
    let call = client.find_call(&flags.id).await?;
    let call = flags.result.fetch(&client, call, deadline).await?;
    // A call with no output is shown as it is, since its state or its problem says why.
    let Some(path) = flags.path.filter(|_| !call.output_json.is_empty()) else {
        let report = views::invocation::report(&call);
        return Ok(FileStore::Router(&client).save_files(&call, &flags.result.files, report).await);
    };
    let id = read_output_request::Id::InvocationId(call.invocation_id.clone());
    let page = client.select_output(id, &path, flags.offset.unwrap_or(0), 0).await?;
    Ok(views::selection::report(&call, &path, page))
}

pub async fn cancel(client: Client, flags: args::Cancel) -> anyhow::Result<Report> {
    let client = flags.subject.bind(client);
    let id = cancel_request::Id::InvocationId(client.find_call(&flags.id).await?.invocation_id);
    let call = client
        .send(v1::CancelRequest { id: Some(id), reason: flags.reason.unwrap_or_default(), subject: None })
        .await?;
    let report = views::invocation::report(&call);
    let (exit, stderr) = match call.state() {
        State::Cancelled => (Exit::Done, ""),
        State::AwaitingHuman => (report.exit, "Not cancelled: only its ticket can end this call."),
        _ => (Exit::Failed, "Not cancelled: the call had already finished."),
    };
    Ok(Report { exit, stderr: stderr.into(), ..report })
}

/// The number of the request for confirmation that the call waits on.
fn asked(call: &Invocation) -> Option<u32> {
    call.confirmation.as_ref().map(|confirmation| confirmation.number)
}

/// With `--no-wait`, a call that was accepted and has not finished counts as success.
fn accepted(call: &Invocation, no_wait: bool) -> Report {
    let report = views::invocation::report(call);
    if no_wait && report.exit == Exit::StillWaiting { Report { exit: Exit::Done, ..report } } else { report }
}

impl args::ResultFlags {
    fn deadline(&self, waits: bool) -> Instant {
        Instant::now() + if waits { self.timeout } else { Duration::ZERO }
    }

    /// Confirms, and waits for the call's result or its next request for confirmation.
    async fn confirm(
        &self,
        client: &Client,
        call: &Invocation,
        number: u32,
        reason: String,
        until: Instant,
    ) -> Result<Invocation, Problem> {
        let id = Some(confirm_request::Id::InvocationId(call.invocation_id.clone()));
        let call = client.send(v1::ConfirmRequest { id, number, reason, ..Default::default() }).await?;
        if asked(&call) > Some(number) { Ok(call) } else { self.fetch(client, call, until).await }
    }

    /// Waits for the call's result up to `until`, and with `--full` reads all of its output.
    async fn fetch(&self, client: &Client, call: Invocation, until: Instant) -> Result<Invocation, Problem> {
        let on_ticket = |id: &str| tracing::info!("waiting for a person; see `skillet tickets show {id}`");
        let mut call = client.wait(call, until, on_ticket).await?;
        if self.full {
            client.read_whole_output(&mut call).await?;
        }
        Ok(call)
    }
}
