//! Reads amounts as exact decimals, however a locale marks their fractions, groups, signs and currency.

use std::borrow::Cow;

use calamine::Data;
use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Deserialize;
use skillet_sdk::Failure;
use unicode_normalization::UnicodeNormalization;

use crate::{Row, Table, value::Kind};

/// A spreadsheet shows no more digits of a number than this. The rest is the noise of binary fractions.
const SPREADSHEET_DIGITS: u32 = 15;
const CURRENCIES: &str = "$ € £ ¥ ₹ ₩ ₽ 元 円 R$ US$ HK$ A$ C$ KR ZŁ KČ FR USD EUR GBP CNY RMB JPY CHF CAD AUD HKD SGD \
    INR SEK NOK DKK PLN CZK BRL MXN NZD TWD KRW ZAR";

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// A text cut into its digits and what stands around them.
struct Written<'a> {
    digits: &'a str,
    is_negative: bool,
    currency: String,
}

impl Table {
    /// Reads columns that share one convention, such as debits and credits. The result has each row's cells in turn.
    pub fn amounts(&self, columns: &[usize]) -> Result<Vec<Option<Decimal>>, Failure> {
        let given = self.source.reading.decimal_mark.as_slice();
        let conventions = if given.is_empty() { &[DecimalMark::Point, DecimalMark::Comma] } else { given };
        let option = "decimal_mark`: `point` or `comma`";
        let amounts =
            self.read(columns, Kind { conventions, read, repeats: false, noun: "an amount", option })?;
        let mut currency = None;
        for (row, column) in self.rows.iter().cartesian_product(columns.iter().copied()) {
            let Data::String(text) = row.cell(column) else { continue };
            if is_bare(text) {
                continue;
            }
            let own = Written::of(&plain(text)).map(|written| written.currency).filter(|it| !it.is_empty());
            if own.is_some_and(|own| *currency.get_or_insert_with(|| own.clone()) != own) {
                return Err(self.refuse_cell(row, column, "in the currency of the amounts above it"));
            }
        }
        Ok(amounts)
    }
}

pub(crate) fn has_a_fraction(row: &Row, column: usize) -> bool {
    let has_one = |mark| {
        read(row, column, mark).flatten().is_some_and(|amount| {
            amount.scale() == 2 && (!amount.is_integer() || matches!(row.cell(column), Data::String(_)))
        })
    };
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(has_one)
}

/// Whether a text has no currency, no words and no groups but those of a point.
fn is_bare(text: &str) -> bool {
    text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'))
}

fn read(row: &Row, column: usize, mark: DecimalMark) -> Option<Option<Decimal>> {
    match row.cell(column) {
        Data::Empty => Some(None),
        Data::Int(number) => Some(Some((*number).into())),
        Data::Float(number) => {
            let cents = (number * 100.0).round();
            if cents / 100.0 == *number && cents.abs() < 1e15 {
                return Some(Some(Decimal::new(cents as i64, 2)));
            }
            let exact: Decimal = number.to_string().parse().ok()?;
            Some(Some(if exact.scale() > 6 {
                exact.round_sf(SPREADSHEET_DIGITS)?.normalize()
            } else {
                exact
            }))
        }
        Data::String(text)
            if mark == DecimalMark::Point
                && is_bare(text)
                && text.ends_with(|it: char| it.is_ascii_digit()) =>
        {
            Decimal::from_str_exact(text).ok().map(Some)
        }
        Data::String(_) => match &*plain(&row.text(column)) {
            "" | "-" | "--" | "—" => Some(None),
            text => Written::of(text)?.value(mark).map(Some),
        },
        _ => None,
    }
}

/// Replaces full-width forms, narrow spaces and typographic signs.
fn plain(text: &str) -> Cow<'_, str> {
    let ascii = |it| match it {
        '−' | '–' => '-',
        '’' => '\'',
        other => other,
    };
    if text.is_ascii() { text.into() } else { text.nfkc().map(ascii).collect::<String>().into() }
}

impl<'a> Written<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let first = text.find(|it: char| it.is_ascii_digit())?;
        let start = first
            - usize::from(
                text[..first].ends_with(['.', ',']) && first <= 2 && !text.starts_with(char::is_alphabetic),
            );
        let end = text.rfind(|it: char| it.is_ascii_digit())? + 1;
        let (before, digits, after) = (&text[..start], &text[start..end], &text[end..]);
        // In "12,-", the dash stands for no cents.
        let after = after.trim_start_matches(",-").trim_start_matches(".-");
        if matches!(before, "" | "-") && after.is_empty() {
            return Some(Self { digits, is_negative: !before.is_empty(), currency: String::new() });
        }
        let around = format!("{before} {after}").to_uppercase();
        let mut negatives =
            around.matches('-').count() + usize::from(before.contains('(') && after.contains(')'));
        let mut currency = String::new();
        for word in around.split([' ', '-', '+', '(', ')', '.']).filter(|word| !word.is_empty()) {
            match word {
                "DR" | "S" if !after.is_empty() => negatives += 1,
                "CR" | "H" if !after.is_empty() => {}
                _ if CURRENCIES.split_whitespace().contains(&word) => currency = word.into(),
                _ => return None,
            }
        }
        (negatives <= 1).then_some(Self { digits, is_negative: negatives == 1, currency })
    }

    fn value(&self, mark: DecimalMark) -> Option<Decimal> {
        let (point, group) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) = self.digits.split_once(point).unwrap_or((self.digits, ""));
        let mut groups = whole.split([group, ' ', '\'']);
        let (first, last) = (groups.next()?, groups.next_back());
        // India puts two digits in each group but the last.
        let is_grouped_well = last.is_none_or(|last| {
            last.len() == 3
                && (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && groups.all(|it| matches!(it.len(), 2 | 3))
        });
        let mut digits = whole.chars().filter(|it| ![group, ' ', '\''].contains(it)).chain(fraction.chars());
        let units = digits.try_fold(0_i128, |units, digit| {
            units.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
        })?;
        let signed = if self.is_negative { -units } else { units };
        Decimal::try_from_i128_with_scale(signed, fraction.len() as u32).ok().filter(|_| is_grouped_well)
    }
}
