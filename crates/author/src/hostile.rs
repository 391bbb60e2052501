//! Generates the hostile cases: each is a valid call, mutated in a way that a model or a network might cause.

use std::{collections::BTreeSet, time::Duration};

use jiff::civil::Date;
use serde_json::{Map, Value, json};
use skillet_skill::{
    Code, Grant, Manifest, Origin, Plan, Problem, State,
    cases::{Case, Expect, HttpMock, McpAnswer, McpMock, MockResponse, NetworkError, Observed, Tier},
    json,
    text::clip,
};

use crate::suite::{CaseResult, Status};

/// Whatever is sent, a skill should answer or refuse. These codes mean that it did neither.
const CRASH_CODES: [Code; 9] = [
    Code::SKILL_CRASHED,
    Code::FUEL_EXHAUSTED,
    Code::MEMORY_LIMIT,
    Code::STACK_OVERFLOW,
    Code::SCRATCH_LIMIT,
    Code::OUTPUT_TOO_LARGE,
    Code::INVALID_RESULT,
    Code::TEMPLATE_FAILED,
    Code::TIMEOUT,
];
const DATE_FORMATS: [&str; 5] = ["%Y/%m/%d", "%Y年%-m月%-d日", "%B %-d, %Y", "%-d %b %Y", "%Y%m%d"];
const DATE_WORDS: [&str; 4] = ["date", "day", "日期", "哪天"];
const SAMPLE_DEPTH: usize = 4;

type Arguments = Map<String, Value>;

pub struct Hostile {
    pub case: Case,
    expectation: Expectation,
}

#[derive(Clone, Copy, PartialEq)]
enum Expectation {
    NoCrash,
    /// The skill may also time out, since it waits for a server that fails.
    NoCrashButMayTimeOut,
    /// The skill must refuse, or give what the original case expects, and never another answer.
    SameOrRefusal,
}

/// A call that is known or meant to work, from which hostile cases are derived.
struct Base<'a> {
    case: &'a Case,
    seen: Option<&'a Observed>,
}

impl Hostile {
    /// Lists what is wrong with a run, which is nothing if the case passes. `unexpected` gives the differences from
    /// what the original case expects.
    pub async fn differences(
        &self,
        seen: &Observed,
        unexpected: impl Future<Output = Vec<String>>,
    ) -> Vec<String> {
        let code = seen.problem.as_ref().map(|problem| &problem.code);
        let says = |words| seen.problem.as_ref().is_some_and(|problem| problem.message.contains(words));
        let waited = self.expectation == Expectation::NoCrashButMayTimeOut && code == Some(&Code::TIMEOUT);
        // `valid_result` is the author's own way to refuse, so it does not count as a crash.
        let ruled_out = says("`valid_result`");
        let crashed = code.is_some_and(|code| CRASH_CODES.contains(code)) || says(Problem::TRAPPED);
        if crashed && !waited && !ruled_out {
            return vec![format!("it should answer or refuse, but ended as {}", seen.ending())];
        }
        if self.expectation == Expectation::SameOrRefusal && seen.state == State::Succeeded {
            let misread = |difference| format!("it took the date and gave another answer: {difference}");
            return unexpected.await.into_iter().map(misread).collect();
        }
        Vec::new()
    }
}

/// Generates hostile cases from the written cases that passed and succeeded, happy ones first. `results` has the
/// result of each case in `written`.
pub fn generate(plan: &Plan, written: &[Case], results: &[CaseResult]) -> Vec<Hostile> {
    let passed =
        written.iter().zip(results).filter(|(case, result)| !case.real && result.status == Status::Passed);
    let mut bases: Vec<Base> =
        passed.map(|(case, result)| Base { case, seen: result.seen.as_ref() }).collect();
    bases.retain(|base| base.seen.is_some_and(|seen| seen.state == State::Succeeded));
    bases.sort_by_key(|base| base.case.tier != Tier::Happy);
    let samples = if bases.is_empty() { sample_cases(&plan.root) } else { Vec::new() };
    bases.extend(samples.iter().map(|case| Base { case, seen: None }));
    mutations(plan, &bases)
}

