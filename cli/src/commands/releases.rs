//! `canary`, `promote`, `rollback`, `disable`, `enable`, `history` and `diff`.

use skillet_proto::v1::{self, Action, Audience};

use crate::{
    args::{Canary, Diff, GatedRelease, History, Release},
    report::Report,
    views,
};

/// Returns `None` if neither flag was given, which leaves the canary's audience to the router.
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

/// `details` has the fields of the request that only some actions need.
pub async fn release(flags: Release, action: Action, details: v1::ReleaseRequest) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = v1::ReleaseRequest {
        skill: flags.name,
        action: action.into(),
        reason: flags.reason.unwrap_or_default(),
        // The id makes a retry safe: without one, a rollback that is sent twice could go back two versions.
        request_id: uuid::Uuid::new_v4().to_string(),
        ..details
    };
    Ok(views::releases::released(&client.send(request).await?))
}

pub async fn history(flags: History) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = v1::HistoryRequest { skill: flags.name.unwrap_or_default(), ..Default::default() };
    let listed = client.list(request, flags.limit).await?;
    Ok(views::releases::history(&listed.events, !listed.next_page_token.is_empty()))
}

pub async fn diff(flags: Diff) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = v1::DiffRequest {
        skill: flags.name,
        from: flags.from.unwrap_or_default(),
        to: flags.to.unwrap_or_default(),
    };
    Ok(views::releases::diff(&client.send(request).await?))
}
