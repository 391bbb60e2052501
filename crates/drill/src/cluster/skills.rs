//! The skills of the drill's own cluster. Each returns its arguments.

use skillet_proto::v1::{self, registry_client::RegistryClient};

use crate::{
    fleet::{Fleet, told},
    load::Order,
};

pub(super) const ORIGIN: &str = "http://drill.test";
pub(crate) const RELEASED: &str = "drill_read";
/// A skill that sends a request takes longer arguments for an outage, as one that times out on them would.
pub(super) const MOST_SENT_BYTES: usize = 100;
/// In text, so that the binary can run a drill with no toolchain at hand.
const GUEST: &str = include_str!("guest.wat");

const REACH: &str = "dependencies: {http: ['http://drill.test']}\ntimeout_seconds: 3\n";
const READ: &str =
    "fallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.1}, {type: degrade, action: drill_echo}]";
const WRITE: &str =
    "effects: idempotent\nfallback: [{type: retry, max_attempts: 3, backoff_seconds: 0.1}, {type: human}]";
const CHAIN: &str = "execution:
  steps:
    - {name: read, type: skill, config: {skill: drill_read, arguments: {n: '{{ input.n }}'}}}
    - {name: pay, type: skill, config: {skill: drill_pay, arguments: {n: '{{ steps.read.n }}'}}}";

/// As `wasi:http` numbers its methods.
#[derive(Clone, Copy)]
pub(super) enum Sends {
    Nothing = -1,
    Get = 0,
    Post = 2,
}

pub(crate) fn orders() -> Vec<Order> {
    [("echo", 3), ("read", 3), ("write", 2), ("pay", 2), ("chain", 1)]
        .map(|(errand, weight)| order(errand, weight))
        .into()
}

pub(crate) fn slow() -> Order {
    order("slow", 1)
}

fn order(errand: &str, weight: u32) -> Order {
    let is_irreversible = matches!(errand, "pay" | "chain");
    Order {
        skill: format!("drill_{errand}"),
        arguments: None,
        weight,
        is_irreversible,
        has_real_effects: false,
    }
}

pub(super) async fn publish(fleet: &Fleet, slow_slots: usize) -> anyhow::Result<()> {
    for (errand, sends, rest) in [
        ("echo", Some(Sends::Nothing), String::new()),
        ("read", Some(Sends::Get), format!("{REACH}{READ}")),
        ("write", Some(Sends::Post), format!("{REACH}{WRITE}")),
        ("pay", Some(Sends::Post), format!("{REACH}effects: irreversible")),
        ("slow", Some(Sends::Get), format!("{REACH}limits: {{concurrency: {slow_slots}}}")),
        ("chain", None, CHAIN.into()),
    ] {
        send(fleet, errand, 0, sends, &rest).await?;
    }
    Ok(())
}

/// Makes a new version live under calls that are pinned to the one before. Says whether it was stored.
pub(crate) async fn release(fleet: &Fleet, releases: &mut u32) -> anyhow::Result<bool> {
    *releases += 1;
    send(fleet, "read", *releases, Some(Sends::Get), &format!("{REACH}{READ}")).await
}

async fn send(
    fleet: &Fleet,
    errand: &str,
    minor: u32,
    sends: Option<Sends>,
    rest: &str,
) -> anyhow::Result<bool> {
    send_package(
        fleet,
        errand,
        minor,
        sends,
        &format!("input_schema: {{n: integer, note: string}}\n{rest}"),
        &[],
    )
    .await
}

pub(super) async fn send_package(
    fleet: &Fleet,
    errand: &str,
    minor: u32,
    sends: Option<Sends>,
    rest: &str,
    other_files: &[(&str, &str)],
) -> anyhow::Result<bool> {
    let manifest =
        format!("name: drill_{errand}\nversion: 1.{minor}.0\ndescription: A skill for a drill.\n{rest}\n");
    let mut files = vec![("skill.yaml", manifest.into_bytes())];
    files.extend(other_files.iter().map(|(path, text)| (*path, text.as_bytes().to_vec())));
    if let Some(sends) = sends {
        let path = format!("/{errand}/1.{minor}.0/");
        let source = GUEST
            .replace("METHOD", &(sends as i32).to_string())
            .replace("MOST_SENT_BYTES", &MOST_SENT_BYTES.to_string())
            .replace("PATH_LENGTH", &path.len().to_string())
            .replace("PATH_START", &path);
        files.push(("skill.wasm", wat::parse_str(source)?));
    }
    let options = v1::PublishOptions {
        promote: true,
        overrides: vec!["all".into()],
        reason: "a drill".into(),
        ..Default::default()
    };
    let pieces: Vec<_> = files
        .into_iter()
        .map(|(path, data)| v1::PublishRequest {
            path: path.into(),
            data: data.into(),
            options: Some(options.clone()),
        })
        .collect();
    let publish =
        async |router| RegistryClient::new(router).publish(futures::stream::iter(pieces.clone())).await;
    Ok(fleet.ask(publish).await.map_err(told)?.version.is_some_and(|version| version.live))
}
