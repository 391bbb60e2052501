//! What a ticket shows of the requests that went out, and of the finished steps.

use crate::{
    access::console::fetch,
    support::{guests::SkillDir, *},
};

const SECRET: &str = "s3cr3t/of the+shop";

fn show(api: &Api, id: &str) -> Value {
    api.cli(&["tickets", "show", id, "--json"]).json(0)
}

#[tokio::test]
async fn a_ticket_shows_the_write_that_a_killed_worker_sent_with_its_key_and_no_secret() {
    let server = Upstream::start(|received, _| match received.path.as_str() {
        "/order" => Reply::json(200, json!({"note": "n".repeat(3000)})),
        "/catalogue" => Reply::json(200, json!({"note": "c".repeat(40_000)})),
        "/hold" => Reply::Status(201),
        _ => Reply::Silence,
    });
    let url = &server.url;
    let needs = format!("dependencies: {{http: ['{url}'], secrets: [KEY]}}");
    let steps = format!(
        "{needs}
execution:
  steps:
    - {{name: order, type: http, config: {{url: '{url}/order'}}}}
    - {{name: catalogue, type: http, config: {{url: '{url}/catalogue'}}}}
    - name: pay
      type: http
      effects: irreversible
      config:
        method: POST
        url: '{url}/pay/step'
        auth: {{query: {{k: KEY}}}}
        headers: {{Idempotency-Key: 'own-{{{{ input.order }}}}'}}
        json: {{order: '{{{{ input.order }}}}', text: '{{{{ steps.catalogue.body.note }}}}'}}"
    );
    let guest = format!("effects: irreversible\n{needs}");
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let flags = [&server.grant()[..], &["--secret", "KEY"]].concat();
    let mut worker = Process::start(stack.command("worker", &flags).env("KEY", SECRET));
    worker.ready().await;
    api.publish_dir(&SkillDir::with(&[("by_step", &steps), ("by_guest", &guest)]));

    let hold = json!({"method": "POST", "url": server.at("/hold")});
    let pay = json!({"method": "POST", "url": server.at("/pay/guest"), "query": {"k": SECRET}, "bearer": "KEY", "signed": true, "body": {"amount": 5}});
    api.submit(call("by_step", "step", json!({"order": 7}))).await;
    api.submit(call("by_guest", "guest", json!({"requests": [hold, pay]}))).await;
    server.wait_for("/pay", 2).await;
    worker.kill();
    let other = Process::start(stack.command("worker", &flags).env("KEY", SECRET));
    other.ready().await;
    for id in ["step", "guest"] {
        api.wait_until(id, State::AwaitingHuman).await;
    }

    let ticket = show(&api, "step");
    let (shown, received) = (&ticket["requests"], &server.received("/pay/step")[0]);
    assert_eq!(
        lines(shown, &["step", "method", "url", "idempotency_key", "body_is_cut", "status", "result"]),
        [format!("pay | POST | {url}/pay/step | own-7 | true | null | null")]
    );
    assert_eq!(received.header("idempotency-key"), "own-7");
    assert_eq!(
        (&shown[0]["body"], &shown[0]["body_bytes"]),
        (&json!(received.body[..4096]), &json!(received.body.len()))
    );
    assert_eq!(ticket["steps"][0]["output"]["body"]["note"], "n".repeat(3000));
    assert_eq!(ticket["steps"][1]["output_start"].as_str().unwrap().len(), 16 << 10);

    let shown = show(&api, "guest")["requests"].take();
    let key = |path: &str| server.received(path)[0].header("idempotency-key").to_owned();
    assert_eq!(
        lines(&shown, &["url", "idempotency_key", "body", "status"]),
        [
            format!("{url}/hold | {} |  | 201", key("/hold")),
            format!(
                r#"{url}/pay/guest?k=[secret KEY]&signature=[hidden] | {} | {{"amount":5}} | null"#,
                key("/pay/guest")
            ),
        ]
    );
    assert_eq!(shown[1]["headers"]["authorization"], "[hidden]");

    let page = fetch(&api, &format!("GET /console/tickets/{}", line(&ticket, &["ticket_id"])), "", "").await;
    for text in [api.cli(&["tickets", "show", "step"]).stdout, page] {
        let wanted = ["/pay/step", "own-7", "cut; the whole has", "nnnn", "none was stored"];
        assert!(wanted.iter().all(|words| text.contains(words)) && !text.contains("s3cr3t"), "{text}");
    }
    api.cli(&["tickets", "resolve", "step", "--fail", "--json"]).json(0);
    let ledger = stack.jetstream().await.get_stream("SKILLET_LEDGER").await.unwrap();
    let subject = format!("skillet.ledger.{}", line(&ticket, &["invocation_id"]));
    let record = ledger.get_last_raw_message_by_subject(&subject).await.unwrap().payload;
    assert!(!String::from_utf8_lossy(&record).contains("own-7"), "an ended call keeps no request");
}

