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
use scopeguard::ScopeGuard;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::{Statement, types::Type};

use self::{errors::stale, transport::Transport};
use crate::{Query, QueryError, Result, query::Rows};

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

impl Server {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let (config, transport) = connect::configure(url)?;
        let manager = Manager::from_connect(config, transport.clone(), ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(MAX_CONNECTIONS).build()?;
        Ok(Self { pool, transport, custom_types: Mutex::default() })
    }

    pub async fn run(&self, query: &Query) -> Result<Rows> {
        if text::is_session_statement(&query.sql) {
            return Err(QueryError::session_statement());
        }
        let deadline = Instant::now() + query.timeout;
        // Every pooled connection may be stale, as after a restart of the server.
        let retries = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(MAX_CONNECTIONS + 1);
        let attempts = (|| self.attempt(query, deadline)).retry(retries);
        attempts.when(|error| matches!(error, QueryError::Stale(_))).await
    }

    async fn attempt(&self, query: &Query, deadline: Instant) -> Result<Rows> {
        let unavailable =
            |error| QueryError::Unavailable(anyhow::Error::from(error).root_cause().to_string());
        let client = timeout_at(deadline, self.pool.get()).await?.map_err(unavailable)?;
        // The connection goes back to the pool only if its transaction has ended.
        let client = scopeguard::guard(client, |client| self.cancel_and_close(client));
        let (rows, settings) = match timeout_at(deadline, self.begin(&client, query)).await? {
            Ok((statement, settings)) => {
                (timeout_at(deadline, statement::run(&client, query, statement)).await?, settings)
            }
            Err(stale @ QueryError::Stale(_)) => {
                // The server gets no cancellation, since nothing is running.
                drop(Object::take(ScopeGuard::into_inner(client)));
                return Err(stale);
            }
            Err(error) => (Err(error), String::new()),
        };
        let is_idle = match rows {
            // More rows may be on their way, so the connection is discarded.
            Err(QueryError::TooLarge) => false,
            Err(QueryError::Stopped(_)) if Instant::now() >= deadline => return Err(QueryError::TimedOut),
            Ok(_) if query.may_write => {
                if let Some(lease) = &query.lease {
                    timeout_at(deadline, lease.confirm()).await?;
                }
                transaction::commit(&client, &settings, deadline).await?
            }
            // A read is rolled back too, so that a statement that escapes READ ONLY cannot keep its changes.
            _ => transaction::roll_back(&client, deadline).await,
        };
        if is_idle {
            drop(ScopeGuard::into_inner(client));
        }
        rows
    }

    /// Returns the prepared statement, and the SQL that restores the session's settings.
    async fn begin(&self, client: &Object, query: &Query) -> Result<(Statement, String)> {
        let settings = transaction::begin(client, query).await.map_err(stale)?;
        if Object::metrics(client).recycle_count == 0 {
            let types: Vec<Type> = self.custom_types.lock().iter().cloned().collect();
            if !types.is_empty() {
                // The lookup fails if one of the types has been dropped.
                let looked_up = client.prepare_typed("SELECT", &types).await;
                looked_up.inspect_err(|_| self.custom_types.lock().clear()).map_err(stale)?;
            }
        }
        let statement = params::prepare(client, query).await?;
        let types = statement.params().iter().chain(statement.columns().iter().map(|column| column.type_()));
        let mut remembered = self.custom_types.lock();
        let room = MAX_CUSTOM_TYPES.saturating_sub(remembered.len());
        remembered.extend(types.filter(|type_| Type::from_oid(type_.oid()).is_none()).take(room).cloned());
        Ok((statement, settings))
    }

    fn cancel_and_close(&self, client: Object) {
        let client = Object::take(client);
        let transport = self.transport.clone();
        // A pooler passes a cancellation on only while its client is connected.
        tokio::spawn(async move {
            let cancel = async {
                client.cancel_token().cancel_query(transport).await?;
                client.check_connection().await
            };
            tokio::time::timeout(Duration::from_secs(2), cancel).await
        });
    }
}
