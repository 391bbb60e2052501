//! Tests of the registry's policy, on the memory store and a paused clock.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt;
use skillet_engine::{Call, Ending, InvocationId, Outcome, Phase, Record, Target};
use skillet_registry::{Audience, Requester, Rollout, Source};
use skillet_routing::{Progress, SkillIndex, SkillSelector, Synonyms};
use skillet_skill::{Code, Confirm, Digest, Effects, JsonText, Problem, Retry};
use skillet_store::Store;
use tokio::{
    sync::Semaphore,
    time::{advance, sleep, timeout},
};

use super::{release::Verb as Action, *};
use crate::{
    access::{Caller, SkillScope, test_caller},
    paging::PageRequest,
    routing::Routing,
};

const MIN_SOAK: Duration = Duration::from_secs(600);

struct Silent;

impl Progress for Silent {
    fn downloading(&self, _: &str, _: u64, _: Option<u64>) {}
    fn indexing(&self, _: usize, _: usize) {}
}

/// Starts one router's registry service, which routes by keyword only.
async fn start(store: &Store) -> Arc<Registry> {
    let selector =
        SkillSelector::new(SkillIndex::new(Err("there is no model".into()), Synonyms::default()), None);
    let catalogue = Arc::new(Catalogue::new(store.clone(), selector.index.clone(), Duration::from_secs(5)));
    let routing =
        Routing::start(store, catalogue, selector, Arc::new(Silent), MIN_SOAK, false).await.unwrap();
    Registry::new(store.clone(), routing.into(), Semaphore::new(1).into(), MIN_SOAK).into()
}

fn operator() -> Arc<Caller> {
    test_caller("ops", "roles: [operator]")
}

fn publisher(keys: &str) -> Arc<Caller> {
    test_caller("ann", &format!("roles: [publisher], {keys}"))
}

fn overriding(gate: &str) -> ChangeOptions {
    ChangeOptions { overrides: vec![gate.into()], reason: "agreed".into(), dry_run: false }
}

/// Publishes `name@version` as the canary, or as live if it is the first. `extra` is more YAML for its manifest.
async fn publish_as(
    registry: &Registry,
    by: &Caller,
    skill: &str,
    extra: &str,
    change: ChangeOptions,
) -> Result<Published, Problem> {
    let (name, version) = skill.split_once('@').unwrap();
    let mut manifest = format!("name: {name}\nversion: {version}\n{extra}\n");
    for (key, default) in [
        ("description:", name),
        ("change:", "{why: a, impact: b}"),
        ("execution:", "{steps: [{name: say, type: render_template, config: {template: say.txt}}]}"),
    ] {
        if !extra.contains(key) {
            manifest += &format!("{key} {default}\n");
        }
    }
    let mut upload = registry.uploads.start_package().await;
    upload.append("skill.yaml".into(), manifest.as_bytes())?;
    if manifest.contains("say.txt") {
        upload.append("say.txt".into(), b"hello")?;
    }
    let rollout = Rollout::Canary(Audience::default());
    registry.publish(by, upload, PublishOptions { rollout, commit: None, change }).await
}

async fn publish(registry: &Registry, skill: &str, extra: &str) {
    let published = publish_as(registry, &operator(), skill, extra, ChangeOptions::default()).await.unwrap();
    assert!(published.created, "{:?}", published.refusal);
}

async fn release(
    registry: &Registry,
    by: &Caller,
    action: Action,
    target: &str,
) -> Result<Released, Problem> {
    let intent = Intent { skill: target.into(), action: action.into(), ..Intent::default() };
    registry.release(by, ReleaseRequest { intent, ..ReleaseRequest::default() }).await
}

/// Returns the numbers of the live version and of the canary.
fn serving(registry: &Registry, skill: &str) -> Vec<String> {
    let history = registry.catalogue.history(&skill.parse().unwrap());
    history.serving().map(|serving| serving.pin.version.to_string()).collect()
}