#[tokio::test]
async fn a_ticket_shows_how_each_request_ended_and_none_that_was_not_sent() {
    let server = Upstream::start(|_, earlier| Reply::Status(if earlier == 0 { 504 } else { 422 }));
    let manifest = format!(
        "dependencies: {{http: ['{0}'], databases: [shop]}}
execution:
  steps:
    - {{name: save, type: database_query, effects: irreversible, config: {{conn_ref: shop, query: 'insert into t values ($1)', params: [7]}}}}
    - {{name: pay, type: http, effects: irreversible, config: {{method: POST, url: '{0}/pay', form: {{amount: 5}}}}}}
    - {{name: mail, type: http, effects: irreversible, config: {{method: POST, url: '{0}/mail'}}}}",
        server.url
    );
    let stack = Stack::single().await;
    let file = stack.folder.path().join("shop.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch("create table t (n integer)").unwrap();
    let database = format!("shop=sqlite:{}", text(&file));
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[&server.grant()[..], &["--database", &database]].concat()).await;
    api.publish_dir(&SkillDir::with(&[("order", &manifest), ("asks", "confirm: operator")]));

    api.submit(call("order", "one", "{}")).await;
    let first = api.wait_until("one", State::AwaitingHuman).await.ticket_id;
    api.cli(&["tickets", "resolve", &first, "--rerun", "--json"]).json(0);
    assert_ne!(api.wait_until("one", State::AwaitingHuman).await.ticket_id, first);
    let shown = show(&api, "one")["requests"].take();
    assert_eq!(
        lines(&shown, &["step", "type", "body", "result"]),
        [
            "save | database_query | [7] | succeeded",
            "pay | http | amount=5 | 504 Gateway Timeout",
            "pay | http | amount=5 | 422 Unprocessable Entity",
        ]
    );
    assert_eq!(shown[0]["query"], "insert into t values ($1)");

    let waiting = api.submit(call("asks", "two", "{}")).await.invocation_id;
    let answer = api.cli(&["tickets", "show", "two", "--json"]).json(1);
    assert_problem(&answer, "TICKET_NOT_FOUND", "waits for confirmation");
    assert_problem(&answer, "TICKET_NOT_FOUND", &format!("skillet get {waiting}"));
}

#[tokio::test]
async fn a_ticket_hides_a_token_that_a_step_fetched_and_shows_what_cannot_be_seen() {
    let server = Upstream::start(|received, _| match received.path.as_str() {
        "/login" => Reply::json(200, json!({"access_token": "fetched-1", "user": "a\u{202e}b"})),
        "/large" => Reply::json(200, json!({"api_key": "fetched-2", "note": "n".repeat(40_000)})),
        _ => Reply::Status(504),
    });
    let manifest = format!(
        "dependencies: {{http: ['{0}']}}
execution:
  steps:
    - {{name: login, type: http, config: {{url: '{0}/login'}}}}
    - {{name: large, type: http, config: {{url: '{0}/large'}}}}
    - {{name: pay, type: http, effects: irreversible, config: {{method: POST, url: '{0}/pay', json: '{{{{ input }}}}'}}}}",
        server.url
    );
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.publish_dir(&SkillDir::with(&[("order", &manifest)]));
    api.submit(call("order", "one", json!({"payee": "c\u{202e}d"}))).await;
    api.wait_until("one", State::AwaitingHuman).await;

    let ticket = show(&api, "one");
    assert_eq!(ticket["steps"][0]["output"]["body"]["access_token"], "[hidden]");
    assert!(!ticket.to_string().contains("fetched-"));
    let text = api.cli(&["tickets", "show", "one"]).stdout;
    assert!(text.contains(r"a\u202eb") && !text.contains('\u{202e}'), "{text}");
    assert_eq!(text.matches("cut; the whole has").count(), 1, "{text}");
}
