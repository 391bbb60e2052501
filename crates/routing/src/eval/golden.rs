//! Reads a golden set and a catalogue, both in JSON Lines.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value};
use skillet_skill::{
    Diagnostic, Diagnostics, Manifest, Name, Problem,
    arguments::RawArguments,
    text::{clip, nearest},
};

use crate::Query;

const MAX_FAULTS: usize = 10;

pub struct GoldenCase {
    pub line: u64,
    pub query: Query,
    /// Every skill that the request needs. The list is empty if no skill fits.
    pub expect: Vec<Name>,
    pub arguments: Option<RawArguments>,
}

/// One line of a golden set. Other keys are ignored, so that authors can add notes.
#[derive(Deserialize)]
struct CaseLine {
    query: String,
    expect: Value,
    arguments: Option<Map<String, Value>>,
    #[serde(default)]
    domains: Vec<String>,
    #[serde(default)]
    context: String,
}

pub fn cases<'a>(
    file: &str,
    text: &str,
    skills: impl Iterator<Item = &'a Name>,
) -> Result<Vec<GoldenCase>, Diagnostics> {
    let known: BTreeSet<&Name> = skills.collect();
    let fix = r#"Write each line as {"query": "…", "expect": ["skill_name"]}, with [] if no skill fits."#;
    each_line(file, text, fix, |line, keys| {
        let wrong = |message: &str| Diagnostic::in_file(file, message, fix);
        let CaseLine { query, expect, arguments, domains, context } =
            serde_json::from_value(keys.into()).map_err(|error| wrong(&error.to_string()))?;
        let names = match expect {
            Value::Array(names) => names,
            Value::Null => Vec::new(),
            name => vec![name],
        };
        let find = |name: &Value| {
            let name = name.as_str().ok_or_else(|| wrong("`expect` holds something other than names"))?;
            Name::fold(name).filter(|name| known.contains(name)).ok_or_else(|| {
                let fix = match nearest(name, known.iter().map(|name| name.as_str())).first() {
                    Some(near) => format!("Did you mean `{near}`?"),
                    None => "Add the skill, or expect [] if none should fit.".into(),
                };
                Diagnostic::in_file(file, format!("no skill is named `{}`", clip(name, 80)), fix)
            })
        };
        let expect = names.iter().map(find).process_results(|names| names.unique().collect())?;
        let refused = |problem: Problem| Diagnostic::in_file(file, problem.message, problem.fix);
        let query = Query { text: query, domains, context, ..Query::default() };
        query.check().map_err(refused)?;
        let arguments = arguments.map(|fields| RawArguments::parse(&Value::from(fields).to_string()));
        Ok(GoldenCase { line, query, expect, arguments: arguments.transpose().map_err(refused)? })
    })
}

/// Reads a catalogue. Each line has a manifest's keys, but needs no version, and its name is normalised so that
/// other systems' tool names are accepted.
pub fn skills(file: &str, text: &str) -> Result<Vec<Manifest>, Diagnostics> {
    let mut seen = HashSet::new();
    each_line(file, text, r#"Write each line as {"name": "…", "description": "…"}."#, |_, mut keys| {
        keys.entry("version").or_insert("0.0.0".into());
        if let Some(name) = keys.get("name").and_then(Value::as_str).and_then(Name::fold) {
            keys["name"] = name.as_str().into();
        }
        let skill = Manifest::from_json(keys)?;
        if !seen.insert(skill.name.clone()) {
            let message = format!("an earlier skill is also named `{}`", skill.name);
            return Err(Diagnostic::in_file(file, message, "Rename one.").into());
        }
        Ok(skill)
    })
}

fn each_line<T>(
    file: &str,
    text: &str,
    fix: &str,
    mut read: impl FnMut(u64, Map<String, Value>) -> Result<T, Diagnostics>,
) -> Result<Vec<T>, Diagnostics> {
    let (mut items, mut faults) = (Vec::new(), Vec::new());
    let text = text.replace("\r\n", "\n");
    for (number, line) in (1..).zip(text.split(['\n', '\r'])).filter(|(_, line)| !line.trim().is_empty()) {
        let keys = serde_json::from_str(line.trim()).map_err(|error| {
            let cause = error.to_string().replace("line 1 ", "");
            let message = format!("this line is not one JSON object: {}", clip(&cause, 200));
            Diagnostics::from(Diagnostic::in_file(file, message, fix))
        });
        let located = |fault| Diagnostic { file: file.into(), line: Some(number), ..fault };
        match keys.and_then(|keys| read(number, keys)) {
            Ok(item) => items.push(item),
            Err(more) => faults.extend(more.0.into_iter().map(located)),
        }
        if faults.len() >= MAX_FAULTS {
            break;
        }
    }
    if items.is_empty() && faults.is_empty() {
        faults.push(Diagnostic::in_file(file, "the file is empty", fix));
    }
    if faults.is_empty() { Ok(items) } else { Err(Diagnostics(faults)) }
}
