//! Reads `cases.yaml`.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use serde_json::{Map, Value};
use strum::VariantArray;
use url::Url;

use super::{
    CASES_FILE, Case, Expect, Given, HttpMock, McpAnswer, McpMock, MockResponse, NetworkError, Tier, Uploads,
};
use crate::{
    Code, Confirm, Diagnostic, Diagnostics, FileLabel, Name, Problem, SettingValue, State, UserToken,
    files::{check_size, read_file},
    limits, subject,
    template::{Visible, check_expression, lone_expression},
    text::clip,
    yaml::{
        self, Fields, Invalid, Parser, any, cannot_be, file, flag, invalid, map, map_of, name, parse_item,
        seconds, text, variant_of, whole_number,
    },
};

const FORMAT: i64 = 1;
const FINAL_STATES: [State; 7] = [
    State::Succeeded,
    State::Degraded,
    State::Rejected,
    State::Failed,
    State::NeedsInput,
    State::AwaitingHuman,
    State::NeedsConfirmation,
];

/// Reads the bytes of the file in a skill's folder, if the folder has one.
pub fn source(folder: &Path) -> Result<Option<Bytes>, Diagnostics> {
    let names = [CASES_FILE, "cases.yml", "Cases.yaml", "cases.yaml.txt"];
    let read = |name| match name {
        CASES_FILE => read_file(folder, CASES_FILE, limits::MANIFEST_BYTES, ""),
        _ => Err(Diagnostic::in_file(name, "would not be run", format!("Rename it to {CASES_FILE}."))),
    };
    let found = names.into_iter().find(|name| folder.join(name).exists());
    found.map(read).transpose().map_err(|error| Diagnostics::from(error).under(folder))
}

pub fn load(folder: &Path) -> Result<Vec<Case>, Diagnostics> {
    source(folder)?
        .map_or(Ok(Vec::new()), |source| parse(&source).map_err(|diagnostics| diagnostics.under(folder)))
}

pub fn parse(source: &[u8]) -> Result<Vec<Case>, Diagnostics> {
    check_size(CASES_FILE, source.len() as u64, limits::MANIFEST_BYTES)?;
    let top = match yaml::read(CASES_FILE, source)? {
        Value::Object(top) => top,
        Value::Null => return Ok(Vec::new()),
        _ => {
            let fix = "Put the list under `cases:`.";
            return Err(Diagnostic::in_file(CASES_FILE, "is not a map of keys", fix).into());
        }
    };
    let (cases, diagnostics) = Fields::read(top, cases);
    yaml::fail_if_any(CASES_FILE, source, diagnostics).map(|()| cases)
}

fn cases(fields: &mut Fields) -> Vec<Case> {
    fields.optional("format", whole_number::<i64>(FORMAT..=FORMAT));
    let shared = Arc::new(fields.section("given", "The fixtures of every case.", given).unwrap_or_default());
    let mut names = HashSet::new();
    let cases = fields.each("cases", "Case", "The test cases.", |entry| case(entry, &shared, &mut names));
    if cases.len() > limits::CASES {
        fields.report("cases", format!("has more than {}", limits::CASES), "Keep fewer.");
    }
    cases
}

fn case(fields: &mut Fields, shared: &Arc<Given>, names: &mut HashSet<String>) -> Option<Case> {
    let mut name = fields.required("name", "counts two words", text());
    if name.take_if(|name| !names.insert(name.clone())).is_some() {
        fields.report("name", "is that of an earlier case", "Give each case its own.");
    }
    let tier = fields.optional("tier", variant_of(&[Tier::Happy, Tier::Edge, Tier::Failure]));
    let arguments = fields.optional("arguments", text_or_json()).unwrap_or("{}".into());
    let real = fields.optional("real", flag()).unwrap_or(false);
    let own = fields.optional("given", map()).unwrap_or_default();
    if real && own.keys().any(|key| key != "subject") {
        fields.report(
            "given",
            "cannot stand beside `real`",
            "Keep one of the two, or give only a `subject`.",
        );
    }
    let own = fields.nested("given", own, given);
    let checks_something = |keys: &Map<String, Value>| keys.keys().any(|key| key != "tolerance");
    let checks = map().ensure(checks_something, "checks nothing", "Give it an `output` or a `problem`.");
    let checks = fields.required("expect", "{output: {words: 2}}", checks)?;
    let expect = fields.nested("expect", checks, expect);
    let tier = tier.unwrap_or(if expect.problem.is_some() { Tier::Failure } else { Tier::Happy });
    Some(Case { name: name?, tier, arguments, real, own, shared: shared.clone(), expect })
}

