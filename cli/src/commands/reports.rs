//! `stats`, `invocations` and `golden`.

use serde_json::{Value, json};
use skillet_proto::v1;

use crate::{
    args::{Golden, Invocations, Stats},
    report::Report,
    text_file, views,
};

pub async fn stats(flags: Stats) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request =
        v1::StatsRequest { skill: flags.name.unwrap_or_default(), since: flags.since.map(timestamp) };
    let with_steps = !request.skill.is_empty();
    Ok(views::reports::stats(&client.send(request).await?, with_steps))
}

pub async fn invocations(flags: Invocations) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let filter = v1::ListInvocationsRequest {
        skill: flags.skill.unwrap_or_default(),
        states: flags.state.into_iter().map(Into::into).collect(),
        caller: flags.caller.unwrap_or_default(),
        since: flags.since.map(timestamp),
        until: flags.until.map(timestamp),
        ..Default::default()
    };
    let listed = client.list(filter, flags.limit).await?;
    Ok(views::reports::invocations(&listed.invocations, !listed.next_page_token.is_empty()))
}

pub async fn golden(flags: Golden) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    if let Some(path) = &flags.set {
        let request = v1::SetGoldenSetRequest {
            lines: text_file::read(path)?,
            reason: flags.reason.unwrap_or_default(),
        };
        let requests = client.send(request).await?.requests;
        return Ok(Report::done(
            json!({"requests": requests}),
            format!("Each publish now replays these {requests} requests."),
        ));
    }
    let set = client.send(v1::GetGoldenSetRequest {}).await?;
    let cases: Vec<Value> = set.lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let stderr = if cases.is_empty() {
        "The golden set is empty. Fill it with `skillet golden --set FILE`."
    } else {
        ""
    };
    Ok(Report {
        stderr: stderr.into(),
        ..Report::done(json!({"requests": set.requests, "cases": cases}), set.lines)
    })
}

fn timestamp(at: jiff::Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: at.as_second(), nanos: at.subsec_nanosecond() }
}