fn code<T>(result: Result<T, Problem>) -> Option<Code> {
    result.err().map(|problem| problem.code)
}

#[tokio::test(start_paused = true)]
async fn a_canary_is_promoted_only_after_its_soak() {
    let registry = start(&Store::in_memory()).await;
    publish(&registry, "pay@1.0.0", "").await;
    publish(&registry, "pay@1.1.0", "").await;
    advance(MIN_SOAK / 2).await;
    let refusal = release(&registry, &operator(), Action::Promote, "pay").await.err().unwrap();
    assert!(refusal.message.contains("soak: it has been the canary for"), "{refusal}");

    advance(MIN_SOAK).await;
    release(&registry, &operator(), Action::Promote, "pay").await.unwrap();
    assert_eq!(serving(&registry, "pay"), ["1.1.0"]);
    // The version that was live before needs no second soak.
    release(&registry, &operator(), Action::Promote, "pay@1.0.0").await.unwrap();
    assert_eq!(serving(&registry, "pay"), ["1.0.0"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_gate_stores_nothing_and_only_an_operator_overrides_it() {
    let registry = start(&Store::in_memory()).await;
    publish(&registry, "pay@1.0.0", "").await;
    let breaking = "input_schema: {sum: {type: integer, required: true}}";
    let attempt = async |by: &Caller, change| publish_as(&registry, by, "pay@1.1.0", breaking, change).await;

    let stopped = attempt(&publisher(""), ChangeOptions::default()).await.unwrap();
    let failed: Vec<_> = stopped.gates.iter().filter(|it| it.has_failed()).map(|it| it.gate.name).collect();
    assert_eq!(failed, ["compatibility"]);
    assert_eq!(
        code(attempt(&publisher(""), overriding("compatibility")).await),
        Some(Code::PERMISSION_DENIED)
    );
    let dry_run = ChangeOptions { dry_run: true, ..overriding("compatibility") };
    assert_eq!(attempt(&operator(), dry_run).await.unwrap().refusal, None);
    assert_eq!(serving(&registry, "pay"), ["1.0.0"]);

    let history = attempt(&operator(), overriding("compatibility")).await.unwrap().history;
    assert_eq!(history.events[1].1.overrides()[0].gate, "compatibility");
    // The override is not asked for again at the promotion.
    advance(MIN_SOAK * 2).await;
    release(&registry, &publisher(""), Action::Promote, "pay").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_publisher_changes_and_calls_only_skills_in_its_scope_and_pools() {
    let registry = start(&Store::in_memory()).await;
    publish(&registry, "wire@1.0.0", "domain: money").await;
    let narrow = publisher("domains: [text], pools: [default]");
    let wraps = "domain: text\nexecution: {steps: [{name: it, type: skill, config: {skill: wire}}]}";
    for (skill, extra, expected) in [
        ("wire@1.1.0", "domain: text", Some(Code::PERMISSION_DENIED)),
        ("note@1.0.0", "domain: money", Some(Code::PERMISSION_DENIED)),
        ("note@1.0.0", "domain: text\npool: bank", Some(Code::PERMISSION_DENIED)),
        ("note@1.0.0", wraps, Some(Code::PACKAGE_INVALID)),
        ("note@1.0.0", "domain: text", None),
    ] {
        let published = publish_as(&registry, &narrow, skill, extra, ChangeOptions::default()).await;
        assert_eq!(code(published), expected, "{skill} with {extra}");
    }
    let listed = registry.catalogue.list(&narrow, "", &PageRequest::default()).await.unwrap();
    assert_eq!(Vec::from_iter(listed.items.iter().map(|it| it.manifest.name.as_str())), ["note"]);
    assert_eq!(code(registry.catalogue.canonical("wire", &narrow.scope).await), Some(Code::SKILL_NOT_FOUND));
}

#[tokio::test(start_paused = true)]
async fn a_publisher_undoes_its_own_disable_and_not_an_operators() {
    let registry = start(&Store::in_memory()).await;
    let ann = publisher("");
    publish(&registry, "pay@1.0.0", "").await;
    for action in [Action::Disable, Action::Enable, Action::Disable] {
        assert!(release(&registry, &ann, action, "pay").await.unwrap().is_stored);
    }
    assert!(release(&registry, &operator(), Action::Disable, "pay").await.unwrap().is_stored);
    assert_eq!(code(release(&registry, &ann, Action::Enable, "pay").await), Some(Code::PERMISSION_DENIED));
    let call = registry.catalogue.resolve_call("pay", false, &Requester::default(), &SkillScope::All).await;
    assert_eq!(code(call), Some(Code::SKILL_DISABLED));
}

#[tokio::test(start_paused = true)]
async fn the_history_hides_recorded_findings_that_name_skills_outside_the_readers_scope() {
    let registry = start(&Store::in_memory()).await;
    let same = "description: Sends money to a supplier by bank transfer";
    publish(&registry, "wire@1.0.0", same).await;
    let both = ChangeOptions { overrides: vec!["duplicate".into(), "routing".into()], ..overriding("") };
    publish_as(&registry, &operator(), "copy@1.0.0", same, both).await.unwrap();
    for (reader, expected) in [(operator(), true), (publisher("skills: [copy]"), false)] {
        let page = registry.catalogue.events(&reader.scope, "copy", false, &PageRequest::default()).await;
        let events = page.unwrap().events.items;
        assert_eq!(events[0].overrides()[0].findings[0].contains("`wire`"), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn two_routers_that_publish_halves_of_a_cycle_at_once_store_only_one() {
    let store = Store::in_memory();
    let routers = [start(&store).await, start(&store).await];
    publish(&routers[0], "ping@1.0.0", "").await;
    publish(&routers[0], "pong@1.0.0", "").await;
    let half = async |router: &Registry, skill: &str, callee: &str| {
        let calls = format!("execution: {{steps: [{{name: it, type: skill, config: {{skill: {callee}}}}}]}}");
        code(publish_as(router, &operator(), skill, &calls, ChangeOptions::default()).await)
    };
    let codes =
        tokio::join!(half(&routers[0], "ping@1.1.0", "pong"), half(&routers[1], "pong@1.1.0", "ping"));
    assert_eq!(Vec::from_iter(codes.0.into_iter().chain(codes.1)), [Code::PACKAGE_INVALID]);
}

#[tokio::test(start_paused = true)]
async fn an_import_restores_a_registry_and_adds_nothing_the_second_time() {
    let source = start(&Store::in_memory()).await;
    publish(&source, "pay@1.0.0", "").await;
    publish(&source, "pay@1.1.0", "").await;
    let files: Vec<_> = source.export().await.unwrap().try_collect().await.unwrap();
    let target = start(&Store::in_memory()).await;
    let by = operator();
    for new_events in [2, 0] {
        let mut import = Import::start(&target, &by).await;
        for (path, content) in &files {
            import.add_file(path, content.clone()).await.unwrap();
        }
        assert_eq!(import.finish().await.unwrap().new_events, new_events);
    }
    assert_eq!(serving(&target, "pay"), ["1.0.0", "1.1.0"]);
}

#[tokio::test(start_paused = true)]
async fn a_release_stores_the_fingerprint_that_earlier_routers_stored() {
    let registry = start(&Store::in_memory()).await;
    publish(&registry, "pay@1.1.0", "").await;
    publish(&registry, "pay@1.0.0", "").await;
    let intent = Intent {
        skill: " pay@1.0.0 ".into(),
        action: Action::Canary.into(),
        audience: Some(AskedAudience { percent: 2.0, callers: vec!["bob".into(), "ann".into()] }),
        keep_percent: true,
        keep_callers: true,
    };
    let request = ReleaseRequest {
        intent,
        request_id: Some("k".into()),
        change: overriding("all"),
        ..ReleaseRequest::default()
    };
    let event = registry.release(&operator(), request).await.unwrap().event.unwrap();
    let encoded =
        b"\x0a\x09pay@1.0.0\x10\x01\x1a\x13\x09\0\0\0\0\0\0\0\x40\x12\x03bob\x12\x03ann\x38\x01\x40\x01";
    assert_eq!(event.fingerprint, Some(Digest::of(encoded)));
}

#[tokio::test(start_paused = true)]
async fn a_listing_shows_what_a_skill_inherits_today() {
    let registry = start(&Store::in_memory()).await;
    publish(&registry, "wire@1.0.0", "").await;
    publish(&registry, "bill@1.0.0", "execution: {steps: [{name: it, type: skill, config: {skill: wire}}]}")
        .await;
    let stricter = "effects: irreversible\nconfirm: operator";
    publish_as(&registry, &operator(), "wire@2.0.0", stricter, overriding("all")).await.unwrap();
    let intent = Intent { skill: "wire".into(), action: Action::Promote.into(), ..Intent::default() };
    let promotion = ReleaseRequest { intent, change: overriding("all"), ..ReleaseRequest::default() };
    registry.release(&operator(), promotion).await.unwrap();

    let listed = registry.catalogue.list(&operator(), "", &PageRequest::default()).await.unwrap();
    let bill = &listed.items[0].pin;
    assert_eq!(
        (bill.name.as_str(), bill.effects, bill.confirm),
        ("bill", Effects::Irreversible, Confirm::Operator)
    );
}

/// Stores 40 finished calls to one version, each with the same ending.
async fn store_calls(registry: &Registry, skill: &str, ending: Ending) {
    let requester = Requester::default();
    let pin = &registry.catalogue.resolve(skill, &requester, &SkillScope::All).await.unwrap().pin;
    let now = registry.store.now();
    for n in 0..40 {
        let request_id = format!("{skill} {n}");
        let call = Call {
            id: InvocationId::of("bob", &request_id),
            caller: "bob".into(),
            acceptance: n.to_string(),
            request_id,
            session_id: None,
            once: Default::default(),
            subject: None,
            settings: Default::default(),
            conditions: Default::default(),
            target: Target::Skill(pin.name.to_string()),
            route_id: None,
            fingerprint: Digest::of(b""),
            pin: pin.clone(),
            skills: Default::default(),
            arguments: JsonText::new(&()),
            repairs: Vec::new(),
            accepted_at: now,
            deadline: now,
            retention_seconds: 3600,
            trace: Default::default(),
        };
        let mut record = Record::accept(call);
        record.phase = Phase::Finished(Outcome::without_a_run(ending.clone(), now).into());
        registry.store.ledger.create(record).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_canary_is_rolled_back_and_a_sound_one_stays() {
    let registry = start(&Store::in_memory()).await;
    let problem = Problem::new(Code::SKILL_FAILED, "no", "", Retry::Never);
    // A call that asks for more input counts as one that worked.
    let worked = Ending::NeedsInput(problem.clone());
    for (skill, ending) in [
        ("mail@1.0.0", worked.clone()),
        ("mail@1.1.0", worked.clone()),
        ("pay@1.0.0", worked),
        ("pay@1.1.0", Ending::Failed(problem)),
    ] {
        publish(&registry, skill, "").await;
        store_calls(&registry, skill, ending).await;
    }
    tokio::spawn(registry.clone().watch_canaries());
    let rolled_back = async {
        while serving(&registry, "pay") != ["1.0.0"] {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(Duration::from_secs(60), rolled_back).await.unwrap();
    assert_eq!(registry.catalogue.history(&"pay".parse().unwrap()).events[2].1.by, "skillet");
    assert_eq!(serving(&registry, "mail"), ["1.0.0", "1.1.0"]);
}
