//! From the bytes of `skill.yaml` to a [`Manifest`].

use std::{collections::BTreeMap, time::Duration};

use bytesize::ByteSize;
use semver::Version;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::{
    Change, Effects, Example, FORMAT, Fault, Faults, Manifest, RunLimits,
    fields::{Fields, Wrong, map, text, whole_number, words, wrong},
    schemas::{input_schema, schema},
};
use crate::{MANIFEST_FILE, Name, Schema, json::kind, limits, package::check_size, text::clip};

pub(super) fn read(source: &[u8]) -> Result<Manifest, Faults> {
    check_size(MANIFEST_FILE, source.len() as u64, limits::MANIFEST_BYTES)?;
    let top = match yaml(source).map_err(|error| not_yaml(&error))? {
        Value::Object(top) => top,
        other => {
            let fix = "Write `name`, `version` and `description` as `key: value` lines, with an ASCII colon and a space.";
            return Err(Fault::in_file(
                MANIFEST_FILE,
                format!("holds {}, not a map of keys", kind(&other)),
                fix,
            )
            .into());
        }
    };
    from_keys(top).map_err(|faults| located(source, faults))
}

pub(super) fn from_keys(top: Map<String, Value>) -> Result<Manifest, Vec<Fault>> {
    let mut faults = Vec::new();
    match Fields::of("", top, &mut faults, manifest) {
        Some(manifest) if faults.is_empty() => Ok(manifest),
        _ => Err(faults),
    }
}

/// Gives each fault the line of its top-level field.
pub(super) fn located(source: &[u8], mut faults: Vec<Fault>) -> Faults {
    let places: BTreeMap<String, Spanned<IgnoredAny>> = yaml(source).unwrap_or_default();
    for fault in &mut faults {
        let top = fault.field.as_deref().and_then(|field| field.split(['.', '[']).next());
        fault.line = top.and_then(|key| places.get(key)).map(|place| place.referenced.line());
    }
    faults.sort_by_key(|fault| fault.line);
    Faults(faults)
}

fn yaml<T: DeserializeOwned>(source: &[u8]) -> Result<T, serde_saphyr::Error> {
    // Without `strict_booleans`, a field named `y` or an option `no` would become a boolean.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
    serde_saphyr::from_reader_with_options(source, options)
}

fn not_yaml(error: &serde_saphyr::Error) -> Fault {
    let cause = error.without_snippet().render_with_formatter(&UserMessageFormatter);
    let fix = "Save it as UTF-8, indent with spaces, give each key once, and quote text that holds `: ` or starts with `{`.";
    let fault = Fault::in_file(MANIFEST_FILE, format!("is not valid YAML: {}", clip(&cause, 300)), fix);
    Fault { line: error.location().map(|place| place.line()), ..fault }
}

fn manifest(fields: &mut Fields) -> Option<Manifest> {
    fields.optional("format", format);
    let name = fields.required("name", "my_skill", name);
    let version = fields.required("version", "1.0.0", version);
    let description = fields.required("description", "What it does, and when to use it.", text);
    let domain = fields.optional("domain", domain).unwrap_or_else(|| "general".into());
    let author = fields.optional("author", text);
    let negative_description = fields.optional("negative_description", text);
    let negative_keywords = fields.optional("negative_keywords", words).unwrap_or_default();
    let trigger_hints = fields.optional("trigger_hint", words).unwrap_or_default();
    let priority =
        fields.optional("priority", |value| whole_number(&value, i32::MIN.into(), i32::MAX.into()));
    let examples = examples(fields);
    let input_schema =
        match (fields.optional("input_schema", input_schema), fields.optional("parameters", input_schema)) {
            (Some(schema), Some(_)) => {
                fields.fault(
                    "parameters",
                    Wrong("is another name for `input_schema`".into(), "Keep one of the two.".into()),
                );
                schema
            }
            (one, other) => one.or(other).unwrap_or_else(Schema::any_object),
        };
    let output_schema = fields.optional("output_schema", schema);
    let valid_result = fields.optional("valid_result", text);
    let result_summarizer = fields.optional("result_summarizer", text);
    let component = fields.section("execution", execution).flatten().unwrap_or_else(|| "skill.wasm".into());
    let limits = run_limits(fields);
    let effects = fields.optional("effects", effects).unwrap_or_default();
    let pool = fields.optional("pool", self::name).unwrap_or_else(Name::default_pool);
    let change = fields.section("change", |change| Change {
        why: change.optional("why", text),
        impact: change.optional("impact", text),
    });
    refuse_what_is_not_run(fields);
    Some(Manifest {
        name: name?,
        version: version?,
        description: description?,
        priority: priority.unwrap_or(0) as i32,
        domain,
        author,
        negative_description,
        negative_keywords,
        trigger_hints,
        examples,
        input_schema,
        output_schema,
        valid_result,
        result_summarizer,
        component,
        limits,
        effects,
        pool,
        change,
    })
}

/// These keys promise safety, so ignoring one would be worse than refusing it.
fn refuse_what_is_not_run(fields: &mut Fields) {
    fields.optional("fallback", |value| unless_empty(&value, "fallbacks"));
    fields.optional("confirm", |value| match text(value)?.as_str() {
        "none" => Ok(()),
        "caller" | "operator" => not_run("confirmation"),
        other => wrong(format!("cannot be `{}`", clip(other, 60)), "Use `none`."),
    });
    fields.section("dependencies", |dependencies| {
        for key in ["http", "volumes", "secrets", "databases"] {
            dependencies.optional(key, |value| unless_empty(&value, "grants to skills"));
        }
    });
}

