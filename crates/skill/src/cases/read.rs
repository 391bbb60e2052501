//! From the bytes of `cases.yaml` to its cases.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde_json::Value;
use url::Url;

use super::{CASES_FILE, Case, Expect, Given, Outage, Reply, Response, Tier};
use crate::{
    Code, Fault, Faults, Name, State, limits,
    manifest::{
        fields::{Fields, Wrong, file, flag, map, name, one_of, seconds, text, whole_number, wrong},
        yaml,
    },
    package::check_size,
    template::{Visible, check_expression, lone_expression},
    text::clip,
};

const FORMAT: i64 = 1;
const ENDINGS: [State; 6] = [
    State::Succeeded,
    State::Degraded,
    State::Rejected,
    State::Failed,
    State::NeedsInput,
    State::AwaitingHuman,
];

pub fn parse(source: &[u8]) -> Result<Vec<Case>, Faults> {
    check_size(CASES_FILE, source.len() as u64, limits::MANIFEST_BYTES)?;
    let top = match yaml::read(CASES_FILE, source)? {
        Value::Object(top) => top,
        Value::Null => return Ok(Vec::new()),
        _ => {
            return Err(
                Fault::in_file(CASES_FILE, "is not a map of keys", "Put the list under `cases:`.").into()
            );
        }
    };
    let (mut faults, mut names) = (Vec::new(), HashSet::new());
    let cases = Fields::of("", top, &mut faults, |fields| {
        fields.optional("format", |value| whole_number(&value, FORMAT, FORMAT));
        let shared = Arc::new(fields.section("given", given).unwrap_or_default());
        let cases = fields.each("cases", |entry| case(entry, &shared, &mut names));
        if cases.len() > limits::CASES {
            fields.fault("cases", Wrong(format!("has more than {}", limits::CASES), "Keep fewer.".into()));
        }
        cases
    });
    if faults.is_empty() { Ok(cases) } else { Err(yaml::located(CASES_FILE, source, faults)) }
}

fn case(fields: &mut Fields, shared: &Arc<Given>, names: &mut HashSet<String>) -> Option<Case> {
    let name = fields.required("name", "counts two words", |value| match text(value)? {
        name if names.insert(name.clone()) => Ok(name),
        _ => wrong("is that of an earlier case", "Give each case its own."),
    });
    let tiers = [Tier::Happy, Tier::Edge, Tier::Failure].map(|tier| (tier.as_str(), tier));
    let tier = fields.optional("tier", |value| one_of(value, &tiers));
    let arguments = fields.optional("arguments", |value| Ok(as_sent(value))).unwrap_or("{}".into());
    let real = fields.optional("real", flag).unwrap_or(false);
    if real && fields.has("given") {
        fields.fault("given", Wrong("cannot stand beside `real`".into(), "Keep one of the two.".into()));
    }
    let own = fields.section("given", given).unwrap_or_default();
    let expected = fields.required("expect", "{output: {words: 2}}", |value| match map(value)? {
        keys if keys.keys().all(|key| key == "tolerance") => {
            wrong("checks nothing", "Give it an `output` or a `problem`.")
        }
        keys => Ok(keys),
    });
    let expect = fields.nested("expect", expected?, expect);
    let usual = if expect.problem.is_some() { Tier::Failure } else { Tier::Happy };
    Some(Case {
        name: name?,
        tier: tier.unwrap_or(usual),
        arguments,
        real,
        own,
        shared: shared.clone(),
        expect,
    })
}

fn expect(fields: &mut Fields) -> Expect {
    let tolerance = |value: Value| match value.as_f64().filter(|tolerance| *tolerance >= 0.0) {
        Some(tolerance) => Ok(tolerance),
        None => wrong(format!("cannot be {}", clip(&value.to_string(), 60)), "Use a number such as 0.01."),
    };
    let code = |value| {
        Code::parse(&text(value)?)
            .map_or_else(|| wrong("is not a code", "Write one such as PARAM_MISSING."), Ok)
    };
    Expect {
        state: fields.optional("state", |value| one_of(value, &ENDINGS.map(|state| (state.as_str(), state)))),
        output: fields.optional("output", Ok),
        tolerance: fields.optional("tolerance", tolerance).unwrap_or(0.0),
        summary: fields.optional("summary", text),
        problem: fields.optional("problem", code),
        message: fields.optional("message", text),
        that: fields.optional("that", |value| one_or_more(value, expression)).unwrap_or_default(),
    }
}

