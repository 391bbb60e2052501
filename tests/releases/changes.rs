//! The checks on every change of the live version, and the safeguards that naming a version cannot bypass.

use futures::future::{join, join_all};
use v1::Action;

use crate::{access::SecuredStack, support::*};

const SAYS: &str = "execution: {steps: [{name: say, type: render_template, config: {template: say.txt}}]}";

fn calls(skill: &str) -> String {
    format!("execution: {{steps: [{{name: it, type: skill, config: {{skill: {skill}}}}}]}}")
}

/// Publishes `skill`, given as `name@version`. Unless `extra` says otherwise, the skill's description is its name,
/// and it renders a text.
async fn send(api: &Api, skill: &str, extra: &str, options: v1::PublishOptions) -> Result<(), String> {
    let (name, version) = skill.split_once('@').unwrap();
    let mut manifest = format!("name: {name}\nversion: {version}\nchange: {{why: a, impact: b}}\n{extra}\n");
    let mut files = Vec::new();
    if !extra.contains("description:") {
        manifest += &format!("description: {name}\n");
    }
    if !extra.contains("execution:") {
        manifest += SAYS;
        files.push(("say.txt", skill.to_owned()));
    }
    files.push(("skill.yaml", manifest));
    let piece = |(path, text): (&str, String)| v1::PublishRequest {
        path: path.into(),
        data: text.into(),
        options: Some(options.clone()),
    };
    let pieces = futures::stream::iter(files.into_iter().map(piece).collect::<Vec<_>>());
    let answer = api.registry().publish(pieces).await.map_err(|status| status.message().to_owned())?;
    let answer = answer.into_inner();
    answer.problem.map_or(Ok(()), |problem| Err(format!("{problem:?} {:?}", answer.gates)))
}

async fn go_live(api: &Api, skill: &str, extra: &str) -> Result<(), String> {
    send(api, skill, extra, v1::PublishOptions { promote: true, ..Default::default() }).await
}

async fn canary(api: &Api, skill: &str, extra: &str) -> Result<(), String> {
    send(api, skill, extra, Default::default()).await
}

fn order(action: Action, skill: &str) -> v1::ReleaseRequest {
    v1::ReleaseRequest { skill: skill.into(), action: action.into(), ..Default::default() }
}

async fn ask(api: &Api, request: v1::ReleaseRequest) -> Result<v1::ReleaseResponse, String> {
    let answer = api.registry().release(request).await;
    answer.map(tonic::Response::into_inner).map_err(|status| status.message().into())
}

async fn release(api: &Api, action: Action, skill: &str) -> Result<v1::ReleaseResponse, String> {
    ask(api, order(action, skill)).await
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(answer: Result<T, String>, words: &[&str]) -> String {
    let refusal = answer.unwrap_err();
    assert!(words.iter().all(|word| refusal.contains(word)), "{refusal}");
    refusal
}

async fn describe(api: &Api, skill: &str) -> v1::DescribeResponse {
    let request = v1::DescribeRequest { skill: skill.into(), ..Default::default() };
    api.skills().describe(request).await.unwrap().into_inner()
}

async fn live(api: &Api, skill: &str) -> String {
    describe(api, skill).await.skill.unwrap().version
}

#[tokio::test]
async fn naming_a_version_bypasses_no_safeguard_of_the_live_one() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    for (skill, extra) in [
        ("wire@1.0.0", String::new()),
        ("invoice@1.0.0", calls("wire@1.0.0")),
        ("spare@1.0.0", "fallback: [{type: degrade, action: wire@1.0.0}]".into()),
        ("ledger@1.0.0", String::new()),
        ("audit@1.0.0", String::new()),
        ("audit@1.1.0", calls("wire")),
        ("wire@1.1.0", "confirm: operator".into()),
        ("ledger@2.0.0", "internal: true".into()),
    ] {
        go_live(&api, skill, &extra).await.unwrap();
    }
    assert_refused(canary(&api, "wire@1.2.0", "").await, &["compatibility", "confirm"]);
    let (overrides, reason) = (vec!["compatibility".into()], "a test".into());
    send(&api, "wire@1.2.0", "", v1::PublishOptions { overrides, reason, ..Default::default() })
        .await
        .unwrap();
    for skill in ["wire@1.0.0", "wire@1.2.0", "invoice", "spare", "audit@1.0.0"] {
        let asked = api.submit(call(skill, skill, "{}")).await.confirmation;
        assert_eq!(asked.map(|asked| asked.by).as_deref(), Some("operator"), "{skill}");
        assert_eq!(describe(&api, skill).await.skill.unwrap().confirm, "operator");
    }
    assert_eq!(api.invoke(call("ledger@1.0.0", "", "{}")).await.problem().code, "SKILL_INTERNAL");

    release(&api, Action::Promote, "wire").await.unwrap();
    assert_eq!(api.submit(call("wire", "", "{}")).await.state(), State::Queued);
    go_live(&api, "pinned@1.0.0", &calls("wire@1.2.0")).await.unwrap();
    release(&api, Action::Rollback, "wire").await.unwrap();
    for skill in ["wire@1.2.0", "pinned"] {
        let refusal = api.invoke(call(skill, "", "{}")).await;
        assert!(refusal.state() == State::Rejected && refusal.problem().message.contains("rolled back"));
    }
    assert_refused(go_live(&api, "late@1.0.0", &calls("wire@1.2.0")).await, &["rolled back"]);
    release(&api, Action::Enable, "wire@1.2.0").await.unwrap();
    assert_eq!(api.submit(call("wire@1.2.0", "", "{}")).await.state(), State::NeedsConfirmation);
}