fn expect(fields: &mut Fields) -> Expect {
    let tolerance = any().and_then(|value| match value.as_f64().filter(|tolerance| *tolerance >= 0.0) {
        Some(tolerance) => Ok(tolerance),
        None => cannot_be(&value.to_string(), "Use a number such as 0.01."),
    });
    let code = text().and_then(|code| {
        Code::parse(&code).map_or_else(|| invalid("is not a code", "Write one such as PARAM_MISSING."), Ok)
    });
    Expect {
        state: fields.optional("state", variant_of(&FINAL_STATES)),
        confirm: fields.optional("confirm", variant_of(&Confirm::ALL)),
        output: fields.optional("output", any()),
        tolerance: fields.optional("tolerance", tolerance).unwrap_or(0.0),
        summary: fields.optional("summary", text()),
        problem: fields.optional("problem", code),
        message: fields.optional("message", text()),
        that: fields.optional("that", one_or_more(text().and_then(assertion))).unwrap_or_default(),
    }
}

fn assertion(written: String) -> Result<String, Invalid> {
    let expression = lone_expression(&written).unwrap_or(&written);
    let variables = ["input", "output", "requests", "files"].map(|name| (name, None));
    let visible = Visible::without_steps(&variables);
    let fix = "Write an expression such as `output.rows | length == 3`.";
    check_expression(expression, &visible).map(|()| expression.into()).or_else(|why| invalid(why, fix))
}

fn given(fields: &mut Fields) -> Given {
    let timestamp = text().and_then(|time| {
        time.parse().or_else(|_| invalid("is not a moment", "Write one such as 2026-03-01T09:00:00+08:00."))
    });
    let token = text()
        .and_then(|token| UserToken::parse(&token).or_else(|why| invalid(why, "Write one such as token-1.")));
    let setting = any()
        .and_then(|value| SettingValue::of(&value).or_else(|why| invalid(why, "Give a value such as 50.")));
    Given {
        subject: fields.optional("subject", end_user()),
        http: fields.each("http", "HttpMock", "The responses to HTTP requests.", http_mock),
        mcp: fields.each("mcp", "McpMock", "The answers to the calls of `mcp` steps.", mcp_mock),
        files: entries(fields, "files", volume_and_path, text_or_json()),
        uploads: entries(fields, "uploads", Ok, uploads()),
        databases: entries(fields, "databases", |key| name().parse(key.into()), one_or_more(text())),
        secrets: entries(fields, "secrets", |key| parse_item(&key), text()),
        credentials: entries(fields, "credentials", |key| name().parse(key.into()), token),
        settings: entries(fields, "settings", |key| parse_item(&key), setting),
        llm: entries(fields, "llm", Ok, any()),
        now: fields.optional("now", timestamp),
    }
}

/// Unlike other texts, a subject is not trimmed, since that would make it another user's.
fn end_user() -> Parser<String> {
    any().and_then(|value| {
        let id = if let Value::String(id) = value { id } else { text().parse(value)? };
        let unusable = |problem: Problem| {
            invalid(format!("is not usable. {}", problem.message), "Write a user's id, such as dana.")
        };
        subject::check(&id).map(|()| id).or_else(unusable)
    })
}

