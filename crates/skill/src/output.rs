//! Checks what a skill returned, and makes its summary and its shortened form.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Code, Cut, JsonText, Manifest, Problem, Retry, Schema, embedded, json, limits,
    schema::Violation,
    shorten::shorten,
    summary,
    template::Scope,
    text::{clip, size},
};

/// An output that passed its manifest's checks.
#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub whole: JsonText,
    /// The form that callers get instead if the output is too large to return whole, and what was cut from it.
    pub shortened: Option<(JsonText, Vec<Cut>)>,
    pub summary: String,
}

/// Parses the output of a component, a query or a person.
pub fn parse(returned: &[u8]) -> Result<Value, Problem> {
    let output = json::parse(returned).map_err(|error| {
        if let json::Unreadable::TooManyValues = error {
            return too_large(&error.to_string());
        }
        let start = String::from_utf8_lossy(&returned[..returned.len().min(120)]);
        match start.trim() {
            "" => invalid("The skill returned nothing, where JSON was expected.".into()),
            start => invalid(format!("The skill's output is not JSON ({error}). It starts with {start:?}.")),
        }
    })?;
    json::within_bounds(&output, limits::OUTPUT_DEPTH)
        .map_err(|why| invalid(format!("In the skill's output, {why}.")))?;
    Ok(output)
}

/// Parses the output of a step, and gives it as compact text too.
pub fn parse_step(returned: &[u8]) -> Result<(Value, JsonText), Problem> {
    check_size(returned.len())?;
    let output = parse(returned)?;
    let text = JsonText::new(&output);
    Ok((output, text))
}

pub fn check_size(bytes: usize) -> Result<(), Problem> {
    if bytes <= limits::OUTPUT_BYTES {
        return Ok(());
    }
    Err(too_large(&format!("it is over the limit of {}", size(limits::OUTPUT_BYTES as u64))))
}

/// Serialises a value, if it is within the limits of an output.
pub fn bounded(value: &Value) -> Result<JsonText, Problem> {
    if !json::is_small(value, &mut { limits::JSON_VALUES }) {
        return Err(too_large(&json::Unreadable::TooManyValues.to_string()));
    }
    json::within_bounds(value, limits::OUTPUT_DEPTH)
        .map_err(|why| invalid(format!("In what a template gives, {why}.")))?;
    let text = JsonText::new(value);
    check_size(text.as_str().len()).map(|()| text)
}

/// Says how `value` breaks `schema`, if it does.
pub fn conform(schema: &Schema, value: &Value) -> Result<(), String> {
    let (violations, more) = schema.violations(value)?;
    if violations.is_empty() { Ok(()) } else { Err(Violation::join(&violations, more)) }
}

pub fn check(manifest: &Manifest, arguments: &JsonText, returned: &[u8]) -> Result<Output, Problem> {
    check_with(manifest, arguments, &Scope::of_call(None), returned, None)
}

/// `summary_failure` says why `result_summarizer` failed in an earlier run. If it is set, the summarizer is skipped.
pub fn check_with(
    manifest: &Manifest,
    arguments: &JsonText,
    globals: &Scope,
    returned: &[u8],
    summary_failure: Option<String>,
) -> Result<Output, Problem> {
    check_size(returned.len())?;
    let output = Arc::new(parse(returned)?);
    if let Some(schema) = &manifest.output_schema {
        conform(schema, &output)
            .map_err(|why| invalid(format!("The output breaks `output_schema`: {why}.")))?;
    }

    let scope = std::cell::LazyCell::new(|| {
        globals
            .keeping_settings(&manifest.settings)
            .with("input", arguments.to_value().into())
            .with("output", output.clone())
    });
    let failed = |error| invalid(format!("`valid_result` could not be worked out: {error}."));
    if let Some(rule) = &manifest.valid_result
        && !scope.holds(rule).map_err(failed)?
    {
        let message = format!("The skill ran, but its result fails `valid_result`: {rule}");
        let fix = "Try other arguments, or another skill.";
        return Err(Problem::new(Code::INVALID_RESULT, message, fix, Retry::NewId));
    }

    let whole = JsonText::new(&output);
    let render = |template: &str| scope.render("", template).map_err(|error| error.to_string());
    let summarise = |template| summary_failure.map_or_else(|| render(template), Err);
    let rendered = manifest.result_summarizer.as_deref().map(summarise);
    drop(scope);
    let mut output = Arc::unwrap_or_clone(output);
    embedded::expand(&mut output);
    let summary = match rendered {
        None => summary::plain(&output, &whole),
        Some(Ok(text)) => clip(text.trim(), limits::SUMMARY_CHARS).into_owned(),
        // The work is done, so a mistake in the summary must not fail the call.
        Some(Err(error)) => {
            format!("{} (`result_summarizer` failed: {})", summary::plain(&output, &whole), clip(&error, 300))
        }
    };
    let shortened = (whole.as_str().len() > limits::INLINE_OUTPUT_BYTES).then(|| {
        let (value, cuts) = shorten(&output, limits::INLINE_OUTPUT_BYTES);
        (JsonText::new(&value), cuts)
    });
    Ok(Output { whole, shortened, summary })
}

pub fn too_large(why: &str) -> Problem {
    let message = format!("The skill's output is too large: {why}.");
    let fix = "Ask for less, or split the work over several calls.";
    Problem::new(Code::OUTPUT_TOO_LARGE, message, fix, Retry::NewId)
}