#[tokio::test]
async fn no_release_closes_a_cycle_in_any_mix_of_live_versions_and_canaries() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    go_live(&api, "oak@1.0.0", "").await.unwrap();
    go_live(&api, "elm@1.0.0", &calls("oak")).await.unwrap();
    go_live(&api, "elm@1.1.0", "").await.unwrap();
    go_live(&api, "oak@1.1.0", &calls("elm")).await.unwrap();
    for (action, skill) in
        [(Action::Rollback, "elm"), (Action::Promote, "elm@1.0.0"), (Action::Canary, "elm@1.0.0")]
    {
        let forced =
            v1::ReleaseRequest { overrides: vec!["all".into()], reason: "x".into(), ..order(action, skill) };
        assert_refused(ask(&api, forced).await, &["cycle: elm@1.0.0 → oak@1.1.0 → elm@1.0.0"]);
    }

    // Only a session that gets two of the three canaries would meet this cycle.
    go_live(&api, "ash@1.0.0", "").await.unwrap();
    canary(&api, "oak@1.2.0", "").await.unwrap();
    canary(&api, "elm@1.2.0", &calls("ash")).await.unwrap();
    assert_refused(canary(&api, "ash@1.1.0", &calls("oak")).await, &["cycle"]);
}

#[tokio::test]
async fn a_release_that_would_break_a_calling_skill_needs_an_override() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    go_live(&api, "tax@1.0.0", "input_schema: {net: number}").await.unwrap();
    go_live(&api, "tax@1.1.0", "input_schema: {net: number, region: string}").await.unwrap();
    go_live(&api, "quote@1.0.0", &calls("tax, arguments: {region: north}")).await.unwrap();
    let words = ["composition", "quote@1.0.0", "`region`"];
    assert_refused(canary(&api, "tax@2.0.0", "input_schema: {gross: number}").await, &words);
    assert_refused(release(&api, Action::Rollback, "tax").await, &words);
    let forced = api.cli(&["rollback", "--json", "tax", "--override", "composition", "--reason", "it leaks"]);
    assert_eq!(forced.json(0)["event"]["overrides"][0]["gate"], "composition");
    go_live(&api, "tax@1.2.0", "input_schema: {net: number, year: integer}").await.unwrap();
    assert_eq!(live(&api, "tax").await, "1.2.0");

    canary(&api, "tax@1.3.0", "input_schema: {net: number, year: integer, month: integer}").await.unwrap();
    canary(&api, "tax@1.4.0", "input_schema: {net: number, year: integer}").await.unwrap();
    release(&api, Action::Promote, "tax@1.3.0").await.unwrap();
    assert_refused(release(&api, Action::Promote, "tax@1.4.0").await, &["compatibility", "against 1.3.0"]);
}

#[tokio::test]
async fn of_two_changes_that_race_on_two_routers_only_one_passes_if_they_clash() {
    let stack = Stack::cluster().await;
    let ((_first, a), (_second, b)) = tokio::join!(stack.router(&[]), stack.router(&[]));
    for round in 0..6 {
        let text = format!("description: Counts{round} sheep{round} nightly{round}");
        let names = ["one", "two", "three", "four"].map(|word| format!("{word}{round}@1.0.0"));
        let copies = names.iter().zip([&a, &b, &a, &b]).map(|(skill, api)| go_live(api, skill, &text));
        let refusals: Vec<String> = join_all(copies).await.into_iter().filter_map(Result::err).collect();
        assert!(
            refusals.len() == 3 && refusals.iter().all(|it| it.contains("near-duplicate")),
            "{refusals:?}"
        );

        let [left, right] = ["left", "right"].map(|side| format!("{side}{round}"));
        for (name, other) in [(&left, &right), (&right, &left)] {
            go_live(&a, &format!("{name}@1.0.0"), "").await.unwrap();
            go_live(&a, &format!("{other}@1.0.0"), "").await.unwrap();
            go_live(&a, &format!("{name}@0.9.0"), &calls(other)).await.unwrap();
        }
        let [left, right] = [left, right].map(|name| format!("{name}@0.9.0"));
        match join(release(&a, Action::Promote, &left), release(&b, Action::Promote, &right)).await {
            (Ok(_), refused) | (refused, Ok(_)) => drop(assert_refused(refused, &["cycle"])),
            neither => panic!("{neither:?}"),
        }
    }
}

