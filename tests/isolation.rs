//! A costly schema, template or output fails only its own call, and its work stops when the call does.

use std::{fs, process::Command};

use crate::support::{
    guests::{self, SkillDir},
    *,
};

const RENDERS: &str =
    "execution: {steps: [{name: text, type: render_template, config: {template: t.txt}}]}\n";
const ENDLESS: &str = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";

/// Each tuple is a skill's name, extra lines for its manifest, and its template.
fn rendering(skills: &[(&str, &str, &str)]) -> SkillDir {
    let skill_dir = SkillDir::with(&[]);
    for (name, extra, template) in skills {
        let folder = skill_dir.0.path().join(name);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("skill.yaml"), guests::manifest(name, "1.0.0", &format!("{RENDERS}{extra}")))
            .unwrap();
        fs::write(folder.join("t.txt"), template).unwrap();
    }
    skill_dir
}

/// Returns the ids of the process's children that are running a job.
fn busy_children(parent: &Process) -> Vec<String> {
    let children =
        Output::of(Command::new("pgrep").args(["-P", &parent.id().to_string(), "-f", "--", "--isolate"]));
    let is_busy = |child: &&str| {
        let mut threads = fs::read_dir(format!("/proc/{child}/task")).into_iter().flatten().flatten();
        threads.any(|thread| {
            fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") R "))
        })
    };
    children.stdout.lines().filter(is_busy).map(Into::into).collect()
}

async fn until_busy(parent: &Process, count: usize) {
    until(&format!("{count} children are busy"), async || {
        (busy_children(parent).len() == count).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_costly_template_fails_its_own_call_and_the_worker_goes_on() {
    let nested = "{% set ns = namespace(a=[]) %}{% for i in range(99999) %}{% for j in range(5) %}{% set ns.a = [ns.a] %}{% endfor %}{% endfor %}";
    let doubled =
        "{% set ns = namespace(a='x') %}{% for i in range(40) %}{% set ns.a = ns.a ~ ns.a %}{% endfor %}";
    let skill_dir = rendering(&[
        ("deep", "", nested),
        ("huge", "", doubled),
        ("long", "", "{% for i in range(20000) %}{{ 'x' * 1000 }}{% endfor %}"),
        ("slow", "timeout_seconds: 1", ENDLESS),
        ("endless", "", ENDLESS),
        ("summed", &format!("result_summarizer: \"{doubled}\""), "done"),
        ("hello", "", "hello {{ input.name }}"),
    ]);
    let stack = Stack::single().await;
    let ((_router, api), worker) = (stack.router(&[]).await, stack.worker(&[]).await);
    api.publish_dir(&skill_dir);

    for (skill, code) in [
        ("deep", "TEMPLATE_FAILED"),
        ("huge", "TEMPLATE_FAILED"),
        ("long", "OUTPUT_TOO_LARGE"),
        ("slow", "TIMEOUT"),
    ] {
        let failed = api.invoke(call(skill, skill, json!({}))).await;
        assert_eq!((failed.problem().code.as_str(), failed.attempts), (code, 1), "{failed:?}");
    }
    let summed = api.invoke(call("summed", "summed", json!({}))).await;
    assert!(summed.output() == "done" && summed.summary.contains("needs more memory"), "{summed:?}");

    api.submit(call("endless", "endless", json!({}))).await;
    until_busy(&worker, 1).await;
    assert_eq!(api.invoke(call("hello", "hello", json!({"name": "Ana"}))).await.output(), "hello Ana");
    assert_eq!(api.cancel("endless").await.state(), State::Cancelled);
    until_busy(&worker, 0).await;
}

#[tokio::test]
async fn a_costly_schema_refuses_its_own_call_and_the_router_goes_on() {
    // Validating these arguments takes ten million divisions of a 390-digit number.
    let rules = Vec::from_iter((1..1000).map(|n| format!("{{not: {{multipleOf: {n}.7}}}}")));
    let schema = &format!("input_schema: {{ids: {{type: array, items: {{allOf: [{}]}}}}}}", rules.join(", "));
    let ids = format!(r#"{{"ids": [{}]}}"#, ["1e390"; 10_000].join(","));
    let pattern = "input_schema: {name: {type: string, pattern: '^[A-Z]'}}";
    let skill_dir = rendering(&[("costly", schema, "ok"), ("hello", pattern, "hello {{ input.name }}")]);
    let stack = Stack::single().await;
    let ((router, api), _worker) = (stack.router(&[]).await, stack.worker(&[]).await);
    api.publish_dir(&skill_dir);

    let costly =
        (0..12).map(async |n| match api.try_invoke(call("costly", &format!("costly-{n}"), &ids)).await {
            Ok(rejected) => rejected.problem().message.clone(),
            Err(status) => code(&status),
        });
    let neighbour = async {
        until("a check is under way", async || busy_children(&router).pop()).await;
        api.invoke(call("hello", "hello", json!({"name": "Ana"}))).await
    };
    let (refused, served) = tokio::join!(futures::future::join_all(costly), neighbour);
    assert_eq!(served.output(), "hello Ana");
    let (stopped, turned_away): (Vec<_>, Vec<_>) =
        refused.iter().partition(|why| why.contains("needs more processor time"));
    assert!(!stopped.is_empty() && turned_away.iter().all(|why| *why == "OVERLOADED"), "{refused:?}");
    until_busy(&router, 0).await;
}

#[tokio::test]
async fn a_child_does_not_outlive_a_worker_that_is_killed() {
    let stack = Stack::single().await;
    let ((_router, api), mut worker) = (stack.router(&[]).await, stack.worker(&[]).await);
    api.publish_dir(&rendering(&[("endless", "", ENDLESS)]));
    api.submit(call("endless", "endless", json!({}))).await;
    let child = until("it is under way", async || busy_children(&worker).pop()).await;
    let ticks = || {
        let stat =
            fs::read_to_string(format!("/proc/{child}/stat")).ok().filter(|stat| !stat.contains(") Z "))?;
        stat.rsplit_once(") ")?.1.split(' ').nth(11)?.parse::<u64>().ok()
    };
    worker.kill();
    let mut used = 0;
    until("the child is gone", async || ticks().map(|now| used = now).is_none().then_some(())).await;
    assert!(used < 900, "it ran until its limit of ten seconds, for {used} ticks");
}

#[tokio::test]
async fn a_field_that_a_called_skill_cannot_give_is_refused_by_check_and_by_publish() {
    let price =
        "output_schema: {type: object, additionalProperties: false, properties: {total: {type: number}}}";
    let steps = "execution:\n  steps:\n    - {name: price, type: skill, config: {skill: price}}\n    - {name: text, type: render_template, config: {template: t.txt}}";
    let skill_dir = SkillDir::with(&[("price", price), ("quote", steps)]);
    skill_dir.write("quote/t.txt", "{{ steps.price.amount }}");
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    for ran in [
        Output::of(&mut skillet(&["check", "--json", skill_dir.root()])),
        api.force_publish(skill_dir.root()),
    ] {
        assert!(ran.stdout.contains("`steps.price` has no `amount`"), "{}{}", ran.stdout, ran.stderr);
    }
}
