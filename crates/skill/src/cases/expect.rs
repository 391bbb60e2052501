//! Compares the result of a run with what its case expects.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::{
    Code, Confirm, Demand, Problem, State,
    json::{child_path, digits, show},
    template::Scope,
    text::clip,
};

const MAX_DIFFERENCES: usize = 5;
const SHOWN_CHARS: usize = 200;

/// A case's `expect`.
#[derive(Clone, Debug, Default)]
pub struct Expect {
    pub state: Option<State>,
    /// The strictest confirmation that the run asks for.
    pub confirm: Option<Confirm>,
    pub output: Option<Value>,
    pub tolerance: f64,
    pub summary: Option<String>,
    pub problem: Option<Code>,
    pub message: Option<String>,
    pub that: Vec<String>,
}

/// What was observed in one run of a case.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub state: State,
    /// The confirmations that the run asked for, taken together.
    pub asked: Demand,
    /// The arguments after repair.
    pub input: Arc<Value>,
    pub output: Arc<Value>,
    pub summary: String,
    /// Why the run failed or was degraded.
    pub problem: Option<Problem>,
    pub logs: String,
    /// The HTTP requests that were sent, each with `method`, `url`, `headers` and `body`, and the MCP calls.
    pub requests: Arc<Value>,
    /// The case's files as the run left them.
    pub files: Arc<Value>,
    /// The requests that no mock matched, each with the key of `given` that lacks a reply.
    pub unscripted: Vec<(String, &'static str)>,
    /// The duration of the run, including the pauses and timeouts that were skipped.
    pub time: Duration,
    /// The time from the first simulated failure to a result.
    pub recovery: Option<Duration>,
}

impl Observed {
    pub fn without_a_run(state: State, problem: Option<Problem>) -> Self {
        Self { state, problem, ..Self::default() }
    }

    /// Describes how the run ended, such as `failed with TIMEOUT: …`.
    pub fn ending(&self) -> String {
        let cause = self.problem.iter().map(|problem| format!(" with {}: {}", problem.code, problem.message));
        cause.fold(self.state.as_str().into(), |state, cause| state + &cause)
    }
}

impl Expect {
    /// Gives the differences that can be seen directly, and the assertions that must still be evaluated in a child
    /// process.
    pub fn differences(&self, seen: &Observed) -> (Vec<String>, Option<Assertions>) {
        if let Some((request, key)) = seen.unscripted.first() {
            let unscripted =
                format!("it sent {}, and `given.{key}` has no reply for that", clip(request, 300));
            return (vec![unscripted], None);
        }
        let wants_a_problem = self.problem.is_some() || self.message.is_some();
        let (state_fits, wanted) = match self.state {
            Some(state) => (seen.state == state, state.as_str()),
            None if wants_a_problem => (!seen.state.has_a_result(), "a problem"),
            None => (seen.state == State::Succeeded, State::Succeeded.as_str()),
        };
        let code_fits = self.problem.is_none()
            || self.problem.as_ref() == seen.problem.as_ref().map(|problem| &problem.code);
        if !(state_fits && code_fits) {
            let code = self.problem.as_ref().map(|code| format!(" with {code}")).unwrap_or_default();
            return (vec![format!("expected {wanted}{code}, but it ended as {}", seen.ending())], None);
        }
        let mut found = Vec::new();
        if let Some(wanted) = self.confirm.filter(|wanted| *wanted != seen.asked.by) {
            let (wanted, Demand { by, why, .. }) = (wanted.as_str(), &seen.asked);
            found.push(
                format!("expected `confirm: {wanted}`, but it was `{}`. {why}", by.as_str()).trim().into(),
            );
        }
        if let Some(output) = &self.output {
            self.compare("output", output, &seen.output, &mut found);
        }
        let said = seen.problem.as_ref().map(|problem| format!("{} {}", problem.message, problem.fix));
        for (what, wanted, got) in
            [("summary", &self.summary, &seen.summary), ("message", &self.message, &said.unwrap_or_default())]
        {
            let lacking = wanted.as_ref().filter(|wanted| !got.contains(*wanted));
            found.extend(lacking.map(|wanted| format!("the {what} lacks {wanted:?}: {}", clip(got, 300))));
        }
        let scope = Scope::default()
            .with("input", seen.input.clone())
            .with("output", seen.output.clone())
            .with("requests", seen.requests.clone())
            .with("files", seen.files.clone());
        (found, (!self.that.is_empty()).then(|| Assertions { scope, expressions: self.that.clone() }))
    }

