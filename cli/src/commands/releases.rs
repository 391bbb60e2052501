//! `canary`, `promote`, `rollback`, `disable`, `enable`, `history` and `diff`.

use skillet_proto::v1::{self, Action, Audience};

use crate::{
    args::{Canary, Diff, GatedRelease, History, Release},
    client::Client,
    report::Report,
    views,
};

/// Absent if the router is to choose.
pub fn audience(percent: Option<f64>, callers: Vec<String>) -> Option<Audience> {
    (percent.is_some() || !callers.is_empty()).then(|| Audience {
        percent: percent.unwrap_or(0.0),
        callers: callers.into_iter().filter(|name| !name.is_empty()).collect(),
    })
}

pub async fn canary(flags: Canary) -> anyhow::Result<Report> {
    let request = v1::ReleaseRequest {
        keep_percent: flags.percent.is_none(),
        keep_callers: flags.caller.is_empty(),
        audience: audience(flags.percent, flags.caller),
        ..Default::default()
    };
    gated(flags.release, Action::Canary, request).await
}

pub async fn gated(
    flags: GatedRelease,
    action: Action,
    details: v1::ReleaseRequest,
) -> anyhow::Result<Report> {
    release(flags.release, action, v1::ReleaseRequest { overrides: flags.overrides, ..details }).await
}

/// `details` has what only some actions need.
pub async fn release(flags: Release, action: Action, details: v1::ReleaseRequest) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request = v1::ReleaseRequest {
        skill: flags.name,
        action: action.into(),
        reason: flags.reason.unwrap_or_default(),
        // So that a rollback which is sent again goes back only once.
        request_id: uuid::Uuid::new_v4().to_string(),
        ..details
    };
    Ok(views::releases::released(
        &client.ask(async || client.registry().release(request.clone()).await).await?,
    ))
}

pub async fn history(flags: History) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let skill = flags.name.unwrap_or_default();
    let (events, more) = client
        .pages(flags.limit, async |page_size, page_token| {
            let page = client
                .registry()
                .history(v1::HistoryRequest {
                    skill: skill.clone(),
                    page_size,
                    page_token,
                    allow_stale: false,
                })
                .await?;
            Ok(page.map(|page| (page.events, page.next_page_token)))
        })
        .await?;
    Ok(views::releases::history(&events, more))
}

pub async fn diff(flags: Diff) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request = v1::DiffRequest {
        skill: flags.name,
        from: flags.from.unwrap_or_default(),
        to: flags.to.unwrap_or_default(),
    };
    Ok(views::releases::diff(&client.ask(async || client.registry().diff(request.clone()).await).await?))
}
