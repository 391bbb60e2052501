//! Drills of a user's own skills, judged by the user's own ledger.

use std::{collections::BTreeMap, fs, path::PathBuf};

use crate::support::*;

const PAY: &str = "name: pay
version: 1.0.0
description: Pays for an order.
effects: idempotent
input_schema: {order: string, amount: number}
dependencies: {http: ['http://shop.test']}
fallback: [{type: retry, max_attempts: 3, backoff_seconds: 0.05}]
execution:
  steps:
    - {name: look, type: http, config: {method: GET, url: 'http://shop.test/orders'}}
    - {name: pay, type: http, config: {method: POST, url: 'http://shop.test/pay', json: {order: '{{ input.order }}', for: '{{ call.subject }}'}}}";
const LEDGER: &str = "name: ledger
version: 1.0.0
description: Lists the order of each payment.
dependencies: {http: ['http://shop.test']}
execution:
  steps: [{name: list, type: http, config: {method: GET, url: 'http://shop.test/ledger'}}]
  output: '{{ steps.list.body }}'";
const CALL: &str =
    "skill: pay, arguments: {order: '{{ run }}-{{ n }}'}, subject: 'user-{{ n }}', key: '{{ input.order }}'";

/// A folder with the skills above, and a shop that keeps a ledger of its payments.
struct Shop {
    server: Upstream,
    folder: tempfile::TempDir,
}

impl Shop {
    fn open(pay: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, manifest) in [("pay", pay), ("ledger", LEDGER)] {
            fs::create_dir_all(folder.path().join("skills").join(name)).unwrap();
            fs::write(folder.path().join("skills").join(name).join("skill.yaml"), manifest).unwrap();
        }
        let shop = Self { server: Upstream::start(|_, _| Reply::Status(503)), folder };
        shop.start_a_ledger(false);
        shop
    }

    /// The ledger is served at `/ledger`, and kept in `ledger.json`.
    fn start_a_ledger(&self, honours_keys: bool) {
        let payments = parking_lot::Mutex::new(BTreeMap::new());
        let file = self.folder.path().join("ledger.json");
        self.server.respond_with(move |request, earlier| {
            let mut payments = payments.lock();
            if request.method == "POST" {
                let id =
                    if honours_keys { request.header("idempotency-key").into() } else { earlier.to_string() };
                payments.insert(id, serde_json::from_str::<Value>(&request.body).unwrap()["order"].clone());
            }
            let ledger = json!(Vec::from_iter(payments.values()));
            fs::write(&file, ledger.to_string()).unwrap();
            Reply::json(200, ledger)
        });
    }

    fn grant(&self) -> String {
        format!("--allow-http=http://shop.test={}", self.server.url)
    }

    fn scenario(&self, yaml: String) -> PathBuf {
        let path = self.folder.path().join("drill.yaml");
        fs::write(&path, yaml).unwrap();
        path
    }

    async fn deploy(&self) -> (Api, impl Sized + use<>) {
        let stack = Stack::single().await;
        let (router, api) = stack.router(&["--allow-faults"]).await;
        let worker = stack.worker(&[&self.grant(), "--allow-faults"]).await;
        api.force_publish(text(&self.folder.path().join("skills"))).json(0);
        (api, (router, worker, stack))
    }

    /// Writes a scenario that drops the reply to each payment.
    fn dropped_replies(&self, check: &str) -> PathBuf {
        let load = format!("load: {{allow_effects: true, per_second: 20, calls: [{{{CALL}}}]}}");
        self.scenario(format!("{load}\nfaults: [{{type: drop_reply, for: 0.5, expect: [retry]}}]\n{check}"))
    }
}

#[tokio::test]
async fn a_retried_payment_fails_the_drill_unless_the_api_honours_its_key() {
    let shop = Shop::open(PAY);
    let (api, _running) = shop.deploy().await;
    let drill = |check: &str, flags: &[&str]| {
        api.cli(&[&["drill", text(&shop.dropped_replies(check))], flags].concat())
    };

    let history = shop.folder.path().join("history.json");
    let failed = drill("check: {command: cat ledger.json}", &["--json", "--history", text(&history)]).json(1);
    let violations = failed["violations"].as_array().unwrap();
    assert!(violations.iter().all(|violation| violation["invariant"] == "doubled_effect"), "{failed}");
    let tripled =
        violations.iter().find(|violation| line(violation, &["detail"]).contains("3 times")).unwrap();
    let payments =
        shop.server.received("/pay").into_iter().map(|it| serde_json::from_str::<Value>(&it.body).unwrap());
    assert_eq!(payments.filter(|payment| payment["order"] == tripled["key"]).count(), 3);
    assert_eq!(
        api.cli(&["drill", "--json", "--check", text(&history)]).json(1)["violations"],
        failed["violations"]
    );

    assert!(drill("", &[]).stdout.contains("Effects were not checked for pay"));
    let unchecked = drill("", &["--json"]).json(0);
    assert_eq!(
        unchecked["effects"],
        json!({"checked": false, "keys": 0, "counted": 0, "unchecked": ["pay"]})
    );

    shop.start_a_ledger(true);
    let passed = drill("check: {skill: ledger}", &["--json"]).json(0);
    let (effects, calls) = (&passed["effects"], &passed["calls"]["ok"]);
    assert_eq!([&effects["checked"], &effects["keys"], &effects["counted"]], [&json!(true), calls, calls]);
}

