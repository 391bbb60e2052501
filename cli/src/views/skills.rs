use serde_json::{Value, json};
use skillet_proto::v1::{DescribeResponse, Skill, Version};
use skillet_skill::text::size;

use super::{duration, embedded, optional, table, time};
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
            skill.name.clone(),
            skill.version.clone(),
            skill.domain.clone(),
            first_sentence.unwrap_or_default().trim().into(),
        ]
    });
    let text = match skills {
        [] => "No skills. Add some with `skillet publish DIR`.".into(),
        _ => table(["NAME", "VERSION", "DOMAIN", "DESCRIPTION"], rows),
    };
    Report::done(json!({"skills": skills.iter().map(outline).collect::<Value>()}), text)
}

pub fn show(DescribeResponse { skill, versions }: DescribeResponse) -> Report {
    let skill = skill.unwrap_or_default();
    let limits = skill.limits.unwrap_or_default();
    let mut json = outline(&skill);
    json["input_schema"] = embedded(&skill.input_schema_json);
    json["output_schema"] = embedded(&skill.output_schema_json);
    json["examples"] = skill
        .examples
        .iter()
        .map(|example| json!({"input": example.input, "arguments": embedded(&example.arguments_json)}))
        .collect();
    json["limits"] = json!({"fuel": limits.fuel, "memory_bytes": limits.memory_bytes, "timeout_seconds": duration(limits.timeout).as_secs_f64()});
    json["versions"] = versions.iter().map(version).collect();

    let mut parts = vec![format!(
        "{}@{}  (domain {}, pool {}, effects {})\n{}",
        skill.name, skill.version, skill.domain, skill.pool, skill.effects, skill.description
    )];
    parts.extend(optional(&skill.negative_description).map(String::from));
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
        let name = format!("{}{}", version.version, if version.live { " (live)" } else { "" });
        let published = time(version.published_at.map(|at| prost_types::Timestamp { nanos: 0, ..at }));
        [name, published.unwrap_or_default(), version.digest.chars().take(12).collect()]
    });
    parts.push(table(["VERSION", "PUBLISHED", "DIGEST"], rows));
    Report::done(json, parts.join("\n\n"))
}

pub fn version(version: &Version) -> Value {
    json!({"version": version.version, "digest": version.digest, "published_at": time(version.published_at), "live": version.live})
}

fn outline(skill: &Skill) -> Value {
    json!({
        "name": skill.name,
        "version": skill.version,
        "domain": skill.domain,
        "description": skill.description,
        "negative_description": optional(&skill.negative_description),
        "author": optional(&skill.author),
        "effects": skill.effects,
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
