//! Resolving many tickets at once.

use std::fs;

use futures::future::join_all;

use crate::{access::console::fetch, support::*};

struct Desk {
    api: Api,
    stack: Stack,
    _servers: [Process; 2],
}

impl Desk {
    async fn start() -> Self {
        let stack = Stack::single().await;
        let ((router, api), worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
        api.publish_probe("pay", "output_schema: {amount: {type: number, required: true}}").await;
        api.publish_probe("mail", "").await;
        Self { api, stack, _servers: [router, worker] }
    }

    /// Returns the id of the new ticket.
    async fn open(&self, skill: &str, request_id: &str, cause: &str) -> String {
        self.api
            .submit(call(
                skill,
                request_id,
                json!({"action": "fail", "target": "needs_human", "code": cause}),
            ))
            .await;
        self.api.wait_until(request_id, State::AwaitingHuman).await.ticket_id
    }

    #[track_caller]
    fn resolve(&self, flags: &[&str], status: i32) -> Value {
        self.api.cli(&[&["tickets", "resolve", "--json"], flags].concat()).json(status)
    }

    fn listed(&self, flags: &[&str]) -> Vec<String> {
        lines(&self.api.cli(&[&["tickets", "--json"], flags].concat()).json(0)["tickets"], &["request_id"])
    }
}

#[tokio::test]
async fn a_selection_is_shown_first_and_takes_no_ticket_that_opens_later() {
    let desk = Desk::start().await;
    // More than one request to the router can hold.
    let ids = Vec::from_iter((0..105).map(|n| format!("outage-{n}")));
    for some in ids.chunks(15) {
        join_all(some.iter().map(|id| desk.open("pay", id, "BANK_DOWN"))).await;
    }
    desk.open("pay", "other cause", "FRAUD").await;
    desk.open("mail", "other skill", "BANK_DOWN").await;
    assert_eq!(desk.listed(&["--cause", "fraud"]), ["other cause"]);
    assert_eq!(desk.listed(&["list", "--skill", "mail@1.0.0", "--since", "1h"]), ["other skill"]);

    let selection = ["--skill", "pay", "--cause", "BANK_DOWN", "--fail", "The bank was down."];
    assert_problem(&desk.resolve(&selection, 2), "REQUEST_INVALID", "--until");
    let preview = desk.resolve(&[&selection[..], &["--dry-run"]].concat(), 0);
    assert_eq!(line(&preview, &["dry_run", "resolved", "failed"]), "true | 105 | 0");
    assert_eq!(desk.listed(&[]).len(), 107);

    desk.open("pay", "later", "BANK_DOWN").await;
    let done = desk.resolve(&[&selection[..], &["--until", preview["until"].as_str().unwrap()]].concat(), 0);
    assert_eq!(lines(&done["results"], &["invocation_state"]), ["failed"; 105]);
    assert_eq!(desk.listed(&[]), ["other cause", "other skill", "later"]);
    assert!(desk.api.result("outage-104").await.problem().message.ends_with("The bank was down."));
}

#[tokio::test]
async fn a_file_gives_each_ticket_its_own_resolution_and_one_failure_stops_no_other() {
    let desk = Desk::start().await;
    let mut tickets = Vec::new();
    for id in ["paid", "wrong", "twice", "refused", "x", "y"] {
        tickets.push(desk.open("pay", id, "BANK_DOWN").await);
    }
    let file = desk.stack.folder.path().join("answers.jsonl");
    let flags = ["--file", text(&file), "--note", "From the bank's report."];
    fs::write(&file, "{\"id\": \"paid\", \"fail\": \"\"}\n{\"id\": \"wrong\", \"outptu\": 1}").unwrap();
    assert_problem(&desk.resolve(&flags, 1), "REQUEST_INVALID", "line 2");

    let answers = [
        r#"{"id": "wrong", "output": {}}"#,
        r#"{"id": "twice", "rerun": true}"#,
        &format!(r#"{{"id": "{}", "fail": "No."}}"#, tickets[2]),
        r#"{"id": "unknown", "rerun": true}"#,
        "",
        &format!(r#"{{"id": "{}", "output": {{"amount": 19.90}}}}"#, tickets[0]),
        r#"{"id": "refused", "fail": "Card withdrawn.", "note": "By phone."}"#,
    ];
    let utf16 = format!("\u{feff}{}\r\n", answers.join("\r\n"));
    fs::write(&file, Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    for extra in [&["--dry-run"][..], &[]] {
        assert_eq!(desk.listed(&[]).len(), 6);
        let results = desk.resolve(&[&flags[..], extra].concat(), 1)["results"].take();
        let codes =
            results.as_array().unwrap().iter().map(|it| it["problem"]["code"].as_str().unwrap_or("ok"));
        assert_eq!(
            Vec::from_iter(codes),
            ["REQUEST_INVALID", "REQUEST_INVALID", "TICKET_NOT_FOUND", "ok", "ok"]
        );
    }
    assert_eq!(desk.api.result("paid").await.output_json, r#"{"amount":19.90}"#);
    let note = |id| desk.api.cli(&["tickets", "show", id, "--json"]).json(0)["resolution"]["note"].take();
    assert_eq!([note("paid"), note("refused")], ["From the bank's report.", "By phone."]);

    let several = desk.api.cli(&["tickets", "resolve", "wrong", &tickets[0], "twice", "--fail"]);
    let starts = Vec::from_iter(several.stdout.lines().map(|line| line.split("  ").next().unwrap()));
    assert_eq!(
        (several.status, starts),
        (1, vec!["resolved", "not resolved", "resolved", "2 resolved, 1 not resolved."])
    );

    let page = fetch(&desk.api, "GET /console/tickets?skill=pay&cause=BANK_DOWN", "", "").await;
    assert_eq!(page.matches(" checked").count(), 2, "{page}");
    let form = format!("ticket={}&ticket={}&action=fail&message=&note=", tickets[0], tickets[4]);
    let page = fetch(&desk.api, "POST /console/tickets", "", &form).await;
    assert!(page.contains("1 resolved, 1 not resolved") && page.contains("TICKET_CLOSED"), "{page}");
    assert_eq!(desk.listed(&[]), ["y"]);
}
