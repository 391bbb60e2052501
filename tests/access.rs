//! Access control: callers, their roles, and which skills each caller may see.

pub mod console;

use std::{fs, path::PathBuf};

use prost::Message;
use tonic::Code;
use tonic_types::StatusExt;

use crate::support::{guests::*, *};

pub struct SecuredStack {
    pub stack: Stack,
    router: Process,
    /// A client that sends no token.
    api: Api,
    file: PathBuf,
}

/// Returns a callers file in which each caller's token is the caller's name.
fn callers(entries: &[(&str, &str)]) -> String {
    let entry = |(name, rest): &(&str, &str)| {
        format!("  {name}: {{tokens: ['sha256:{}'], {rest}}}\n", skillet_skill::Digest::of(name.as_bytes()))
    };
    format!(
        "callers:\n{}",
        entries.iter().chain(&[("ops", "roles: [operator]")]).map(entry).collect::<String>()
    )
}

impl SecuredStack {
    pub async fn start(entries: &[(&str, &str)], flags: &[&str]) -> Self {
        let stack = Stack::single().await;
        let file = stack.folder.path().join("callers.yaml");
        fs::write(&file, callers(entries)).unwrap();
        let (router, api) = stack.router(&[&["--callers", text(&file)], flags].concat()).await;
        Self { stack, router, api, file }
    }

    async fn replace(&self, content: &str) {
        let before = self.router.logged(&["reloaded the callers"]);
        fs::write(&self.file, content).unwrap();
        until("the callers are reloaded", async || {
            (self.router.logged(&["reloaded the callers"]) > before).then_some(())
        })
        .await;
    }

    pub fn of(&self, caller: &str) -> Api {
        self.api.with_token(caller)
    }
}

fn refusal(api: &Api, words: &[&str]) -> String {
    line(&api.cli(&[words, &["--json"]].concat()).json(1)["problem"], &["code"])
}

fn listed(api: &Api, words: &[&str], list: &str, field: &str) -> Vec<String> {
    lines(&api.cli(&[words, &["--json"]].concat()).json(0)[list], &[field])
}

#[tokio::test]
async fn every_method_needs_a_token_and_a_role() {
    let secured = SecuredStack::start(
        &[("bot", "roles: [agent]"), ("ci", "roles: [publisher]"), ("ann", "roles: [approver]")],
        &[],
    )
    .await;
    let files = prost_types::FileDescriptorSet::decode(skillet_proto::DESCRIPTORS).unwrap().file;
    let services = files.iter().filter(|file| file.package() == "skillet.v1").flat_map(|file| &file.service);
    let methods: Vec<String> = services
        .flat_map(|service| {
            service.method.iter().map(|method| format!("{}/{}", service.name(), method.name()))
        })
        .collect();
    let admitted = async |token: &str, refused: Code| {
        let mut admitted = Vec::new();
        for method in &methods {
            let mut client = tonic::client::Grpc::new(secured.of(token).connection());
            client.ready().await.unwrap();
            let path = format!("/skillet.v1.{method}").parse().unwrap();
            let answer = client
                .unary::<(), (), _>(tonic::Request::new(()), path, tonic_prost::ProstCodec::default())
                .await;
            admitted.extend(
                answer.err().is_none_or(|status| status.code() != refused).then_some(method.as_str()),
            );
        }
        admitted.join(" ")
    };
    for token in ["", "unknown", &format!("sha256:{}", skillet_skill::Digest::of(b"ops"))] {
        assert_eq!(admitted(token, Code::Unauthenticated).await, "");
    }
    assert_eq!(admitted("ops", Code::PermissionDenied).await, methods.join(" "));
    let of_agents = ["Skills/", "Files/", "Registry/ListSkills"];
    let agent = methods.iter().filter(|method| of_agents.iter().any(|start| method.starts_with(start)));
    assert_eq!(admitted("bot", Code::PermissionDenied).await, agent.cloned().collect::<Vec<_>>().join(" "));
    assert_eq!(
        admitted("ci", Code::PermissionDenied).await.replace("Registry/", "").replace("Skills/", ""),
        "Route Describe ReadResource GetRoute Publish PublishTogether ListSkills Release History Diff Stats GetPackage GetGoldenSet Settings/ListSettings Settings/ListSettingChanges"
    );
    assert_eq!(
        admitted("ann", Code::PermissionDenied).await.replace("Tickets/", "").replace("Skills/", ""),
        "GetInvocation ReadOutput Confirm Cancel Decline ListTickets GetTicket ResolveTicket ResolveTickets"
    );
}

