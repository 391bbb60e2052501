//! Making, reading, confirming and cancelling calls. The handlers' comments go into the OpenAPI document.

use axum::{
    extract::State,
    http::{HeaderMap, HeaderValue, StatusCode, header::LOCATION},
    response::Response,
};
use skillet_engine::InvocationId;
use skillet_http_api::{
    Invocation, InvocationList, Selection,
    requests::{
        CallQuery, CancelRequest, ConfirmRequest, GetQuery, InvocationsQuery, InvokeRequest, NoQuery,
        SelectionQuery,
    },
};
use skillet_proto::v1;
use skillet_skill::{Code, Problem};
use utoipa::IntoParams;

use super::{
    Error,
    events::{self, Follower},
    extract::{Body, Params, Segment, Sender, json},
    pages::{self, Page},
};
use crate::{api::skills::SkillsApi, calls::Wait, problems::invalid};

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only documents the path")]
struct CallPath {
    /// The call's invocation id or request id, or `-` to give `request_id` in the query.
    id: String,
}

/// Call a skill
///
/// Accepts a call and waits for its result. It is safe to repeat with the same Idempotency-Key. With
/// `Accept: text/event-stream`, the call is sent as an event each time that it changes.
#[utoipa::path(
    post,
    path = "/v1/invoke",
    tag = "calls",
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, description = "The call's request_id.")),
    request_body = InvokeRequest,
    responses(
        (status = OK, description = "The call has ended, or was rejected. See its state.", body = Invocation),
        (status = ACCEPTED, description = "The call is unfinished.", body = Invocation),
    ),
)]
pub(super) async fn invoke(
    State(api): State<SkillsApi>,
    Sender { caller, subject }: Sender,
    _: Params<NoQuery>,
    headers: HeaderMap,
    Body(body): Body<InvokeRequest>,
) -> Result<Response, Error> {
    let mut request = body.into_message(&headers, subject.clone())?;
    if !events::are_wanted(&headers) {
        return Ok(respond(api.invoke(caller, request, None).await?));
    }
    let wait = request.wait.replace(Default::default()).and_then(|wait| wait.try_into().ok());
    let call = api.invoke(caller, request, None).await?;
    Ok(Follower { api, headers, subject, wait }.follow(call))
}

/// List calls
///
/// Lists calls without their arguments and outputs, the most recently changed first.
#[utoipa::path(
    get,
    path = "/v1/invocations",
    tag = "calls",
    params(InvocationsQuery),
    responses((status = OK, description = "A page of calls.", body = InvocationList)),
)]
pub(super) async fn list_invocations(
    State(api): State<SkillsApi>,
    Sender { caller, subject }: Sender,
    Params(query): Params<InvocationsQuery>,
) -> Result<Response, Error> {
    let page = api.list_invocations(caller, query.into_message(subject)?).await?;
    Ok(json(StatusCode::OK, &InvocationList::from(page)))
}

/// Get a call
///
/// Returns a call as it stands, or waits for its result. With `Accept: text/event-stream`, the call is sent as an event
/// each time that it changes.
#[utoipa::path(
    get,
    path = "/v1/invocations/{id}",
    tag = "calls",
    params(CallPath, GetQuery),
    responses(
        (status = OK, description = "The call has ended.", body = Invocation),
        (status = ACCEPTED, description = "The call is unfinished.", body = Invocation),
    ),
)]
pub(super) async fn get_invocation(
    State(api): State<SkillsApi>,
    sender: Sender,
    Segment(id): Segment,
    Params(query): Params<GetQuery>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let id = find(&api, &sender, id, query.request_id).await?;
    let Sender { caller, subject } = sender;
    let is_followed = events::are_wanted(&headers);
    let request = v1::GetInvocationRequest {
        id: Some(v1::get_invocation_request::Id::InvocationId(id)),
        wait: query.wait.filter(|_| !is_followed).map(Into::into),
        include_arguments: query.include_arguments.unwrap_or_default(),
        subject: subject.clone(),
    };
    let call = api.get_invocation(caller, request, None).await?;
    let wait = query.wait.map(|wait| wait.0);
    Ok(if is_followed { Follower { api, headers, subject, wait }.follow(call) } else { respond(call) })
}

/// Read a call's whole output
///
/// Returns the output itself, however large it is.
#[utoipa::path(
    get,
    path = "/v1/invocations/{id}/output",
    tag = "calls",
    params(CallPath, CallQuery),
    responses((status = OK, description = "The output.", body = serde_json::Value)),
)]
pub(super) async fn read_output(
    State(api): State<SkillsApi>,
    sender: Sender,
    Segment(id): Segment,
    Params(query): Params<CallQuery>,
) -> Result<Response, Error> {
    let id =
        Some(v1::read_output_request::Id::InvocationId(find(&api, &sender, id, query.request_id).await?));
    let read = move |offset| {
        let (api, Sender { caller, subject }) = (api.clone(), sender.clone());
        let request =
            v1::ReadOutputRequest { id: id.clone(), offset, limit: u32::MAX, subject, ..Default::default() };
        async move {
            let page = api.read_output(caller, request).await?;
            Ok(Page { data: page.text.into(), next_offset: page.next_offset, total_bytes: page.total_bytes })
        }
    };
    Ok(pages::response("application/json", read(0).await?, read))
}

