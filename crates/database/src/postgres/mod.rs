//! Runs each query in a transaction of its own, with the settings that `psql` would have.
//!
//! Behind a pooler such as PgBouncer, the next transaction may reach another server process. So everything is
//! sent between `BEGIN` and the message that ends the transaction, and nothing is left on the server.

mod certificate;
mod connect;
mod errors;
mod params;
mod statement;
mod text;
mod transaction;
mod transport;

use std::{collections::HashSet, time::Duration};

use backon::{ConstantBuilder, Retryable};
use deadpool_postgres::{Manager, ManagerConfig, Object, Pool};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::{Statement, types::Type};

use self::{
    errors::{AttemptError, error_message},
    transport::Transport,
};
use crate::{Query, QueryError, rows::Rows};

const MAX_CONNECTIONS: usize = 8;
const MAX_CUSTOM_TYPES: usize = 64;

pub(crate) struct Server {
    pool: Pool,
    transport: Transport,
    /// The custom types, such as enums, that queries have used. The driver looks types up with prepared statements,
    /// which last for only one transaction here. A connection that meets a new type later is therefore replaced, and
    /// each new connection first looks up all of these types.
    custom_types: Mutex<HashSet<Type>>,
}

/// A connection that goes back to the pool only if its transaction has ended.
struct Checkout {
    connection: Option<Object>,
    transport: Transport,
    idle: bool,
}

struct Prepared {
    statement: Statement,
    /// The SQL that restores the session's settings.
    settings: String,
}

impl Server {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let (config, connector) = connect::configure(url)?;
        let transport = connector.transport.clone();
        let manager = Manager::from_connect(config, connector, ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(MAX_CONNECTIONS).build()?;
        Ok(Self { pool, transport, custom_types: Mutex::default() })
    }

    pub async fn run(&self, query: &Query) -> Result<Rows, QueryError> {
        if text::is_session_statement(&query.sql) {
            return Err(QueryError::session_statement());
        }
        let deadline = Instant::now() + query.timeout;
        // Every pooled connection may be stale, as after a restart of the server.
        let retries = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(MAX_CONNECTIONS + 1);
        let attempts = (|| self.attempt(query, deadline)).retry(retries);
        attempts.when(|error| matches!(error, AttemptError::Stale(_))).await.map_err(|error| match error {
            AttemptError::Stale(error) => QueryError::Unavailable(error_message(&error)),
            AttemptError::Failed(error) => error,
        })
    }

    async fn attempt(&self, query: &Query, deadline: Instant) -> Result<Rows, AttemptError> {
        let connection = timeout_at(deadline, self.pool.get()).await.map_err(|_| QueryError::TimedOut)?;
        let connection = connection
            .map_err(|error| QueryError::Unavailable(anyhow::Error::from(error).root_cause().to_string()))?;
        let mut checkout = Checkout { connection: None, transport: self.transport.clone(), idle: false };
        let client = checkout.connection.insert(connection);
        let prepared =
            timeout_at(deadline, self.begin(client, query)).await.map_err(|_| QueryError::TimedOut)?;
        let (rows, settings) = match prepared {
            Ok(Prepared { statement, settings }) => {
                let work = async {
                    let rows = statement::run(client, query, statement).await?;
                    if query.may_write {
                        query.confirm_lease().await;
                    }
                    Ok(rows)
                };
                (timeout_at(deadline, work).await.map_err(|_| QueryError::TimedOut)?, settings)
            }
            Err(AttemptError::Failed(error)) => (Err(error), String::new()),
            Err(stale) => {
                // The server gets no cancellation, since nothing is running.
                drop(checkout.connection.take().map(Object::take));
                return Err(stale);
            }
        };
        match rows {
            // More rows may be on their way, so the connection is discarded.
            Err(QueryError::TooLarge) => {}
            Err(QueryError::Stopped(_)) if Instant::now() >= deadline => {
                return Err(QueryError::TimedOut.into());
            }
            Ok(_) if query.may_write => {
                checkout.idle = transaction::commit(client, &settings, deadline).await?
            }
            // A read is rolled back too, so that a statement that escapes READ ONLY cannot keep its changes.
            _ => checkout.idle = transaction::roll_back(client, deadline).await,
        }
        Ok(rows?)
    }

    async fn begin(&self, client: &Object, query: &Query) -> Result<Prepared, AttemptError> {
        let settings = transaction::begin(client, query).await.map_err(AttemptError::Stale)?;
        if Object::metrics(client).recycle_count == 0 {
            let types: Vec<Type> = self.custom_types.lock().iter().cloned().collect();
            if !types.is_empty() {
                // The lookup fails if one of the types has been dropped.
                let looked_up = client.prepare_typed("SELECT", &types).await;
                looked_up.inspect_err(|_| self.custom_types.lock().clear()).map_err(AttemptError::Stale)?;
            }
        }
        let statement = params::prepare(client, query).await?;
        let types = statement.params().iter().chain(statement.columns().iter().map(|column| column.type_()));
        let mut remembered = self.custom_types.lock();
        let room = MAX_CUSTOM_TYPES.saturating_sub(remembered.len());
        remembered.extend(types.filter(|type_| Type::from_oid(type_.oid()).is_none()).take(room).cloned());
        Ok(Prepared { statement, settings })
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| !self.idle) {
            let connection = Object::take(connection);
            let transport = self.transport.clone();
            // A pooler passes a cancellation on only while its client is connected.
            tokio::spawn(async move {
                let cancel = async {
                    connection.cancel_token().cancel_query(transport).await?;
                    connection.check_connection().await
                };
                tokio::time::timeout(Duration::from_secs(2), cancel).await
            });
        }
    }
}