#[tokio::test]
async fn a_forbidden_skill_is_neither_found_nor_callable() {
    let entries =
        [("bot", "roles: [agent], skills: [text_*], domains: [Weather]"), ("other", "roles: [agent]")];
    let secured = SecuredStack::start(&entries, &["--learn"]).await;
    let (ops, bot, _worker) = (secured.of("ops"), secured.of("bot"), secured.stack.worker(&[]).await);
    ops.publish_probe("payroll", "domain: finance\ntrigger_hint: salaries").await;
    ops.publish_probe("forecast", "domain: weather\ntrigger_hint: rain").await;
    let wrapper = "execution: {steps: [{name: it, type: skill, config: {skill: payroll}}]}";
    ops.publish_dir(&SkillDir::with(&[("text_report", wrapper)]));

    assert_eq!(listed(&bot, &["list"], "skills", "name"), ["forecast", "text_report"]);
    assert_eq!(secured.of("other").route("salaries").await.candidates[0].name, "payroll");
    for query in ["salaries", "salarries and payroll", "probes the platform"] {
        let told = format!("{:?}", v1::RouteResponse { question: String::new(), ..bot.route(query).await });
        assert!(!["\"payroll", "finance", "salaries"].iter().any(|word| told.contains(word)), "{told}");
    }
    assert_eq!(bot.invoke(by_query("salaries", "", json!({}))).await.problem().code, "NO_MATCH");
    // A hidden skill gets exactly the same response as a skill that does not exist.
    let answer = |words: &[&str], name: &str| {
        let words: Vec<String> = words.iter().map(|word| word.replace("NAME", name)).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).chain(["--json"]).collect();
        bot.cli(&words).json(1)["problem"].to_string().replace(name, "NAME")
    };
    for words in [
        &["show", "NAME"][..],
        &["invoke", "NAME"],
        &["invoke", "NAME@9.0.0"],
        &["invocations", "--skill", "NAME"],
        &["learn", "NAME", "--query", "x"],
    ] {
        assert_eq!(answer(words, "payroll"), answer(words, "qqqqqqq"));
    }
    assert_eq!(answer(&["show", "NAME"], "payrol"), answer(&["show", "NAME"], "qqqqqqq"));
    for domain in ["finance", "financ"] {
        assert_eq!(
            answer(&["route", "x", "--domain", "NAME"], domain),
            answer(&["route", "x", "--domain", "NAME"], "qqqq")
        );
    }

    for allowed in ["forecast", "text_report"] {
        assert_eq!(bot.invoke(call(allowed, allowed, "{}")).await.state(), State::Succeeded);
    }
    secured.replace(&callers(&[("bot", "roles: [agent], skills: [text_*]")])).await;
    assert_eq!(refusal(&bot, &["get", "forecast"]), "PERMISSION_DENIED");
    assert_eq!(refusal(&bot, &["invoke", "forecast", "--request-id", "forecast"]), "PERMISSION_DENIED");
    assert_eq!(listed(&bot, &["invocations"], "invocations", "skill"), ["text_report"]);
}

