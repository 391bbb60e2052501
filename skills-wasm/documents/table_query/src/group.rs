//! Counts and sums the rows of each group.

use std::collections::BTreeMap;

use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Deserialize;
use skillet_sdk::Failure;
use tables::{Table, Value};

#[derive(Deserialize)]
pub struct Grouping {
    pub column: String,
    period: Option<Period>,
}

/// Each is the length of the start of an ISO date that names it.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Period {
    Year = 4,
    Month = 7,
    Day = 10,
}

/// Returns the result's columns, and a row for each group, in the order of the groups' values.
pub fn totals(
    table: &Table,
    kept: &[usize],
    groupings: &[Grouping],
    sums: &[String],
) -> Result<(Vec<String>, Vec<Vec<Value>>), Failure> {
    let keys: Vec<_> = groupings.iter().map(|grouping| grouping.values(table)).try_collect()?;
    let amounts: Vec<_> = sums.iter().map(|name| table.amounts(&[table.column(name)?])).try_collect()?;
    let nothing = || (0_usize, vec![Decimal::ZERO; sums.len()]);
    let mut groups = BTreeMap::from_iter(groupings.is_empty().then(|| (Vec::new(), nothing())));
    let (currency, mut currencies) = (table.currency_column().filter(|_| !sums.is_empty()), BTreeMap::new());
    for row in kept {
        let key = keys.iter().map(|key| &key[*row]).collect_vec();
        if let Some((column, own)) = currency.map(|column| (column, table.rows[*row].text(column)))
            && !own.is_empty()
            && !currencies.entry(key.clone()).or_insert(own.clone()).eq_ignore_ascii_case(&own)
        {
            let refusal =
                table.refuse_cell(&table.rows[*row], column, "the currency of the rows that it is added to");
            return Err(Failure { fix: "Group by that column too, or filter on it.".into(), ..refusal });
        }
        let (count, totals) = groups.entry(key).or_insert_with(nothing);
        *count += 1;
        for (total, amounts) in totals.iter_mut().zip(&amounts) {
            let sum = total.checked_add(amounts[*row].unwrap_or_default());
            *total = sum.ok_or_else(|| table.refuse_row(&table.rows[*row], "makes a sum too large"))?;
        }
    }
    let rows = groups.into_iter().map(|(key, (count, totals))| {
        key.into_iter().cloned().chain(totals.into_iter().chain([count.into()]).map(Value::Number)).collect()
    });
    let columns =
        groupings.iter().map(|grouping| &grouping.column).chain(sums).cloned().chain(["count".into()]);
    Ok((columns.collect(), rows.collect()))
}

impl Grouping {
    fn values(&self, table: &Table) -> Result<Vec<Value>, Failure> {
        let column = table.column(&self.column)?;
        let Some(period) = self.period else { return Ok(table.values(column)) };
        let dates = table.dates(column)?.into_iter();
        Ok(dates
            .map(|date| date.map_or(Value::Empty, |date| Value::text(&date.to_string()[..period as usize])))
            .collect())
    }
}
