mod filter;
mod group;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use skillet_sdk::{Context, Failure};
use tables::{
    Reading, Source, Table, Value, fold,
    workbook::{self, Sheet},
};

use crate::{filter::Condition, group::Grouping};

skillet_sdk::skill!(query);

const WORKBOOK: &str = "/out/result.xlsx";

#[derive(Deserialize)]
struct Arguments {
    #[serde(default, rename = "where")]
    conditions: Vec<Condition>,
    #[serde(default)]
    group_by: Vec<Grouping>,
    #[serde(default)]
    sum: Vec<String>,
    #[serde(default)]
    options: Options,
}

#[derive(Deserialize)]
#[serde(default)]
struct Options {
    #[serde(flatten)]
    reading: Reading,
    order_by: Option<String>,
    descending: bool,
    limit: usize,
}

#[derive(Serialize)]
struct Output {
    columns: Vec<String>,
    rows: Vec<Vec<Json>>,
    result_rows: usize,
    rows_read: usize,
    rows_kept: usize,
    rows_left_out: Vec<usize>,
    encoding: Option<&'static str>,
    workbook: Option<&'static str>,
}

impl Default for Options {
    fn default() -> Self {
        Self { reading: Reading::default(), order_by: None, descending: false, limit: 50 }
    }
}

fn query(
    Arguments { conditions, group_by, sum, options }: Arguments,
    _: &Context,
) -> Result<Output, Failure> {
    let named =
        conditions.iter().map(|it| &it.column).chain(group_by.iter().map(|it| &it.column)).chain(&sum);
    let named = named.map(|name| fold(name)).collect_vec();
    let fits = |header: &[String]| {
        let header = header.iter().map(|name| fold(name)).collect_vec();
        !named.is_empty() && named.iter().all(|name| header.contains(name))
    };
    let table = Table::open(
        Source { name: "file", option_prefix: "options.".into(), reading: options.reading },
        fits,
    )?;
    let kept = filter::kept_rows(&table, &conditions)?;
    let (columns, mut rows) = match group_by.is_empty() && sum.is_empty() {
        true => list(&table, &kept),
        false => group::totals(&table, &kept, &group_by, &sum)?,
    };
    if let Some(name) = &options.order_by {
        let at = columns.iter().position(|own| fold(own) == fold(name)).ok_or_else(|| {
            Failure::invalid_input(
                format!("The result has no column {name:?}."),
                format!("Order by one of {columns:?}."),
            )
        })?;
        rows.sort_by(
            |one, other| if options.descending { other[at].cmp(&one[at]) } else { one[at].cmp(&other[at]) },
        );
    }
    let is_cut = rows.len() > options.limit;
    if is_cut {
        let header = columns.iter().map(String::as_str).collect_vec();
        workbook::save(WORKBOOK, &[Sheet { name: "Result", header: &header, rows: &rows }])?;
    }
    Ok(Output {
        columns,
        result_rows: rows.len(),
        rows: rows.iter().take(options.limit).map(|row| row.iter().map(json).collect()).collect(),
        rows_read: table.rows.len(),
        rows_kept: kept.len(),
        rows_left_out: table.left_out.iter().copied().take(options.limit).collect(),
        encoding: table.encoding,
        workbook: is_cut.then_some(WORKBOOK),
    })
}

fn list(table: &Table, kept: &[usize]) -> (Vec<String>, Vec<Vec<Value>>) {
    let columns = table.header.iter().positions(|name| !name.is_empty()).collect_vec();
    let values = columns.iter().map(|column| table.values(*column)).collect_vec();
    let rows = kept.iter().map(|row| values.iter().map(|column| column[*row].clone()).collect());
    (columns.iter().map(|column| table.header[*column].clone()).collect(), rows.collect())
}

fn json(value: &Value) -> Json {
    match value {
        Value::Empty => Json::Null,
        Value::Number(_) => value.to_string().parse().unwrap_or_default(),
        _ => value.to_string().into(),
    }
}