#[tokio::test]
async fn a_duplicate_goes_live_neither_through_a_canary_nor_through_a_disable() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let text = "description: Books seats on night trains.";
    go_live(&api, "alpha@1.0.0", "").await.unwrap();
    canary(&api, "alpha@1.1.0", text).await.unwrap();
    go_live(&api, "beta@1.0.0", text).await.unwrap();
    assert_refused(release(&api, Action::Promote, "alpha").await, &["near-duplicate of `beta`"]);
    release(&api, Action::Disable, "beta").await.unwrap();
    release(&api, Action::Promote, "alpha").await.unwrap();
    assert_refused(release(&api, Action::Enable, "beta").await, &["near-duplicate of `alpha`"]);
    api.cli(&["enable", "--json", "beta", "--override", "duplicate", "--reason", "a move"]).json(0);
}

#[tokio::test]
async fn an_import_closes_no_cycle_with_skills_that_have_moved_on() {
    let (old, new) = tokio::join!(Stack::single(), Stack::single());
    let ((_first, from), (_second, to)) = tokio::join!(old.router(&[]), new.router(&[]));
    let file = old.folder.path().join("registry.tar");
    let carry = |status| {
        from.cli(&["export", "--json", text(&file)]).json(0);
        to.cli(&["import", "--json", text(&file)]).json(status)
    };
    for skill in ["oak@1.0.0", "elm@1.0.0"] {
        go_live(&from, skill, "").await.unwrap();
    }
    carry(0);
    go_live(&from, "oak@1.1.0", &calls("elm")).await.unwrap();
    go_live(&to, "elm@1.1.0", &calls("oak")).await.unwrap();
    assert_problem(&carry(1), "IMPORT_REFUSED", "cycle");
    release(&to, Action::Rollback, "elm").await.unwrap();
    assert_eq!(carry(0)["new_events"], 1);
}

#[tokio::test]
async fn a_repeated_reused_or_stale_request_changes_nothing() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    for skill in ["menu@1.0.0", "menu@2.0.0"] {
        go_live(&api, skill, "").await.unwrap();
    }
    let seen = describe(&api, "menu").await.revision;
    canary(&api, "menu@3.0.0", "").await.unwrap();
    let of_the_live = order(Action::Rollback, "menu@2.0.0");
    for stale in [
        v1::ReleaseRequest { expected_revision: Some(seen), ..of_the_live.clone() },
        v1::ReleaseRequest { expected_role: "live".into(), ..of_the_live },
    ] {
        assert_refused(ask(&api, stale).await, &["RELEASE_REFUSED", "nothing was changed"]);
    }

    let under_one_id =
        |action, skill| v1::ReleaseRequest { request_id: "outage".into(), ..order(action, skill) };
    let first = ask(&api, under_one_id(Action::Rollback, "menu")).await.unwrap().event;
    assert_eq!(ask(&api, under_one_id(Action::Rollback, "menu")).await.unwrap().event, first);
    for (action, skill) in [(Action::Disable, "menu"), (Action::Rollback, "menu@2.0.0")] {
        assert_refused(ask(&api, under_one_id(action, skill)).await, &["REQUEST_ID_CONFLICT"]);
    }
    let retried = api.cli(&["rollback", "menu"]);
    assert!(retried.status == 0 && retried.stdout.contains("`skillet rollback menu@2.0.0`"), "{retried:?}");
    assert_eq!(live(&api, "menu").await, "2.0.0");
    release(&api, Action::Rollback, "menu@2.0.0").await.unwrap();
    assert_eq!(live(&api, "menu").await, "1.0.0");
}

#[tokio::test]
async fn a_publisher_takes_no_other_pools_skill_and_undoes_no_operators_disable() {
    let entries = [("lab", "roles: [publisher], pools: [lab]"), ("ci", "roles: [publisher]")];
    let secured = SecuredStack::start(&entries, &[]).await;
    let [ops, lab, ci] = ["ops", "lab", "ci"].map(|name| secured.of(name));
    go_live(&ops, "rates@1.0.0", "").await.unwrap();
    for skill in ["rates@2.0.0", "rates@0.1.0"] {
        assert_refused(go_live(&lab, skill, "pool: lab").await, &["PERMISSION_DENIED", "`default`"]);
    }
    go_live(&ops, "rates@2.0.0", "pool: lab").await.unwrap();
    assert_refused(release(&lab, Action::Rollback, "rates").await, &["PERMISSION_DENIED", "`default`"]);

    for target in ["rates", "rates@1.0.0"] {
        release(&ci, Action::Disable, target).await.unwrap();
        release(&ops, Action::Disable, target).await.unwrap();
        release(&ci, Action::Disable, target).await.unwrap();
        assert_refused(release(&ci, Action::Enable, target).await, &["PERMISSION_DENIED", "`ops` disabled"]);
        release(&ops, Action::Enable, target).await.unwrap();
    }
    release(&lab, Action::Disable, "rates").await.unwrap();
    assert!(release(&ci, Action::Enable, "rates").await.unwrap().event.is_some());
}

