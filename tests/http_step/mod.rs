//! The `http` step: what it sends, what it returns, and how it fails.

mod auth;
mod effects;
mod requests;
mod responses;

use crate::support::{guests::SkillDir, *};

/// The lines of a manifest with one `http` step. In `config`, `URL` stands for the server's origin.
fn one_step(server: &Upstream, secrets: &str, extra: &str, config: &str) -> String {
    let config = config.replace("URL", &server.url);
    format!(
        "dependencies: {{http: ['{}'], secrets: [{secrets}]}}\n{extra}\nexecution:\n  steps:\n    - {{name: request, type: http, config: {{{config}}}}}",
        server.url
    )
}

/// A skill named `api` with one `http` step, and its server.
struct Wrapped {
    server: Upstream,
    folder: SkillDir,
}

impl Wrapped {
    fn new(extra: &str, config: &str) -> Self {
        let server = Upstream::start(|_, _| Reply::json(200, "{}"));
        let folder = SkillDir::with(&[("api", &one_step(&server, "", extra, config))]);
        Self { server, folder }
    }

    #[track_caller]
    fn run(&self, status: i32, arguments: Value) -> Value {
        self.folder.run(status, "api", arguments, &self.server.grant())
    }

    /// Runs the skill, and returns what the server received.
    #[track_caller]
    fn sends(&self, arguments: Value) -> ReceivedRequest {
        self.run(0, arguments);
        self.server.received("/").pop().unwrap()
    }
}

fn exact(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}