pub fn invalid(message: String) -> Problem {
    Problem::new(Code::INVALID_RESULT, message, Problem::AUTHORS_FAULT, Retry::Never)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn run(extra: &str, arguments: Value, returned: &str) -> Result<Output, Problem> {
        let yaml = format!("name: a\nversion: 1.0.0\ndescription: d\n{extra}");
        check(&Manifest::check(yaml.as_bytes()).unwrap(), &JsonText::new(&arguments), returned.as_bytes())
    }

    #[test]
    fn numbers_keep_every_digit() {
        let output = run("", json!({}), r#"{ "id": 18446744073709551615123, "price": 19.90 }"#).unwrap();
        assert_eq!(output.whole.as_str(), r#"{"id":18446744073709551615123,"price":19.90}"#);
    }

    #[test]
    fn callers_text_stays_text_in_a_summary() {
        let summarizer = r#"result_summarizer: "{{ input.city }}: {{ output.high }}°C""#;
        let output = run(summarizer, json!({"city": "{{ 7*7 }}<b>"}), r#"{"high": 21.5}"#).unwrap();
        assert_eq!(output.summary, "{{ 7*7 }}<b>: 21.5°C");
    }

    #[test]
    fn a_failing_summarizer_keeps_the_result_and_says_so() {
        let output = run(r#"result_summarizer: "{{ output.a.b.c }}""#, json!({}), r#"{"n":1}"#).unwrap();
        assert!(output.summary.starts_with(r#"{"n":1} (`result_summarizer` failed"#), "{}", output.summary);
    }

    #[test]
    fn a_long_list_is_summed_up_by_its_count_and_its_first_items() {
        let hits = |text: &str| json!({"tags": [1], "hits": vec![text; 218]}).to_string();
        let expected = format!("hits: 218 found, first 20 shown: {}", [r#""a""#; 20].join(", "));
        assert_eq!(run("", json!({}), &hits("a")).unwrap().summary, expected);
        let summary = run("", json!({}), &hits(&"字".repeat(900))).unwrap().summary;
        assert!(
            summary.starts_with("hits: 218 found, first 4 shown")
                && summary.chars().count() < limits::SUMMARY_CHARS
        );
    }

    #[test]
    fn a_nested_list_is_summed_up_and_cut_whether_it_is_long_or_large_or_inside_a_text() {
        let reply = |count: usize, bytes: usize| {
            let items = vec![json!({"text": "a".repeat(bytes)}); count];
            json!({"status": 200, "body": {"tags": vec![1; 30], "items": items}, "headers": {}})
        };
        for (returned, summary, cut) in [
            (reply(40_000, 1), "body.items: 40000 found, first 20 shown", "body.items"),
            (reply(3, 200_000), "body.items: 3 found, first 3 shown", "body.items[0].text"),
            (reply(40_000, 1).to_string().into(), "body.items: 40000 found", "body.items"),
        ] {
            let output = run("", json!({}), &returned.to_string()).unwrap();
            assert!(output.summary.starts_with(summary), "{}", output.summary);
            assert!(output.whole.to_value() == returned);
            assert_eq!(output.shortened.unwrap().1[0].path, cut);
        }
    }

    #[test]
    fn a_bad_result_names_its_cause() {
        for (extra, returned, cause) in [
            ("", "", "returned nothing"),
            ("", "hello", "\"hello\""),
            ("", "1e999999999", "exponent"),
            ("", r#"{"\u0024serde_json::private::RawValue" : "[1]"}"#, "reserved"),
            ("output_schema: {n: {type: integer, required: true}}", "{}", "`n` is required"),
            ("valid_result: output.days | length > 0", r#"{"days": []}"#, "fails `valid_result`"),
        ] {
            let problem = run(extra, json!({}), returned).unwrap_err();
            assert_eq!(problem.code, Code::INVALID_RESULT);
            assert!(problem.message.contains(cause), "{problem}");
        }
    }

    #[test]
    fn countless_values_are_refused_and_countless_violations_are_not_listed() {
        let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
        assert_eq!(
            run("", json!({}), &zeros(limits::JSON_VALUES + 1)).unwrap_err().code,
            Code::OUTPUT_TOO_LARGE
        );
        let problem = run("output_schema: {type: array, items: {type: string}}", json!({}), &zeros(100_000))
            .unwrap_err();
        assert!(problem.message.ends_with(r#"`[7]`: 0 is not of type "string"; and more."#), "{problem}");
    }

    #[test]
    fn a_large_output_is_shortened_with_its_true_totals() {
        let rows: Vec<Value> = (0..30_000).map(|n| json!({"row": n})).collect();
        let output = run("", json!({}), &json!({"rows": rows, "done": true}).to_string()).unwrap();
        let (short, cuts) = output.shortened.unwrap();
        let short: Value = serde_json::from_str(short.as_str()).unwrap();
        assert_eq!(cuts, [Cut { path: "rows".into(), shown: 500, total: 30_000 }]);
        assert_eq!((&short["rows"][499], &short["done"]), (&json!({"row": 499}), &json!(true)));
    }

    #[test]
    fn any_shape_of_output_is_brought_under_the_limit() {
        let long = "字".repeat(100_000);
        let wide: Value = (0..40_000).map(|n| (format!("key{n}"), json!(n))).collect();
        for value in [json!(long), json!({long.clone(): 1}), json!(vec![&long; 9]), wide] {
            let (short, cuts) = run("", json!({}), &value.to_string()).unwrap().shortened.unwrap();
            assert!(short.as_str().len() <= limits::INLINE_OUTPUT_BYTES && !cuts.is_empty());
        }
    }
}
