//! Makes a filter compare numbers exactly.
//!
//! The JSONPath library compares numbers as 64-bit floats, to which two neighbouring 19-digit ids are equal. Where
//! that would happen, the filter runs on a copy in which those numbers are distinct floats in the same order.

use std::{collections::HashMap, ops::Range};

use bigdecimal::BigDecimal;
use itertools::Itertools;
use serde_json::Value;

use super::path::outside_quotes;
use crate::json;

/// Larger numbers all round to this, which leaves room above it for their stand-ins.
const LARGEST: f64 = 1e300;

/// An output and a path, with stand-ins for the numbers that floats would confuse.
pub(super) struct Comparable {
    pub root: Value,
    pub path: String,
}

impl Comparable {
    /// Gives `None` if the output and the path can be used as they are.
    pub fn of(root: &Value, path: &str) -> Option<Self> {
        outside_quotes(path).find(|(_, it)| is_comparison(*it))?;
        let literals = compared_literals(path);
        let mut numbers = literals.iter().map(|literal| &path[literal.clone()]).collect();
        collect_numbers(root, &mut numbers);
        let stand_ins = Some(stand_ins(numbers)).filter(|found| !found.is_empty())?;

        let mut copy = Self { root: root.clone(), path: path.into() };
        replace_numbers(&mut copy.root, &stand_ins);
        for literal in literals.into_iter().rev() {
            if let Some(stand_in) = stand_ins.get(&path[literal.clone()]) {
                copy.path.replace_range(literal, &format!("{stand_in:e}"));
            }
        }
        Some(copy)
    }
}

fn is_comparison(character: char) -> bool {
    matches!(character, '=' | '<' | '>')
}

/// The places of the numbers that stand beside a comparison operator.
fn compared_literals(path: &str) -> Vec<Range<usize>> {
    let is_in_word = |it: char| it.is_alphanumeric() || !it.is_ascii() || "_.+-@$".contains(it);
    let runs = outside_quotes(path).chunk_by(|(_, it)| is_in_word(*it));
    let words = runs.into_iter().filter(|(is_word, _)| *is_word).filter_map(|(_, run)| {
        run.map(|(at, it)| at..at + it.len_utf8()).reduce(|word, next| word.start..next.end)
    });
    let is_literal = |word: &Range<usize>| {
        path[word.clone()].starts_with(|it: char| it == '-' || it.is_ascii_digit())
            && (path[..word.start].trim_end().ends_with(is_comparison)
                || path[word.end..].trim_start().starts_with(|it| it == '!' || is_comparison(it)))
    };
    words.filter(is_literal).collect()
}

fn collect_numbers<'a>(value: &'a Value, numbers: &mut Vec<&'a str>) {
    numbers.extend(value.as_number().map(|number| number.as_str()));
    json::children(value).for_each(|child| collect_numbers(child, numbers));
}

/// Gives each number the float nearest to it that keeps it above all smaller numbers, and lists those that moved.
fn stand_ins(numbers: Vec<&str>) -> HashMap<&str, f64> {
    // Adding zero turns -0 into 0, which must sort with it.
    let rounded = |text: &str| Some(text.parse::<f64>().ok()?.clamp(-LARGEST, LARGEST) + 0.0);
    let exact = |text: &str| text.parse::<BigDecimal>().ok();
    let order =
        |a: &(f64, &str), b: &(f64, &str)| a.0.total_cmp(&b.0).then_with(|| exact(a.1).cmp(&exact(b.1)));
    let distinct = numbers.into_iter().unique().filter_map(|text| Some((rounded(text)?, text)));

    let mut moved = HashMap::new();
    let mut previous = None;
    let mut stand_in = f64::NEG_INFINITY;
    for number in distinct.sorted_by(order) {
        if previous.replace(number).is_none_or(|previous| order(&previous, &number).is_lt()) {
            stand_in = number.0.max(stand_in.next_up());
        }
        if stand_in != number.0 || number.0.abs() == LARGEST {
            moved.insert(number.1, stand_in);
        }
    }
    moved
}

fn replace_numbers(value: &mut Value, stand_ins: &HashMap<&str, f64>) {
    match value {
        Value::Number(number) => {
            if let Some(stand_in) = stand_ins.get(number.as_str()) {
                *value = (*stand_in).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_numbers(item, stand_ins)),
        Value::Object(map) => map.values_mut().for_each(|field| replace_numbers(field, stand_ins)),
        _ => {}
    }
}
