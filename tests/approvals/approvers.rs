//! The role `approver`, the rule that nobody approves their own call, and the webhook that calls an approver.

use super::*;
use crate::{
    access::{SecuredStack, console::fetch},
    support::guests::SkillDir,
};

const STAFF: [(&str, &str); 4] = [
    ("bot", "roles: [agent]"),
    ("ann", "roles: [approver], skills: [pay]"),
    ("bo", "roles: [agent, approver]"),
    ("cy", "roles: [approver], skills: [other]"),
];

async fn office(flags: &[&str]) -> (SecuredStack, Process) {
    let secured = SecuredStack::start(&STAFF, flags).await;
    let worker = secured.stack.worker(&[]).await;
    secured
        .of("ops")
        .publish_probe("pay", &PAY.replace("{amount:", "{action: string, target: string, amount:"))
        .await;
    set_limit(&secured.of("ops"), "50");
    (secured, worker)
}

#[track_caller]
fn assert_denied(api: &Api, words: &[&str], why: &str) {
    assert_problem(&cli_json(api, 1, words), "PERMISSION_DENIED", why);
}

#[tokio::test]
async fn an_approver_answers_what_waits_in_its_scope_and_does_nothing_else() {
    let (secured, _worker) = office(&[]).await;
    let [bot, ann, cy] = ["bot", "ann", "cy"].map(|name| secured.of(name));
    let small = bot.invoke(payment("small", 5)).await.invocation_id;
    let large = waiting_payment(&bot, payment("large", 70)).await;
    let waiting = |api| lines(&cli_json(api, 0, &["tickets"])["confirmations"], &["request_id"]);
    assert_eq!([waiting(&ann), waiting(&cy)], [vec!["large"], vec![]]);

    for (api, words) in [(&ann, ["get", &small]), (&cy, ["get", &large]), (&cy, ["confirm", &large])] {
        assert_eq!(cli_json(api, 1, &words)["problem"]["code"], "INVOCATION_NOT_FOUND");
    }
    assert_denied(&ann, &["invoke", "pay"], "");
    assert_denied(&ann, &["invocations"], "");
    assert_denied(&ann, &["disable", "pay"], "");
    assert_denied(&ann, &["settings", "set", "LIMIT", "100", "--reason", "Less work."], "");
    assert_denied(&bot, &["confirm", "large"], "approver or operator");

    let done = cli_json(&ann, 0, &["confirm", &large, "--reason", "It arrived broken."]);
    assert_eq!(
        lines(&done["interventions"], &["action", "by", "reason"]),
        ["confirm | ann | It arrived broken."]
    );
    let refused = waiting_payment(&bot, payment("refused", 80)).await;
    ann.cli(&["cancel", &refused, "--reason", "It was worn."]);
    let refused = cli_json(&bot, 1, &["get", "refused"]);
    assert_eq!(
        lines(&refused["interventions"], &["action", "by", "reason"]),
        ["cancel | ann | It was worn."]
    );
}