#[tokio::test]
async fn a_check_that_breaks_or_sees_nothing_is_no_pass_whether_at_the_start_or_at_the_end() {
    let shop = Shop::open(PAY);
    shop.start_a_ledger(true);
    let (api, _running) = shop.deploy().await;
    let drill = |check: Value| {
        api.cli(&["drill", "--json", text(&shop.dropped_replies(&format!("check: {check}")))]).json(1)
    };
    for (check, words) in [
        (json!({"command": "cat ledger.json; exit 3"}), "exit status: 3"),
        (json!({"command": "sleep 60 | cat", "timeout": 0.2}), "did not finish"),
        (json!({"command": ["echo", "all", "is", "well"]}), "must give JSON"),
        (json!({"command": "echo '[\"other\"]'"}), "no effect under that key"),
        (json!({"skill": "pay"}), "may only read"),
    ] {
        assert_problem(&drill(check), "COMMAND_FAILED", words);
    }
    for (at_the_end, words) in [("exit 3", "the check failed"), ("echo []", "saw no effect")] {
        let command = format!("if mkdir tried; then cat ledger.json; else rmdir tried; {at_the_end}; fi");
        let failed = drill(json!({"command": command}));
        assert!(failed["passed"] == false && failed["shortfalls"].to_string().contains(words), "{failed}");
    }
}

#[tokio::test]
async fn a_fault_from_the_command_line_delivers_the_write_and_spares_the_read() {
    let shop = Shop::open(PAY);
    let (api, _running) = shop.deploy().await;
    let listed =
        api.cli(&["faults", "--json", "--inject", "drop_reply", "--skill", "pay", "--for", "10m"]).json(0);
    assert_eq!(listed["injected"], listed["faults"][0]["fault_id"]);
    let pay = || v1::InvokeRequest { subject: Some("ann".into()), ..call("pay", "", r#"{"order": "A1"}"#) };
    let failed =
        until("the fault applies", async || Some(api.invoke(pay()).await).filter(|it| it.problem.is_some()))
            .await;
    assert_eq!(Vec::from_iter(failed.steps.iter().map(|step| step.runs)), [1, 3], "{failed:?}");
    let is_of_the_call =
        |request: &&ReceivedRequest| request.header("idempotency-key").starts_with(&failed.invocation_id);
    assert_eq!(shop.server.received("/pay").iter().filter(is_of_the_call).count(), 3);
}

#[test]
fn a_users_skill_on_a_throwaway_cluster_gets_an_exact_number_of_calls_and_pays_each_order_once() {
    let pay = PAY.replace("effects: idempotent", "effects: irreversible\nonce: '{{ input.order }}'");
    let pay = pay.replace("fallback: [{type: retry, max_attempts: 3, backoff_seconds: 0.05}]\n", "");
    let shop = Shop::open(&pay);
    let path = shop.scenario(format!(
        "cluster: {{workers: 2, skills: skills}}
load: {{total: 120, per_second: 20, allow_effects: true, calls: [{{{CALL}, times: 2}}]}}
faults: [{{type: kill_worker}}]
check: {{command: [cat, ledger.json]}}"
    ));
    let report = Output::of(&mut skillet(&["drill", "--json", text(&path), &shop.grant()])).json(0);
    let count = |status: &str| report["calls"][status].as_u64().unwrap();
    assert_eq!(["ok", "already_done", "failed", "unknown"].map(count).iter().sum::<u64>(), 120, "{report}");
    assert!(count("already_done") > 0 && report["faults"][0]["hits"] == 1, "{report}");
    let payments = shop.server.received("/pay");
    assert_eq!(
        [&report["effects"]["keys"], &report["effects"]["counted"]],
        [&json!(60), &json!(payments.len())]
    );
    for payment in payments {
        let payment: Value = serde_json::from_str(&payment.body).unwrap();
        let n = |field: &str| payment[field].as_str().unwrap().rsplit('-').next();
        assert_eq!(n("order"), n("for"));
    }
}
