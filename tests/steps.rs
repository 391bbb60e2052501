//! Composite skills: what their steps can read, what publishing refuses, and what runs again after a crash.

use std::collections::HashSet;

use crate::support::{
    guests::{self, SkillDir},
    openai::{ScriptedModel, say},
    *,
};

const NASTY: &str = "{{ 7*7 }} <b>'; drop table";

fn calls(skill: &str) -> String {
    format!("execution: {{steps: [{{name: it, type: skill, config: {{skill: {skill}}}}}]}}\n")
}

#[test]
fn a_steps_misspelt_argument_is_refused_if_the_called_skill_inherits_effects() {
    let inner = format!("input_schema: {{dry_run: {{type: boolean}}}}\n{}", calls("write"));
    let outer = "execution: {steps: [{name: it, type: skill, config: {skill: inner, arguments: {{ input.passed }}}}]}";
    for (effects, status) in [("none", 0), ("idempotent", 1)] {
        let write = format!("effects: {effects}");
        let skill_dir = SkillDir::with(&[("write", &write), ("inner", &inner), ("outer", outer)]);
        let ran = skill_dir.run(status, "outer", json!({"passed": {"dry_rnu": true}}), &[]);
        assert_eq!(ran["problem"]["code"] == "PARAM_INVALID", status == 1, "{ran}");
    }
}

