//! `list`, `show`, `stats`, `invocations` and `golden`.

use serde_json::{Value, json};
use skillet_client::Client;
use skillet_proto::v1;

use crate::{args, files, report::Report, views};

pub async fn list(client: Client, flags: args::List) -> anyhow::Result<Report> {
    let request = v1::ListSkillsRequest { domain: flags.domain.unwrap_or_default(), ..Default::default() };
    Ok(views::skills::list(&client.list_all(request).await?))
}

pub async fn show(client: Client, flags: args::Show) -> anyhow::Result<Report> {
    let request = v1::DescribeRequest {
        skill: flags.name,
        include_serving: true,
        session_id: flags.session.unwrap_or_default(),
    };
    Ok(views::skills::show(client.send(request).await?))
}

pub async fn stats(client: Client, flags: args::Stats) -> anyhow::Result<Report> {
    let request =
        v1::StatsRequest { skill: flags.name.unwrap_or_default(), since: flags.since.map(timestamp) };
    let with_steps = !request.skill.is_empty();
    Ok(views::reports::stats(&client.send(request).await?, with_steps))
}

pub async fn invocations(client: Client, flags: args::Invocations) -> anyhow::Result<Report> {
    let filter = v1::ListInvocationsRequest {
        skill: flags.skill.unwrap_or_default(),
        states: flags.state.into_iter().map(Into::into).collect(),
        caller: flags.caller.unwrap_or_default(),
        subject: flags.subject,
        as_staff: true,
        since: flags.since.map(timestamp),
        until: flags.until.map(timestamp),
        ..Default::default()
    };
    let listed = client.list(filter, flags.limit).await?;
    Ok(views::reports::invocations(&listed))
}

pub async fn golden(client: Client, flags: args::Golden) -> anyhow::Result<Report> {
    if let Some(path) = &flags.set {
        let (lines, reason) = (files::read(path)?, flags.reason.unwrap_or_default());
        let requests = client.send(v1::SetGoldenSetRequest { lines, reason }).await?.requests;
        let text = format!("Each publish now replays these {requests} requests.");
        return Ok(Report::done(json!({"requests": requests}), text));
    }
    let set = client.send(v1::GetGoldenSetRequest {}).await?;
    let cases: Vec<Value> = set.lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let report = Report::done(json!({"requests": set.requests, "cases": cases}), set.lines);
    let hint = "The golden set is empty. Fill it with `skillet golden --set FILE`.";
    Ok(if cases.is_empty() { report.with_stderr(hint) } else { report })
}

fn timestamp(at: jiff::Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: at.as_second(), nanos: at.subsec_nanosecond() }
}
