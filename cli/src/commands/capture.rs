//! `capture`, which turns a stored call into a test case of its skill.

use std::{fs, path::PathBuf, slice};

use anyhow::{Context, ensure};
use serde_json::json;
use skillet_author::folders;
use skillet_client::Client;
use skillet_proto::v1::{self, State, get_invocation_request::Id};
use skillet_skill::{
    Package,
    cases::{self, CASES_FILE},
    text::clip,
};

use crate::{args, files, report::Report};

/// The longest output that is written into the case as its expectation. Nobody would review a longer one.
const PINNED_OUTPUT_BYTES: usize = 2000;

pub async fn capture(client: Client, flags: args::Capture) -> anyhow::Result<Report> {
    let client = flags.subject.bind(client);
    let id = Some(Id::InvocationId(client.find_call(&flags.id).await?.invocation_id));
    let request = v1::GetInvocationRequest { id, include_arguments: true, ..Default::default() };
    let call = client.send(request).await?;
    ensure!(!call.arguments_json.is_empty(), "the call's arguments are no longer kept; capture a later one");
    let (root, skill) = (flags.folder.display(), call.skill.as_str());
    let holds_it =
        |folder: &PathBuf| Package::load_manifest(folder).is_ok_and(|it| it.name.as_str() == skill);
    let folder = folders::discover(slice::from_ref(&flags.folder)).into_iter().find(holds_it);
    let folder = folder.with_context(|| {
        format!("{root} holds no readable skill named `{skill}`. Give that skill's folder after the id")
    })?;

    let name = flags.name.unwrap_or_else(|| format!("call {}", clip(&call.request_id, 60)));
    let cause = call.problem.as_ref().or(call.degraded.as_ref().and_then(|degraded| degraded.cause.as_ref()));
    let cause = cause.map(|problem| format!(" with {}: {}", problem.code, clip(&problem.message, 200)));
    let note =
        format!("{skill}@{} ended as {}{}", call.version, call.state().label(), cause.unwrap_or_default());
    let source = cases::source(&folder)?.unwrap_or_default();
    let subject = Some(call.subject.as_str()).filter(|subject| !subject.is_empty());
    let settings = Some(call.settings_json.as_str()).filter(|settings| !settings.is_empty());
    let append =
        |expect: &str| cases::append(&source, &name, &note, &call.arguments_json, subject, settings, expect);
    let can_pin = call.state() == State::Succeeded
        && call.shortened.is_none()
        && call.output_json.len() <= PINNED_OUTPUT_BYTES;
    let pinned = can_pin.then(|| append(&format!("{{output: {}}}", call.output_json)).ok()).flatten();
    let longer =
        pinned.map_or_else(|| append("{state: succeeded}"), Ok).map_err(|faults| faults.under(&folder))?;

    let path = folder.join(CASES_FILE);
    let draft = path.with_extension("yaml.new");
    let written = fs::write(&draft, longer).and_then(|()| fs::rename(&draft, &path));
    written.with_context(|| files::cannot_write(&path))?;
    let path = path.display().to_string();
    let text = format!(
        "Added `{name}` to {path}: {note}\nSay under `expect` what it should give, and under `given` what it met outside.\nIt holds a caller's own arguments and subject, so read them before you commit it."
    );
    Ok(Report::done(json!({"skill": call.skill, "case": name, "file": path}), text))
}
