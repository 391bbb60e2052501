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
    // The same value always gets the same number, so a reader can still tell who is who.
    let mut numbers: HashMap<Kind, HashMap<String, usize>> = HashMap::new();
    let mut copied = 0;
    for (bytes, kind) in detect::find(original, &arguments.terms, wanted) {
        let value = &original[bytes.clone()];
        let quote = quote_for_a_number(&original[..bytes.start], value, &original[bytes.end..]);
        output.text.extend([&original[copied..bytes.start], quote]);
        output.text += &match arguments.style {
            Style::Mask => "*".repeat(value.chars().count()),
            Style::Label => {
                let known = numbers.entry(kind).or_default();
                let next = known.len() + 1;
                format!("[{}_{}]", kind.label(), known.entry(kind.identity(value)).or_insert(next))
            }
        };
        output.text += quote;
        copied = bytes.end;
        output.count += 1;
        *output.counts.entry(kind).or_default() += 1;
    }
    output.text += &original[copied..];
    Ok(output)
}

/// Returns the quote to put around the replacement for a number after a JSON key, which must be a string. The key's
/// own closing quote is reused, because it is escaped as deeply as the JSON is nested in other strings.
fn quote_for_a_number<'a>(before: &'a str, value: &str, after: &str) -> &'a str {
    let is_whole_value =
        value.bytes().all(|byte| byte.is_ascii_digit()) && after.trim_start().starts_with([',', '}']);
    let key = before.trim_end().strip_suffix(':').map(str::trim_end).filter(|_| is_whole_value);
    key.and_then(|key| Some(&key[key.strip_suffix('"')?.trim_end_matches('\\').len()..])).unwrap_or_default()
}
