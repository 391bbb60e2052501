//! `canary`, `promote`, `rollback`, `disable`, `enable`, `history` and `diff`.

use skillet_client::Client;
use skillet_proto::v1::{self, Action, Audience, ReleaseRequest};

use crate::{args, network::Server, report::Report, views};

/// Returns `None` if neither flag was given, which leaves the canary's audience to the router.
pub fn audience(percent: Option<f64>, callers: Vec<String>) -> Option<Audience> {
    (percent.is_some() || !callers.is_empty()).then(|| Audience {
        percent: percent.unwrap_or(0.0),
        callers: callers.into_iter().filter(|name| !name.is_empty()).collect(),
    })
}

impl args::Release {
    pub fn request(self, action: Action) -> ReleaseRequest {
        ReleaseRequest {
            skill: self.name,
            action: action.into(),
            reason: self.reason.unwrap_or_default(),
            // The id makes a retry safe: without one, a rollback that is sent twice could go back two versions.
            request_id: uuid::Uuid::new_v4().to_string(),
            ..Default::default()
        }
    }
}

impl args::GatedRelease {
    pub fn request(self, action: Action) -> ReleaseRequest {
        ReleaseRequest { overrides: self.overrides, ..self.release.request(action) }
    }
}

impl args::Canary {
    pub fn request(self) -> ReleaseRequest {
        ReleaseRequest {
            keep_percent: self.percent.is_none(),
            keep_callers: self.caller.is_empty(),
            audience: audience(self.percent, self.caller),
            ..self.release.request(Action::Canary)
        }
    }
}

pub async fn release(server: Server, request: ReleaseRequest) -> anyhow::Result<Report> {
    Ok(views::releases::released(&server.connect().await?.send(request).await?))
}

pub async fn history(client: Client, flags: args::History) -> anyhow::Result<Report> {
    let request = v1::HistoryRequest { skill: flags.name.unwrap_or_default(), ..Default::default() };
    let listed = client.list(request, flags.limit).await?;
    Ok(views::releases::history(&listed.events, !listed.next_page_token.is_empty()))
}

pub async fn diff(client: Client, flags: args::Diff) -> anyhow::Result<Report> {
    let (from, to) = (flags.from.unwrap_or_default(), flags.to.unwrap_or_default());
    Ok(views::releases::diff(&client.send(v1::DiffRequest { skill: flags.name, from, to }).await?))
}
