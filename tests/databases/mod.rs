//! `database_query`, on a real PostgreSQL and on SQLite.

mod postgres;
mod sqlite;
mod tls;

use crate::support::{guests::SkillDir, *};

const TABLE: &str = "create table orders (id bigint, note text, total numeric); insert into orders values (1, 'a', 1.5), (2, 'b', 2), (3, '中', null);";
const NASTY: &str = "'; drop table orders; -- {{ 7*7 }}";

fn skill_dir() -> SkillDir {
    let query = "dependencies: {databases: [shop]}\nexecution: {steps: [{name: ask, type: database_query, config: \
                 {conn_ref: {{ input.database or 'shop' }}, query: {{ input.query }}, params: {{ input.params }}, max_rows: 2}}]}\n";
    SkillDir::with(&[
        ("reader", query),
        ("writer", &format!("{query}effects: idempotent")),
        ("hasty", &format!("{query}timeout_seconds: 1")),
        ("once", &format!("{query}effects: irreversible\ntimeout_seconds: 5")),
    ])
}

/// A database, queried through the skills of [`skill_dir`].
struct Shop {
    skill_dir: SkillDir,
    url: String,
}

impl Shop {
    fn new(url: &str) -> Self {
        Self { skill_dir: skill_dir(), url: url.into() }
    }

    /// `params` is JSON text, so that its numbers keep their digits.
    #[track_caller]
    fn run(&self, status: i32, skill: &str, query: &str, params: &str) -> Value {
        let arguments = json!({"query": query, "params": serde_json::from_str::<Value>(params).unwrap()});
        self.skill_dir.run(status, skill, arguments, &["--database", &format!("shop={}", self.url)])
    }

    #[track_caller]
    fn rows(&self, skill: &str, query: &str, params: &str) -> String {
        self.run(0, skill, query, params)["output"]["rows"].to_string()
    }
}

/// Asserts the behaviour that PostgreSQL and SQLite share.
fn assert_common_behaviour(skill_dir: &SkillDir, url: &str, endless: &str) {
    let grants = ["--database", &format!("shop={url}"), "--database", &format!("other={url}")];
    let run = |status, skill, query: &str, params: Value| {
        skill_dir.run(status, skill, json!({"query": query, "params": params}), &grants)
    };
    let read = |query: &str, params: Value| run(0, "reader", query, params)["output"].take();

    let capped = read("select id, note from orders order by id desc; -- newest first", Value::Null);
    let rows = json!([{"id": 3, "note": "中"}, {"id": 2, "note": "b"}]);
    assert_eq!(
        capped,
        json!({"row_count": 2, "truncated": true, "max_rows": 2, "rows_affected": null, "columns": ["id", "note"], "rows": rows})
    );
    let exact = read("select id from orders where id < $2 and note <> $1 order by id", json!([NASTY, 3]));
    assert_eq!((&exact["rows"], &exact["truncated"]), (&json!([{"id": 1}, {"id": 2}]), &json!(false)));

    for write in ["delete from orders", "drop table orders", "update orders set id = 0 returning id"] {
        assert_problem(&run(1, "reader", write, Value::Null), "CAPABILITY_DENIED", "declare `effects`");
    }
    for (query, words) in [
        ("select 1; delete from orders", "ultiple"),
        ("select * from absent", "absent"),
        ("/* first */ BEGIN", "no effect on later steps"),
        ("delete from orders\0 where id = 9", "U+0000"),
        ("select id, id from orders", "rename one with AS"),
        ("select id from orders where id = $1", "has 1 parameters, but `params` has 0"),
    ] {
        assert_problem(&run(1, "writer", query, Value::Null), "DATABASE_ERROR", words);
    }
    assert_problem(&run(1, "hasty", endless, Value::Null), "TIMEOUT", "`shop` did not answer");
    assert_problem(
        &skill_dir.run(1, "reader", json!({"query": "select 1", "database": "other"}), &grants),
        "CAPABILITY_DENIED",
        "`other` is not among",
    );

    // Each of these queries would delete every row, or the wrong rows.
    for (query, params, words) in [
        ("delete from orders where note not in ($1)", json!([["a", "b"]]), "$1 is a list"),
        ("delete from orders where note > $1", json!([9]), "cast"),
        ("delete from orders where note <> $1", json!([true]), "text"),
        ("delete from orders where id <> $1", json!(["1,2"]), "refused a value"),
        ("delete from orders where note like $1", json!(["%\0x"]), "U+0000"),
    ] {
        let refused = run(1, "writer", query, params);
        assert!(line(&refused["problem"], &["message"]).contains(words), "{query}: {refused}");
    }

    let added = run(0, "writer", "insert into orders values ($1, $2, null)", json!([i64::MAX, NASTY]));
    assert_eq!(added["output"]["rows_affected"], 1);
    let updated = run(0, "writer", "update orders set total = 7 returning id", Value::Null);
    assert_eq!(line(&updated["output"], &["row_count", "truncated", "rows_affected"]), "2 | true | 4");
    assert_eq!(
        read("select id, note from orders where id > 3", Value::Null)["rows"],
        json!([{"id": i64::MAX, "note": NASTY}])
    );
    assert_eq!(
        read("select count(*) as n from orders where total = 7", Value::Null)["rows"],
        json!([{"n": 4}])
    );
}

