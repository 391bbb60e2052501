//! From the bytes of `skill.yaml` to a [`Manifest`].

use semver::Version;
use serde_json::{Map, Value};

use super::{
    Change, Confirm, Effects, Example, Execution, FORMAT, Fault, Manifest, StepType,
    fields::{Fields, Wrong, flag, map, name, one_of, text, whole_number, words, wrong},
    ladder, needs,
    schemas::{input_schema, schema},
    steps::{self, effects},
    yaml,
};
use crate::{
    Grant, JsonText, MANIFEST_FILE, Name, Schema, instructions, json::kind, limits, package::check_size,
};

/// The file's keys as they are written.
pub(super) fn keys(source: &[u8]) -> Result<Map<String, Value>, Fault> {
    check_size(MANIFEST_FILE, source.len() as u64, limits::MANIFEST_BYTES)?;
    match yaml::read(MANIFEST_FILE, source)? {
        Value::Object(top) => Ok(top),
        other => {
            let fix = "Write `name`, `version` and `description` as `key: value` lines, with an ASCII colon and a space.";
            Err(Fault::in_file(MANIFEST_FILE, format!("holds {}, not a map of keys", kind(&other)), fix))
        }
    }
}

/// Where there are faults, the manifest has stand-ins for what could not be read, and serves only to find more.
pub(super) fn from_keys(top: Map<String, Value>) -> (Manifest, Vec<Fault>) {
    let mut faults = Vec::new();
    let as_written = JsonText::new(&top);
    (Fields::of("", top, &mut faults, |fields| manifest(fields, as_written)), faults)
}

fn manifest(fields: &mut Fields, as_written: JsonText) -> Manifest {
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
                Some(schema)
            }
            (one, other) => one.or(other),
        };
    let output_schema = fields.optional("output_schema", schema);
    let valid_result = fields.optional("valid_result", text);
    let result_summarizer = fields.optional("result_summarizer", text);
    let (limits, concurrency) = needs::limits(fields);
    let needs::Dependencies { all: mut needs, optional: optional_needs } = needs::dependencies(fields);
    let declared = fields.optional("effects", effects).unwrap_or_default();
    let execution = steps::execution(fields, declared);
    let (input_schema, result_summarizer) = match execution {
        Execution::Instructions => (
            input_schema.unwrap_or_else(instructions::input_schema),
            result_summarizer.or(Some(instructions::SUMMARY.into())),
        ),
        _ => (input_schema.unwrap_or_else(Schema::any_object), result_summarizer),
    };
    let steps = execution.steps();
    let effects = steps.iter().filter_map(|step| step.effects).fold(declared, Effects::max);
    needs.extend(steps.iter().any(|step| step.kind() == StepType::Llm).then_some(Grant::Llm));
    let confirmers = [Confirm::None, Confirm::Caller, Confirm::Operator].map(|who| (who.as_str(), who));
    let confirm = fields.optional("confirm", |value| one_of(value, &confirmers)).unwrap_or_default();
    let ladder = ladder::read(fields, effects);
    let internal = fields.optional("internal", flag).unwrap_or(false);
    let routable = fields.optional("routable", flag).unwrap_or(true);
    let pool = fields.optional("pool", super::fields::name).unwrap_or_else(Name::default_pool);
    let change = fields.section("change", |change| Change {
        why: change.optional("why", text),
        impact: change.optional("impact", text),
    });
    Manifest {
        name: name.unwrap_or_else(Name::default_pool),
        version: version.unwrap_or(Version::new(0, 0, 0)),
        description: description.unwrap_or_default(),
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
        execution,
        limits,
        concurrency,
        needs,
        optional_needs,
        effects,
        confirm,
        ladder,
        internal,
        routable,
        pool,
        change,
        as_written,
    }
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
