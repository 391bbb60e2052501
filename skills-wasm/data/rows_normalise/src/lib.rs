use std::collections::HashSet;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(normalise);

#[derive(Deserialize, Serialize)]
struct Tables {
    source: Table,
    target: Table,
}

/// The output of a `database_query` step.
#[derive(Deserialize, Serialize)]
struct Table {
    columns: Vec<String>,
    rows: Vec<Map<String, Value>>,
    truncated: bool,
}

fn normalise(Tables { source, target }: Tables, _: &Context) -> Result<Tables, Failure> {
    let (mut source, mut target) = (table(source)?, table(target)?);
    // A database returns dates in ISO format. In a column with no ISO date, `2024.3.1` could be a version number.
    let cells = source.rows.iter().chain(&target.rows).flatten();
    let mut dated = HashSet::new();
    for (name, value) in cells {
        if !dated.contains(name) && value.as_str().is_some_and(is_iso_date) {
            dated.insert(name.clone());
        }
    }
    let cells = source.rows.iter_mut().chain(&mut target.rows).flatten();
    for (_, value) in cells.filter(|(name, _)| dated.contains(*name)) {
        if let Some(moment) = value.as_str().and_then(|text| moment(text.trim())) {
            *value = moment.into();
        }
    }
    Ok(Tables { source, target })
}

fn table(Table { columns, rows, truncated }: Table) -> Result<Table, Failure> {
    // PostgreSQL folds the case of names, and SQLite keeps it.
    let columns: Vec<String> = columns.iter().map(|name| name.to_lowercase()).collect();
    if let Some((_, twice)) = columns.iter().enumerate().find(|(at, name)| columns[..*at].contains(name)) {
        return Err(Failure::invalid_input(
            format!("Two columns are named `{twice}`, apart from case."),
            "Rename one with AS.",
        ));
    }
    let row =
        |row: Map<String, Value>| row.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
    Ok(Table { columns, rows: rows.into_iter().map(row).collect(), truncated })
}

fn is_iso_date(text: &str) -> bool {
    matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]) && moment(text).is_some()
}

/// Rewrites a date or time in ISO format: in UTC if it has an offset, and as a date alone if it is midnight. The
/// year must come first, because 03/01/2024 is ambiguous.
fn moment(text: &str) -> Option<String> {
    let has_year = text.len() < 40 && text.bytes().take_while(u8::is_ascii_digit).count() == 4;
    let (day, time) = Some(text).filter(|_| has_year)?.split_once([' ', 'T']).unwrap_or((text, ""));
    let day = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"]
        .iter()
        .find_map(|form| NaiveDate::parse_from_str(day, form).ok())?;
    let written = format!("{day} {}", if time.is_empty() { "0:0" } else { time.trim() });
    let local =
        ["%F %T%.f", "%F %R"].iter().find_map(|form| NaiveDateTime::parse_from_str(&written, form).ok());
    let zoned = |form: &&str| DateTime::parse_from_str(&written, form).ok().map(|zoned| zoned.naive_utc());
    let moment = local.or_else(|| ["%F %T%.f%#z", "%F %R%#z"].iter().find_map(zoned))?;
    Some(if moment.time() == NaiveTime::MIN { moment.date().to_string() } else { moment.to_string() })
}
