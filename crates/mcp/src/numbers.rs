//! Guards long integers, such as ids, against hosts that hold every number as a double. Hosts in JavaScript do.

use serde_json::{Number, Value};
use skillet_skill::{Code, Problem, Retry, json};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// Refuses an integer that is exactly what such a host would make of one of its neighbours. Any other long integer
/// cannot have passed through a double.
pub fn refuse_rounded(arguments: &Value) -> Result<(), Problem> {
    let is_a_doubles = |(number, double): &(&Number, f64)| double.to_string() == number.as_str();
    let Some((number, _)) = long_integers(arguments).find(is_a_doubles) else { return Ok(()) };
    let message = format!("The MCP client may have rounded the number {number}. Nothing has run.");
    let fix = "Call again, with the exact number as text in quotes.";
    Err(Problem::new(Code::PARAM_INVALID, message, fix, Retry::SameId))
}

pub fn has_long_integers(value: &Value) -> bool {
    long_integers(value).next().is_some()
}

fn long_integers(value: &Value) -> impl Iterator<Item = (&Number, f64)> {
    let numbers = json::scalars(value).filter_map(Value::as_number);
    let integers =
        numbers.filter(|number| number.as_str().len() >= 16 && !number.as_str().contains(['.', 'e', 'E']));
    integers.filter_map(|number| Some((number, number.as_f64().filter(|it| it.abs() > MAX_SAFE_INTEGER)?)))
}