/// Select from a call's output
///
/// Returns one page of what a JSONPath selects from the stored output.
#[utoipa::path(
    get,
    path = "/v1/invocations/{id}/selection",
    tag = "calls",
    params(CallPath, SelectionQuery),
    responses((status = OK, description = "A page of the selection.", body = Selection)),
)]
pub(super) async fn select_output(
    State(api): State<SkillsApi>,
    sender: Sender,
    Segment(id): Segment,
    Params(query): Params<SelectionQuery>,
) -> Result<Response, Error> {
    let request = v1::ReadOutputRequest {
        id: Some(v1::read_output_request::Id::InvocationId(find(&api, &sender, id, query.request_id).await?)),
        offset: query.offset.unwrap_or_default(),
        limit: query.limit.unwrap_or_default(),
        path: Some(query.path.unwrap_or_default()),
        session_id: query.session_id.unwrap_or_default(),
        subject: sender.subject,
    };
    Ok(json(StatusCode::OK, &Selection::from(api.read_output(sender.caller, request).await?)))
}

/// Confirm a call
///
/// Answers one request for confirmation. This stands for a person's consent, so never offer it to a model as a tool.
#[utoipa::path(
    post,
    path = "/v1/invocations/{id}/confirm",
    tag = "calls",
    params(CallPath, CallQuery),
    request_body = Option<ConfirmRequest>,
    responses(
        (status = OK, description = "The call has ended.", body = Invocation),
        (status = ACCEPTED, description = "The call is unfinished.", body = Invocation),
    ),
)]
pub(super) async fn confirm(
    State(api): State<SkillsApi>,
    sender: Sender,
    Segment(id): Segment,
    Params(query): Params<CallQuery>,
    Body(body): Body<ConfirmRequest>,
) -> Result<Response, Error> {
    let request = v1::ConfirmRequest {
        id: Some(v1::confirm_request::Id::InvocationId(find(&api, &sender, id, query.request_id).await?)),
        wait: body.wait.map(Into::into),
        reason: body.reason.unwrap_or_default(),
        number: body.number.unwrap_or_default(),
        subject: sender.subject,
    };
    Ok(respond(api.confirm(sender.caller, request, None).await?))
}

/// Cancel a call
///
/// Ends a call that has no result yet. If irreversible work is in progress or in doubt, the call gets a ticket instead.
#[utoipa::path(
    post,
    path = "/v1/invocations/{id}/cancel",
    tag = "calls",
    params(CallPath, CallQuery),
    request_body = Option<CancelRequest>,
    responses(
        (status = OK, description = "The call has ended.", body = Invocation),
        (status = ACCEPTED, description = "The call waits for a person or a verifier.", body = Invocation),
    ),
)]
pub(super) async fn cancel(
    State(api): State<SkillsApi>,
    sender: Sender,
    Segment(id): Segment,
    Params(query): Params<CallQuery>,
    Body(body): Body<CancelRequest>,
) -> Result<Response, Error> {
    let request = v1::CancelRequest {
        id: Some(v1::cancel_request::Id::InvocationId(find(&api, &sender, id, query.request_id).await?)),
        reason: body.reason.unwrap_or_default(),
        subject: sender.subject,
    };
    Ok(respond(api.cancel(sender.caller, request).await?))
}

/// Returns the invocation id of the call that a URL names. Any text can be a request id, even one that looks like an
/// invocation id, so the request id is tried last.
async fn find(
    api: &SkillsApi,
    sender: &Sender,
    id: String,
    request_id: Option<String>,
) -> Result<String, Problem> {
    let (calls, caller) = (&api.router.calls, sender.caller.clone().acting_for(sender.subject.clone())?);
    let request_id = match (request_id, InvocationId::parse(&id)) {
        (Some(request_id), _) if id == "-" => request_id,
        (Some(_), _) => {
            return Err(invalid("The call is named twice.", "With `request_id`, write `-` as the id."));
        }
        (None, Some(parsed)) => match calls.get(&caller, &parsed, Wait::default()).await {
            Err(missing) if missing.code == Code::INVOCATION_NOT_FOUND => id,
            found => return found.map(|_| id),
        },
        (None, None) => id,
    };
    Ok(calls.own_call(&api.authenticator.access, &caller, &request_id).await?.to_string())
}

fn respond(call: v1::Invocation) -> Response {
    if !call.state().is_unfinished() {
        return json(StatusCode::OK, &Invocation::from(call));
    }
    let location = HeaderValue::try_from(format!("/v1/invocations/{}", call.invocation_id));
    let mut response = json(StatusCode::ACCEPTED, &Invocation::from(call));
    response.headers_mut().extend(location.map(|location| (LOCATION, location)));
    response
}
