//! The `mcp` step, against `server.py`.

mod calls;
mod cases;
mod definitions;
mod effects;
mod http;
mod processes;

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use rustix::process::{Pid, test_kill_process};

use crate::support::{guests::SkillDir, *};

const TOKEN: &str = "s3cr3t-of-the-server";

/// The interpreter itself, since a version manager's shim needs variables that a server does not inherit.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    Output::of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"])).stdout.trim().into()
});

/// The server `My.Tools`, with a file that defines it and skills that call its tool `do`.
struct Tools {
    folder: SkillDir,
    config: PathBuf,
    _http: Option<Process>,
}

/// The lines of a manifest whose one step passes its arguments to `do`.
fn calls_do(extra: &str, config: &str) -> String {
    let config = format!("server: my-tools, tool: do, arguments: '{{{{ input }}}}', {config}");
    let dependencies = if extra.contains("dependencies") { "" } else { "dependencies: {mcp: [my-tools]}" };
    format!(
        "{dependencies}\n{extra}\nexecution: {{steps: [{{name: call, type: mcp, config: {{{config}}}}}]}}"
    )
}

impl Tools {
    /// `mode` is the arguments of `server.py`, such as `sse modern`.
    async fn new(mode: &str) -> Self {
        let as_user = "timeout_seconds: 60\ndependencies: {mcp: [my-tools], credentials: [user]}";
        let folder = SkillDir::with(&[
            ("read", &calls_do("timeout_seconds: 60", "")),
            ("hasty", &calls_do("timeout_seconds: 0.5\neffects: irreversible", "")),
            ("write", &calls_do("timeout_seconds: 60\neffects: irreversible", "")),
            ("mine", &calls_do(as_user, "auth: {credential: user}")),
        ]);
        let script = repository().join("tests/mcp_step/server.py");
        let args = Vec::from_iter(["-S", text(&script), folder.root()].into_iter().chain(mode.split(' ')));
        let (server, http) = if mode.starts_with("stdio") {
            let env = json!({"API_TOKEN": TOKEN, "VERBOSE": "true", "STORE": folder.root()});
            (json!({"command": *PYTHON, "args": args, "env": env}), None)
        } else {
            let http = Process::start(Command::new(&*PYTHON).args(args));
            let url = format!("http://127.0.0.1:{}/mcp", http.wait_for_stdout().await.trim());
            (
                json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {TOKEN}")}}),
                Some(http),
            )
        };
        folder.write("mcp.json", format!("\u{feff}{}", json!({"mcpServers": {"My.Tools": server}})));
        folder.write("log", "");
        Self { config: PathBuf::from(folder.root()).join("mcp.json"), folder, _http: http }
    }

    fn grant(&self) -> [&str; 2] {
        ["--mcp-config", text(&self.config)]
    }

    #[track_caller]
    fn run(&self, status: i32, skill: &str, what: &str) -> Value {
        self.folder.run(status, skill, json!({"what": what}), &self.grant())
    }

    /// Starts a router and a worker, and publishes the skills.
    async fn deploy(&self) -> Deployed {
        let stack = Stack::single().await;
        let (_router, api) = stack.router(&[]).await;
        let worker = stack.worker(&self.grant()).await;
        for skill in ["read", "hasty", "write"] {
            api.force_publish(&format!("{}/{skill}", self.folder.root())).json(0);
        }
        Deployed { api, worker, _router, stack }
    }

    /// The entries of the server's log that have this method.
    fn received(&self, method: &str) -> Vec<Value> {
        let log = fs::read_to_string(PathBuf::from(self.folder.root()).join("log")).unwrap();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries.filter(|entry| entry["method"] == method).collect()
    }

    fn calls_to(&self, what: &str) -> Vec<Value> {
        let mut calls = self.received("tools/call");
        calls.retain(|call| call["params"]["arguments"]["what"] == what);
        calls
    }

    async fn wait_for_call(&self, what: &str) {
        until(&format!("the server is told to {what}"), async || self.calls_to(what).pop()).await;
    }

    /// The stdio servers and their children that are still running.
    fn running(&self) -> Vec<i64> {
        let starts = self.received("start");
        let pids = starts.iter().flat_map(|it| [&it["pid"], &it["children"][0], &it["children"][1]]);
        let is_alive = |pid: &i64| test_kill_process(Pid::from_raw(*pid as i32).unwrap()).is_ok();
        pids.map(|pid| pid.as_i64().unwrap()).filter(is_alive).collect()
    }

    async fn wait_until_none_runs(&self) {
        until("the server and its children have ended", async || self.running().is_empty().then_some(()))
            .await;
    }
}

struct Deployed {
    api: Api,
    worker: Process,
    _router: Process,
    stack: Stack,
}

/// A call with a new request id.
fn asks(skill: &str, what: &str) -> v1::InvokeRequest {
    call(skill, &uuid::Uuid::new_v4().to_string(), json!({"what": what}))
}

#[track_caller]
fn assert_failed(call: &v1::Invocation, code: &str, words: &str) {
    let problem = call.problem();
    assert!(
        problem.code == code && problem.message.contains(words),
        "wanted {code} with {words:?}, not {problem:?}"
    );
}
