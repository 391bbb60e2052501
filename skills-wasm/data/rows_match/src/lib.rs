mod values;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};
use skillet_sdk::{Context, Failure};

use crate::values::{Kind, Likeness, decimal, text};

skillet_sdk::skill!(compare);

type Row = Map<String, Value>;

#[derive(Deserialize)]
struct Arguments {
    source: Table,
    target: Table,
    key: Vec<String>,
    tolerance: Number,
    sample: bool,
}

#[derive(Deserialize)]
struct Table {
    columns: Vec<String>,
    rows: Vec<Row>,
    truncated: bool,
}

#[derive(Default, Serialize)]
struct Output {
    counts: Counts,
    /// Columns that only one side has.
    columns_not_compared: Vec<String>,
    /// Columns in which the tolerance let a difference pass, so that no difference is hidden silently.
    columns_within_tolerance: BTreeSet<String>,
    differences: Vec<Difference>,
}

#[derive(Default, Serialize)]
struct Counts {
    source_rows: usize,
    target_rows: usize,
    matched: usize,
    changed: usize,
    only_in_source: usize,
    only_in_target: usize,
    duplicate_keys: usize,
    /// Rows whose counterpart may lie past the end of a sample.
    not_compared: usize,
}

#[derive(Serialize)]
struct Difference {
    kind: &'static str,
    key: String,
    column: Option<String>,
    source: Value,
    target: Value,
}

fn compare(
    Arguments { source, target, key, tolerance, sample }: Arguments,
    _: &Context,
) -> Result<Output, Failure> {
    let key: Vec<String> = key.iter().map(|name| name.trim().to_lowercase()).collect();
    for (side, table) in [("source", &source), ("target", &target)] {
        if let Some(absent) = key.iter().find(|name| !table.columns.contains(name)) {
            let fix = format!("Use some of its columns as the key: {}.", table.columns.join(", "));
            return Err(Failure::invalid_input(format!("The {side} has no column `{absent}`."), fix));
        }
        if table.truncated && !sample {
            let message = format!("The {side} has more than {} rows.", table.rows.len());
            return Err(
                Failure::permanent(message, "Compare a range of keys at a time.").with_code("TOO_MANY_ROWS")
            );
        }
    }
    let tolerance = decimal(&tolerance.into()).unwrap_or_default();
    let shared = |name: &&String| source.columns.contains(name) && target.columns.contains(name);
    let typed = |name: &String| {
        (name.clone(), Kind::of(source.rows.iter().chain(&target.rows).map(|row| field(row, name))))
    };
    let compared: Vec<_> =
        source.columns.iter().filter(shared).filter(|name| !key.contains(name)).map(typed).collect();
    let typed_key: Vec<_> = key.iter().map(typed).collect();
    let columns_not_compared =
        source.columns.iter().chain(&target.columns).filter(|name| !shared(name)).cloned().collect();
    let mut output = Output { columns_not_compared, ..Output::default() };
    (output.counts.source_rows, output.counts.target_rows) = (source.rows.len(), target.rows.len());

    for (ours, theirs) in pair(&source.rows, &target.rows, &typed_key) {
        let Some(first) = ours.first().or(theirs.first()) else { continue };
        let label: Vec<String> = key.iter().map(|name| text(field(first, name))).collect();
        let mut note = |kind, column: Option<&String>, source: Value, target: Value| {
            output.differences.push(Difference {
                kind,
                key: label.join(", "),
                column: column.cloned(),
                source,
                target,
            });
        };
        let counts = &mut output.counts;
        match (ours.as_slice(), theirs.as_slice()) {
            ([ours], [theirs]) => {
                let mut changed = Vec::new();
                for (name, kind) in &compared {
                    match kind.compare(field(ours, name), field(theirs, name), &tolerance) {
                        Likeness::Equal => {}
                        Likeness::WithinTolerance => output.columns_within_tolerance.extend([name.clone()]),
                        Likeness::Different => changed.push(name),
                    }
                }
                *(if changed.is_empty() { &mut counts.matched } else { &mut counts.changed }) += 1;
                changed.into_iter().for_each(|name| {
                    note("changed", Some(name), field(ours, name).clone(), field(theirs, name).clone())
                });
            }
            ([_], []) if target.truncated => counts.not_compared += 1,
            ([], [_]) if source.truncated => counts.not_compared += 1,
            ([_], []) => {
                counts.only_in_source += 1;
                note("only in source", None, Value::Null, Value::Null);
            }
            ([], [_]) => {
                counts.only_in_target += 1;
                note("only in target", None, Value::Null, Value::Null);
            }
            _ => {
                counts.duplicate_keys += 1;
                note("rows with this key", None, ours.len().into(), theirs.len().into());
            }
        }
    }
    Ok(output)
}

/// Groups the rows of both sides by key, in the order in which the keys first appear.
fn pair<'a>(
    source: &'a [Row],
    target: &'a [Row],
    key: &[(String, Kind)],
) -> Vec<(Vec<&'a Row>, Vec<&'a Row>)> {
    let (mut pairs, mut places) = (Vec::<(Vec<_>, Vec<_>)>::new(), HashMap::new());
    for (in_source, row) in source.iter().map(|row| (true, row)).chain(target.iter().map(|row| (false, row)))
    {
        let part = |(name, kind): &(String, Kind)| kind.key(field(row, name));
        let place = *places.entry(key.iter().map(part).collect::<Vec<_>>()).or_insert(pairs.len());
        if place == pairs.len() {
            pairs.push(Default::default());
        }
        let (ours, theirs) = &mut pairs[place];
        if in_source { ours.push(row) } else { theirs.push(row) }
    }
    pairs
}

fn field<'a>(row: &'a Row, name: &str) -> &'a Value {
    row.get(name).unwrap_or(&Value::Null)
}
