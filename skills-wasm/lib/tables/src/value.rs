//! A cell's value, and how a column that could be read in several ways is decided.

use std::fmt;

use calamine::Data;
use chrono::NaiveDate;
use foldhash::HashMap;
use rust_decimal::Decimal;
use skillet_sdk::Failure;

use crate::{Row, Table};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Empty,
    Number(Decimal),
    Date(NaiveDate),
    Text(String),
}

/// One kind of value, which each locale writes by a convention of its own.
pub(crate) struct Kind<'a, C, T> {
    /// The conventions that the file may follow.
    pub conventions: &'a [C],
    /// Gives `None` for a cell that breaks the convention, and `Some(None)` for an empty one.
    pub read: fn(&Row, usize, C) -> Option<Option<T>>,
    /// Whether a column has few different values, so that it pays to read each only once.
    pub repeats: bool,
    pub noun: &'static str,
    /// The option that names the convention, and its values.
    pub option: &'static str,
}

impl Table {
    /// Reads `columns` by the one convention that all their cells follow. The result has each row's cells in turn.
    pub(crate) fn read<C: Copy, T: Copy + PartialEq + fmt::Display>(
        &self,
        columns: &[usize],
        kind: Kind<C, T>,
    ) -> Result<Vec<Option<T>>, Failure> {
        let all = self.rows.iter().flat_map(|row| columns.iter().map(move |column| (row, *column)));
        let (mut distinct, mut seen) = (Vec::new(), HashMap::default());
        let places = Vec::from_iter(all.map(|(row, column)| {
            let next = distinct.len();
            let place = match row.cell(column) {
                Data::String(text) if kind.repeats => *seen.entry((text.as_str(), 0)).or_insert(next),
                Data::DateTime(time) if kind.repeats => {
                    *seen.entry(("", time.as_f64().to_bits())).or_insert(next)
                }
                _ => next,
            };
            distinct.extend((place == next).then_some((row, column)));
            place
        }));
        let cells = || distinct.iter().copied();
        let (mut readings, mut furthest) = (Vec::<Vec<Option<T>>>::new(), 0);
        for convention in kind.conventions {
            let values =
                Vec::from_iter(cells().map_while(|(row, column)| (kind.read)(row, column, *convention)));
            furthest = furthest.max(values.len());
            readings.extend(Some(values).filter(|values| values.len() == distinct.len()));
        }
        if let Some((row, column)) = cells().nth(furthest) {
            return Err(self.refuse_cell(row, column, &format!("{} like those above it", kind.noun)));
        }
        let first = readings.swap_remove(0);
        let mut pairs = readings.iter().flat_map(|other| first.iter().zip(other).zip(cells()));
        let Some(((Some(one), Some(other)), (row, column))) = pairs.find(|((one, other), _)| one != other)
        else {
            return Ok(places.into_iter().map(|place| first[place]).collect());
        };
        let (text, name, prefix) = (row.text(column), self.source.name, &self.source.option_prefix);
        Err(Failure::needs_input(format!(
            "Does {text:?}, in row {} of `{name}`, mean {one} or {other}? Give the answer as `{prefix}{}.",
            row.number, kind.option
        )))
    }

    /// Reads a column as dates or as numbers if all its cells plainly are, and otherwise as texts.
    pub fn values(&self, column: usize) -> Vec<Value> {
        let texts = || self.rows.iter().map(|row| row.text(column));
        let has_letters = |text: &str| text.contains(|it: char| it.is_ascii_alphabetic());
        // A time would be lost, and a plain number is more often a number than a day.
        let may_be_dates = !texts().any(|text| text.contains(':') || text.parse::<f64>().is_ok());
        if let Some(dates) = may_be_dates.then(|| self.dates(column).ok()).flatten() {
            return dates.into_iter().map(|date| date.map_or(Value::Empty, Value::Date)).collect();
        }
        let may_be_numbers =
            !texts().any(|text| is_code(&text) || has_letters(&text) || text.starts_with('+'));
        if let Some(numbers) = may_be_numbers.then(|| self.amounts(&[column]).ok()).flatten() {
            return numbers.into_iter().map(|number| number.map_or(Value::Empty, Value::Number)).collect();
        }
        texts().map(|text| Value::text(&text)).collect()
    }
}

/// A zero that opens digits makes them a code, so 007 is not 7.
pub fn is_code(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

impl Value {
    pub fn text(text: &str) -> Self {
        if text.is_empty() { Self::Empty } else { Self::Text(text.into()) }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Number(number) => number.normalize().fmt(f),
            Self::Date(date) => date.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