#[tokio::test]
async fn nobody_approves_a_call_that_they_made_or_that_is_for_them() {
    let (secured, _worker) = office(&[]).await;
    let [bot, ann, bo, ops] = ["bot", "ann", "bo", "ops"].map(|name| secured.of(name));
    for api in [&bo, &ops] {
        let invoke = ["invoke", "pay", "--args", r#"{"amount": 70}"#, "--request-id", "own", "--yes"];
        assert_denied(api, &invoke, "It made the call itself.");
        assert_denied(api, &["confirm", "own"], "It made the call itself.");
    }
    let for_ann = v1::InvokeRequest { subject: Some("ann".into()), ..payment("", 70) };
    let for_ann = waiting_payment(&bot, for_ann).await;
    assert_denied(&ann, &["confirm", &for_ann], "It is the call's subject.");
    cli_json(&bo, 0, &["confirm", &for_ann]);

    bo.submit(call("pay", "odd", json!({"amount": 5, "action": "fail", "target": "needs_human"}))).await;
    let ticket = bo.wait_until("odd", State::AwaitingHuman).await.ticket_id;
    let resolve = ["tickets", "resolve", &ticket, "--fail", "No."];
    assert_denied(&bo, &resolve, "It made the call itself.");
    assert_eq!(cli_json(&ann, 0, &resolve)["invocation_state"], "failed");
}

#[tokio::test]
async fn an_operator_cannot_steer_its_own_call_after_another_has_approved_it() {
    let (secured, _worker) = office(&[]).await;
    let [bo, ops] = ["bo", "ops"].map(|name| secured.of(name));
    ops.publish_probe("lookup", "").await;
    let steps = "confirm: operator
execution:
  steps:
    - {name: order, type: skill, config: {skill: lookup, arguments: {action: fail, target: needs_human}}}
    - {name: money, type: skill, config: {skill: pay, arguments: {amount: 5}}}";
    ops.publish_dir(&SkillDir::with(&[("refund", steps)]));
    let id = waiting_payment(&ops, call("refund", "own", "{}")).await;
    cli_json(&bo, 0, &["confirm", &id, "--no-wait"]);
    let ticket = ops.wait_until("own", State::AwaitingHuman).await.ticket_id;

    let by_step = ["tickets", "resolve", &ticket, "--step", "order", "--output", "{}"];
    assert_denied(&ops, &by_step, "It made the call itself.");
    assert_denied(&ops, &["tickets", "resolve", &ticket, "--rerun"], "It made the call itself.");
    cli_json(&bo, 0, &by_step);
}

#[tokio::test]
async fn a_tickets_note_is_for_staff_and_an_approver_finds_the_ticket_again() {
    let (secured, _worker) = office(&[]).await;
    let [bot, ann, cy] = ["bot", "ann", "cy"].map(|name| secured.of(name));
    let arguments = json!({"amount": 5, "action": "fail", "target": "needs_human"});
    let id = bot.submit(call("pay", "odd", arguments.clone())).await.invocation_id;
    bot.wait_until("odd", State::AwaitingHuman).await;
    for _ in 0..2 {
        cli_json(&ann, 0, &["tickets", "resolve", "odd", "--fail", "No.", "--note", "A fraud?"]);
    }
    assert_eq!(cli_json(&cy, 1, &["tickets", "show", "odd"])["problem"]["code"], "TICKET_NOT_FOUND");

    let history = |api, words: &[&str]| lines(&cli_json(api, 1, words)["interventions"], &["by", "reason"]);
    assert_eq!(history(&ann, &["get", &id]), ["ann | A fraud?"]);
    let replay = ["invoke", "pay", "--request-id", "odd", "--args", &arguments.to_string()];
    for words in [&["get", "odd"][..], &["confirm", "odd"], &["cancel", "odd"], &replay] {
        assert_eq!(history(&bot, words), ["ann | null"], "{words:?}");
    }
}

#[tokio::test]
async fn an_end_user_hears_that_a_person_declined_but_not_who_or_why() {
    let (secured, _worker) = office(&[]).await;
    let [bot, ann] = ["bot", "ann"].map(|name| secured.of(name));
    waiting_payment(&bot, v1::InvokeRequest { subject: Some("dana".into()), ..payment("large", 70) }).await;
    let declined = cli_json(&ann, 0, &["cancel", "large", "--reason", "A serial complainer."]);
    assert_eq!(lines(&declined["interventions"], &["by", "reason"]), ["ann | A serial complainer."]);
    let told = cli_json(&bot, 1, &["get", "large", "--subject", "dana"]);
    assert_problem(&told, "CANCELLED", "A person declined");
    assert_eq!(lines(&told["interventions"], &["action", "by", "reason"]), ["cancel | null | null"]);
}

#[tokio::test]
async fn a_setting_that_no_skill_reads_is_set_with_a_warning() {
    let (secured, _worker) = office(&[]).await;
    let set = |name| cli_json(&secured.of("ops"), 0, &["settings", "set", name, "60", "--reason", "More."]);
    assert_eq!(set("LIMT")["warning"], "No live skill reads LIMT. Did you mean LIMIT?");
    assert_eq!(set("LIMIT")["warning"], Value::Null);
}

#[tokio::test]
async fn an_approver_follows_a_link_signs_in_and_answers_in_the_console() {
    let (secured, _worker) = office(&[]).await;
    let bot = secured.of("bot");
    let arguments = json!({"amount": 70, "action": "fail", "target": "needs_human"});
    let link = format!("/console/calls/{}", waiting_payment(&bot, call("pay", "odd", arguments)).await);
    assert!(fetch(&bot, &format!("GET {link}"), "", "").await.contains(&format!("value=\"{link}\"")));
    let signed_in = fetch(&bot, "POST /console/sign-in", "", &format!("token=ann&wanted={link}")).await;
    assert!(signed_in.contains(&format!("location: {link}")), "{signed_in}");
    let cookie = signed_in.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap();
    let answer = async |page: &str, form: &str| {
        for page in ["/console/waiting", "/console/tickets", page] {
            let shown = fetch(&bot, &format!("GET {page}"), cookie, "").await;
            let refused = ["/console/skills", "/console/routes", "/console/calls\""];
            assert!(
                shown.starts_with("HTTP/1.1 200") && !refused.iter().any(|it| shown.contains(it)),
                "{shown}"
            );
        }
        assert!(
            fetch(&bot, &format!("POST {page}"), cookie, form).await.starts_with("HTTP/1.1 303"),
            "{page}"
        );
    };

    answer(&link, "action=confirm&number=1").await;
    let ticket = bot.wait_until("odd", State::AwaitingHuman).await.ticket_id;
    answer(&format!("/console/tickets/{ticket}"), "action=fail").await;
    let history = &cli_json(&bot, 1, &["get", "odd"])["interventions"];
    assert_eq!(lines(history, &["action", "by"]), ["confirm | ann", "fail | ann"]);
}

#[tokio::test]
async fn a_waiting_confirmation_is_announced_until_it_arrives_with_a_link_and_no_arguments() {
    let receiver = Upstream::start(|_, _| Reply::Status(502));
    let hook = receiver.at("/hook");
    let flags = ["--webhook", &hook, "--webhook-secret", "a2V5", "--public-url", "https://skillet.example"];
    let (secured, _worker) = office(&flags).await;
    let bot = secured.of("bot");
    bot.invoke(payment("small", 5)).await;
    let id = waiting_payment(&bot, payment("large", 70.123_456)).await;
    receiver.wait_for("/hook", 2).await;

    let received = receiver.received("/hook");
    assert_eq!(received[0].header("webhook-id"), received[1].header("webhook-id"));
    assert!(
        received[0].header("webhook-signature").starts_with("v1,") && !received[0].body.contains("70.123")
    );
    let event: Value = serde_json::from_str(&received[0].body).unwrap();
    assert_eq!(event["type"], "confirmation.requested");
    assert_eq!(
        line(&event["data"], &["request_id", "number", "url"]),
        format!("large | 1 | https://skillet.example/console/calls/{id}")
    );
}
