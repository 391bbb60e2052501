//! Asks the client's user to confirm a call, by MCP elicitation. The answer is never part of a tool's arguments, so a
//! model cannot give it.

use std::time::Duration;

use rmcp::{
    RoleServer,
    model::{
        ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
        InputRequiredResult, InputResponses, ProtocolVersion,
    },
    service::RequestContext,
};
use serde_json::json;
use skillet_proto::{
    v1::{Confirmation, Invocation},
    visible_json,
};

/// How long the person has to answer. This applies to protocol versions before 2026-07-28, where the request stays open.
const ELICITATION_TIMEOUT: Duration = Duration::from_secs(600);

pub enum Consent {
    /// The user agreed to the request with this number.
    Given(u32),
    Refused,
    /// Nobody answered, so the call keeps waiting.
    Unanswered,
    /// The client must ask its user, and then repeat its request with the answer.
    Ask(InputRequiredResult),
}

pub async fn ask(
    call: &Invocation,
    answers: Option<InputResponses>,
    context: &RequestContext<RoleServer>,
) -> Consent {
    let Some(confirmation) = call.confirmation.as_ref().filter(|it| it.by == "caller") else {
        return Consent::Unanswered;
    };
    // An answer counts only for the request that it was asked about.
    let key = format!("confirm-{}-{}", call.invocation_id, confirmation.number);
    let read = |answer| read(answer, confirmation.number);
    if let Some(answer) = answers.and_then(|mut answers| answers.remove(&key)) {
        return serde_json::from_value(answer).map_or(Consent::Unanswered, read);
    }
    let declared = context.client_capabilities().and_then(|client| client.elicitation);
    let shows_forms = declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
    let Some(form) = form(confirmation).filter(|_| shows_forms) else {
        return Consent::Unanswered;
    };
    if is_stateless(context) {
        let requests = [(key, InputRequest::Elicitation(ElicitRequest::new(form)))].into();
        return Consent::Ask(InputRequiredResult::new(Some(requests), Some(call.request_id.clone())));
    }
    let answer = context.peer.create_elicitation_with_timeout(form, Some(ELICITATION_TIMEOUT)).await;
    answer.map_or(Consent::Unanswered, read)
}

/// Whether the client speaks protocol version 2026-07-28 or later, in which a server sends no requests of its own.
pub fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|it| it.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

fn form(
    Confirmation { skill, version, arguments_json: arguments, .. }: &Confirmation,
) -> Option<ElicitRequestParams> {
    // The form needs a field, because some clients accept an empty form without asking their user.
    let schema = json!({
        "type": "object",
        "properties": {"confirm": {"type": "boolean", "title": "Run it", "default": false}},
        "required": ["confirm"],
    });
    Some(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("Run {skill} {version} with these arguments?\n{}", visible_json(arguments)),
        requested_schema: serde_json::from_value(schema).ok()?,
    })
}

fn read(answer: ElicitResult, number: u32) -> Consent {
    let is_ticked = answer.content.is_some_and(|form| form["confirm"] == true);
    match answer.action {
        ElicitationAction::Accept if is_ticked => Consent::Given(number),
        ElicitationAction::Accept | ElicitationAction::Decline => Consent::Refused,
        _ => Consent::Unanswered,
    }
}
