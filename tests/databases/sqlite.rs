//! SQLite queries run in a child process, which is killed at a query's limits. `crates/database` tests SQLite's
//! types.

use std::{fs, process::Command, time::Duration};

use rusqlite::Connection;

use super::Shop;
use crate::support::*;

/// One call of a function that runs for minutes, which SQLite itself cannot interrupt.
const STUCK: &str = "instr(printf('%.*c', 9000000, 'a'), printf('%.*c', 4000000, 'a') || 'b')";

fn shop() -> (Shop, Connection) {
    let mut shop = Shop::new("");
    let file = shop.skill_dir.0.path().join("shop.db");
    shop.url = format!("sqlite:{}", text(&file));
    let owner = Connection::open(file).unwrap();
    owner.busy_timeout(TIMEOUT).unwrap();
    owner
        .execute_batch("create table stock (n integer, pad blob); insert into stock (n) values (1), (2)")
        .unwrap();
    (shop, owner)
}

#[tokio::test]
async fn a_query_that_is_cancelled_or_takes_too_much_memory_ends_alone() {
    let ((shop, owner), stack) = (shop(), Stack::single().await);
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&["--database", &format!("shop={}", shop.url)]).await;
    api.publish_dir(&shop.skill_dir);
    let ask = async |skill: &str, query: &str| api.invoke(call(skill, "", json!({"query": query}))).await;

    let hog = "with recursive n(i) as (values (1) union all select i + 1 from n) select zeroblob(999999) || i as b from n order by b";
    let (hog, small) = tokio::join!(ask("reader", hog), ask("reader", "select count(*) as n from stock"));
    assert_eq!((&*hog.problem().code, &small.output()["rows"]), ("MEMORY_LIMIT", &json!([{"n": 2}])));

    api.submit(call("reader", "stuck", json!({"query": format!("select n + {STUCK} from stock")}))).await;
    owner.busy_timeout(Duration::ZERO).unwrap();
    let can_write = || owner.execute_batch("begin exclusive; commit").is_ok();
    until("the query holds its lock", async || (!can_write()).then_some(())).await;
    api.cancel("stuck").await;
    until("the lock is free", async || can_write().then_some(())).await;
}

#[tokio::test]
async fn arithmetic_gives_the_values_of_postgres() {
    let orders = "create table orders (id integer, total decimal(10, 2), refunded decimal(10, 2));
        insert into orders values (1, 30.30, 0), (2, 10.00, 0.10);
        create view owed as select id, total - refunded as rest from orders";
    let ((lite, owner), postgres) = (shop(), Postgres::start(orders).await);
    owner.execute_batch(orders).unwrap();
    for shop in [lite, Shop::new(&postgres.url)] {
        let refund = "update orders set refunded = refunded + $2 where id = $1 and refunded + $2 <= total";
        let affected = ["[1, 0.1]", "[1, 0.2]", "[1, 30]", "[1, 0.01]"]
            .map(|params| shop.run(0, "writer", refund, params)["output"]["rows_affected"].take());
        assert_eq!(json!(affected), json!([1, 1, 1, 0]));
        for (query, value) in [
            ("select sum(refunded) as n from orders", 30.4),
            ("select sum(rest) * 3 as n from owed", 29.7),
            ("select total / 4 + total % 0.3 as n from orders where id = 2", 2.6),
            ("update orders set total = total / 3 where id = 2 returning total as n", 3.33),
        ] {
            assert_eq!(
                shop.run(0, "writer", query, "[]")["output"]["rows"][0]["n"].as_f64(),
                Some(value),
                "{query}"
            );
        }
        assert_problem(
            &shop.run(1, "reader", "select total / 0 from orders", "[]"),
            "PARAM_INVALID",
            "division by zero",
        );
    }
}

#[test]
fn a_write_that_is_killed_changes_nothing_and_is_not_in_doubt() {
    let (shop, owner) = shop();
    // The first row overflows SQLite's page cache, so part of it is already in the file when the second row hangs.
    let write = format!(
        "insert into stock select n + 10, iif(n = 1, zeroblob(150000000), {STUCK}) from (select column1 as n from (values (1), (2)))"
    );
    assert_problem(&shop.run(1, "once", &write, "[]"), "TIMEOUT", "did not answer");
    assert_eq!(shop.rows("reader", "select count(*) as n from stock", "[]"), r#"[{"n":2}]"#);
    assert_eq!(owner.query_one("pragma integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");

    // A reader keeps the commit from getting its lock.
    owner.execute_batch("begin; select count(*) from stock").unwrap();
    assert_problem(&shop.run(1, "once", "delete from stock", "[]"), "DATABASE_UNAVAILABLE", "locked");
}

#[test]
fn a_large_child_exits_when_its_container_is_nearly_out_of_memory() {
    let ((shop, _owner), group) = (shop(), tempfile::tempdir().unwrap());
    // The command runs in a mount namespace, where a folder of the test's replaces its cgroup.
    let contained = |command: &Command| {
        let mut outer = Command::new("unshare");
        outer.args(["--user", "--map-root-user", "--mount", "--cgroup", "sh", "-c"]);
        outer.args([r#"mount --bind "$0" /sys/fs/cgroup && exec "$@""#, text(group.path())]);
        outer.arg(command.get_program()).args(command.get_args()).current_dir(&shop.skill_dir.0);
        outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        outer
    };
    let probe = contained(Command::new("grep").args(["^0::/$", "/proc/self/cgroup"])).output();
    if !probe.is_ok_and(|probe| probe.status.success()) {
        return not_run("this test needs user namespaces and cgroup v2");
    }
    let run = |status, cached: u64, megabytes: u32| {
        let statistics = format!("anon 1\nactive_file 0\ninactive_file {cached}\n");
        for (name, content) in [("max", "1000000000\n"), ("current", "990000000\n"), ("stat", &statistics)] {
            fs::write(group.path().join(format!("memory.{name}")), content).unwrap();
        }
        let arguments =
            json!({"query": format!("select length(randomblob({megabytes}000000)) as n")}).to_string();
        let command = skillet(&[
            "run",
            "--json",
            "reader",
            "--args",
            &arguments,
            "--database",
            &format!("shop={}", shop.url),
        ]);
        Output::of(&mut contained(&command)).json(status)
    };
    assert_problem(&run(1, 0, 400), "DATABASE_UNAVAILABLE", "SIGKILL");
    assert_eq!(run(0, 0, 1)["output"]["rows"], json!([{"n": 1_000_000}]));
    // The page cache does not count as used memory, because the kernel can drop it.
    assert_eq!(run(0, 800_000_000, 100)["output"]["rows"], json!([{"n": 100_000_000}]));
}
