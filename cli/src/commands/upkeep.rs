//! `stats`, `invocations` and `golden`.

use serde_json::{Value, json};
use skillet_proto::v1;
use skillet_router::grpc::wire::timestamp;

use crate::{
    args::{Golden, Invocations, Stats},
    client::Client,
    report::Report,
    text_file, views,
};

pub async fn stats(flags: Stats) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request =
        v1::StatsRequest { skill: flags.name.unwrap_or_default(), since: flags.since.map(timestamp) };
    let stats = client.ask(async || client.registry().stats(request.clone()).await).await?;
    Ok(views::upkeep::stats(&stats, !request.skill.is_empty()))
}

pub async fn invocations(flags: Invocations) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let filter = v1::ListInvocationsRequest {
        skill: flags.skill.unwrap_or_default(),
        states: flags.state.into_iter().map(Into::into).collect(),
        caller: flags.caller.unwrap_or_default(),
        since: flags.since.map(timestamp),
        until: flags.until.map(timestamp),
        ..Default::default()
    };
    let (calls, more) = client
        .pages(flags.limit, async |page_size, page_token| {
            let page = client
                .skills()
                .list_invocations(v1::ListInvocationsRequest { page_size, page_token, ..filter.clone() })
                .await?;
            Ok(page.map(|page| (page.invocations, page.next_page_token)))
        })
        .await?;
    Ok(views::upkeep::invocations(&calls, more))
}

pub async fn golden(flags: Golden) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    if let Some(path) = &flags.set {
        let request = v1::SetGoldenSetRequest {
            lines: text_file::read(path)?,
            reason: flags.reason.unwrap_or_default(),
        };
        let requests =
            client.ask(async || client.registry().set_golden_set(request.clone()).await).await?.requests;
        return Ok(Report::done(
            json!({"requests": requests}),
            format!("Each publish now replays these {requests} requests."),
        ));
    }
    let set = client.ask(async || client.registry().get_golden_set(v1::GetGoldenSetRequest {}).await).await?;
    let cases: Vec<Value> = set.lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let complaint = if cases.is_empty() {
        "The golden set is empty. Fill it with `skillet golden --set FILE`."
    } else {
        ""
    };
    Ok(Report {
        complaint: complaint.into(),
        ..Report::done(json!({"requests": set.requests, "cases": cases}), set.lines)
    })
}
