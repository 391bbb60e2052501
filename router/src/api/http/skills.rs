//! Finding and describing skills. The handlers' comments go into the OpenAPI document.

use axum::{extract::State, http::StatusCode, response::Response};
use skillet_http_api::{
    Routing, SkillDetails, SkillList,
    requests::{NoQuery, ResourceQuery, RouteRequest, SkillQuery, SkillsQuery},
};
use skillet_proto::v1;

use super::{
    Error,
    extract::{Body, Params, Segment, Sender, json},
    pages::{self, Page},
};
use crate::api::skills::{self, SkillsApi};

/// Find the skills that fit a request
///
/// Ranks the skills for a request in natural language, and says how sure it is. Runs nothing.
#[utoipa::path(
    post,
    path = "/v1/route",
    tag = "skills",
    request_body = RouteRequest,
    responses((status = OK, description = "The routing decision.", body = Routing)),
)]
pub(super) async fn route(
    State(api): State<SkillsApi>,
    Sender { caller, subject }: Sender,
    _: Params<NoQuery>,
    Body(body): Body<RouteRequest>,
) -> Result<Response, Error> {
    Ok(json(StatusCode::OK, &Routing::from(api.route(caller, body.into_message(subject), None).await?)))
}

/// List skills
///
/// Lists the live version of each skill that the caller may use, without its schemas.
#[utoipa::path(
    get,
    path = "/v1/skills",
    tag = "skills",
    params(SkillsQuery),
    responses((status = OK, description = "A page of skills.", body = SkillList)),
)]
pub(super) async fn list_skills(
    State(api): State<SkillsApi>,
    sender: Sender,
    Params(query): Params<SkillsQuery>,
) -> Result<Response, Error> {
    let request = v1::ListSkillsRequest {
        domain: query.domain.unwrap_or_default(),
        page_size: query.page_size.unwrap_or_default(),
        page_token: query.page_token.unwrap_or_default(),
    };
    Ok(json(
        StatusCode::OK,
        &SkillList::from(skills::list_skills(&api.router, &sender.caller, request).await?),
    ))
}

/// Describe a skill
///
/// Returns a skill's description, schemas, limits and versions.
#[utoipa::path(
    get,
    path = "/v1/skills/{name}",
    tag = "skills",
    params(("name" = String, Path, description = "NAME for the live version, or NAME@VERSION."), SkillQuery),
    responses((status = OK, description = "The skill.", body = SkillDetails)),
)]
pub(super) async fn describe_skill(
    State(api): State<SkillsApi>,
    sender: Sender,
    Segment(skill): Segment,
    Params(query): Params<SkillQuery>,
) -> Result<Response, Error> {
    let session_id = query.session_id.unwrap_or_default();
    let request = v1::DescribeRequest { skill, session_id, include_serving: true };
    Ok(json(StatusCode::OK, &SkillDetails::from(api.describe(&sender.caller, request).await?)))
}

/// Read a skill's instructions
///
/// Returns the skill's SKILL.md, or a file beside it, exactly as it was published.
#[utoipa::path(
    get,
    path = "/v1/skills/{name}/resource",
    tag = "skills",
    params(("name" = String, Path, description = "NAME for the live version, or NAME@VERSION."), ResourceQuery),
    responses((status = OK, description = "The file.", content_type = "application/octet-stream")),
)]
pub(super) async fn read_resource(
    State(api): State<SkillsApi>,
    Sender { caller, .. }: Sender,
    Segment(skill): Segment,
    Params(query): Params<ResourceQuery>,
) -> Result<Response, Error> {
    let page = |page: v1::ReadResourceResponse| Page {
        data: page.data,
        next_offset: page.next_offset,
        total_bytes: page.total_bytes,
    };
    let (path, session_id) = (query.path.unwrap_or_default(), query.session_id.unwrap_or_default());
    let mut request = v1::ReadResourceRequest { skill, session_id, path, ..Default::default() };
    let first = api.read_resource(&caller, request.clone()).await?;
    // Later pages name the version, so that a release cannot change the file in between.
    request.skill = format!("{}@{}", request.skill.split('@').next().unwrap_or_default(), first.version);
    let read = move |offset| {
        let (api, caller, request) =
            (api.clone(), caller.clone(), v1::ReadResourceRequest { offset, ..request.clone() });
        async move { api.read_resource(&caller, request).await.map(page) }
    };
    // The type is never the file's own, since a page that a publisher wrote would run with the console's origin.
    Ok(pages::response("application/octet-stream", page(first), read))
}