#[tokio::test]
async fn a_restricted_caller_is_routed_by_meaning_among_many_hidden_skills() {
    let secured =
        SecuredStack::start(&[("bot", "roles: [agent], skills: [forecast]")], &["--model", MODEL]).await;
    let (ops, component) = (secured.of("ops"), command("", ""));
    let examples: Vec<String> = (0..30).map(|day| format!("do I need an umbrella in {day} days")).collect();
    for name in ["a", "b", "c", "d"] {
        ops.try_publish(&manifest(name, "1.0.0", &format!("examples: {examples:?}")), &component)
            .await
            .unwrap();
    }
    ops.try_publish("name: forecast\nversion: 1.0.0\ndescription: Tells whether it will rain.", &component)
        .await
        .unwrap();
    let routed = secured.of("bot").route("do I need an umbrella").await;
    assert_eq!(routed.keyword_only_reason, "", "this test cannot run without the model");
    assert_eq!(routed.candidates.iter().map(|candidate| &candidate.name).collect::<Vec<_>>(), ["forecast"]);
}

#[tokio::test]
async fn no_caller_reads_replays_confirms_or_cancels_anothers_call() {
    let entries = [
        ("ann", "roles: [agent]"),
        ("bob", "roles: [agent]"),
        ("desk", "roles: [operator], skills: [probe]"),
    ];
    let secured = SecuredStack::start(&entries, &[]).await;
    let ([ops, ann, bob, desk], _worker) =
        (["ops", "ann", "bob", "desk"].map(|name| secured.of(name)), secured.stack.worker(&[]).await);
    for (name, extra) in
        [("probe", ""), ("own", "confirm: caller"), ("grave", "confirm: operator\nfallback: [{type: human}]")]
    {
        ops.publish_probe(name, extra).await;
    }
    let first = ann.invoke(call("probe", "same", "{}")).await;
    let second = bob.invoke(call("probe", "same", "{}")).await;
    assert!(!second.replayed && second.output()["nonce"] != first.output()["nonce"]);
    let own = ann.invoke(call("own", "own", "{}")).await.invocation_id;
    let grave = ann.invoke(call("grave", "grave", json!({"action": "panic"}))).await.invocation_id;

    let id = || first.invocation_id.clone();
    let read = v1::ReadOutputRequest {
        id: Some(v1::read_output_request::Id::InvocationId(id())),
        ..Default::default()
    };
    let confirm = v1::ConfirmRequest {
        id: Some(v1::confirm_request::Id::InvocationId(own.clone())),
        ..Default::default()
    };
    let cancel = v1::CancelRequest {
        id: Some(v1::cancel_request::Id::InvocationId(own.clone())),
        ..Default::default()
    };
    let refusals = [
        bob.skills()
            .read_output(v1::ReadOutputRequest { path: Some("nonce".into()), ..read.clone() })
            .await
            .unwrap_err(),
        bob.skills().read_output(read).await.unwrap_err(),
        bob.skills().confirm(confirm).await.unwrap_err(),
        bob.skills().cancel(cancel).await.unwrap_err(),
    ];
    assert_eq!(refusals.each_ref().map(code), ["INVOCATION_NOT_FOUND"; 4]);
    assert_eq!([refusal(&bob, &["get", &id()]), refusal(&desk, &["get", &own])], ["INVOCATION_NOT_FOUND"; 2]);
    assert_eq!(refusal(&bob, &["explain", &ann.route("probes").await.route_id]), "ROUTE_NOT_FOUND");
    assert_eq!(listed(&bob, &["invocations"], "invocations", "caller"), ["bob"]);
    assert_eq!(listed(&bob, &["invocations", "--caller", "ann"], "invocations", "caller"), [""; 0]);
    assert_eq!(listed(&desk, &["invocations"], "invocations", "caller"), ["bob", "ann"]);

    assert_eq!(
        [refusal(&ops, &["confirm", &own]), refusal(&ann, &["confirm", "grave"])],
        ["PERMISSION_DENIED"; 2]
    );
    ann.cli(&["confirm", "--json", "own"]).json(0);
    ops.cli(&["confirm", "--json", "--no-wait", &grave]).json(0);
    let ticket = ann.wait_until("grave", State::AwaitingHuman).await.ticket_id;
    assert_eq!(listed(&desk, &["tickets"], "tickets", "ticket_id"), [""; 0]);
    assert_eq!(refusal(&desk, &["tickets", "resolve", &ticket, "--fail"]), "TICKET_NOT_FOUND");
    assert_eq!(refusal(&desk, &["faults"]), "PERMISSION_DENIED");
    assert_eq!(
        ops.cli(&["tickets", "resolve", "--json", &ticket, "--fail"]).json(0)["resolution"]["by"],
        "ops"
    );
}

