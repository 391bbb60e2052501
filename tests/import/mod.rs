//! `skillet add openapi`: the skills that it writes, the requests that they send, and importing again.

mod again;
mod documents;
mod requests;

use std::{fs, path::PathBuf};

use crate::support::*;

/// A folder with a document and the skills imported from it, and the server that they call.
struct Imported {
    server: Upstream,
    folder: tempfile::TempDir,
}

impl Imported {
    fn new() -> Self {
        Self { server: Upstream::start(|_, _| Reply::json(200, "{}")), folder: tempfile::tempdir().unwrap() }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// An OpenAPI 3 document for the server, with these lines of YAML.
    fn document(&self, lines: &str) -> String {
        format!(
            "openapi: 3.0.3\ninfo: {{title: Shop API}}\nservers: [{{url: '{}/v1'}}]\n{lines}",
            self.server.url
        )
    }

    fn add(&self, document: impl AsRef<[u8]>, flags: &[&str]) -> Output {
        fs::write(self.path("spec"), document).unwrap();
        let mut command = skillet(&["add", "openapi", "spec", "--out", "out"]);
        Output::of(command.current_dir(self.folder.path()).args(flags))
    }

    #[track_caller]
    fn import(&self, lines: &str) -> Value {
        self.add(self.document(lines), &["--json"]).json(0)
    }

    fn manifest(&self, skill: &str) -> String {
        fs::read_to_string(self.path(&format!("out/{skill}/skill.yaml"))).unwrap()
    }

    fn edit(&self, skill: &str, old: &str, new: &str) {
        let manifest = self.manifest(skill);
        assert!(manifest.contains(old), "{manifest}");
        fs::write(self.path(&format!("out/{skill}/skill.yaml")), manifest.replacen(old, new, 1)).unwrap();
    }

    /// Each secret's value is its name in lower case.
    #[track_caller]
    fn run(&self, status: i32, skill: &str, arguments: Value, secrets: &[&str]) -> Value {
        let folder = self.path(&format!("out/{skill}"));
        let mut command = skillet(&["run", "--json", text(&folder), "--args", &arguments.to_string()]);
        for secret in secrets {
            command.args(["--secret", secret]).env(secret, secret.to_lowercase());
        }
        Output::of(command.args(self.server.grant())).json(status)
    }

    #[track_caller]
    fn sends(&self, skill: &str, arguments: Value, secrets: &[&str]) -> ReceivedRequest {
        self.run(0, skill, arguments, secrets);
        self.server.received("/").pop().unwrap()
    }
}