fn unless_empty(value: &Value, feature: &str) -> Result<(), Wrong> {
    if value.as_array().is_some_and(Vec::is_empty) { Ok(()) } else { not_run(feature) }
}

fn not_run<T>(feature: &str) -> Result<T, Wrong> {
    wrong(
        format!("this version of Skillet does not support {feature}"),
        "Remove it, if the skill is sound without it.",
    )
}

fn format(value: Value) -> Result<(), Wrong> {
    if value.as_u64() == Some(FORMAT) {
        return Ok(());
    }
    wrong(
        format!("{value} is not a format that this Skillet reads"),
        format!("Use `format: {FORMAT}`, or upgrade Skillet."),
    )
}

fn name(value: Value) -> Result<Name, Wrong> {
    Name::try_from(text(value)?).or_else(|error| wrong(error.to_string(), Name::RULE))
}

fn version(value: Value) -> Result<Version, Wrong> {
    let fix = "Write three numbers, such as `version: 1.0.0`.";
    match value {
        Value::String(written) if written.len() > 128 => wrong("is longer than 128 bytes", fix),
        Value::String(written) => written
            .trim()
            .parse()
            .or_else(|why| wrong(format!("`{written}` is not a semantic version: {why}"), fix)),
        other => {
            wrong(format!("YAML reads this as {}, not as a version with three parts", kind(&other)), fix)
        }
    }
}

fn domain(value: Value) -> Result<String, Wrong> {
    let domain = text(value)?;
    if domain.chars().count() > 64 || domain.contains(char::is_control) {
        return wrong("must be one line of up to 64 characters", "Use a short word, such as `security`.");
    }
    Ok(domain)
}

fn examples(fields: &mut Fields) -> Vec<Example> {
    let items = fields.optional("examples", |value| match value {
        Value::Array(items) => Ok(items),
        other => wrong(format!("must be a list, but is {}", kind(&other)), "Start each example with `- `."),
    });
    let mut examples = Vec::new();
    for (index, item) in items.into_iter().flatten().enumerate() {
        let key = format!("examples[{index}]");
        examples.extend(match item {
            Value::Object(entry) if entry.contains_key("input") || entry.contains_key("arguments") => fields
                .nested(&key, entry, |entry| {
                    let input = entry.required("input", "a request in the user's words", text);
                    let arguments = entry.optional("arguments", map).map(Value::Object);
                    Some(Example { input: input?, arguments })
                }),
            bare => text(bare)
                .map(|input| Example { input, arguments: None })
                .map_err(|why| fields.fault(&key, why))
                .ok(),
        });
    }
    examples
}

fn execution(fields: &mut Fields) -> Option<String> {
    for key in ["steps", "output"] {
        fields.optional(key, |_| not_run::<()>("steps"));
    }
    fields.optional("component", |value| {
        let written = text(value)?.replace('\\', "/");
        let path = written.trim_start_matches("./");
        let inside = path.len() <= 255
            && path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(':'));
        if inside && path != MANIFEST_FILE {
            return Ok(path.to_owned());
        }
        wrong(
            format!("`{}` is not a component inside the skill's folder", clip(path, 80)),
            "Use a path such as `skill.wasm`.",
        )
    })
}

fn run_limits(fields: &mut Fields) -> RunLimits {
    let mut limits = RunLimits::default();
    limits.timeout = fields.optional("timeout_seconds", timeout).unwrap_or(limits.timeout);
    fields.section("limits", |section| {
        limits.fuel = section
            .optional("fuel", |value| whole_number(&value, 1, i64::MAX))
            .map_or(limits.fuel, |fuel| fuel as u64);
        limits.memory_bytes = section.optional("memory", memory).unwrap_or(limits.memory_bytes);
    });
    limits
}

fn timeout(value: Value) -> Result<Duration, Wrong> {
    let most = limits::TIMEOUT_SECONDS;
    match value.as_f64().or_else(|| value.as_str()?.parse().ok()) {
        Some(seconds) if seconds >= 0.001 && seconds <= most as f64 => Ok(Duration::from_secs_f64(seconds)),
        _ => wrong(
            format!("cannot be {}", clip(&value.to_string(), 60)),
            format!("Use a number above 0 and up to {most}, with no unit."),
        ),
    }
}

fn memory(value: Value) -> Result<u64, Wrong> {
    let written = value.as_str().map_or_else(|| value.to_string(), Into::into);
    match written.parse::<ByteSize>() {
        Ok(ByteSize(bytes)) if (64 << 10..=limits::MEMORY_BYTES).contains(&bytes) => Ok(bytes),
        _ => wrong(
            format!("cannot be {}", clip(&written, 60)),
            "Use a size from 64KiB to 4GiB, with its unit: `64MiB`.",
        ),
    }
}

fn effects(value: Value) -> Result<Effects, Wrong> {
    match text(value)?.as_str() {
        "none" => Ok(Effects::None),
        "idempotent" => Ok(Effects::Idempotent),
        "irreversible" => wrong(
            "this version of Skillet does not support irreversible work, since a skill may run twice",
            "Make the work safe to repeat, with the context's idempotency key, and use `idempotent`.",
        ),
        other => wrong(format!("cannot be `{}`", clip(other, 60)), "Use `none` or `idempotent`."),
    }
}
