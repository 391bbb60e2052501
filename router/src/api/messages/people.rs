//! What a call asks of people, and what they have done to it, as `skillet.v1` messages.

use skillet_engine::{Answer, ConfirmationRequest, Intervention, Record, Signature};
use skillet_proto::v1;

use super::wire::{text, timestamp};

pub(crate) fn confirmation(record: &Record) -> Option<v1::Confirmation> {
    let ConfirmationRequest { number, asked_at, demand, step, .. } = record.open_confirmation()?;
    let call = &record.call;
    let (skill, version, arguments) = match step {
        Some(step) => (&step.skill.name, step.skill.version.as_ref(), &step.arguments),
        None => (&call.pin.name, Some(&call.pin.version), &call.arguments),
    };
    Some(v1::Confirmation {
        by: demand.by.as_str().into(),
        arguments_json: arguments.as_str().into(),
        expires_at: Some(timestamp(record.deadline())),
        number: *number,
        skill: skill.to_string(),
        version: text(version),
        step: text(step.as_ref().map(|step| &step.path)),
        why: demand.why.clone(),
        asked_at: Some(timestamp(*asked_at)),
    })
}

/// The summary of a call that waits for this confirmation.
pub(crate) fn summary(v1::Confirmation { by, skill, step, .. }: &v1::Confirmation) -> String {
    match step.as_str() {
        "" => format!("Nothing has run yet. `{skill}` waits for the {by}'s confirmation."),
        _ => format!(
            "The call has paused before its step `{step}`: `{skill}` waits for the {by}'s confirmation."
        ),
    }
}

pub(crate) fn intervention(entry: &Intervention) -> v1::Intervention {
    let signed = |action: &str, Signature { by, at, reason }: &Signature| v1::Intervention {
        action: action.into(),
        by: by.clone(),
        at: Some(timestamp(*at)),
        reason: reason.clone(),
        ..Default::default()
    };
    let answered = |action: &str, answer: &Answer| v1::Intervention {
        step: text(answer.step.as_ref()),
        awaited_since: Some(timestamp(answer.asked_at)),
        number: answer.number,
        ..signed(action, &answer.signature)
    };
    match entry {
        Intervention::Confirm(answer) => answered("confirm", answer),
        Intervention::Decline(answer) => answered("decline", answer),
        Intervention::Cancel(signature) => signed("cancel", signature),
        Intervention::Resolve { ticket, opened_at, resolution } => v1::Intervention {
            action: resolution.action.clone(),
            by: resolution.by.clone(),
            at: Some(timestamp(resolution.at)),
            step: text(resolution.step.as_ref()),
            awaited_since: Some(timestamp(*opened_at)),
            reason: resolution.note.clone(),
            number: *ticket,
        },
    }
}
