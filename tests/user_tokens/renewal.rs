//! A token is no part of a request's identity, so a repeat of the request may bring a fresh one.

use std::sync::mpsc;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_repeat_replaces_the_token_of_a_waiting_call_and_replays_a_finished_one() {
    let fleet = Fleet::start(takes_only_fresh(401)).await;
    let (_router, api) = fleet.router(KEY, &[]).await;
    let _worker = fleet.worker(KEY, &[]).await;
    let retries = "fallback: [{type: retry, max_attempts: 100, backoff_seconds: 0.2, max_backoff_seconds: 1, on_error: [CREDENTIAL_REFUSED]}]";
    let escalates = "fallback: [{type: human}]";
    fleet.publish(
        &api,
        &[
            ("asks", "confirm: caller"),
            ("later", "pool: later"),
            ("retries", retries),
            ("escalates", escalates),
        ],
    );

    let skills = ["asks", "later", "retries", "escalates"];
    for skill in skills {
        api.submit(call_as(FIRST, skill, skill)).await;
    }
    api.wait_until("escalates", State::AwaitingHuman).await;
    fleet.server.wait_for("/retries", 1).await;
    for skill in skills {
        assert!(api.submit(call_as(FRESH, skill, skill)).await.replayed);
    }

    // A repeat with the same token or with none, and another request under the id, all leave the record alone.
    let asks = api.wait_until("asks", State::NeedsConfirmation).await;
    let stored = fleet.record(&asks).await;
    api.submit(call_as(FRESH, "asks", "asks")).await;
    api.submit(call_as("", "asks", "asks")).await;
    let other = v1::InvokeRequest { arguments_json: "{}".into(), ..call_as(FIRST, "asks", "asks") };
    assert_eq!(code(&api.try_invoke(other).await.unwrap_err()), "REQUEST_ID_CONFLICT");
    // So do another user's request with the same id, and a repeat by staff.
    let of = |subject: Option<&str>| v1::InvokeRequest {
        subject: subject.map(Into::into),
        ..call_as(FIRST, "asks", "asks")
    };
    assert_eq!(code(&api.try_invoke(of(Some("erik"))).await.unwrap_err()), "REQUEST_ID_CONFLICT");
    assert!(api.submit(of(None)).await.replayed);
    assert_eq!(fleet.record(&asks).await, stored);

    let _late_worker = fleet.worker(KEY, &["--pool", "later"]).await;
    api.cli(&["confirm", "asks", "--subject", "dana", "--json"]).json(0);
    api.cli(&["tickets", "resolve", "escalates", "--rerun", "--json"]).json(0);
    for skill in skills {
        let result = api.result(skill).await;
        assert_eq!(result.output()["body"]["you sent"], "Bearer [secret user]");
        for token in ["", FIRST] {
            let repeat = api.invoke(call_as(token, skill, skill)).await;
            // The result was read as staff, who also see the name of whoever confirmed or resolved the call.
            let interventions = repeat.interventions.clone();
            assert_eq!(repeat, v1::Invocation { replayed: true, interventions, ..result.clone() });
        }
        assert!(fleet.record(&result).await["tokens"].is_null());
    }
    assert_eq!([tokens_at(&fleet.server, "/asks"), tokens_at(&fleet.server, "/later")], [[FRESH]; 2]);
    assert_eq!(tokens_at(&fleet.server, "/escalates"), [FIRST, FRESH]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_that_is_replaced_during_a_request_is_used_after_a_401_and_by_later_steps() {
    let (arrive, arrived) = mpsc::channel();
    let (release, released) = mpsc::channel();
    let fleet = Fleet::start(move |received, earlier| {
        if earlier == 0 && received.path != "/next" {
            arrive.send(()).unwrap();
            released.recv().unwrap();
        }
        takes_only_fresh(if received.path == "/valid" { 200 } else { 401 })(received, earlier)
    })
    .await;
    let (_router, api) = fleet.router(KEY, &[]).await;
    let _worker = fleet.worker(KEY, &[]).await;
    let server = &fleet.server;
    let next = format!(
        "{{name: next, type: http, config: {{url: '{}/next', auth: {{credential: user}}}}}}",
        server.url
    );
    let manifest = with_steps(server, &format!("{}, {next}", request_step(server)), "effects: irreversible");
    api.publish_dir(&SkillDir::with(&[("two", &manifest)]));

    for (id, sent) in [("expired", &[FIRST, FRESH][..]), ("valid", &[FIRST])] {
        api.submit(call_as(FIRST, "two", id)).await;
        arrived.recv_timeout(TIMEOUT).unwrap();
        assert_eq!(api.submit(call_as(FRESH, "two", id)).await.state(), State::Running);
        release.send(()).unwrap();
        let result = api.result(id).await;
        assert_eq!((result.state(), result.attempts), (State::Succeeded, 1), "{result:?}");
        assert_eq!(tokens_at(server, &format!("/{id}")), sent);
    }
    assert_eq!(tokens_at(server, "/next"), [FRESH; 2]);
}

#[tokio::test]
async fn one_users_failures_open_no_circuit_and_an_outage_for_several_does() {
    let fleet = Fleet::start(|_, _| Reply::Status(200)).await;
    let (_router, api) = fleet.router(KEY, &[]).await;
    let _worker = fleet.worker(KEY, &["--breaker-failures", "2", "--breaker-pause", "10m"]).await;
    fleet.publish(&api, &[("api", "")]);
    let fails = async |token: &str, id: &str| {
        let request =
            v1::InvokeRequest { subject: Some(format!("user of {token}")), ..call_as(token, "api", id) };
        api.invoke(request).await.problem().clone()
    };

    for (status, code) in [
        (401, "CREDENTIAL_REFUSED"),
        (403, "CREDENTIAL_REFUSED"),
        (429, "SKILL_UNAVAILABLE"),
        (500, "SKILL_UNAVAILABLE"),
    ] {
        fleet.server.respond_with(takes_only_fresh(status));
        for number in 0..3 {
            let problem = fails(FIRST, &format!("{status}-{number}")).await;
            assert!(problem.code == code && !problem.to_string().contains("operator"), "{problem}");
            assert_eq!(problem.message.contains("The user's token"), status < 429, "{problem}");
        }
        api.invoke(call_as(FRESH, "api", &format!("{status}-other"))).await.output();
    }
    for (user, code) in
        [("anna", "SKILL_UNAVAILABLE"), ("bert", "SKILL_UNAVAILABLE"), ("cleo", "CIRCUIT_OPEN")]
    {
        assert_eq!(fails(user, user).await.code, code);
    }
}
