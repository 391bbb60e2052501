//! A call's record fits in one NATS message, whatever the call holds.

use crate::support::{guests::SkillDir, *};

#[tokio::test]
async fn a_call_with_the_largest_request_and_a_long_journal_ends_and_a_larger_one_is_refused() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[]).await;
    // The guest crashes, and logs the operation that it does not know.
    let crash = "{files: [['{{ input.junk }}', '']]}";
    let step = |n| format!("{{name: s{n}, type: skill, config: {{skill: shaky, arguments: {crash}}}}}");
    let steps = Vec::from_iter((0..31).map(step)).join(", ");
    let message = "𠀀".repeat(200);
    let shaky = format!("fallback: [{{type: degrade, action: steady, arguments: {{}}, message: {message}}}]");
    let long = format!(
        "examples: [weigh the pumpkins]\nresult_summarizer: '{{{{ input.title }}}}'\n\
         execution: {{steps: [{steps}], output: {{part: '{{{{ input.part }}}}'}}}}"
    );
    let calls_bulky = "execution: {steps: [{name: a, type: skill, config: {skill: bulky}}, \
                       {name: b, type: skill, config: {skill: bulky@1.0.0}}]}";
    let skill_dir = SkillDir::with(&[
        ("steady", ""),
        ("shaky", &shaky),
        ("long", &long),
        ("bulky", ""),
        ("wide", calls_bulky),
    ]);
    // A record lists the files of each skill that its call names.
    for (skill, files) in [("bulky", 190), ("wide", 190), ("long", 120)] {
        let instructions = format!("---\nname: {skill}\ndescription: Probes the platform.\n---\nRead on.");
        skill_dir.write(&format!("{skill}/SKILL.md"), instructions);
        (0..files).for_each(|n| skill_dir.write(&format!("{skill}/{n:0240}.md"), "text"));
    }
    api.publish_dir(&skill_dir);

    // JSON encodes a control character in six bytes.
    let costly = |chars| "\u{1}".repeat(chars);
    let arguments = json!({
        "part": "p".repeat(255 << 10), "pad": "x".repeat(240 << 10), "title": costly(2000), "junk": "𠀀".repeat(300),
    });
    let query = format!("weigh the pumpkins {}", costly(16_000));
    let ended = api.invoke(by_query(&query, "long", arguments.clone())).await;
    assert_eq!((ended.state(), ended.steps.len()), (State::Degraded, 62), "{:?}", ended.problem);
    assert!(serde_json::from_str::<Value>(&ended.output_json).unwrap()["part"] == arguments["part"]);
    let cause = &ended.steps[0].problem.as_ref().unwrap().message;
    assert!(cause.chars().count() < 100 && cause.ends_with("more characters)"), "{cause}");

    let refused = api.invoke(call("wide", "wide", &arguments)).await;
    assert_eq!(refused.state(), State::Rejected, "{:?}", refused.problem);
    assert!(refused.problem().message.contains("to store, over the limit"), "{:?}", refused.problem);
}