/// Makes base cases for a skill that has no passing case: from its examples' arguments, and then from its schema.
fn sample_cases(manifest: &Manifest) -> Vec<Case> {
    let given = manifest.examples.iter().filter_map(|example| example.arguments.clone());
    let all = given.chain([sample(manifest.input_schema.as_value(), SAMPLE_DEPTH)]);
    all.map(|arguments| Case::plain("", Tier::Hostile, &arguments)).collect()
}

/// Mutates each argument in the first of `bases` that has it.
fn mutations(plan: &Plan, bases: &[Base]) -> Vec<Hostile> {
    let calls =
        bases.iter().filter_map(|base| Some((base, serde_json::from_str(&base.case.arguments).ok()?)));
    let calls: Vec<(&Base, Arguments)> = calls.collect();
    let mut derived = Vec::new();
    for (name, schema) in plan.root.parameters().into_iter().flatten() {
        let having = || calls.iter().filter(|(_, arguments)| arguments.contains_key(name));
        let Some((base, arguments)) = having().next().or(calls.first()) else { break };
        let mut mutate = |base: &Base, arguments: &Arguments, how: &str, value, expectation| {
            let mut arguments = arguments.clone();
            match value {
                Some(value) => arguments.insert(name.clone(), value),
                None => arguments.shift_remove(name),
            };
            let mut case = renamed(base.case, format!("`{name}` {how}"));
            case.arguments = Value::Object(arguments).to_string();
            derived.push(Hostile { case, expectation });
        };
        if arguments.contains_key(name) {
            mutate(base, arguments, "is missing", None, Expectation::NoCrash);
        }
        let value = arguments.get(name).cloned().unwrap_or_else(|| sample(schema, SAMPLE_DEPTH));
        for (how, resized) in resized(&value) {
            mutate(base, arguments, how, Some(resized), Expectation::NoCrash);
        }
        let dated = having().find_map(|(base, sent)| Some((*base, sent, date_in(&sent[name])?)));
        let dated = dated.or_else(|| Some((*base, arguments, date_in(&value)?)));
        if let Some((base, arguments, (date, rest))) = dated.filter(|_| is_about_dates(name, schema)) {
            let known = base.seen.is_some() && arguments.contains_key(name);
            for spelt in DATE_FORMATS.map(|spelling| format!("{}{rest}", date.strftime(spelling))) {
                let expectation = if known { Expectation::SameOrRefusal } else { Expectation::NoCrash };
                mutate(base, arguments, &format!("as {}", clip(&spelt, 40)), Some(spelt.into()), expectation);
            }
        }
    }
    let needs = plan.members().flat_map(|skill| skill.required_needs());
    let origins: BTreeSet<&Origin> =
        needs.filter_map(|need| if let Grant::Http(origin) = need { Some(origin) } else { None }).collect();
    for origin in origins {
        let calls_it = |base: &&Base| base.seen.is_some_and(|seen| sent_request_to(seen, origin));
        let base = bases.iter().find(calls_it).or(bases.first());
        derived.extend(base.into_iter().flat_map(|base| network_failures(base.case, origin)));
    }
    let mut tools = BTreeSet::new();
    for base in bases {
        let calls = base.seen.into_iter().flat_map(|seen| json::items(&seen.requests));
        for tool in calls.filter_map(|call| call["tool"].as_str()).filter(|tool| tools.insert(*tool)) {
            derived.extend(tool_failures(base.case, tool));
        }
    }
    derived
}

fn renamed(base: &Case, name: String) -> Case {
    let mut case = base.clone();
    (case.name, case.tier) = (name, Tier::Hostile);
    case
}

/// Gives a text or a list at other lengths, each with its description.
fn resized(value: &Value) -> Vec<(&'static str, Value)> {
    let resize = |length| match value {
        Value::String(text) => text.chars().cycle().take(length).collect::<String>().into(),
        _ => json::items(value).cycle().take(length).cloned().collect(),
    };
    let length = value.as_str().map(|text| text.chars().count()).or(value.as_array().map(Vec::len));
    let Some(length) = length else { return Vec::new() };
    vec![("at ten times the length", resize(length * 10)), ("at a tenth of the length", resize(length / 10))]
}

