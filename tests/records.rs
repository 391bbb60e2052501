//! A call's record fits one message, whatever the call holds.

use crate::support::{guests::Shelf, *};

#[tokio::test]
async fn a_call_with_the_largest_arguments_and_a_long_journal_ends_and_a_larger_one_is_refused() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[]).await;
    // The guest crashes, and logs the operation that it does not know.
    let crash = "{files: [['{{ input.junk }}', '']]}";
    let step = |n| format!("{{name: s{n}, type: skill, config: {{skill: shaky, arguments: {crash}}}}}");
    let steps = Vec::from_iter((0..31).map(step)).join(", ");
    let message = "𠀀".repeat(200);
    let shaky = format!("fallback: [{{type: degrade, action: steady, arguments: {{}}, message: {message}}}]");
    let padded = |kib: usize| {
        let more = "x".repeat(kib << 10);
        format!(
            "input_schema: {{part: string, pad: string, junk: string, more: {{type: string, default: {more}}}}}\n\
             execution: {{steps: [{steps}], output: {{part: '{{{{ input.part }}}}'}}}}"
        )
    };
    let skills = [("steady", ""), ("shaky", &shaky), ("long", &padded(140)), ("longer", &padded(200))];
    api.publish_shelf(&Shelf::with(&skills));

    // JSON spells a control character in six bytes.
    let arguments =
        json!({"part": "p".repeat(255 << 10), "pad": "x".repeat(230 << 10), "junk": "\u{1}".repeat(4000)});
    let ended = api.invoke(call("long", "long", &arguments)).await;
    assert_eq!((ended.state(), ended.steps.len()), (State::Degraded, 62), "{:?}", ended.problem);
    assert!(serde_json::from_str::<Value>(&ended.output_json).unwrap()["part"] == arguments["part"]);
    let cause = &ended.steps[0].problem.as_ref().unwrap().message;
    assert!(cause.chars().count() < 100 && cause.ends_with("more characters)"), "{cause}");

    let refused = api.invoke(call("longer", "longer", &arguments)).await;
    assert_eq!((refused.state(), &*refused.problem().code), (State::Rejected, "REQUEST_TOO_LARGE"));
}