fn http_mock(fields: &mut Fields) -> Option<HttpMock> {
    let url = text().and_then(|url| {
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map_or_else(|| invalid("is not a whole URL", "Start it with https:// or http://."), Ok)
    });
    let url = fields.required("url", "https://api.example.com/v1/items", url);
    let error = fields.optional("error", variant_of(NetworkError::VARIANTS));
    if error.is_some() && (fields.has("status") || fields.has("body")) {
        fields.report("error", "cannot stand beside `status` or `body`", "Keep one or the other.");
    }
    let response = MockResponse {
        status: fields.optional("status", whole_number(200..=599)).unwrap_or(200),
        headers: entries(fields, "headers", Ok, text()),
        body: fields.optional("body", text_or_json()).unwrap_or_default().into(),
    };
    Some(HttpMock {
        method: fields.optional("method", text()),
        times: fields.optional("times", whole_number(1..=10_000)),
        delay: fields.optional("delay_seconds", seconds()).unwrap_or_default(),
        answer: error.map_or(Ok(response), Err),
        url: url?,
    })
}

fn mcp_mock(fields: &mut Fields) -> Option<McpMock> {
    let server = fields.optional("server", name());
    let tool = fields.required("tool", "create_issue", text());
    let arguments = fields.optional("arguments", map()).unwrap_or_default();
    let times = fields.optional("times", whole_number(1..=10_000));
    let has_a_fault = fields.has("error");
    let mut answers = Vec::new();
    answers.extend(fields.optional("result", any()).map(McpAnswer::Result));
    answers.extend(fields.optional("tool_error", text()).map(McpAnswer::ToolError));
    answers.extend(fields.optional("error", variant_of(NetworkError::VARIANTS)).map(McpAnswer::Fault));
    if answers.len() > 1 || (answers.is_empty() && !has_a_fault) {
        fields.report(
            "result",
            "must be the call's one answer",
            "Give one of `result`, `tool_error` and `error`.",
        );
    }
    Some(McpMock { server, tool: tool?, arguments, times, answer: answers.pop()? })
}

fn volume_and_path(written: String) -> Result<(Name, String), Invalid> {
    let path = file().parse(written.trim_start_matches('/').into()).ok();
    let parts = path.as_ref().and_then(|path| path.split_once('/'));
    let parts = parts.and_then(|(volume, path)| Some((volume.parse().ok()?, path.into())));
    let fix = "Start with the volume's name: `docs/notes.txt`.";
    parts.map_or_else(|| invalid(format!("`{}` is not a file in a volume", clip(&written, 80)), fix), Ok)
}

fn uploads() -> Parser<Uploads> {
    any().and_then(|value| {
        Ok(Uploads { is_list: value.is_array(), files: one_or_more(any().and_then(upload)).parse(value)? })
    })
}

fn upload(file: Value) -> Result<(FileLabel, Bytes), Invalid> {
    let is_known = |key: &String| ["name", "text", "base64"].contains(&key.as_str());
    let content = match (file.as_str().or(file["text"].as_str()), file["base64"].as_str()) {
        _ if file.as_object().is_some_and(|keys| !keys.keys().all(is_known)) => None,
        (Some(text), None) => Some(text.into()),
        (None, Some(encoded)) => STANDARD.decode(encoded.replace(char::is_whitespace, "")).ok(),
        _ => None,
    };
    match content.zip(FileLabel::new(file["name"].as_str().unwrap_or_default(), "").ok()) {
        Some((content, label)) => Ok((label, content.into())),
        None => {
            invalid("is not a file", "Write its text, or a map with a `name` and either `text` or `base64`.")
        }
    }
}

/// Keeps a text as it is, and writes any other value as JSON.
fn text_or_json() -> Parser<String> {
    any().and_then(|value| Ok(if let Value::String(text) = value { text } else { value.to_string() }))
}

fn one_or_more<T: 'static>(item: Parser<T>) -> Parser<Vec<T>> {
    any().and_then(move |value| match value {
        Value::Array(items) => items.into_iter().map(|value| item.parse(value)).collect(),
        value => Ok(vec![item.parse(value)?]),
    })
}

/// Reads a map whose keys the author chooses.
fn entries<K: Ord + 'static, V: 'static>(
    fields: &mut Fields,
    field: &'static str,
    key: fn(String) -> Result<K, Invalid>,
    value: Parser<V>,
) -> BTreeMap<K, V> {
    fields.optional(field, map_of(key, value)).unwrap_or_default()
}
