//! A call's record fits one message, whatever the call holds.

use crate::support::{guests::Shelf, *};

#[tokio::test]
async fn a_call_with_the_largest_arguments_and_a_long_journal_ends_and_a_larger_one_is_refused() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[]).await;
    let step =
        |n| format!("{{name: s{n}, type: skill, config: {{skill: shaky, arguments: {{fail: true}}}}}}");
    let steps = Vec::from_iter((0..31).map(step)).join(", ");
    let shaky = format!(
        "fallback: [{{type: degrade, action: steady, arguments: {{}}, message: {}}}]",
        "𠀀".repeat(2000)
    );
    let long = format!("execution: {{steps: [{steps}], output: {{part: '{{{{ input.part }}}}'}}}}");
    let padded =
        format!("input_schema: {{pad: string, more: {{type: string, default: {}}}}}", "x".repeat(200 << 10));
    api.publish_shelf(&Shelf::with(&[
        ("steady", ""),
        ("shaky", &shaky),
        ("long", &long),
        ("padded", &padded),
    ]));

    let arguments = json!({"part": "p".repeat(255 << 10), "pad": "x".repeat(256 << 10)});
    let ended = api.invoke(call("long", "long", &arguments)).await;
    assert_eq!((ended.state(), ended.steps.len()), (State::Degraded, 62), "{:?}", ended.problem);
    assert_eq!(ended.output_json, json!({"part": arguments["part"]}).to_string());

    let refused = api.invoke(call("padded", "padded", json!({"pad": "x".repeat(511 << 10)}))).await;
    assert_eq!((refused.state(), &*refused.problem().code), (State::Rejected, "REQUEST_TOO_LARGE"));
}
