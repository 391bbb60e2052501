//! The summary, and the workbook of differences.

use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Serialize;
use skillet_sdk::Failure;
use tables::{
    Value,
    workbook::{self, Sheet},
};

use crate::{
    entries::{Entry, Side},
    matching::{Matches, Verdict},
};

const WORKBOOK: &str = "/out/differences.xlsx";
const HEADER: [&str; 12] = [
    "Difference",
    "Statement less ledger",
    "Statement row",
    "Statement date",
    "Statement amount",
    "Statement reference",
    "Statement description",
    "Ledger row",
    "Ledger date",
    "Ledger amount",
    "Ledger reference",
    "Ledger description",
];

/// Amounts are texts, so that no client rounds them.
#[derive(Serialize)]
pub struct Output {
    statement_entries: usize,
    ledger_entries: usize,
    matched: usize,
    amount_differs: usize,
    date_differs: usize,
    only_in_statement: usize,
    only_in_ledger: usize,
    statement_total: String,
    ledger_total: String,
    difference: String,
    notes: Vec<String>,
    workbook: &'static str,
}

pub fn write(statement: &Side, ledger: &Side, matches: &Matches) -> Result<Output, Failure> {
    let with = |wanted| matches.pairs.iter().filter(move |(verdict, ..)| *verdict == wanted);
    let mut rows = Vec::new();
    for (verdict, label) in
        [(Verdict::AmountDiffers, "Amount differs"), (Verdict::DateDiffers, "Date differs")]
    {
        let pairs = with(verdict).sorted_unstable_by_key(|(_, place, _)| *place);
        rows.extend(pairs.map(|(_, one, other)| {
            row(label, Some(&statement.entries[*one]), Some(&ledger.entries[*other]))
        }));
    }
    rows.extend(
        matches
            .only_in_statement
            .iter()
            .map(|at| row("Only in the statement", Some(&statement.entries[*at]), None)),
    );
    rows.extend(
        matches.only_in_ledger.iter().map(|at| row("Only in the ledger", None, Some(&ledger.entries[*at]))),
    );

    let mut notes = [&statement.notes[..], &ledger.notes].concat();
    if matches.ignores_references {
        notes.push(
            "The files' references are unrelated, so entries were matched by amount and date alone.".into(),
        );
    }
    let noted = notes.iter().map(|note| vec![Value::text(note)]).collect_vec();
    let sheets = [
        Sheet { name: "Differences", header: &HEADER, rows: &rows },
        Sheet { name: "Notes", header: &["Note"], rows: &noted },
    ];
    workbook::save(WORKBOOK, &sheets)?;

    let too_large = || {
        Failure::invalid_input(
            "The amounts are too large to add up.",
            "Check that the amounts' column is the right one.",
        )
    };
    let total = |side: &Side| {
        side.entries
            .iter()
            .try_fold(Decimal::ZERO, |sum, it| sum.checked_add(it.amount))
            .ok_or_else(too_large)
    };
    let (statement_total, ledger_total) = (total(statement)?, total(ledger)?);
    Ok(Output {
        statement_entries: statement.entries.len(),
        ledger_entries: ledger.entries.len(),
        matched: with(Verdict::Matched).count(),
        amount_differs: with(Verdict::AmountDiffers).count(),
        date_differs: with(Verdict::DateDiffers).count(),
        only_in_statement: matches.only_in_statement.len(),
        only_in_ledger: matches.only_in_ledger.len(),
        statement_total: money(statement_total),
        ledger_total: money(ledger_total),
        difference: money(statement_total.checked_sub(ledger_total).ok_or_else(too_large)?),
        notes,
        workbook: WORKBOOK,
    })
}

fn row(label: &str, statement: Option<&Entry>, ledger: Option<&Entry>) -> Vec<Value> {
    let amount = |entry: Option<&Entry>| entry.map_or(Decimal::ZERO, |entry| entry.amount);
    let cells = |entry: Option<&Entry>| match entry {
        Some(Entry { row, date, amount, reference, description }) => [
            Value::Number((*row).into()),
            Value::Date(*date),
            Value::Number(*amount),
            Value::text(reference),
            Value::text(description),
        ],
        None => [const { Value::Empty }; 5],
    };
    let difference = amount(statement).checked_sub(amount(ledger)).map_or(Value::Empty, Value::Number);
    [Value::text(label), difference].into_iter().chain(cells(statement)).chain(cells(ledger)).collect()
}

/// Writes at least two decimals, however many the file had.
fn money(amount: Decimal) -> String {
    let amount = amount.normalize();
    format!("{amount:.*}", amount.scale().max(2) as usize)
}
