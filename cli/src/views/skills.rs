//! The list of skills, and one skill with its versions.

use serde_json::{Value, json};
use skillet_proto::v1::{DescribeResponse, Serving, Skill, Version};
use skillet_skill::text::size;

use super::format::{clock, duration, embedded, optional, table, time};
use crate::report::Report;

pub fn list(skills: &[Skill]) -> Report {
    let rows = skills.iter().map(|skill| {
        let first_sentence = skill
            .description
            .split_inclusive(['\n', '。'])
            .next()
            .unwrap_or_default()
            .split_inclusive(". ")
            .next();
        [
            if skill.internal { format!("{} (internal)", skill.name) } else { skill.name.clone() },
            match optional(&skill.canary_version) {
                _ if skill.disabled => format!("{} (disabled)", skill.version),
                Some(canary) => format!("{} (canary {canary})", skill.version),
                None => skill.version.clone(),
            },
            skill.domain.clone(),
            first_sentence.unwrap_or_default().trim().into(),
        ]
    });
    let text = match skills {
        [] => "No skills, or none that you may use. Add some with `skillet publish DIR`.".into(),
        _ => table(["NAME", "VERSION", "DOMAIN", "DESCRIPTION"], rows),
    };
    let listed = skills.iter().map(|skill| {
        let mut fields = summary(skill);
        fields["disabled"] = skill.disabled.into();
        fields["canary_version"] = optional(&skill.canary_version).into();
        fields
    });
    Report::done(json!({"skills": listed.collect::<Value>()}), text)
}

pub fn show(DescribeResponse { skill, versions, serving, .. }: DescribeResponse) -> Report {
    let skill = skill.unwrap_or_default();
    let limits = skill.limits.unwrap_or_default();
    let mut json = summary(&skill);
    json["input_schema"] = embedded(&skill.input_schema_json);
    json["output_schema"] = embedded(&skill.output_schema_json);
    json["examples"] = skill
        .examples
        .iter()
        .map(|example| json!({"input": example.input, "arguments": embedded(&example.arguments_json)}))
        .collect();
    json["limits"] = json!({"fuel": limits.fuel, "memory_bytes": limits.memory_bytes, "timeout_seconds": duration(limits.timeout).as_secs_f64()});
    json["versions"] = versions.iter().map(version).collect();
    json["serving"] = serving.as_ref().map_or(Value::Null, |serving| {
        json!({
            "can_serve": serving.able_workers > 0,
            "workers": serving.workers,
            "able_workers": serving.able_workers,
            "needed_grants": serving.needed_grants,
            "missing_grants": serving.missing_grants,
        })
    });

    let mut parts = vec![format!(
        "{}@{}  (domain {}, pool {}, effects {})\n{}",
        skill.name, skill.version, skill.domain, skill.pool, skill.effects, skill.description
    )];
    parts.extend(optional(&skill.negative_description).map(String::from));
    parts.extend(skill.internal.then(|| "Only other skills can call it.".into()));
    parts.extend(
        (skill.confirm != "none")
            .then(|| format!("Each call waits for the {}'s confirmation.", skill.confirm)),
    );
    parts.extend(serving.map(|serving| workers(&serving, &skill.pool)));
    parts.push(arguments(&json["input_schema"]));
    if !skill.examples.is_empty() {
        parts.push(
            skill
                .examples
                .iter()
                .fold("EXAMPLES".into(), |list, example| format!("{list}\n{}", example.input)),
        );
    }
    parts.push(format!(
        "Each run may use {:?}, {} and {} fuel.",
        duration(limits.timeout),
        size(limits.memory_bytes),
        limits.fuel
    ));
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
    json!({
        "version": version.version,
        "digest": version.digest,
        "published_at": time(version.published_at),
        "live": version.live,
        "canary": version.canary.as_ref().map(|audience| json!({"percent": audience.percent, "callers": audience.callers})),
        "disabled": version.disabled,
        "rolled_back": version.rolled_back,
    })
}

/// Formats a version with its roles, such as `1.1.0 (canary for 5% of sessions)`.
pub fn with_role(version: &Version) -> String {
    let canary = version.canary.as_ref().map(|audience| {
        let share = (audience.percent > 0.0 || audience.callers.is_empty())
            .then(|| format!("{}% of sessions", audience.percent));
        format!(
            "canary for {}",
            share.into_iter().chain(audience.callers.clone()).collect::<Vec<_>>().join(", ")
        )
    });
    let roles: Vec<String> = [
        version.live.then(|| "live".into()),
        canary,
        version.disabled.then(|| "disabled".into()),
        version.rolled_back.then(|| "rolled back".into()),
    ]
    .into_iter()
    .flatten()
    .collect();
    if roles.is_empty() {
        version.version.clone()
    } else {
        format!("{} ({})", version.version, roles.join(", "))
    }
}

fn summary(skill: &Skill) -> Value {
    json!({
        "name": skill.name,
        "version": skill.version,
        "domain": skill.domain,
        "description": skill.description,
        "negative_description": optional(&skill.negative_description),
        "author": optional(&skill.author),
        "effects": skill.effects,
        "confirm": skill.confirm,
        "internal": skill.internal,
        "pool": skill.pool,
    })
}

fn arguments(schema: &Value) -> String {
    let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty())
    else {
        return format!("ARGUMENTS\n{schema}");
    };
    let rows = properties.iter().map(|(name, property)| {
        let required =
            schema["required"].as_array().is_some_and(|names| names.iter().any(|listed| listed == name));
        let default =
            property.get("default").map_or(if required { "required" } else { "" }.into(), Value::to_string);
        let kind = property
            .get("enum")
            .or(property.get("type"))
            .map(|kind| kind.as_str().map_or_else(|| kind.to_string(), Into::into));
        [
            name.clone(),
            kind.unwrap_or_default(),
            default,
            property["description"].as_str().unwrap_or_default().into(),
        ]
    });
    table(["ARGUMENT", "TYPE", "DEFAULT", "MEANING"], rows)
}
