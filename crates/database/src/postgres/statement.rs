//! Runs one statement, and has the server write its rows as JSON, so that every type works and no digit is lost.

use std::pin::pin;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use postgres_protocol::escape::escape_identifier;
use skillet_skill::limits;
use tokio_postgres::{Client, Row, Statement, error::SqlState, types::ToSql};

use super::{errors::has_state, params::Param, text, transaction::SAVEPOINT};
use crate::{Query, QueryError, Result, query::Rows};

/// How many rows are on their way to the server at once, to be written as JSON.
const PIPELINE_DEPTH: usize = 256;

pub(super) async fn run(client: &Client, query: &Query, statement: Statement) -> Result<Rows> {
    let mut rows = Rows::new(statement.columns().iter().map(|column| column.name()), query.max_rows)?;
    let keyword = text::first_word(&query.sql);
    if rows.columns.is_empty() {
        rows.affected = match client.execute_raw(&statement, query.params.iter().map(Param::Text)).await {
            Err(error) if keyword == "copy" && error.code().is_none() && !error.is_closed() => {
                let why = "COPY cannot use STDIN or STDOUT here; use INSERT or SELECT";
                return Err(QueryError::Refused(why.into()));
            }
            count => Some(count?),
        };
    } else if matches!(&*keyword, "show" | "explain" | "call") {
        as_written(client, query, &statement, &mut rows).await?;
    } else {
        let count = match as_subquery(client, query, &statement, &mut rows).await? {
            Some(count) => count,
            None => as_written(client, query, &statement, &mut rows).await?,
        };
        rows.affected = matches!(&*keyword, "insert" | "update" | "delete" | "merge").then_some(count);
    }
    Ok(rows)
}

/// Runs the statement as a subquery, so that the server limits the rows and writes their JSON as it goes. Returns
/// the total row count of a query that may write, or `None` if the statement cannot be a subquery, such as a `WITH`
/// that changes data.
async fn as_subquery(
    client: &Client,
    query: &Query,
    statement: &Statement,
    rows: &mut Rows,
) -> Result<Option<u64>> {
    // The statement was prepared alone, so it cannot break out of the one around it.
    let source = format!("(\n{}\n)", text::without_terminator(&query.sql));
    let json =
        format!("pg_catalog.left(pg_catalog.row_to_json(skillet_row.*)::text, {})", limits::OUTPUT_BYTES);
    let limit = query.max_rows + 1;
    let sql = if query.may_write {
        // A function that writes must be called for every row, and counting the rows ensures that.
        format!(
            "WITH skillet_row AS {source} \
             SELECT {json}, (SELECT pg_catalog.count(*) FROM skillet_row) FROM skillet_row LIMIT {limit}"
        )
    } else {
        format!("SELECT {json}, 0::bigint FROM {source} AS skillet_row LIMIT {limit}")
    };
    let params = query.params.iter().map(Param::Text).zip(statement.params().iter().cloned());
    let not_a_subquery = [SqlState::SYNTAX_ERROR, SqlState::FEATURE_NOT_SUPPORTED];
    let mut found = pin!(match client.query_typed_raw(&sql, params).await {
        Err(error) if has_state(&error, &not_a_subquery) => {
            client.batch_execute(&format!("ROLLBACK TO {SAVEPOINT}")).await?;
            return Ok(None);
        }
        found => found?,
    });
    let mut count = 0_i64;
    while let Some(row) = found.try_next().await? {
        count = row.try_get(1)?;
        if rows.admit() {
            rows.push(row.try_get(0)?)?;
        }
    }
    Ok(Some(count.unsigned_abs()))
}

/// Runs the statement unchanged, and then sends the kept rows back to the server to be written as JSON. Returns the
/// row count that the server reports.
async fn as_written(client: &Client, query: &Query, statement: &Statement, rows: &mut Rows) -> Result<u64> {
    let mut found = pin!(client.query_raw(statement, query.params.iter().map(Param::Text)).await?);
    let mut kept = Vec::new();
    let mut bytes = 0;
    let mut more = false;
    while let Some(row) = found.try_next().await? {
        more = kept.len() == query.max_rows;
        if !more {
            bytes += row.raw_size_bytes();
            kept.push(row);
        }
        // The binary form of a small number is several times as long as its JSON.
        if bytes > 2 * limits::OUTPUT_BYTES {
            return Err(QueryError::TooLarge);
        }
    }

    let columns = statement.columns();
    let names = columns.iter().map(|column| escape_identifier(column.name()));
    let cells = (1..).zip(names).map(|(n, name)| format!("${n} AS {name}")).join(", ");
    let sql =
        format!("SELECT pg_catalog.row_to_json(skillet_row.*)::text FROM (SELECT {cells}) AS skillet_row");
    let types = columns.iter().map(|column| column.type_().clone()).collect_vec();
    let to_json = client.prepare_typed(&sql, &types).await?;
    let mut written = stream::iter(kept).map(|row| as_json(client, &to_json, row)).buffered(PIPELINE_DEPTH);
    while let Some(row) = written.try_next().await? {
        rows.push(row.try_get(0)?)?;
    }
    if more {
        rows.admit();
    }
    Ok(found.rows_affected().unwrap_or(0))
}

async fn as_json(client: &Client, to_json: &Statement, row: Row) -> Result<Row, tokio_postgres::Error> {
    let cells: Vec<Option<Param>> = (0..row.len()).map(|index| row.try_get(index)).try_collect()?;
    let cells: Vec<&(dyn ToSql + Sync)> = cells.iter().map(|cell| cell as _).collect();
    client.query_one(to_json, &cells).await
}
