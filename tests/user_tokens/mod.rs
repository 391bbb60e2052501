//! End users' tokens: where they are kept, who gets them, and how they are renewed.

mod commands;
mod keys;
mod reach;
mod renewal;
mod storage;

use std::fs;

use crate::support::{guests::SkillDir, *};

const KEY: &str = "a-key-for-the-tests-0123456789abcdef";
/// Every token starts with this, so that one search finds any of them.
const MARK: &str = "t0k3n";
const FIRST: &str = "t0k3n.first/0123456789+abc==";
const FRESH: &str = "t0k3n.fresh/9876543210+xyz==";

/// Repeats the token, as many servers do.
fn echo(status: u16, received: &ReceivedRequest) -> Reply {
    Reply::json(status, json!({"you sent": received.header("authorization")}))
}

/// A server that refuses every token but [`FRESH`] with this status.
fn takes_only_fresh(status: u16) -> impl Fn(&ReceivedRequest, usize) -> Reply {
    move |received, _| {
        echo(if received.header("authorization").ends_with(FRESH) { 200 } else { status }, received)
    }
}

/// The tokens that the server has received at a path, in order.
fn tokens_at(server: &Upstream, path: &str) -> Vec<String> {
    let token = |received: &ReceivedRequest| received.header("authorization").replace("Bearer ", "");
    server.received(path).iter().map(token).collect()
}

/// A step that sends the credential `user` to the path that its argument `path` names.
fn request_step(server: &Upstream) -> String {
    let config = format!("url: '{}/{{{{ input.path }}}}', auth: {{credential: user}}", server.url);
    format!("{{name: request, type: http, config: {{{config}}}}}")
}

/// The lines of a manifest that lists the credential `user`.
fn with_steps(server: &Upstream, steps: &str, extra: &str) -> String {
    format!(
        "dependencies: {{http: ['{}'], credentials: [user]}}\nexecution: {{steps: [{steps}]}}\n{extra}",
        server.url
    )
}

/// The lines of a manifest whose one step is [`request_step`].
fn acts_for_a_user(server: &Upstream, extra: &str) -> String {
    with_steps(server, &request_step(server), extra)
}

/// A call whose request id is also the path that it asks for.
fn call_as(token: &str, skill: &str, id: &str) -> v1::InvokeRequest {
    v1::InvokeRequest {
        credentials: [("user".into(), token.into())].into(),
        subject: Some("dana".into()),
        ..call(skill, id, json!({"path": id}))
    }
}

/// NATS, and a server for the skills to call.
struct Fleet {
    stack: Stack,
    server: Upstream,
    /// Apart from NATS's folder, which the tests search for keys.
    keys: tempfile::TempDir,
}

impl Fleet {
    async fn start(script: impl Fn(&ReceivedRequest, usize) -> Reply + Send + 'static) -> Self {
        Self {
            stack: Stack::single().await,
            server: Upstream::start(script),
            keys: tempfile::tempdir().unwrap(),
        }
    }

    /// With empty `keys`, the router or the worker gets no key file.
    async fn router(&self, keys: &str, flags: &[&str]) -> (Process, Api) {
        Stack::serve(&mut self.command("router", keys, flags)).await
    }

    async fn worker(&self, keys: &str, flags: &[&str]) -> Process {
        let worker = Process::start(self.command("worker", keys, flags).args(self.server.grant()));
        worker.ready().await;
        worker
    }

    fn command(&self, role: &str, keys: &str, flags: &[&str]) -> std::process::Command {
        let mut command = self.stack.command(role, flags);
        if !keys.is_empty() {
            let (_, file) = tempfile::NamedTempFile::new_in(&self.keys).unwrap().keep().unwrap();
            fs::write(&file, keys).unwrap();
            command.arg("--credential-key-file").arg(file);
        }
        command
    }

    /// Publishes skills that send the user's token, each with extra lines for its manifest.
    fn publish(&self, api: &Api, skills: &[(&str, &str)]) {
        let manifests =
            Vec::from_iter(skills.iter().map(|(name, extra)| (*name, acts_for_a_user(&self.server, extra))));
        api.publish_dir(&SkillDir::with(&Vec::from_iter(
            manifests.iter().map(|(name, lines)| (*name, &**lines)),
        )));
    }

    /// The call's record, as the ledger holds it.
    async fn record(&self, call: &v1::Invocation) -> Value {
        let ledger = self.stack.jetstream().await.get_stream("SKILLET_LEDGER").await.unwrap();
        let subject = format!("skillet.ledger.{}", call.invocation_id);
        serde_json::from_slice(&ledger.get_last_raw_message_by_subject(&subject).await.unwrap().payload)
            .unwrap()
    }
}