#[tokio::test]
async fn a_publisher_is_limited_to_its_skills_and_pools_and_cannot_override_a_gate() {
    let secured =
        SecuredStack::start(&[("ci", "roles: [publisher], domains: [weather], pools: [default]")], &[]).await;
    let (ops, ci, _worker) = (secured.of("ops"), secured.of("ci"), secured.stack.worker(&[]).await);
    ops.try_publish("name: payroll\nversion: 0.1.0\ndescription: Pays salaries.", probe()).await.unwrap();
    let publish = async |name: &str, extra: &str, options| {
        let answer = ci.publish_as(&manifest(name, "1.0.0", extra), probe(), options).await;
        answer.map_or_else(|status| status.message().into(), |answer| format!("created: {}", answer.created))
    };
    for (name, extra, words) in [
        ("forecast", "", "not among its `skills` or `domains`"),
        ("payroll", "domain: weather", "not among its `skills` or `domains`"),
        ("forecast", "domain: weather\npool: finance", "not among its `pools`"),
        (
            "forecast",
            "domain: weather\nfallback: [{type: degrade, action: payroll}]",
            "`payroll`, which is not published",
        ),
        ("forecast", "domain: weather", "created: true"),
    ] {
        let told = publish(name, extra, Default::default()).await;
        assert!(told.contains(words), "{told}");
    }
    assert!(publish("rain", "domain: weather", ungated()).await.contains("override a gate"));
    for command in ["disable", "diff", "history", "stats"] {
        assert_eq!(refusal(&ci, &[command, "payroll"]), "SKILL_NOT_FOUND");
    }
    assert_eq!(listed(&ci, &["stats"], "unused", "skill"), ["forecast"]);
    ci.cli(&["disable", "--json", "forecast"]).json(0);
    ci.cli(&["enable", "--json", "forecast"]).json(0);
    assert_eq!(listed(&ci, &["history"], "events", "by"), ["ci"; 3]);

    let elsewhere = manifest(
        "forecast",
        "0.9.0",
        "domain: weather\npool: finance\nfallback: [{type: degrade, action: payroll}]",
    );
    ops.try_publish(&elsewhere, probe()).await.unwrap();
    assert_eq!(refusal(&ci, &["promote", "forecast@0.9.0"]), "PERMISSION_DENIED");
    let indirect = "name: rain\nversion: 1.0.0\ndescription: Measures rainfall.\ndomain: weather\nfallback: [{type: degrade, action: forecast@0.9.0}]";
    assert!(ci.publish_as(indirect, probe(), Default::default()).await.unwrap().created);
}

#[test]
fn a_skill_of_another_pool_gets_only_the_grants_that_its_caller_lists_too() {
    let (calls, key) = (
        "pool: finance\nexecution: {steps: [{name: it, type: skill, config: {skill: guest}}]}",
        "dependencies: {secrets: [KEY]}",
    );
    let skill_dir =
        SkillDir::with(&[("guest", key), ("unaware", calls), ("willing", &format!("{calls}\n{key}"))]);
    skill_dir.write("key", "for finance only");
    let grant = ["--secret", &format!("KEY=@{}/key", skill_dir.root())];
    assert_problem(
        &skill_dir.run(1, "unaware", json!({}), &grant),
        "CAPABILITY_DENIED",
        "asks the pool `finance` for --secret KEY",
    );
    skill_dir.run(0, "willing", json!({}), &grant);
}

