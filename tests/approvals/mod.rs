//! Approval that depends on a call's arguments and on settings, the people who give it, and the record that it leaves.

mod approvers;
mod conditions;
mod history;
mod settings;

use crate::support::*;

const PAY: &str = "effects: irreversible
input_schema: {amount: {type: number, required: true}}
confirm: {by: operator, when: input.amount > settings.LIMIT, expires: 3d}
dependencies: {settings: [LIMIT]}";

/// With a limit of 50, the first and the last step need approval.
const PAYROLL: &str = "execution:
  steps:
    - {name: ann, type: skill, config: {skill: pay, arguments: {amount: '70'}}}
    - {name: bo, type: skill, config: {skill: pay, arguments: {amount: 0.05}}}
    - {name: cy, type: skill, config: {skill: pay, arguments: {amount: 90}}}";

#[track_caller]
fn cli_json(api: &Api, status: i32, words: &[&str]) -> Value {
    api.cli(&[words, &["--json"]].concat()).json(status)
}

#[track_caller]
fn set_limit(api: &Api, value: &str) {
    cli_json(api, 0, &["settings", "set", "LIMIT", value, "--reason", "Policy."]);
}

/// Returns the invocation id of a call that must then wait for confirmation.
async fn waiting_payment(api: &Api, request: v1::InvokeRequest) -> String {
    let waiting = api.invoke(request).await;
    assert_eq!(waiting.state(), State::NeedsConfirmation, "{waiting:?}");
    waiting.invocation_id
}

fn payment(request_id: &str, amount: impl Into<Value>) -> v1::InvokeRequest {
    call("pay", request_id, json!({"amount": amount.into()}))
}
