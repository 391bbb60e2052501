//! A large reply of an API: what a caller is shown of it, and selecting from the stored result by a path.

use crate::support::{guests::SkillDir, *};

#[tokio::test]
async fn a_large_reply_is_fetched_and_stored_once_and_selected_from_within_limits() {
    let order =
        |n: u64| json!({"id": 1_234_567_890_123_450_000 + n, "ship.to": {"城市": format!("city {n}")}});
    let body = json!({"items": (0..8000).map(order).collect::<Value>()}).to_string();
    let server = Upstream::start(move |_, _| Reply::json(200, &body));
    let step = format!("{{name: request, type: http, config: {{url: '{}'}}}}", server.at("/orders"));
    let manifest = format!("dependencies: {{http: ['{}']}}\nexecution: {{steps: [{step}]}}", server.url);
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.publish_dir(&SkillDir::with(&[("orders", &manifest)]));

    let answer = api.invoke(call("orders", "all", "{}")).await;
    assert!(answer.summary.starts_with("body.items: 8000 found"), "{answer:?}");
    let shortened = answer.shortened.unwrap();
    assert_eq!(shortened.cuts, [v1::Cut { path: "body.items".into(), shown: 500, total: 8000 }]);
    let chunks = shortened.total_bytes.div_ceil(256 << 10);
    assert_eq!(stack.stream("SKILLET_OUTPUTS").await.state.last_sequence, chunks);

    let get =
        |flags: &[&str], status| api.cli(&[&["get", "all", "--json", "--path"], flags].concat()).json(status);
    let by_id = "body.items[?@.id == 1234567890123457001]['ship.to'].城市";
    assert_eq!(get(&[by_id], 0)["selected"], json!(["city 7001"]));
    let first = get(&["body.items"], 0);
    let rest = get(&["body.items", "--offset", &first["next_offset"].to_string()], 0);
    let joined = [&first, &rest].into_iter().flat_map(|page| page["selected"].as_array().unwrap().clone());
    assert!(joined.eq((0..8000).map(order)) && rest["next_offset"].is_null());
    assert_eq!(api.cli(&["get", "all", "--path", "status"]).stdout, "200\n");
    assert_problem(&get(&["body.orders"], 1), "PATH_NOT_FOUND", "`items`");

    let cubic = "body.items[?count($..*) > count($.body.items[?$..*])]";
    assert_problem(&get(&[cubic], 1), "REQUEST_INVALID", "processor time");
    assert_problem(&get(&[&"a".repeat(5000)], 1), "REQUEST_TOO_LARGE", "path");
    assert_eq!(get(&["body.items[-1].id"], 0)["selected"], order(7999)["id"]);
    assert_eq!(server.received("/orders").len(), 1);
}
