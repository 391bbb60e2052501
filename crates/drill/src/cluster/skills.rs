//! The skills of the drill's own cluster. Most return their arguments, and first send a request to the upstream.

use std::path::Path;

use serde_json::{Map, json};
use skillet_client::PackageUpload;
use skillet_proto::v1;
use skillet_skill::Effects;

use crate::{
    deployment::Deployment,
    load::{CallSpec, CallTemplate, SampleCall, Source},
};

pub(super) const ORIGIN: &str = "http://drill.test";
/// The skill that gets new versions during a drill.
pub(crate) const RELEASED: &str = "drill_read";
/// A guest that sends a request reports longer arguments as an upstream outage, like a skill that times out on them.
pub(super) const MAX_SENT_BYTES: usize = 100;
/// The component is kept as WebAssembly text, so that a drill needs no toolchain.
const GUEST: &str = include_str!("guest.wat");

const SCHEMA: &str = "input_schema: {n: integer, note: string}\n";
const HTTP: &str = "dependencies: {http: ['http://drill.test']}\ntimeout_seconds: 3\n";
const READ: &str =
    "fallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.1}, {type: degrade, action: drill_echo}]";
const WRITE: &str =
    "effects: idempotent\nfallback: [{type: retry, max_attempts: 3, backoff_seconds: 0.1}, {type: human}]";
const CHAIN: &str = "execution:
  steps:
    - {name: read, type: skill, config: {skill: drill_read, arguments: {n: '{{ input.n }}'}}}
    - {name: pay, type: skill, config: {skill: drill_pay, arguments: {n: '{{ steps.read.n }}'}}}";
/// Refunds the order `n`, which the load asks for more than once.
const REFUND: &str = "effects: irreversible
once: 'refund/{{ input.n }}'
execution:
  steps:
    - name: pay
      type: http
      config: {method: POST, url: 'http://drill.test/refunds/{{ input.n }}', query: {key: '{{ idempotency_key }}'}}
      verify: {skill: drill_refunded, after: 1s, arguments: {note: '{{ idempotency_key }}'}}
  output: {n: '{{ input.n }}'}";
/// Asks whether the refund whose idempotency key is `note` was made.
const REFUNDED: &str = "execution:
  steps:
    - {name: ask, type: http, config: {method: GET, url: 'http://drill.test/refunds', query: {key: '{{ input.note }}'}}}
  output: '{{ steps.ask.body }}'";

/// The request that a guest sends, numbered as in `wasi:http`.
#[derive(Clone, Copy)]
pub(super) enum Method {
    NoRequest = -1,
    Get = 0,
    Post = 2,
}

/// One version of the skill `drill_{task}`.
#[derive(Default)]
pub(super) struct DrillSkill<'a> {
    pub task: &'a str,
    pub minor_version: u32,
    /// `None` for a skill that has only steps and no component.
    pub guest: Option<Method>,
    /// The manifest's fields other than the name, version and description.
    pub manifest: &'a str,
    pub other_files: &'a [(&'a str, &'a str)],
}

/// Returns the calls of the ordinary load.
pub(crate) fn sources() -> anyhow::Result<Vec<Source>> {
    let plain = [("echo", 3), ("read", 3), ("write", 2), ("pay", 2), ("chain", 1)];
    let plain = plain.map(|(task, weight)| Source { spec: spec(task), weight, times: 1, template: None });
    let order = json!("{{ n }}");
    let arguments = Some(Map::from_iter([("n".into(), order.clone())]));
    let sample = SampleCall { arguments, key: Some(order), ..SampleCall::default() };
    let refund = Source {
        spec: CallSpec { effects: Effects::Irreversible, ..spec("refund") },
        weight: 1,
        times: 3,
        template: Some(CallTemplate::new(sample, Path::new(""))?),
    };
    Ok(plain.into_iter().chain([refund]).collect())
}

pub(crate) fn spec(task: &str) -> CallSpec {
    let is_irreversible = matches!(task, "pay" | "chain");
    CallSpec { skill: format!("drill_{task}"), is_irreversible, ..CallSpec::default() }
}

/// Returns the options that make a version live at once.
pub(super) fn past_the_gates() -> v1::PublishOptions {
    v1::PublishOptions {
        promote: true,
        overrides: vec!["all".into()],
        reason: "a drill".into(),
        ..Default::default()
    }
}

pub(super) async fn publish_all(deployment: &Deployment, slow_concurrency: usize) -> anyhow::Result<()> {
    for (task, guest, fields) in [
        ("echo", Some(Method::NoRequest), String::new()),
        ("read", Some(Method::Get), format!("{HTTP}{READ}")),
        ("write", Some(Method::Post), format!("{HTTP}{WRITE}")),
        ("pay", Some(Method::Post), format!("{HTTP}effects: irreversible")),
        ("slow", Some(Method::Get), format!("{HTTP}limits: {{concurrency: {slow_concurrency}}}")),
        ("chain", None, CHAIN.into()),
        ("refunded", None, format!("{HTTP}{REFUNDED}")),
        ("refund", None, format!("{HTTP}{REFUND}")),
    ] {
        let manifest = &format!("{SCHEMA}{fields}");
        DrillSkill { task, guest, manifest, ..Default::default() }.publish(deployment).await?;
    }
    Ok(())
}

/// Publishes another version of [`RELEASED`], and returns whether it is live.
pub(crate) async fn release(deployment: &Deployment, minor_version: u32) -> anyhow::Result<bool> {
    let manifest = &format!("{SCHEMA}{HTTP}{READ}");
    let skill =
        DrillSkill { task: "read", minor_version, guest: Some(Method::Get), manifest, other_files: &[] };
    skill.publish(deployment).await
}

impl DrillSkill<'_> {
    /// Publishes past every gate, and returns whether the version is live.
    pub async fn publish(self, deployment: &Deployment) -> anyhow::Result<bool> {
        let Self { task, minor_version, guest, manifest, other_files } = self;
        let version = format!("1.{minor_version}.0");
        let manifest = format!(
            "name: drill_{task}\nversion: {version}\ndescription: A skill for a drill.\n{manifest}\n"
        );
        let mut files = vec![("skill.yaml", manifest.into_bytes())];
        files.extend(other_files.iter().map(|(path, text)| (*path, text.as_bytes().to_vec())));
        if let Some(method) = guest {
            let path = format!("/{task}/{version}/");
            let source = GUEST
                .replace("METHOD", &(method as i32).to_string())
                .replace("MAX_SENT_BYTES", &MAX_SENT_BYTES.to_string())
                .replace("PATH_LENGTH", &path.len().to_string())
                .replace("PATH_START", &path);
            files.push(("skill.wasm", wat::parse_str(source)?));
        }
        let files = files.into_iter().map(|(path, data)| (path.into(), data.into()));
        let published = deployment.send(PackageUpload::new(files, past_the_gates())).await?;
        Ok(published.version.is_some_and(|version| version.live))
    }
}
