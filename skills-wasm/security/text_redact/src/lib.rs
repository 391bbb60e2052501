mod detect;
mod patterns;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

use crate::detect::Kind;

skillet_sdk::skill!(redact);

#[derive(Deserialize)]
struct Arguments {
    text: String,
    kinds: Option<Vec<Kind>>,
    #[serde(default)]
    terms: Vec<String>,
    style: Style,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Style {
    Label,
    Mask,
}

#[derive(Serialize)]
struct Output {
    text: String,
    count: usize,
    counts: BTreeMap<Kind, usize>,
}

fn redact(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    let original = &arguments.text;
    prose::readable(original, "`text`")?;
    let wanted =
        |kind: Kind| kind == Kind::Term || arguments.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind));

    let mut output =
        Output { text: String::with_capacity(original.len()), count: 0, counts: BTreeMap::new() };
    // One value keeps one number, so a reader can still tell who is who.
    let mut numbers: HashMap<Kind, HashMap<String, usize>> = HashMap::new();
    let mut copied = 0;
    for (bytes, kind) in detect::find(original, &arguments.terms, wanted) {
        let value = &original[bytes.clone()];
        output.text += &original[copied..bytes.start];
        output.text += &match arguments.style {
            Style::Mask => "*".repeat(value.chars().count()),
            Style::Label => {
                let known = numbers.entry(kind).or_default();
                let next = known.len() + 1;
                format!("[{}_{}]", kind.label(), known.entry(kind.identity(value)).or_insert(next))
            }
        };
        copied = bytes.end;
        output.count += 1;
        *output.counts.entry(kind).or_default() += 1;
    }
    output.text += &original[copied..];
    Ok(output)
}
