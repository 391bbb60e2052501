//! The list of skills, and one skill with its versions.

use itertools::{Itertools, chain};
use serde_json::Value;
use skillet_proto::v1::{
    Audience, ConfirmCondition, DescribeResponse, Limits, ListSkillsResponse, Serving, Version,
};
use skillet_skill::text::size;

use super::format::{body, cells, clock, duration, listing, optional, table};
use crate::report::Report;

pub fn list(listed: &ListSkillsResponse) -> Report {
    let rows = listed.skills.iter().map(|skill| {
        let name = if skill.internal { format!("{} (internal)", skill.name) } else { skill.name.clone() };
        let version = match optional(&skill.canary_version) {
            _ if skill.disabled => format!("{} (disabled)", skill.version),
            Some(canary) => format!("{} (canary {canary})", skill.version),
            None => skill.version.clone(),
        };
        let lines = skill.description.split_inclusive(['\n', '。']);
        let first_sentence = lines.flat_map(|line| line.split_inclusive(". ")).next().unwrap_or_default();
        cells([&name, &version, &skill.domain, &first_sentence.trim()])
    });
    let text = listing(["NAME", "VERSION", "DOMAIN", "DESCRIPTION"], rows);
    let text =
        text.unwrap_or("No skills, or none that you may use. Add some with `skillet publish DIR`.".into());
    Report::done(body::<skillet_http_api::SkillList, _>(listed), text)
}

pub fn show(described: DescribeResponse) -> Report {
    let json = body::<skillet_http_api::SkillDetails, _>(&described);
    let DescribeResponse { skill, versions, serving, .. } = described;
    let skill = skill.unwrap_or_default();
    let Limits { fuel, memory_bytes, timeout } = skill.limits.unwrap_or_default();
    let timeout = duration(timeout);

    let mut parts = vec![format!(
        "{}@{}  (domain {}, pool {}, effects {})\n{}",
        skill.name, skill.version, skill.domain, skill.pool, skill.effects, skill.description
    )];
    parts.extend(optional(&skill.negative_description).map(String::from));
    parts.extend(skill.internal.then(|| "Only other skills can call it.".into()));
    if skill.confirm != "none" {
        parts.push(format!("Each call waits for the {}'s confirmation.", skill.confirm));
    }
    if skill.needs_subject {
        parts.push("Each call must name its end user: --subject ID".into());
    }
    parts.extend(optional(&skill.once).map(|key| format!("It does its work once for each key {key}")));
    for ConfirmCondition { by, when } in &skill.confirm_conditions {
        parts.push(match optional(when) {
            Some(when) => format!("A call waits for the {by}'s confirmation when {when}"),
            None => format!("One of its steps may wait for the {by}'s confirmation."),
        });
    }
    if !skill.settings.is_empty() {
        parts.push(format!("It reads the settings {}.", skill.settings.join(", ")));
    }
    if !skill.credentials.is_empty() {
        let flags = skill.credentials.iter().map(|name| format!("--credential {name}=@FILE")).join(" ");
        parts.push(format!("Each call needs the end user's token: {flags}"));
    }
    parts.extend(serving.map(|serving| workers(&serving, &skill.pool)));
    parts.push(arguments(&json["input_schema"]));
    for (title, generated) in [("EXAMPLES", false), ("GENERATED EXAMPLES", true)] {
        let examples = skill.examples.iter().filter(|example| example.generated == generated);
        let lines = examples.map(|example| &example.input).join("\n");
        parts.extend(optional(&lines).map(|lines| format!("{title}\n{lines}")));
    }
    parts.push(format!("Each run may use {timeout:?}, {} and {fuel} fuel.", size(memory_bytes)));
    let rows = versions.iter().rev().map(|version| {
        [with_role(version), clock(version.published_at), version.digest.chars().take(12).collect()]
    });
    parts.push(table(["VERSION", "PUBLISHED", "DIGEST"], rows));
    Report::done(json, parts.join("\n\n"))
}

fn workers(Serving { workers, able_workers, missing_grants, .. }: &Serving, pool: &str) -> String {
    let missing = missing_grants.join(" ");
    match (workers, able_workers) {
        (0, _) => format!("No worker can serve it: pool {pool} has none. Start one with: skillet worker --pool {pool} {missing}").trim_end().into(),
        (_, 0) => format!("No worker can serve it: of the {workers} in pool {pool}, the nearest lacks {missing}"),
        _ => format!("{able_workers} of {workers} live workers in pool {pool} can serve it."),
    }
}

pub fn version(version: &Version) -> Value {
    body::<skillet_http_api::Version, _>(version)
}

/// Formats a version with its roles, such as `1.1.0 (canary for 5% of sessions)`.
pub fn with_role(version: &Version) -> String {
    let canary = version.canary.as_ref().map(|Audience { percent, callers }| {
        let share = (*percent > 0.0 || callers.is_empty()).then(|| format!("{percent}% of sessions"));
        format!("canary for {}", chain(&share, callers).join(", "))
    });
    let live = version.live.then_some("live");
    let disabled = version.disabled.then_some("disabled");
    let rolled_back = version.rolled_back.then_some("rolled back");
    let roles = chain!(live, canary.as_deref(), disabled, rolled_back).join(", ");
    if roles.is_empty() { version.version.clone() } else { format!("{} ({roles})", version.version) }
}

fn arguments(schema: &Value) -> String {
    let rows = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
        let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let no_default = if is_required { "required" } else { "" };
        let default = property.get("default").map_or(no_default.into(), Value::to_string);
        let kind = property.get("enum").or(property.get("type"));
        let kind = kind.map(|kind| kind.as_str().map_or_else(|| kind.to_string(), Into::into));
        let meaning = property["description"].as_str().unwrap_or_default();
        cells([name, &kind.unwrap_or_default(), &default, &meaning])
    });
    listing(["ARGUMENT", "TYPE", "DEFAULT", "MEANING"], rows).unwrap_or(format!("ARGUMENTS\n{schema}"))
}