/// The date that a text starts with, and any time after it.
fn date_in(value: &Value) -> Option<(Date, String)> {
    let (date, rest) = value.as_str()?.split_at_checked("2026-03-01".len())?;
    let is_a_time = rest.chars().all(|c| c.is_ascii_digit() || "TZ:.+- ".contains(c));
    Some((Date::strptime("%Y-%m-%d", date).ok().filter(|_| is_a_time)?, rest.replacen('T', " ", 1)))
}

/// Whether a parameter is meant to hold a date, so that a title which happens to be a date is left alone.
fn is_about_dates(name: &str, schema: &Value) -> bool {
    let said = format!("{name} {} {}", schema["format"], schema["description"]).to_lowercase();
    DATE_WORDS.iter().any(|word| said.contains(word))
}

fn sent_request_to(seen: &Observed, origin: &Origin) -> bool {
    let mut urls = json::items(&seen.requests).filter_map(|request| request["url"].as_str()?.parse().ok());
    urls.any(|url| Origin::of(&url) == *origin)
}

fn network_failures(base: &Case, origin: &Origin) -> Vec<Hostile> {
    let Ok(url) = format!("{}/*", origin.as_str()).parse() else { return Vec::new() };
    let error = MockResponse { status: 500, body: "Internal Server Error".into(), ..MockResponse::default() };
    let every = HttpMock { url, method: None, times: None, delay: Duration::ZERO, answer: Ok(error) };
    let faults = [("answers 500", every.answer.clone()), ("times out", Err(NetworkError::Timeout))];
    let mut derived = Vec::new();
    for (what, answer) in faults {
        for (how_often, times) in [("once", Some(1)), ("every time", None)] {
            let mut case = renamed(base, format!("{} {what} {how_often}", origin.as_str()));
            case.own.http.insert(0, HttpMock { times, answer: answer.clone(), ..every.clone() });
            case.expect = Expect::default();
            derived.push(Hostile { case, expectation: Expectation::NoCrashButMayTimeOut });
        }
    }
    derived
}

fn tool_failures(base: &Case, tool: &str) -> Vec<Hostile> {
    let mut derived = Vec::new();
    for (what, fault) in [("dies", NetworkError::Reset), ("times out", NetworkError::Timeout)] {
        for (how_often, times) in [("once", Some(1)), ("every time", None)] {
            let mut case = renamed(base, format!("the tool `{tool}` {what} {how_often}"));
            let answer = McpAnswer::Fault(fault);
            case.own
                .mcp
                .insert(0, McpMock { server: None, tool: tool.into(), arguments: Map::new(), times, answer });
            case.expect = Expect::default();
            derived.push(Hostile { case, expectation: Expectation::NoCrashButMayTimeOut });
        }
    }
    derived
}

/// Makes a value that is likely to be valid under the schema.
fn sample(schema: &Value, depth: usize) -> Value {
    let offered = [&schema["const"], &schema["examples"][0], &schema["default"], &schema["enum"][0]];
    if let Some(value) = offered.into_iter().find(|value| !value.is_null()) {
        return value.clone();
    }
    match (schema["type"].as_str().or(schema["type"][0].as_str()), schema["format"].as_str()) {
        _ if depth == 0 => Value::Null,
        (Some("string"), Some("date")) => json!("2026-03-14"),
        (Some("string"), Some("date-time")) => json!("2026-03-14T09:00:00Z"),
        (Some("string"), _) => json!("Some sample text, 一些示例文字。"),
        (Some("integer" | "number"), _) => [&schema["maximum"], &schema["minimum"]]
            .into_iter()
            .find(|bound| bound.is_number())
            .map_or(json!(1), Clone::clone),
        (Some("boolean"), _) => json!(true),
        (Some("array"), _) => json!([sample(&schema["items"], depth - 1)]),
        _ => json::fields(&schema["properties"])
            .map(|(name, field)| (name.clone(), sample(field, depth - 1)))
            .collect(),
    }
}