    /// A map may have more keys than are expected, but a list must have as many items.
    fn compare(&self, path: &str, wanted: &Value, got: &Value, found: &mut Vec<String>) {
        match (wanted, got) {
            _ if found.len() >= MAX_DIFFERENCES => {}
            (Value::Object(wanted), Value::Object(got)) => {
                for (key, item) in wanted {
                    match got.get(key) {
                        Some(other) => self.compare(&child_path(path, key), item, other, found),
                        None => found.push(format!("`{path}` has no `{}`", clip(key, 80))),
                    }
                }
            }
            (Value::Array(wanted), Value::Array(got)) if wanted.len() == got.len() => {
                for (index, (item, other)) in wanted.iter().zip(got).enumerate() {
                    self.compare(&format!("{path}[{index}]"), item, other, found);
                }
            }
            (Value::Number(wanted), Value::Number(got)) if self.is_near(wanted, got) => {}
            _ if wanted == got => {}
            _ => {
                let [got, wanted] = near_their_difference([got, wanted].map(Value::to_string));
                found.push(format!("`{path}` is {got}, not {wanted}"));
            }
        }
    }

    fn is_near(&self, wanted: &Number, got: &Number) -> bool {
        let Some((a, b)) = wanted.as_f64().zip(got.as_f64()) else { return false };
        if self.tolerance == 0.0 {
            // A comparison of floats alone would take two different long ids for equal.
            return a == b && digits(wanted.as_str()) == digits(got.as_str());
        }
        // In floats, 1.01 − 1 is a little over 0.01.
        (a - b).abs() <= self.tolerance + f64::EPSILON * a.abs().max(b.abs())
    }
}

/// A case's `expect.that`, with the values that it sees.
#[derive(Serialize, Deserialize)]
pub struct Assertions {
    scope: Scope,
    expressions: Vec<String>,
}

impl Assertions {
    pub fn failures(&self) -> Vec<String> {
        let output = self.scope.strictly("output").unwrap_or_default();
        self.expressions.iter().filter_map(|expression| failure(&self.scope, expression, &output)).collect()
    }
}

/// Says why the expression does not hold, or gives `None` if it holds.
fn failure(scope: &Scope, expression: &str, output: &Value) -> Option<String> {
    match scope.strictly(expression).and_then(|_| scope.holds(expression)) {
        Ok(true) => None,
        Ok(false) => {
            let left =
                expression.split_once(" == ").and_then(|(left, _)| Some((left, scope.strictly(left).ok()?)));
            let (what, value) = left.as_ref().map_or(("output", output), |(left, value)| (left, value));
            Some(format!("`{expression}` does not hold: `{what}` is {}", show(value, 300)))
        }
        Err(error) => Some(format!("{error}; `output` is {}", show(output, 300))),
    }
}

fn near_their_difference(texts: [String; 2]) -> [String; 2] {
    let same = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let skipped = same.saturating_sub(SHOWN_CHARS / 2);
    texts.map(|text| {
        let rest: String = text.chars().skip(skipped).take(2 * SHOWN_CHARS).collect();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, clip(&rest, SHOWN_CHARS))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_texts_are_shown_where_they_differ() {
        let shown = super::near_their_difference(["a", "b"].map(|end| "字".repeat(500) + end));
        assert_eq!(shown, ["a", "b"].map(|end| format!("…{}{end}", "字".repeat(100))));
    }
}