#[tokio::test]
async fn postgres_binds_caps_and_keeps_every_digit() {
    let (postgres, skill_dir) = (Postgres::start(TABLE).await, skill_dir());
    assert_common_behaviour(&skill_dir, &postgres.url, "select pg_sleep(600)");
    let sleeping = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'";
    until("the server stops the query", async || (postgres.number(sleeping).await == 0).then_some(())).await;

    let run = |status, arguments: &str, url: &str| {
        skill_dir.run(
            status,
            "reader",
            serde_json::from_str(arguments).unwrap(),
            &["--database", &format!("shop={url}")],
        )
    };
    let query = "select $1::numeric + 0.010 as sum, $2::date as day, $3::text[] as list, $4::jsonb as doc, '2024-03-01'::timestamptz as at";
    let typed = format!(
        r#"{{"query": "{query}", "params": [12345678901234567890.10, "2024/3/1", ["a\"}},b", null], {{"n": 1.50}}]}}"#
    );
    assert_eq!(
        run(0, &typed, &postgres.url)["output"]["rows"].to_string(),
        r#"[{"sum":12345678901234567890.110,"day":"2024-03-01","list":["a\"},b",null],"doc":{"n":1.50},"at":"2024-03-01T00:00:00+08:00"}]"#
    );
    assert_problem(
        &run(1, r#"{"query": "select $1::int", "params": ["x"]}"#, &postgres.url),
        "PARAM_INVALID",
        "invalid input syntax",
    );
    let refused = run(1, r#"{"query": "select 1"}"#, &postgres.url.replace("pa55word", "wr0ngword"));
    assert_problem(&refused, "DATABASE_UNAVAILABLE", "password authentication failed");
    assert!(!refused.to_string().contains("wr0ngword"));
    assert_problem(
        &run(1, r#"{"query": "select 1"}"#, &format!("{}?sslmode=require", postgres.url)),
        "DATABASE_UNAVAILABLE",
        "TLS",
    );
}

#[tokio::test]
async fn a_worker_keeps_its_connection_but_no_skills_settings_and_replaces_a_lost_one() {
    let (stack, postgres) = (Stack::single().await, Postgres::start(TABLE).await);
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&["--database", &format!("shop={}", postgres.url)]).await;
    api.publish_dir(&skill_dir());
    let ask = async |query: &str| {
        api.invoke(call("writer", "", json!({"query": query}))).await.output()["rows"][0].take()
    };
    let first =
        ask("select pg_backend_pid() as pid, set_config('search_path', 'nowhere', false) as path").await;
    assert_eq!(
        ask("select pg_backend_pid() as pid, count(*) as n from orders").await,
        json!({"pid": first["pid"], "n": 3})
    );
    postgres
        .client
        .batch_execute(&format!("select pg_terminate_backend({}, 60000)", first["pid"]))
        .await
        .unwrap();
    assert_ne!(ask("select pg_backend_pid() as pid").await["pid"], first["pid"]);
}

#[test]
fn sqlite_does_the_same_and_reaches_no_other_file() {
    let skill_dir = skill_dir();
    let (file, copy) = (skill_dir.0.path().join("shop.db"), skill_dir.0.path().join("copy.db"));
    rusqlite::Connection::open(&file).unwrap().execute_batch(TABLE).unwrap();
    let url = format!("sqlite:{}", text(&file));
    assert_common_behaviour(
        &skill_dir,
        &url,
        "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n",
    );

    let run = |status, arguments: Value, mode: &str| {
        skill_dir.run(status, "writer", arguments, &["--database", &format!("shop={url}{mode}")])
    };
    let decimals = serde_json::from_str(
        r#"{"query": "select $1 as a, $2 as b, x'ff' as c", "params": [0.1, 12345678901234567890.10]}"#,
    );
    assert_eq!(
        run(0, decimals.unwrap(), "")["output"]["rows"].to_string(),
        r#"[{"a":0.1,"b":"12345678901234567890.10","c":"\\xff"}]"#
    );
    for query in [
        format!("attach '{}' as other", text(&copy)),
        format!("vacuum into '{}'", text(&copy)),
        "pragma hard_heap_limit = 1".into(),
    ] {
        run(1, json!({"query": query}), "");
    }
    assert!(!copy.exists());
    assert_problem(
        &run(1, json!({"query": "delete from orders"}), "?mode=ro"),
        "CAPABILITY_DENIED",
        "operator's connection",
    );
    assert_problem(&run(1, json!({}), ".absent"), "COMMAND_FAILED", "there is no file at");
}