#[tokio::test]
async fn a_token_is_rotated_with_no_restart_and_a_broken_file_changes_nothing() {
    let secured = SecuredStack::start(&[], &[]).await;
    let (old, _worker) = (secured.of("ops"), secured.stack.worker(&[]).await);
    old.publish_probe("probe", "").await;
    let first = old.invoke(call("probe", "kept", "{}")).await;

    let made = Output::of(&mut skillet(&["token", "ops", "--role", "operator"]));
    let new = secured.of(made.stderr.split("SKILLET_TOKEN=").nth(1).unwrap().lines().next().unwrap());
    assert!(!made.stdout.contains(&new.token));
    assert_eq!(refusal(&new, &["list"]), "UNAUTHENTICATED");
    secured.replace(&made.stdout).await;
    assert_eq!(refusal(&old, &["list"]), "UNAUTHENTICATED");
    assert_eq!(new.invoke(call("probe", "kept", "{}")).await, v1::Invocation { replayed: true, ..first });

    let added =
        Output::of(&mut skillet(&["token", "bot", "--json", "--add-to", text(&secured.file)])).json(0);
    let bot = secured.of(added["token"].as_str().unwrap());
    until("the new caller is known", async || (bot.cli(&["list"]).status == 0).then_some(())).await;

    fs::write(&secured.file, made.stdout.replace("roles", "rolls")).unwrap();
    secured.router.wait_for_log(&["keeping the callers as before", "rolls", "line 3"]).await;
    new.cli(&["list", "--json"]).json(0);
    assert!(!secured.router.log().contains(&new.token));
    let start = Output::of(&mut secured.stack.command("router", &["--callers", text(&secured.file)]));
    assert_problem(&start.json(1), "COMMAND_FAILED", "callers.yaml");
}

#[tokio::test]
async fn a_rate_limit_holds_one_caller_back_and_never_hides_a_result() {
    let secured =
        SecuredStack::start(&[("bot", "roles: [agent], rate_limit: {per_second: 0.001, burst: 2}")], &[])
            .await;
    let (ops, bot) = (secured.of("ops"), secured.of("bot"));
    ops.publish_probe("probe", "").await;
    bot.submit(call("probe", "first", "{}")).await;
    bot.route("probes").await;
    let status = bot.try_invoke(call("probe", "second", "{}")).await.unwrap_err();
    assert_eq!((status.code(), code(&status).as_str()), (Code::ResourceExhausted, "RATE_LIMITED"));
    assert!(status.get_details_retry_info().unwrap().retry_delay.unwrap().as_secs() > 800);
    assert_eq!(listed(&bot, &["invocations"], "invocations", "request_id"), ["first"]);
    ops.submit(call("probe", "second", "{}")).await;
}

#[tokio::test]
async fn a_token_that_has_left_a_broken_file_is_refused_and_the_others_are_not() {
    let entries = [("gone", "roles: [agent]"), ("noted", "roles: [agent]"), ("kept", "roles: [agent]")];
    let secured = SecuredStack::start(&entries, &[]).await;
    let until_it_is = async |caller: &str, known: bool| {
        let is_known = async || {
            secured.of(caller).registry().list_skills(v1::ListSkillsRequest::default()).await.is_ok()
        };
        until(caller, async || (is_known().await == known).then_some(())).await;
    };
    let broken = callers(&entries[1..]).replace("  noted", "  # noted") + "  [oops";
    fs::write(&secured.file, &broken).unwrap();
    for (caller, known) in [("gone", false), ("noted", false), ("kept", true)] {
        until_it_is(caller, known).await;
    }
    fs::remove_file(&secured.file).unwrap();
    until_it_is("kept", false).await;
    fs::write(&secured.file, callers(&entries)).unwrap();
    until_it_is("gone", true).await;
}

#[test]
fn tokens_that_are_added_at_once_are_all_kept() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("callers.yaml");
    let add = |n: usize| {
        let added =
            Output::of(&mut skillet(&["token", &format!("bot{n}"), "--json", "--add-to", text(&file)]));
        line(&added.json(0), &["hash"])
    };
    let hashes: Vec<String> = std::thread::scope(|scope| {
        let adding: Vec<_> = (0..24).map(|n| scope.spawn(move || add(n))).collect();
        adding.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let content = fs::read_to_string(&file).unwrap();
    assert!(hashes.iter().all(|hash| content.contains(hash)), "{content}");
}
