//! What a call asks of people, and what they have done to it.

use skillet_proto::{
    v1::{Confirmation, Intervention},
    visible_json,
};

use super::format::{clock, optional};

/// Each label with its value, which is empty if the line is to be left out.
pub fn confirmation_details(asked: &Confirmation) -> [(&'static str, String); 4] {
    let step =
        optional(&asked.step).map(|step| format!("{step}, which calls {}@{}", asked.skill, asked.version));
    [
        ("step", step.unwrap_or_default()),
        ("arguments", visible_json(&asked.arguments_json).to_string()),
        ("because", asked.why.clone()),
        ("expires", clock(asked.expires_at)),
    ]
}

/// The command that answers this request, and no later one.
pub fn confirm_command(invocation_id: &str, asked: &Confirmation) -> String {
    match asked.number {
        ..=1 => format!("skillet confirm {invocation_id}"),
        number => format!("skillet confirm {invocation_id} --number {number}"),
    }
}

pub fn intervention_line(Intervention { step, by, at, reason, .. }: &Intervention) -> String {
    let reason = optional(reason).map(|reason| format!(": {reason}")).unwrap_or_default();
    let by = optional(by).map(|by| format!(" by {by}")).unwrap_or_default();
    format!("{step}{by} at {}{reason}", clock(*at)).trim().into()
}
