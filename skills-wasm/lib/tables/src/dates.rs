//! Reads dates, whichever order and month names a locale uses. A time after a date is left out.

use calamine::{Data, ExcelDateTime, ExcelDateTimeType};
use chrono::NaiveDate;
use itertools::Itertools;
use serde::Deserialize;
use skillet_sdk::Failure;

use crate::{Row, Table, fold, value::Kind};

/// The starts of each month's names in English, German, French and Spanish.
const MONTHS: [&str; 12] = [
    "jan ene",
    "feb fév fev",
    "mar mär mrz",
    "apr avr abr",
    "may mai",
    "jun juin",
    "jul juil",
    "aug aoû aou ago",
    "sep",
    "oct okt",
    "nov",
    "dec dez déc dic",
];
/// A spreadsheet's numbers of the days from 1954 to 2119, which a cell shows when it has lost its format.
const DAY_NUMBERS: std::ops::Range<f64> = 20_000.0..80_000.0;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl Table {
    pub fn dates(&self, column: usize) -> Result<Vec<Option<NaiveDate>>, Failure> {
        let given = self.source.reading.date_order.as_slice();
        let read: fn(&Row, usize, DateOrder) -> _ = if given.is_empty() { read_as_is_usual } else { read };
        let conventions =
            if given.is_empty() { &[DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd] } else { given };
        let option = "date_order`: `dmy`, `mdy` or `ymd`";
        self.read(&[column], Kind { conventions, read, repeats: true, noun: "a date", option })
    }
}

/// A plain number is not taken for a date here, unless it has a date's eight digits.
pub(crate) fn is_a_date(row: &Row, column: usize) -> bool {
    let text = row.text(column);
    let is_one = |order| read(row, column, order).flatten().is_some();
    (text.parse::<f64>().is_err() || text.len() == 8)
        && [DateOrder::Dmy, DateOrder::Mdy].into_iter().any(is_one)
}

/// No locale puts the month first in a date with dots, or the year first unless it has four digits or is in Chinese.
fn read_as_is_usual(row: &Row, column: usize, order: DateOrder) -> Option<Option<NaiveDate>> {
    let order = match (row.cell(column), order) {
        (Data::String(text), _) if text.contains('年') => DateOrder::Ymd,
        (Data::String(text), _) if text.split(' ').next().is_some_and(|date| date.contains('.')) => {
            DateOrder::Dmy
        }
        (Data::String(text), DateOrder::Ymd) if !text.contains('-') => DateOrder::Dmy,
        _ => order,
    };
    read(row, column, order)
}

fn read(row: &Row, column: usize, order: DateOrder) -> Option<Option<NaiveDate>> {
    if let Data::DateTime(time) = row.cell(column) {
        return Some(Some(time.as_datetime()?.date()));
    }
    let text = row.text(column);
    match text.parse::<f64>() {
        _ if text.is_empty() => Some(None),
        Ok(days) if DAY_NUMBERS.contains(&days) => {
            Some(Some(ExcelDateTime::new(days, ExcelDateTimeType::DateTime, false).as_datetime()?.date()))
        }
        Ok(_) if matches!(text.len(), 8 | 14) => {
            date(text.get(..4)?, text.get(4..6)?, text.get(6..8)?).map(Some)
        }
        _ => parse(&text, order).map(Some),
    }
}

fn parse(text: &str, order: DateOrder) -> Option<NaiveDate> {
    let has_words = text.contains(char::is_alphabetic);
    let folded = if has_words { fold(text).into() } else { std::borrow::Cow::Borrowed(text) };
    let mut numbers = folded.split(|it: char| !it.is_ascii_digit()).filter(|number| !number.is_empty());
    let words = folded.split(|it: char| !it.is_alphabetic()).filter(|word| word.len() >= 3 && has_words);
    let mut named = words
        .filter_map(|word| MONTHS.iter().position(|starts| starts.split(' ').any(|it| word.starts_with(it))));
    if let Some(month) = named.next_back() {
        let (day, year) = numbers
            .next_tuple()
            .map(|(one, other)| if one.len() == 4 { (other, one) } else { (one, other) })?;
        return date(year, &(month + 1).to_string(), day);
    }
    let (first, second, third) = numbers.next_tuple()?;
    // Only a time may follow, or else a text such as 1-2-03-4 would pass for a date.
    if !text.starts_with(|it: char| it.is_numeric()) || numbers.next().is_some() && !text.contains(':') {
        return None;
    }
    match order {
        _ if first.len() == 4 => date(first, second, third),
        DateOrder::Ymd if third.len() != 4 => date(first, second, third),
        DateOrder::Mdy => date(third, first, second),
        _ => date(third, second, first),
    }
}

fn date(year: &str, month: &str, day: &str) -> Option<NaiveDate> {
    let year = match (year.len(), year.parse().ok()?) {
        (2, short @ ..70) => 2000 + short,
        (2, short) => 1900 + short,
        (4, year @ 1900..2200) => year,
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year, month.parse().ok()?, day.parse().ok()?)
}
