//! Routing decisions and learned examples hold an end user's words too.

use super::*;
use crate::decisions::store_sample;

#[tokio::test]
async fn a_decision_and_an_example_belong_to_their_subject() {
    let secured = SecuredStack::start(&[("bot", "roles: [agent]")], &["--learn"]).await;
    let (bot, ops) = (secured.of("bot"), secured.of("ops"));
    ops.publish_probe("refund", "confirm: caller").await;
    let route = line(&cli(&bot, DANA, &["route", "refund my wig"]).json(0), &["route_id"]);
    let follows =
        |subject, id| v1::InvokeRequest { route_id: route.clone(), ..of(subject, call("refund", id, "{}")) };
    let own = bot.submit(follows(DANA, "own")).await;
    bot.submit(follows(ODD, "other")).await;

    let explained = cli(&bot, DANA, &["explain", &route]).json(0);
    assert_eq!(explained["invocation_ids"], json!([own.invocation_id]));
    assert_eq!(cli(&ops, "", &["explain", &route]).json(0)["subject"], DANA);
    let learn = ["learn", "refund", "--route-id", &route];
    let example = line(&cli(&bot, DANA, &learn).json(0), &["example_id"]);
    let learned = |api, subject| lines(&cli(api, subject, &["learned"]).json(0)["examples"], &["query"]);
    for (api, subject) in [(&bot, ODD), (&bot, ""), (&ops, DANA)] {
        assert_problem(&cli(api, subject, &["explain", &route]).json(1), "ROUTE_NOT_FOUND", "");
        assert_problem(&cli(api, subject, &learn).json(1), "ROUTE_NOT_FOUND", "");
        assert_problem(&cli(api, subject, &["forget", &example]).json(1), "EXAMPLE_NOT_FOUND", "");
        assert_eq!(learned(api, subject), [""; 0]);
    }
    // The same words from another user are another example.
    cli(&bot, ODD, &["learn", "refund", "--query", "refund my wig"]).json(0);
    cli(&bot, DANA, &["forget", &example]).json(0);
    assert_eq!([learned(&bot, DANA).len(), learned(&bot, ODD).len()], [0, 1]);
}

#[tokio::test]
async fn stored_decisions_and_examples_of_format_2_keep_their_subject() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let (id, call) = ("rt_01900000000070008000000000000001", "inv_5ad28b63e87d491165306c1c39cd5204");
    store_sample(&stack, &format!("routes.{id}"), "route-event-2.json").await;
    store_sample(&stack, &format!("routes.{id}.{call}"), "route-link-2.json").await;
    store_sample(&stack, "feedback.examples.refund", "feedback-examples-2.json").await;
    assert_eq!(cli(&api, DANA, &["explain", id]).json(0)["invocation_ids"], json!([call]));
    assert_problem(&cli(&api, ODD, &["explain", id]).json(1), "ROUTE_NOT_FOUND", "");
    let learned = |subject| lines(&cli(&api, subject, &["learned"]).json(0)["examples"], &["query"]).len();
    assert_eq!([DANA, ODD].map(learned), [1, 0]);
}
