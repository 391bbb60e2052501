//! An entry of `load.calls`, whose arguments, subject and key may vary from call to call.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail, ensure};
use fastrand::Rng;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use skillet_skill::{
    json,
    template::{Absent, Scope, has_templates},
    text::decode,
};

const MAX_ROWS_BYTES: u64 = 64 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SampleCall {
    pub skill: String,
    /// By default the row, or else nothing.
    pub arguments: Option<Map<String, Value>>,
    pub weight: Option<u16>,
    /// A JSON Lines file, with one line for each `n`.
    pub rows: Option<PathBuf>,
    pub subject: Option<Value>,
    /// The name under which the scenario's check counts the call's effect.
    pub key: Option<Value>,
    /// How often each `n` is asked for, each time under a new request id.
    pub times: Option<u16>,
}

pub(crate) struct CallTemplate {
    sample: SampleCall,
    /// Each row with the number of its line. This is empty only if there is no file.
    rows: Vec<(usize, Arc<Value>)>,
}

/// What a template gives for one `n`.
#[derive(Debug, PartialEq)]
pub(crate) struct Filled {
    pub arguments: String,
    pub subject: Option<String>,
    pub key: Option<String>,
}

impl CallTemplate {
    /// Reads the rows, and fills the templates for each, so that a mistake is found before any call is made.
    pub fn new(sample: SampleCall, folder: &Path) -> anyhow::Result<Self> {
        let rows = sample.rows.as_ref().map(|path| {
            let path = folder.join(path);
            read_rows(&path).with_context(|| format!("cannot use {}", path.display()))
        });
        let template = Self { rows: rows.transpose()?.unwrap_or_default(), sample };
        for n in 1..=template.row_count().unwrap_or(1) {
            template.fill(n, "run", &mut Rng::with_seed(0))?;
        }
        Ok(template)
    }

    pub fn row_count(&self) -> Option<usize> {
        (!self.rows.is_empty()).then_some(self.rows.len())
    }

    pub fn varies(&self) -> bool {
        !self.rows.is_empty() || self.sample.arguments.iter().flat_map(Map::values).any(has_templates)
    }

    /// `n` counts from 1. After the last row, the rows start again.
    pub fn fill(&self, n: usize, run: &str, random: &mut Rng) -> anyhow::Result<Filled> {
        let SampleCall { skill, arguments, subject, key, .. } = &self.sample;
        let row = self.row_count().map(|count| &self.rows[(n - 1) % count]);
        let place = |field: &str| match row {
            Some((line, _)) => format!("the `{field}` of `{skill}`, for line {line} of its `rows`"),
            None => format!("the `{field}` of `{skill}`, for n = {n}"),
        };
        let mut scope = Scope::default().with("n", json!(n).into()).with("run", json!(run).into());
        if let Some((_, row)) = row {
            scope = scope.with("row", row.clone());
        }
        let input = match (arguments, row) {
            (Some(fields), _) => {
                Arc::new(fill(&fields.clone().into(), &scope, random).with_context(|| place("arguments"))?)
            }
            (None, Some((_, row))) => row.clone(),
            (None, None) => json!({}).into(),
        };
        ensure!(
            input.is_object(),
            "{}: a row that stands for the arguments must be an object",
            place("arguments")
        );
        let scope = scope.with("input", input.clone());
        let mut text = |field: &str, template: &Option<Value>| {
            let filled = template.as_ref().map(|template| fill(template, &scope, random).and_then(as_name));
            filled.transpose().with_context(|| place(field))
        };
        Ok(Filled {
            arguments: input.to_string(),
            subject: text("subject", subject)?,
            key: text("key", key)?,
        })
    }
}

/// Evaluates each text in `config`, each with a `random` of its own. A text that is one expression keeps its type.
pub(crate) fn fill(config: &Value, scope: &Scope, random: &mut Rng) -> anyhow::Result<Value> {
    Ok(match config {
        Value::Array(items) => items.iter().map(|item| fill(item, scope, random)).try_collect()?,
        Value::Object(fields) => {
            let filled =
                fields.iter().map(|(name, item)| anyhow::Ok((name.clone(), fill(item, scope, random)?)));
            Value::Object(filled.try_collect()?)
        }
        Value::String(text) if has_templates(config) => {
            let scope = scope.clone().with("random", json!(random.u32(..)).into());
            // A misspelt name must be an error, and not a null in every call.
            let mut filled = scope.fill(&json!({"value": text}), Absent::LeftOut)?;
            let absent = || format!("`{text}` has no value; correct the name, or add `| default(…)`");
            filled.get_mut("value").map(Value::take).with_context(absent)?
        }
        other => other.clone(),
    })
}

