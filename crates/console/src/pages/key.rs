//! One business key: who holds it, and the form that releases it.

use axum::{
    Form,
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{GetKeyRequest, Key, ReleaseKeyRequest};
use tonic::Status;

use crate::{
    layout::Section,
    visitor::{Visitor, http_status},
    widgets::{self, key_url, skill_link, time},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KeyName {
    skill: String,
    key: String,
}

#[derive(Deserialize)]
pub struct ReleaseForm {
    /// The holder that the page showed.
    holder: String,
    reason: String,
}

pub async fn show(visitor: Visitor, Query(name): Query<KeyName>) -> Response {
    page(&visitor, &name, None).await
}

pub async fn release(
    visitor: Visitor,
    Query(name): Query<KeyName>,
    Form(form): Form<ReleaseForm>,
) -> Response {
    let released = async {
        let Key { skill, key, invocation_id, releases, .. } = visitor.send(name.request()).await?;
        if invocation_id != form.holder {
            return Err(Status::aborted("Not released: the key has changed since this page was loaded."));
        }
        // A form that is sent twice has the same id, and so releases the key once.
        let request_id = format!("console/{invocation_id}/{}", releases.len());
        visitor.send(ReleaseKeyRequest { key, skill, reason: form.reason, request_id }).await
    };
    match released.await {
        Ok(key) => Redirect::to(&key_url(&key.skill, &key.key)).into_response(),
        Err(status) => {
            let code = if status.code() == tonic::Code::Aborted {
                StatusCode::CONFLICT
            } else {
                http_status(&status)
            };
            (code, page(&visitor, &name, Some(&status)).await).into_response()
        }
    }
}

impl KeyName {
    fn request(&self) -> GetKeyRequest {
        GetKeyRequest { key: self.key.clone(), skill: self.skill.clone() }
    }
}

async fn page(visitor: &Visitor, name: &KeyName, refusal: Option<&Status>) -> Response {
    let key = visitor.send(name.request()).await;
    visitor.page(Section::Calls, "Key", key.map(|key| content(&key, refusal)))
}

fn content(key: &Key, refusal: Option<&Status>) -> Markup {
    let call = |id: &str| html! { a href={ "/console/calls/" (id) } { (id) } };
    let is_held = !key.invocation_id.is_empty();
    html! {
        h1 { code { (key.key) } " " (widgets::badge(&key.state)) }
        @if let Some(status) = refusal { (widgets::refusal(status)) }
        dl {
            dt { "Skill" } dd { (skill_link(&key.skill)) }
            @if is_held { dt { "Held by" } dd { (call(&key.invocation_id)) " since " (time(key.at)) } }
            @if !key.done_steps.is_empty() { dt { "Done, and repeated after a release" } dd { (key.done_steps.join(", ")) } }
            @if key.expires_at.is_some() { dt { "Expires" } dd { (time(key.expires_at)) } }
            @for release in &key.releases {
                dt { "Released" }
                dd { "by " (release.by) ", " (time(release.at)) ", from " (call(&release.invocation_id)) ": " (release.reason) }
            }
        }
        @if is_held {
            form.card method="post" {
                (widgets::no_default_button())
                h3 { "Let the work be done again" }
                input type="hidden" name="holder" value=(key.invocation_id);
                label { "Reason, kept with the key" input name="reason" maxlength="1000" required; }
                button name="action" value="release" { "Release the key" }
            }
        }
    }
}
