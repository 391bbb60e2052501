//! Calls that wait for a person, and the webhook that announces their tickets.

mod bulk;
mod evidence;

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use v1::tickets_client::TicketsClient;

use crate::support::{guests::SkillDir, *};

#[tokio::test(flavor = "multi_thread")]
async fn a_person_gives_an_output_fails_the_call_or_runs_it_again_and_the_caller_gets_that() {
    let mut stack = Stack::single().await;
    let server = Upstream::start(|received, _| {
        if received.path == "/first" { Reply::Body("one".into()) } else { Reply::Status(500) }
    });
    let step = |name: &str| {
        format!(
            "{{name: {name}, type: component, config: {{component: skill.wasm, params: {{requests: [{{url: '{}/{name}'}}]}}}}}}",
            server.url
        )
    };
    let checks = "output_schema: {answers: {type: array, required: true}}\nresult_summarizer: 'Got {{ output.answers[0] }}'\nfallback: [{type: human}]";
    let manifest = format!(
        "{}execution: {{steps: [{}, {}]}}\n{checks}",
        server.dependency(),
        step("first"),
        step("second")
    );
    let (_router, api) = stack.router(&["--call-deadline", "10s"]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.publish_dir(&SkillDir::with(&[("two", &manifest)]));
    let callers = ["given", "failed", "rerun"].map(|id| {
        let api = api.clone();
        tokio::spawn(async move { api.try_invoke(call("two", id, json!({"order": id}))).await.unwrap() })
    });
    until("three tickets are open", async || {
        (api.cli(&["tickets", "--json"]).json(0)["tickets"].as_array().unwrap().len() == 3).then_some(())
    })
    .await;
    let mut tickets = TicketsClient::new(api.channel.clone());
    let first = tickets
        .list_tickets(v1::ListTicketsRequest { page_size: 2, ..Default::default() })
        .await
        .unwrap()
        .into_inner();
    let rest = tickets
        .list_tickets(v1::ListTicketsRequest {
            page_size: 2,
            page_token: first.next_page_token,
            ..Default::default()
        })
        .await
        .unwrap()
        .into_inner();
    assert_eq!((first.tickets.len(), rest.tickets.len(), rest.next_page_token.as_str()), (2, 1, ""));

    // A ticket outlives a restart, the call's deadline and a cancel.
    stack.nats[0].kill();
    stack.restart_nats(0).await;
    api.publish_probe("unserved", "pool: nobody").await;
    assert_eq!(api.invoke(call("unserved", "clock", "{}")).await.problem().code, "DEADLINE_EXCEEDED");
    assert_eq!(api.cancel("given").await.state(), State::AwaitingHuman);
    let ticket = api.cli(&["tickets", "show", "rerun", "--json"]).json(0);
    assert_eq!(line(&ticket, &["state", "skill", "arguments"]), r#"open | two | {"order":"rerun"}"#);
    assert_eq!(
        (&ticket["steps"][0]["output"]["answers"], &ticket["steps"][1]["state"]),
        (&json!(["one"]), &json!("failed"))
    );
    assert!(ticket["cause"]["message"].as_str().unwrap().starts_with("Step `second`: 127.0.0.1"), "{ticket}");
    assert_eq!(api.cli(&["show", "two", "--json"]).json(0)["serving"]["workers"], 1);

    let resolve = |status, id: &str, how: &[&str]| {
        api.cli(&[&["tickets", "resolve", id, "--json"], how].concat()).json(status)
    };
    assert_problem(&resolve(1, "given", &["--output", "{}"]), "REQUEST_INVALID", "`answers` is required");
    for _ in 0..2 {
        assert_eq!(
            resolve(0, "given", &["--output", r#"{"answers": [19.90]}"#, "--note", "By phone."])["resolution"]
                ["note"],
            "By phone."
        );
    }
    assert_problem(&resolve(1, "given", &["--rerun"]), "TICKET_CLOSED", "with `output`");
    resolve(0, "failed", &["--fail", "The shop has closed."]);
    let old = ticket["ticket_id"].as_str().unwrap();
    resolve(0, old, &["--rerun"]);
    assert_ne!(api.wait_until("rerun", State::AwaitingHuman).await.ticket_id, old);
    assert_problem(&resolve(1, old, &["--rerun"]), "TICKET_CLOSED", "has led to another");
    server.respond_with(|_, _| Reply::Body("two".into()));
    resolve(0, "rerun", &["--rerun"]);

    let [given, failed, rerun] = futures::future::try_join_all(callers).await.unwrap().try_into().unwrap();
    assert_eq!((given.output_json.as_str(), given.summary.as_str()), (r#"{"answers":[19.90]}"#, "Got 19.90"));
    assert!(
        failed.state() == State::Failed && failed.problem().message.ends_with("The shop has closed."),
        "{failed:?}"
    );
    assert_eq!((rerun.summary.as_str(), server.received("/first").len()), ("Got two", 3));
    stack.wait_until_empty("SKILLET_WAITING").await;
    assert_eq!(api.cli(&["tickets", "list"]).stdout, "No open tickets.\n");
}

#[tokio::test]
async fn a_webhook_is_signed_and_sent_until_it_arrives_and_its_failure_shows() {
    let (stack, receiver) = (Stack::single().await, Upstream::start(|_, _| Reply::Status(502)));
    let (url, secret) =
        (receiver.at("/hook?token=t0ken"), format!("whsec_{}", STANDARD.encode("the signing key")));
    let flags = ["--webhook", &url, "--public-url", "https://skillet.example/", "--webhook-secret", &secret];
    let (mut router, api) = stack.router(&flags).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;
    api.submit(call(
        "probe",
        "odd",
        json!({"action": "fail", "target": "needs_human", "private": "for the ticket only"}),
    ))
    .await;
    let ticket_id = api.wait_until("odd", State::AwaitingHuman).await.ticket_id;
    let webhook = |api: &Api| api.cli(&["tickets", "--json"]).json(0)["tickets"][0]["webhook"].take();
    let failing = until("it has failed twice", async || {
        Some(webhook(&api)).filter(|webhook| webhook["attempts"].as_u64() > Some(1))
    })
    .await;
    assert_eq!(line(&failing, &["state", "last_error"]), "failing | the receiver answered 502 Bad Gateway");
    assert!(router.logged(&["the webhook failed", &ticket_id]) > 0 && !router.log().contains("t0ken"));

    router.kill();
    receiver.respond_with(|_, _| Reply::Status(204));
    let refused =
        Output::of(&mut stack.command("router", &["--webhook", &url, "--webhook-secret", "pass word"]));
    assert_problem(&refused.json(1), "COMMAND_FAILED", "must be Base64");
    // The secret gives the same key with or without its `whsec_` prefix.
    let (_router, api) = stack.router(&[&flags[..5], &[&secret["whsec_".len()..]]].concat()).await;
    until("it arrives", async || (webhook(&api)["state"] == "delivered").then_some(())).await;
    let received = receiver.received("/hook");
    for request in &received {
        let signed = format!(
            "{}.{}.{}",
            request.header("webhook-id"),
            request.header("webhook-timestamp"),
            request.body
        );
        let signature =
            STANDARD.decode(request.header("webhook-signature").strip_prefix("v1,").unwrap()).unwrap();
        Hmac::<sha2::Sha256>::new_from_slice(b"the signing key")
            .unwrap()
            .chain_update(signed)
            .verify_slice(&signature)
            .unwrap();
        assert_eq!(
            (request.header("webhook-id"), &request.body),
            (received[0].header("webhook-id"), &received[0].body)
        );
    }
    let event: Value = serde_json::from_str(&received[0].body).unwrap();
    assert_eq!(
        (&event["type"], &event["data"]["ticket_id"], &event["data"]["cause"]["code"]),
        (&json!("ticket.opened"), &json!(ticket_id), &json!("NEEDS_HUMAN"))
    );
    assert_eq!(event["data"]["url"], format!("https://skillet.example/console/tickets/{ticket_id}"));
    assert!(!received[0].body.contains("for the ticket only"));
}
