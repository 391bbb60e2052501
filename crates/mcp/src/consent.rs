//! Asks the person behind the client to confirm a call. The answer comes beside a tool's arguments, never
//! in them, so a model cannot give it.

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
use skillet_proto::{v1::Invocation, visible_json};

/// For a client of a protocol before 2026-07-28, whose request stays open meanwhile.
const TIME_TO_ANSWER: Duration = Duration::from_secs(600);

pub enum Consent {
    Given,
    Refused,
    /// The call goes on waiting.
    Open,
    /// The client is to ask, and repeat its request with the answer.
    Ask(InputRequiredResult),
}

pub async fn seek(
    call: &Invocation,
    answers: Option<InputResponses>,
    context: &RequestContext<RoleServer>,
) -> Consent {
    let Some(asked) = call.confirmation.as_ref().filter(|asked| asked.by == "caller") else {
        return Consent::Open;
    };
    // An answer counts only for the call that it was asked about.
    let key = format!("confirm-{}", call.invocation_id);
    if let Some(answer) = answers.and_then(|mut answers| answers.remove(&key)) {
        return serde_json::from_value(answer).map_or(Consent::Open, read);
    }
    let declared = context.client_capabilities().and_then(|client| client.elicitation);
    let shows_forms = declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
    let Some(form) = form(call, &asked.arguments_json).filter(|_| shows_forms) else { return Consent::Open };
    if context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
    {
        let requests = [(key, InputRequest::Elicitation(ElicitRequest::new(form)))].into();
        return Consent::Ask(InputRequiredResult::new(Some(requests), Some(call.request_id.clone())));
    }
    context.peer.create_elicitation_with_timeout(form, Some(TIME_TO_ANSWER)).await.map_or(Consent::Open, read)
}

fn form(call: &Invocation, arguments: &str) -> Option<ElicitRequestParams> {
    // Some clients accept a form with no fields by themselves.
    let schema = json!({
        "type": "object",
        "properties": {"confirm": {"type": "boolean", "title": "Run it", "default": false}},
        "required": ["confirm"],
    });
    Some(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!(
            "Run {} {} with these arguments?\n{}",
            call.skill,
            call.version,
            visible_json(arguments)
        ),
        requested_schema: serde_json::from_value(schema).ok()?,
    })
}

fn read(answer: ElicitResult) -> Consent {
    match answer.action {
        ElicitationAction::Accept if answer.content.is_some_and(|form| form["confirm"] == true) => {
            Consent::Given
        }
        ElicitationAction::Accept | ElicitationAction::Decline => Consent::Refused,
        _ => Consent::Open,
    }
}