fn expression(value: Value) -> Result<String, Wrong> {
    let written = text(value)?;
    let expression = lone_expression(&written).unwrap_or(&written);
    let variables = ["input", "output", "requests", "files"].map(|name| (name, None));
    let visible = Visible::without_steps(&variables);
    let fix = "Write an expression such as `output.rows | length == 3`.";
    check_expression(expression, &visible).map(|()| expression.into()).or_else(|why| wrong(why, fix))
}

fn given(fields: &mut Fields) -> Given {
    let secret = |key: String| {
        key.parse()
            .or_else(|rule| wrong(format!("cannot hold `{}`", clip(&key, 80)), format!("For each, {rule}")))
    };
    let moment = |value| {
        text(value)?
            .parse()
            .or_else(|_| wrong("is not a moment", "Write one such as 2026-03-01T09:00:00+08:00."))
    };
    Given {
        http: fields.each("http", reply),
        files: entries(fields, "files", volume_and_path, |content| Ok(as_sent(content))),
        databases: entries(fields, "databases", |key| name(key.into()), |sql| one_or_more(sql, text)),
        secrets: entries(fields, "secrets", secret, text),
        llm: entries(fields, "llm", Ok, Ok),
        now: fields.optional("now", moment),
    }
}

fn reply(fields: &mut Fields) -> Option<Reply> {
    let url = fields.required("url", "https://api.example.com/v1/items", |value| {
        let url = Url::parse(&text(value)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map_or_else(|| wrong("is not a whole URL", "Start it with https:// or http://."), Ok)
    });
    let outages = [("timeout", Outage::Timeout), ("refused", Outage::Refused), ("reset", Outage::Reset)];
    let outage = fields.optional("error", |value| one_of(value, &outages));
    if outage.is_some() && (fields.has("status") || fields.has("body")) {
        fields.fault(
            "error",
            Wrong("cannot stand beside `status` or `body`".into(), "Keep one or the other.".into()),
        );
    }
    let response = Response {
        status: fields.optional("status", |value| whole_number(&value, 200, 599)).unwrap_or(200) as u16,
        headers: entries(fields, "headers", Ok, text),
        body: fields.optional("body", |value| Ok(as_sent(value))).unwrap_or_default().into(),
    };
    Some(Reply {
        method: fields.optional("method", text),
        times: fields.optional("times", |value| whole_number(&value, 1, 10_000)).map(|times| times as u32),
        delay: fields.optional("delay_seconds", seconds).unwrap_or_default(),
        answer: outage.map_or(Ok(response), Err),
        url: url?,
    })
}

fn volume_and_path(written: String) -> Result<(Name, String), Wrong> {
    let path = file(written.trim_start_matches('/').into()).ok();
    let parts = path.as_ref().and_then(|path| path.split_once('/'));
    match parts.and_then(|(volume, path)| Some((volume.parse().ok()?, path.into()))) {
        Some(parts) => Ok(parts),
        None => wrong(
            format!("`{}` is not a file in a volume", clip(&written, 80)),
            "Start with the volume's name: `docs/notes.txt`.",
        ),
    }
}

/// Text as it is, and anything else as JSON.
fn as_sent(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn one_or_more<T>(value: Value, read: impl Fn(Value) -> Result<T, Wrong>) -> Result<Vec<T>, Wrong> {
    if let Value::Array(items) = value {
        items.into_iter().map(read).collect()
    } else {
        Ok(vec![read(value)?])
    }
}

fn entries<K: Ord, V>(
    fields: &mut Fields,
    field: &'static str,
    key: impl Fn(String) -> Result<K, Wrong>,
    value: impl Fn(Value) -> Result<V, Wrong>,
) -> BTreeMap<K, V> {
    let read = |all| map(all)?.into_iter().map(|(name, item)| Ok((key(name)?, value(item)?))).collect();
    fields.optional(field, read).unwrap_or_default()
}