/// Reads a subject or a key. Ids are often numbers, and then their digits are the name.
pub(crate) fn as_name(value: Value) -> anyhow::Result<String> {
    match value {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => bail!("it must be a number, or a text that is not empty"),
    }
}

fn read_rows(path: &Path) -> anyhow::Result<Vec<(usize, Arc<Value>)>> {
    ensure!(fs::metadata(path)?.len() <= MAX_ROWS_BYTES, "it is over 64 MiB; use fewer rows");
    let bytes = fs::read(path)?;
    let text = decode(&bytes).map_err(|why| anyhow!("it {why}; save it as UTF-8"))?;
    let mut rows = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let row = json::parse(line.as_bytes())
            .map_err(|why| anyhow!("line {number} is not JSON ({why}); put one value on each line"))?;
        rows.push((number, Arc::new(row)));
    }
    ensure!(!rows.is_empty(), "it is empty; put one JSON value on each line");
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use skillet_skill::text::from_yaml;

    use super::*;

    fn template(fields: &str, rows: &str) -> anyhow::Result<CallTemplate> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("rows.jsonl"), rows).unwrap();
        CallTemplate::new(from_yaml(&format!("{{skill: pay, {fields}}}")).unwrap(), folder.path())
    }

    #[test]
    fn values_keep_their_types_and_each_text_draws_its_own_seeded_number() {
        let fields =
            "arguments: {n: '{{ n }}', id: '{{ run }}-{{ n }}', drawn: ['{{ random }}', '{{ random }}']},
            subject: '{{ n % 5 }}', key: '{{ input.id }}'";
        let fill = |seed| template(fields, "").unwrap().fill(7, "r", &mut Rng::with_seed(seed)).unwrap();
        let Filled { arguments, subject, key } = fill(1);
        assert!(arguments.starts_with(r#"{"n":7,"id":"r-7","drawn":["#), "{arguments}");
        assert_eq!((subject.as_deref(), key.as_deref()), (Some("2"), Some("r-7")));
        let drawn = &serde_json::from_str::<Value>(&arguments).unwrap()["drawn"];
        assert!(drawn[0].is_u64() && drawn[0] != drawn[1], "{drawn}");
        assert_eq!((fill(1) == fill(1), fill(1) == fill(2)), (true, false));
    }

    #[test]
    fn a_row_keeps_its_digits_and_is_never_read_as_a_template() {
        let row = r#"{"amount":19.90,"id":12345678901234567890123,"note":"{{ 7 * 7 }}"}"#;
        let rows = format!("\u{feff}{row}\r\n\r\n");
        let picked = "arguments: {amount: '{{ row.amount }}', id: '{{ row.id }}', note: '{{ row.note }}'}, ";
        for arguments in ["", picked] {
            let template = template(&format!("{arguments}rows: rows.jsonl"), &rows).unwrap();
            assert_eq!(template.row_count(), Some(1));
            assert_eq!(template.fill(2, "r", &mut Rng::new()).unwrap().arguments, row);
        }
    }

    #[test]
    fn a_mistake_in_any_row_is_found_before_a_call_is_made() {
        for (fields, rows, words) in [
            ("arguments: {a: '{{ m }}'}", "", "has no value"),
            ("arguments: {a: 'A{{ m }}'}", "", "`arguments` of `pay`"),
            ("key: '{{ input }}'", "", "`key` of `pay`"),
            ("rows: rows.jsonl, key: '{{ row.id }}'", "{\"id\": 1}\n\n{}", "line 3"),
            ("rows: rows.jsonl", "{}\nid,amount", "line 2 is not JSON"),
            ("rows: rows.jsonl", "7", "must be an object"),
            ("rows: rows.jsonl", "\n", "empty"),
            ("rows: other.jsonl", "", "other.jsonl"),
        ] {
            let error = format!("{:#}", template(fields, rows).err().unwrap());
            assert!(error.contains(words), "{error}");
        }
    }
}
