//! The catalogue.

use axum::{extract::Query, response::Response};
use maud::{Markup, html};
use skillet_proto::v1::{ListSkillsRequest, ListSkillsResponse};

use super::Listing;
use crate::{
    layout::Section,
    parts::{badge, next_page, skill_link},
    visitor::Visitor,
};

pub async fn show(visitor: Visitor, Query(listing): Query<Listing>) -> Response {
    let request = ListSkillsRequest {
        domain: listing.domain.trim().into(),
        page_size: 0,
        page_token: listing.page.clone(),
    };
    let listed = visitor.registry().list_skills(request).await;
    visitor.page(Section::Skills, "Skills", listed.map(|listed| content(&listing, listed.get_ref())))
}

fn content(listing: &Listing, listed: &ListSkillsResponse) -> Markup {
    html! {
        h1 { "Skills" }
        form.row { input name="domain" placeholder="Domain" aria-label="Domain" value=(listing.domain); button { "Filter" } }
        @if listed.skills.is_empty() { div.empty { "No skill is published" @if !listing.domain.is_empty() { " in that domain" } "." } } @else {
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
        (next_page(&[("domain", &listing.domain)], &listed.next_page_token))
    }
}
