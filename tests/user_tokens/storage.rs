//! A token is stored only encrypted, only in its call's record, and only until the call ends.

use futures::TryStreamExt;
use rustix::process::Signal;

use super::*;
use crate::traces::Receiver;

/// The names of the streams in which a subject, a header or a payload has `text`.
async fn streams_with(stack: &Stack, text: &str) -> Vec<String> {
    let jetstream = stack.jetstream().await;
    let mut found = Vec::new();
    for info in jetstream.streams().try_collect::<Vec<_>>().await.unwrap() {
        let stream = jetstream.get_stream(&info.config.name).await.unwrap();
        for sequence in info.state.first_sequence..=info.state.last_sequence {
            let Ok(message) = stream.get_raw_message(sequence).await else { continue };
            let payload = String::from_utf8_lossy(&message.payload);
            if payload.contains(text) || format!("{} {:?}", message.subject, message.headers).contains(text) {
                found.push(info.config.name);
                break;
            }
        }
    }
    found
}

fn is_in_nats_files(stack: &Stack, text: &str) -> bool {
    let mut files = walkdir::WalkDir::new(&stack.folder).into_iter().flatten();
    files.any(|file| fs::read(file.path()).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_encrypted_while_its_call_waits_and_is_gone_however_the_call_ends() {
    let fleet =
        Fleet::start(|received, _| echo(if received.path == "/result" { 200 } else { 401 }, received)).await;
    let Fleet { stack, server, .. } = &fleet;
    let (spans, collector) = Receiver::start().await;
    let traced = ["--otlp", &collector, "--trace-data"];
    let hook = server.at("/hook");
    let webhook = ["--webhook", &hook, "--webhook-secret", "c2lnbmluZw=="];
    let (router, api) = fleet.router(KEY, &[&traced[..], &webhook].concat()).await;
    let worker = fleet.worker(KEY, &traced).await;
    let skills = [
        ("asks", "confirm: caller"),
        ("escalates", "fallback: [{type: human}]"),
        ("unserved", "pool: nobody"),
    ];
    fleet.publish(&api, &skills);

    let mut waiting = Vec::new();
    for (skill, id) in
        [("asks", "result"), ("asks", "failure"), ("unserved", "cancelled"), ("escalates", "resolved")]
    {
        let mut request = call_as(FIRST, skill, id);
        request.credentials.insert("unlisted".into(), FRESH.into());
        waiting.push(api.submit(request).await);
    }
    api.wait_until("resolved", State::AwaitingHuman).await;
    server.wait_for("/hook", 1).await;
    let mut ciphertexts = Vec::new();
    for call in &waiting {
        let record = fleet.record(call).await;
        assert_eq!(Vec::from_iter(record["tokens"].as_object().unwrap().keys()), ["user"]);
        ciphertexts.push(line(&record["tokens"]["user"], &["ciphertext"]));
    }
    assert_eq!(streams_with(stack, &ciphertexts[2]).await, ["SKILLET_LEDGER"]);
    assert!(streams_with(stack, &waiting[2].invocation_id).await.contains(&"SKILLET_JOBS".into()));
    assert!(is_in_nats_files(stack, &ciphertexts[2]));
    for secret in [MARK, KEY] {
        assert!(streams_with(stack, secret).await.is_empty() && !is_in_nats_files(stack, secret), "{secret}");
    }

    let mut shown = format!("{:?}", api.cli(&["tickets", "show", "resolved", "--json"]));
    shown += &api.cli(&["confirm", "result", "--subject", "dana", "--json"]).json(0).to_string();
    shown += &api.cli(&["confirm", "failure", "--subject", "dana", "--json"]).json(1).to_string();
    assert_eq!(api.cancel("cancelled").await.state(), State::Cancelled);
    api.cli(&["tickets", "resolve", "resolved", "--fail", "No.", "--json"]).json(0);
    let late = v1::InvokeRequest { deadline: "1s".parse().ok(), ..call_as(FIRST, "unserved", "late") };
    shown += &format!("{late:?}");
    assert_eq!(api.invoke(late).await.problem().code, "DEADLINE_EXCEEDED");
    assert_eq!(tokens_at(server, "/result"), [FIRST]);
    assert_eq!(streams_with(stack, "\"ciphertext\"").await, [""; 0]);
    for call in &waiting {
        assert_eq!(fleet.record(call).await["tokens"], Value::Null);
    }

    for mut server in [router, worker] {
        server.signal(Signal::TERM);
        server.exit_code().await;
        shown += &server.log();
    }
    let traces = format!("{:?}", spans.0.lock());
    let announced = format!("{:?}", server.received("/hook"));
    for text in [shown, traces, announced] {
        assert!(text.contains("Bearer [secret user]") && !text.contains(MARK), "{text}");
        assert!(ciphertexts.iter().all(|ciphertext| !text.contains(ciphertext)), "{text}");
    }
    assert!(!is_in_nats_files(stack, MARK));
}

#[tokio::test]
async fn a_call_that_needs_no_credential_stores_none_and_needs_no_key() {
    let fleet = Fleet::start(|_, _| Reply::Status(200)).await;
    let (_router, api) = fleet.router("", &[]).await;
    let _worker = fleet.worker("", &[]).await;
    api.publish_probe("probe", "confirm: caller").await;
    let request = v1::InvokeRequest { subject: None, ..call_as(FIRST, "probe", "plain") };
    let record = fleet.record(&api.submit(request).await).await;
    assert_eq!(line(&record, &["format", "tokens"]), "1 | null");
}