#[tokio::test]
async fn no_finding_names_or_quotes_a_skill_that_the_publisher_may_not_see() {
    let secured = SecuredStack::start(&[("ci", "roles: [publisher], skills: [own*]")], &[]).await;
    let [ops, ci] = ["ops", "ci"].map(|name| secured.of(name));
    let text = "description: Plans staff departures.\nexamples: [plan the staff departures at Hexley]";
    go_live(&ops, "own_base@1.0.0", "input_schema: {site: string}").await.unwrap();
    go_live(&ops, "layoffs@1.0.0", &format!("{text}\n{}", calls("own_base, arguments: {site: a}")))
        .await
        .unwrap();
    go_live(&ops, "own_front@1.0.0", &calls("layoffs")).await.unwrap();
    let copy = "description: Plans staff departures.\nexamples: [plan the staff departures]";
    let mut told = vec![
        assert_refused(go_live(&ci, "own_copy@1.0.0", copy).await, &["near-duplicate", "may not see"]),
        assert_refused(go_live(&ci, "own_base@2.0.0", "input_schema: {x: string}").await, &["composition"]),
        assert_refused(go_live(&ci, "own_base@2.0.0", &calls("own_front")).await, &["may not see"]),
    ];
    let overrides = ["duplicate", "routing"].map(String::from).to_vec();
    send(&ops, "own_copy@1.0.0", copy, v1::PublishOptions { overrides, ..ungated() }).await.unwrap();
    assert!(ops.cli(&["history", "own_copy"]).stdout.contains("layoffs"));
    told.push(ci.cli(&["history", "--json"]).json(0).to_string());
    assert!(!told.iter().any(|text| text.contains("layoffs") || text.contains("Hexley")), "{told:#?}");
}

#[tokio::test]
async fn an_event_of_a_newer_format_stops_only_its_own_skill() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    for (skill, extra) in
        [("gate@1.0.0", String::new()), ("outer@1.0.0", calls("gate")), ("free@1.0.0", String::new())]
    {
        go_live(&api, skill, &extra).await.unwrap();
    }
    api.submit(call("gate", "queued", "{}")).await;
    let event = r#"{"format":2,"change":{"quarantined":"gate"}}"#;
    stack.jetstream().await.publish("skillet.registry.gate", event.into()).await.unwrap().await.unwrap();
    assert_refused(release(&api, Action::Enable, "gate").await, &["newer Skillet"]);
    for skill in ["gate", "gate@1.0.0", "outer"] {
        assert_eq!(code(&api.try_invoke(call(skill, skill, "{}")).await.unwrap_err()), "UNAVAILABLE");
    }
    assert!(api.route("gate").await.candidates.iter().all(|candidate| candidate.name != "gate"));

    let _worker = stack.worker(&[]).await;
    go_live(&api, "free@1.1.0", "").await.unwrap();
    assert_eq!(api.invoke(call("free", "", "{}")).await.state(), State::Succeeded);
    assert_eq!(api.get("queued", std::time::Duration::ZERO).await.unwrap().attempts, 0);
}

#[tokio::test]
async fn siblings_are_published_and_a_refusal_holds_back_only_its_callers() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let skill_dir = stack.folder.path().join("skills");
    let guide = |system| {
        format!(
            "description: Explains how to install, start, upgrade, monitor, back up, restore and remove the print server on {system} machines.\n{SAYS}"
        )
    };
    for (name, rest) in [
        ("a", guide("Debian")),
        ("b", guide("Fedora")),
        ("c", guide("Debian")),
        ("d", format!("description: Wraps.\n{}", calls("c"))),
        ("e", format!("description: Waves.\n{SAYS}")),
    ] {
        let folder = skill_dir.join(name);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("skill.yaml"), format!("name: {name}\nversion: 1.0.0\n{rest}")).unwrap();
        std::fs::write(folder.join("say.txt"), name).unwrap();
    }
    let answer = api.cli(&["publish", "--json", text(&skill_dir)]).json(1);
    assert_eq!(
        lines(&answer["skills"], &["name", "created"]),
        ["a | true", "b | true", "c | false", "e | true"]
    );
}
