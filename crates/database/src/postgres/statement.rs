//! Runs one statement, and has the server write its rows as JSON, so that every type works and no digit is lost.

use std::{error::Error as StdError, pin::pin};

use bytes::BytesMut;
use futures::{StreamExt, TryStreamExt, stream};
use postgres_protocol::escape::escape_identifier;
use skillet_skill::limits;
use tokio_postgres::{
    Client, Row, Statement,
    error::SqlState,
    types::{FromSql, IsNull, ToSql, Type, to_sql_checked},
};

use super::{params::Text, text, transaction::SAVEPOINT};
use crate::{Query, QueryError, rows::Rows};

/// How many rows are on their way to the server at once, to be written as JSON.
const PIPELINE_DEPTH: usize = 256;

/// A value in the server's own binary form, which is only ever sent back to it.
#[derive(Debug)]
struct Binary<'a>(&'a [u8]);

pub(super) async fn run(client: &Client, query: &Query, statement: Statement) -> Result<Rows, QueryError> {
    let mut rows = Rows::new(statement.columns().iter().map(|column| column.name()), query.max_rows)?;
    let keyword = text::first_word(&query.sql);
    if rows.columns().is_empty() {
        rows.affected = Some(match client.execute_raw(&statement, query.params.iter().map(Text)).await {
            Err(error) if keyword == "copy" && error.code().is_none() && !error.is_closed() => {
                return Err(QueryError::Refused(
                    "COPY cannot use STDIN or STDOUT here; use INSERT or SELECT".into(),
                ));
            }
            count => count?,
        });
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
) -> Result<Option<u64>, QueryError> {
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
    let params = query.params.iter().map(Text).zip(statement.params().iter().cloned());
    let not_a_subquery = [SqlState::SYNTAX_ERROR, SqlState::FEATURE_NOT_SUPPORTED];
    let mut found = pin!(match client.query_typed_raw(&sql, params).await {
        Err(error) if error.code().is_some_and(|state| not_a_subquery.contains(state)) => {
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
async fn as_written(
    client: &Client,
    query: &Query,
    statement: &Statement,
    rows: &mut Rows,
) -> Result<u64, QueryError> {
    let mut found = pin!(client.query_raw(statement, query.params.iter().map(Text)).await?);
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
    let cells = (1..).zip(columns).map(|(n, column)| format!("${n} AS {}", escape_identifier(column.name())));
    let sql = format!(
        "SELECT pg_catalog.row_to_json(skillet_row.*)::text FROM (SELECT {}) AS skillet_row",
        cells.collect::<Vec<_>>().join(", ")
    );
    let types: Vec<Type> = columns.iter().map(|column| column.type_().clone()).collect();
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
    let cells: Vec<Option<Binary>> =
        (0..row.len()).map(|index| row.try_get(index)).collect::<Result<_, _>>()?;
    let cells: Vec<&(dyn ToSql + Sync)> = cells.iter().map(|cell| cell as _).collect();
    client.query_one(to_json, &cells).await
}

impl<'a> FromSql<'a> for Binary<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl ToSql for Binary<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn StdError + Sync + Send>> {
        out.extend_from_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
