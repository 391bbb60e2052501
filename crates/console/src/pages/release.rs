//! Promoting and rolling back: a page that says what would change, and the form that does it.

use axum::{
    Form,
    extract::{Path, Query},
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{Action, DiffRequest, DiffResponse, HistoryRequest, ReleaseRequest, ReleaseResponse};
use tonic::Status;

use super::skill;
use crate::{
    layout::Section,
    visitor::{Visitor, http_status},
    widgets::{self, json, with_code},
};

/// The form carries the version, role and revision that the page showed, so the router refuses a request from a stale page.
#[derive(Deserialize)]
pub struct ReleaseForm {
    action: String,
    version: String,
    role: String,
    revision: u64,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    request_id: String,
}

pub async fn review(visitor: Visitor, Path(name): Path<String>, Query(form): Query<ReleaseForm>) -> Response {
    let shown = async {
        let request = ReleaseRequest { dry_run: true, ..form.request(&name) };
        let planned = visitor.send(request).await?;
        if planned.event.is_none() {
            return Err(Status::failed_precondition("There is nothing to change."));
        }
        content(&visitor, &form, &planned).await
    };
    match shown.await {
        Ok(content) => visitor.page(Section::Skills, &name, Ok(content)),
        Err(status) => refused(&visitor, name, &status).await,
    }
}

pub async fn apply(visitor: Visitor, Path(name): Path<String>, Form(form): Form<ReleaseForm>) -> Response {
    match visitor.send(form.request(&name)).await {
        Ok(_) => visitor.back(),
        Err(status) => refused(&visitor, name, &status).await,
    }
}

async fn refused(visitor: &Visitor, name: String, status: &Status) -> Response {
    (http_status(status), skill::page(visitor, name, Some(status)).await).into_response()
}

impl ReleaseForm {
    fn action(&self) -> Action {
        Action::from_str_name(&self.action)
            .filter(|action| matches!(action, Action::Promote | Action::Rollback))
            .unwrap_or_default()
    }

    fn request(&self, name: &str) -> ReleaseRequest {
        ReleaseRequest {
            skill: format!("{name}@{}", self.version),
            action: self.action().into(),
            reason: self.reason.clone(),
            expected_role: self.role.clone(),
            expected_revision: Some(self.revision),
            request_id: self.request_id.clone(),
            ..Default::default()
        }
    }
}

async fn content(visitor: &Visitor, form: &ReleaseForm, planned: &ReleaseResponse) -> Result<Markup, Status> {
    let ReleaseResponse { name, versions, .. } = planned;
    let live = versions.iter().find(|it| it.live).cloned().unwrap_or_default();
    let (headline, next) = match form.action() {
        Action::Promote => {
            (format!("Promote {}", form.version), versions.iter().find(|it| it.version == form.version))
        }
        _ if form.version != live.version => (format!("Withdraw the canary {}", form.version), None),
        _ => {
            let target = versions.iter().find(|it| it.rollback_target);
            (format!("Roll {} back to {}", live.version, target.map_or("", |it| &it.version)), target)
        }
    };
    let consequences = match next {
        None => html! { p { "Its sessions return to " (live.version) ", which stays live." } },
        Some(next) => {
            let request =
                DiffRequest { skill: name.clone(), from: live.version.clone(), to: next.version.clone() };
            let diff = visitor.send(request).await?;
            let request = HistoryRequest { skill: format!("{name}@{}", next.version), ..Default::default() };
            let events = visitor.send(request).await?.events;
            html! {
                p { "Every call that names no version will get " b { (next.version) } " in place of " (live.version) "." }
                p { (next.version) " " (skill::roles(next)) (skill::risks(next, &live, &events)) }
                @for canary in versions.iter().filter(|it| it.canary.is_some() && it.version != next.version) {
                    p { "The canary " (canary.version) " will be withdrawn." }
                }
                @for event in &events {
                    @for gate in &event.overrides {
                        div.problem {
                            b { (event.by) " overrode " (gate.name) } ": " (event.reason)
                            @for finding in &gate.findings { p { (with_code(finding)) } }
                        }
                    }
                }
                (changes(&diff))
            }
        }
    };
    Ok(html! {
        h1 { (name) ": " (headline) "?" }
        form.card method="post" action={ "/console/skills/" (name) } {
            (consequences)
            input type="hidden" name="action" value=(form.action);
            input type="hidden" name="version" value=(form.version);
            input type="hidden" name="role" value=(form.role);
            input type="hidden" name="revision" value=(form.revision);
            input type="hidden" name="request_id" value=(uuid::Uuid::new_v4());
            (widgets::no_default_button())
            // This button is on the right and the buttons that lead here are on the left, so a double click cannot press it.
            div.row {
                input name="reason" placeholder="Reason, for the history" aria-label="Reason";
                button.primary { (headline) }
            }
        }
        p { a href={ "/console/skills/" (name) } { "Leave it as it is" } }
    })
}

fn changes(diff: &DiffResponse) -> Markup {
    html! {
        @for what in &diff.breaks { div.problem { b { "Can break callers" } ": " (with_code(what)) } }
        @if !diff.fields.is_empty() {
            table {
                tr { th { "Field" } th { (diff.from) } th { (diff.to) } }
                @for field in &diff.fields {
                    tr {
                        td { code { (field.path) } }
                        @for side in [&field.before_json, &field.after_json] { td { @if !side.is_empty() { (json(side)) } } }
                    }
                }
            }
        }
        @for file in &diff.files {
            p { code { (file.path) } " " (match (file.before_bytes, file.after_bytes) { (None, _) => "is added.", (_, None) => "is removed.", _ => "is changed." }) }
            @if !file.patch.is_empty() { details { summary { "Changes" } pre { (file.patch) } } }
        }
    }
}