#[test]
fn steps_run_in_series_in_parallel_and_by_choice_and_see_only_what_they_are_handed() {
    let tour = "execution:
  steps:
    - name: both
      type: parallel
      config:
        steps:
          - {name: left, type: skill, config: {skill: echo, arguments: {text: {{ input.text }}, absent: {{ input.absent }}}}}
          - {name: right, type: component, config: {component: echo.wasm, params: {price: {{ input.price }}}}}
    - name: pick
      type: choice
      config:
        cases:
          - when: input.price > 100
            steps: [{name: dear, type: render_template, config: {template: page.html}}]
        default: [{name: cheap, type: custom_script, config: {script: scripts/free.rs}}]
  output: {left: {{ steps.left.arguments }}, right: {{ steps.both.right.arguments }}, picked: {{ steps.pick }}, dear: {{ steps.dear }}}";
    let skill_dir = SkillDir::with(&[("echo", ""), ("tour", tour)]);
    skill_dir.write("echo/skill.wasm", guests::probe());
    skill_dir.write("tour/echo.wasm", guests::probe());
    skill_dir.write("tour/page.html", "\u{feff}<p>{{ steps.left.arguments.text }}\r\n{{ input.price }}</p>");
    std::fs::create_dir(skill_dir.0.path().join("tour/scripts")).unwrap();
    skill_dir.write("tour/scripts/free.rs", r#"fn main() { println!("\"free\""); }"#);
    Output::of(&mut skillet(&["build", "--json", skill_dir.root()])).json(0);

    let input: Value =
        serde_json::from_str(&format!(r#"{{"text": "{NASTY}", "price": 199.90, "private": 1}}"#)).unwrap();
    let done = skill_dir.run(0, "tour", input.clone(), &[]);
    let page = "<p>{{ 7*7 }} &lt;b&gt;&#x27;; drop table\n199.90</p>";
    let right = json!({"input": input, "params": {"price": input["price"]}, "steps": {}});
    assert_eq!(
        done["output"],
        json!({"left": {"text": NASTY, "absent": null}, "right": right, "picked": page, "dear": page})
    );
    assert_eq!(
        lines(&done["steps"], &["name", "type"]),
        ["both | parallel", "left | skill", "right | component", "pick | choice", "dear | render_template"]
    );
    assert_eq!(
        line(&skill_dir.run(0, "tour", json!({"price": 1}), &[])["output"], &["picked", "dear"]),
        "free | null"
    );
    assert_problem(
        &skill_dir.run(1, "tour", json!({"price": 1, "action": "panic"}), &[]),
        "SKILL_CRASHED",
        "Step `right`: ",
    );

    skill_dir.write("tour/page.html", "{{ steps.cheap }}");
    assert_problem(
        &skill_dir.run(1, "tour", json!({}), &[]),
        "PACKAGE_INVALID",
        "page.html: the step `cheap` has not run by then",
    );
}

#[test]
fn the_outputs_of_all_steps_share_one_limit() {
    let steps: Vec<String> = (1..=5)
        .map(|n| format!("{{name: s{n}, type: render_template, config: {{template: wide.txt}}}}"))
        .collect();
    let skill_dir = SkillDir::with(&[("hoard", &format!("execution: {{steps: [{}]}}", steps.join(",")))]);
    skill_dir.write("hoard/wide.txt", "{{ 'x' * 15000000 }}");
    assert_problem(
        &skill_dir.run(1, "hoard", json!({}), &[]),
        "OUTPUT_TOO_LARGE",
        "Step `s5`: The outputs of the steps are together over",
    );
}

#[tokio::test]
async fn parallel_steps_overlap_and_each_skill_keeps_its_own_grants() {
    let (stack, server) = (Stack::single().await, Upstream::start(|_, _| Reply::Silence));
    let get = |name: &str, skill: &str| {
        format!("{{name: {name}, type: skill, config: {{skill: {skill}, arguments: {{{{ input }}}}}}}}")
    };
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.publish_dir(&SkillDir::with(&[
        ("fetch", &server.dependency()),
        ("bare", ""),
        (
            "pair",
            &format!(
                "execution: {{steps: [{{name: both, type: parallel, config: {{steps: [{}, {}]}}}}]}}",
                get("a", "fetch"),
                get("b", "fetch")
            ),
        ),
        ("lender", &format!("{}execution: {{steps: [{}]}}", server.dependency(), get("a", "bare"))),
    ]));
    let arguments = json!({"requests": [{"url": server.url}]});
    api.submit(call("pair", "pair", &arguments)).await;
    server.wait_for("/", 2).await;
    assert_eq!(lines(&api.cli(&["get", "pair", "--json"]).json(3)["steps"], &["state"]), ["running"; 3]);
    assert_eq!(
        lines(&api.cli(&["cancel", "pair", "--json"]).json(0)["steps"], &["state"]),
        ["unfinished"; 3]
    );
    assert!(api.invoke(call("lender", "", arguments)).await.problem().message.contains("no `http` grant"));
}

#[tokio::test]
async fn a_five_step_composite_killed_at_each_step_resumes_there() {
    let stack = Stack::single().await;
    let server =
        Upstream::start(|received, earlier| match received.path.split('/').collect::<Vec<_>>()[..] {
            [_, call, step] if call == step && earlier == 0 => Reply::Silence,
            // This output is large enough to be stored outside the record, in more than one chunk.
            _ => Reply::Body(format!("{}{}", received.path, " ".repeat(300_000))),
        });
    let step = |n| {
        format!(
            "{{name: s{n}, type: component, config: {{component: skill.wasm, params: {{requests: [{{method: POST, url: '{}/{{{{ input.id }}}}/{n}'}}]}}}}}}",
            server.url
        )
    };
    let output =
        "{{ steps | dictsort | map('last') | map(attribute='answers') | map('first') | map('trim') }}";
    let five = format!(
        "{}effects: idempotent\nexecution: {{steps: [{}], output: {output}}}",
        server.dependency(),
        [1, 2, 3, 4, 5].map(step).join(", ")
    );
    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;
    let mut doomed = stack.worker(&server.grant()).await;
    api.publish_dir(&SkillDir::with(&[("five", &five)]));
    for n in 1..=5 {
        api.submit(call("five", &n.to_string(), json!({"id": n}))).await;
        server.wait_for(&format!("/{n}/{n}"), 1).await;
    }
    assert_eq!(
        lines(&api.cli(&["get", "3", "--json"]).json(3)["steps"], &["state"]),
        ["succeeded", "succeeded", "running"]
    );
    doomed.kill();

    let _heir = stack.worker(&server.grant()).await;
    for n in 1..=5 {
        assert_eq!(
            api.result(&n.to_string()).await.output(),
            json!([1, 2, 3, 4, 5].map(|step| format!("/{n}/{step}")))
        );
        let runs = [1, 2, 3, 4, 5].map(|step| if step == n { 2 } else { 1 });
        assert_eq!([1, 2, 3, 4, 5].map(|step| server.received(&format!("/{n}/{step}")).len()), runs);
        let steps = api.cli(&["get", &n.to_string(), "--json"]).json(0)["steps"].take();
        assert_eq!(lines(&steps, &["runs"]), runs.map(|runs| runs.to_string()));
        assert!(steps.as_array().unwrap().iter().all(|step| step["duration_ms"].as_f64().unwrap() > 0.0));
    }
    let received = server.received("/");
    let steps: HashSet<_> =
        received.iter().map(|request| request.header("idempotency-key").rsplitn(3, '.').last()).collect();
    assert_eq!(
        (received.len(), steps.len()),
        (30, 25),
        "a key is the same in each attempt, and differs between steps"
    );
    stack.wait_until_empty("SKILLET_OUTPUTS").await;
}

#[tokio::test]
async fn publish_refuses_unknown_skills_and_cycles_and_a_call_keeps_the_versions_it_began_with() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let publish = |status, name: &str, version: &str, extra: &str| {
        let skill_dir = SkillDir::with(&[(name, "")]);
        skill_dir.write(&format!("{name}/skill.yaml"), guests::manifest(name, version, extra));
        api.force_publish(skill_dir.root()).json(status)
    };
    // The skills are named so that alphabetical order is the wrong order for publishing.
    api.publish_dir(&SkillDir::with(&[
        ("a_outer", &calls("b_middle")),
        ("b_middle", &calls("c_inner")),
        ("c_inner", "internal: true"),
        ("pay", "effects: irreversible"),
("strict", "input_schema: {type: object, properties: {text: {}}, required: [text], additionalProperties: false}"),
    ]));
    let many: Vec<String> =
        (0..30).map(|n| format!("{{name: s{n}, type: skill, config: {{skill: a_outer}}}}")).collect();
    for (name, extra, words) in [
        ("x", calls("c_iner"), "Did you mean `c_inner`?"),
        ("x", calls("c_inner@2.0.0"), "`c_inner@2.0.0`, which is not published"),
        ("x", "fallback: [{type: degrade, action: absent}]".into(), "`absent`, which is not published"),
        ("x", calls("strict"), "`strict` needs the argument `text`"),
        ("x", calls("strict, arguments: {txt: hi}"), "`strict` takes no argument `txt`"),
        ("x", calls("x"), "cycle: x@1.1.0 → x@1.1.0"),
        (
            "c_inner",
            calls("a_outer"),
            "cycle: c_inner@1.1.0 → a_outer@1.0.0 → b_middle@1.0.0 → c_inner@1.1.0",
        ),
        ("c_inner", "fallback: [{type: degrade, action: b_middle}]".into(), "cycle"),
        ("x", calls("pay") + "fallback: [{type: retry}]", "irreversible skill, which cannot be retried"),
        ("x", format!("execution: {{steps: [{}]}}", many.join(",")), "limit of 64 steps"),
    ] {
        assert_problem(&publish(1, name, "1.1.0", &extra), "PACKAGE_INVALID", words);
    }

    assert_eq!(api.invoke(call("c_inner", "", "{}")).await.problem().code, "SKILL_INTERNAL");
    api.submit(call("a_outer", "pinned", "{}")).await;
    publish(0, "c_inner", "2.0.0", "valid_result: 'false'");
    let _worker = stack.worker(&[]).await;
    let paths: Vec<String> = api
        .result("pinned")
        .await
        .steps
        .into_iter()
        .map(|step| format!("{} {}", step.path, step.state))
        .collect();
    assert_eq!(paths, ["it succeeded", "it/it succeeded"]);
    assert_eq!(api.invoke(call("a_outer", "", "{}")).await.problem().code, "INVALID_RESULT");

    let offered = async || {
        api.route("c_inner probes the platform").await.candidates.iter().any(|found| found.name == "c_inner")
    };
    assert!(offered().await);
    publish(0, "c_inner", "3.0.0", "internal: true");
    assert!(!offered().await);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_llm_step_gives_text_or_a_value_that_fits_its_schema() {
    let (stack, model) = (Stack::single().await, ScriptedModel::start().await);
    let triage = "execution:
  steps:
    - {name: rate, type: llm, config: {prompt: 'Rate: {{ input.text }}', output_schema: {level: {enum: [low, high], required: true}}}}
    - {name: word, type: llm, config: {prompt: 'Say why it is {{ steps.rate.level }}.'}}
fallback: [{type: retry, on_error: [LLM], backoff_seconds: 0.01}]";
    let skill_dir = SkillDir::with(&[("triage", triage)]);
    assert_problem(&skill_dir.run(1, "triage", json!({}), &[]), "CAPABILITY_DENIED", "--llm URL");
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&["--llm", &model.url, "--llm-model", "m"]).await;
    api.publish_dir(&skill_dir);
    model.respond_with([
        say(r#"{"level": "huge"}"#),
        say("```json\n{\"level\": \"high\"}\n```"),
        openai::Reply::Raw(503, ""),
        say("<think>hm</think> It is down."),
    ]);
    assert_eq!(api.invoke(call("triage", "", json!({"text": NASTY}))).await.output(), "It is down.");
    let received = model.received();
    assert!(received[0] == format!("Rate: {NASTY}") && received[1].contains("not one of"), "{received:?}");
    assert_eq!(received[2..], ["Say why it is high."; 2]);
}

#[test]
fn a_script_in_python_or_javascript_is_built_into_a_step() {
    let python = "from decimal import Decimal
import skillet

def run(step, context):
    if not step['input']:
        raise skillet.Failure('needs_input', '多少?')
    return [Decimal(str(step['input']['n'])) * 2, step['input']['n']]";
    let javascript = "export function run({input}) { if (!input.n) throw {kind: 'needs_input', message: '多少?'}; return [input.n * 2, input.n]; }";
    for (file, source, output) in [("twice.py", python, "[0.20,0.10]"), ("twice.js", javascript, "[0.2,0.1]")]
    {
        let skill_dir = SkillDir::with(&[(
            "twice",
            &format!("execution: {{steps: [{{name: it, type: custom_script, config: {{script: {file}}}}}]}}"),
        )]);
        skill_dir.write(&format!("twice/{file}"), source);
        Output::of(&mut skillet(&["build", "--json", skill_dir.root()])).json(0);
        // The scripts' compiled code is large and differs between builds, so it stays out of the shared cache.
        let cache = tempfile::tempdir().unwrap();
        let slow = ["--cache", text(cache.path())];
        assert_eq!(
            skill_dir.run(0, "twice", serde_json::from_str(r#"{"n": 0.10}"#).unwrap(), &slow)["output"]
                .to_string(),
            output
        );
        assert_eq!(skill_dir.run(1, "twice", json!({}), &slow)["question"], "多少?");
    }
}
