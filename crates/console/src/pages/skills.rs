//! The list of published skills.

use axum::{extract::Query, response::Response};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{ListSkillsRequest, ListSkillsResponse};

use crate::{
    layout::Section,
    visitor::Visitor,
    widgets::{badge, next_page, skill_link},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    domain: String,
    page: String,
}

pub async fn show(visitor: Visitor, Query(filter): Query<Filter>) -> Response {
    let request = ListSkillsRequest {
        domain: filter.domain.trim().into(),
        page_size: 0,
        page_token: filter.page.clone(),
    };
    let listed = visitor.send(request).await;
    visitor.page(Section::Skills, "Skills", listed.map(|listed| content(&filter, &listed)))
}

fn content(filter: &Filter, listed: &ListSkillsResponse) -> Markup {
    html! {
        h1 { "Skills" }
        form.row { input name="domain" placeholder="Domain" aria-label="Domain" value=(filter.domain); button { "Filter" } }
        @if listed.skills.is_empty() { div.empty { "No skill is published" @if !filter.domain.is_empty() { " in that domain" } "." } } @else {
            table {
                tr { th { "Skill" } th { "Domain" } th { "Live" } th { "Canary" } th { "Description" } }
                @for skill in &listed.skills {
                    tr {
                        td { (skill_link(&skill.name)) @if skill.disabled { " " (badge("disabled")) } @if skill.internal { " " (badge("internal")) } }
                        td { (skill.domain) }
                        td { (skill.version) }
                        td { @if !skill.canary_version.is_empty() { span.badge.warn { (skill.canary_version) } } }
                        td.muted { (skill.description) }
                    }
                }
            }
        }
        (next_page(&[("domain", &filter.domain)], &listed.next_page_token))
    }
}
