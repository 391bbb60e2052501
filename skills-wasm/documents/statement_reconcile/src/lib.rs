mod columns;
mod entries;
mod matching;
mod report;

use serde::Deserialize;
use skillet_sdk::{Context, Failure};
use tables::{Reading, Source};

use crate::{columns::Named, entries::Side, report::Output};

skillet_sdk::skill!(reconcile);

#[derive(Deserialize)]
struct Arguments {
    days: i64,
    opposite_signs: Option<bool>,
    #[serde(default)]
    statement_options: Options,
    #[serde(default)]
    ledger_options: Options,
}

#[derive(Default, Deserialize)]
struct Options {
    #[serde(flatten)]
    reading: Reading,
    #[serde(flatten)]
    columns: Named,
}

fn reconcile(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    let read = |name, Options { reading, columns }| {
        Side::read(Source { name, option_prefix: format!("{name}_options."), reading }, &columns)
    };
    let statement = read("statement", arguments.statement_options)?;
    let mut ledger = read("ledger", arguments.ledger_options)?;
    let is_opposite =
        arguments.opposite_signs.map_or_else(|| matching::has_opposite_signs(&statement, &ledger), Ok)?;
    if is_opposite {
        ledger.entries.iter_mut().for_each(|entry| entry.amount = -entry.amount);
        ledger.notes.push("The ledger's signs are reversed, to be like the statement's.".into());
    }
    let matched = matching::match_entries(&statement.entries, &ledger.entries, arguments.days);
    report::write(&statement, &ledger, &matched)
}
