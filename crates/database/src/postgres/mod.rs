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

use deadpool_postgres::{Manager, ManagerConfig, Object, Pool};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::{Statement, types::Type};

use self::{
    errors::{NotBegun, words},
    transport::Transport,
};
use crate::{Fault, Query, rows::Rows};

const CONNECTIONS: usize = 8;
const REMEMBERED_TYPES: usize = 64;

pub(crate) struct Server {
    pool: Pool,
    transport: Transport,
    /// The driver looks up types such as enums with prepared statements, which last for one transaction here.
    /// A connection that meets a new type later is replaced, and each new one first looks up all of these.
    custom_types: Mutex<HashSet<Type>>,
}

/// A connection that goes back to the pool only if its transaction has ended.
struct Checkout {
    connection: Option<Object>,
    transport: Transport,
    idle: bool,
}

struct Begun {
    statement: Statement,
    /// SQL that brings back the session's settings.
    settings: String,
}

impl Server {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let (config, connector) = connect::configure(url)?;
        let transport = connector.transport.clone();
        let manager = Manager::from_connect(config, connector, ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(CONNECTIONS).build()?;
        Ok(Self { pool, transport, custom_types: Mutex::default() })
    }

    pub async fn run(&self, query: &Query) -> Result<Rows, Fault> {
        if text::is_for_the_session(&query.sql) {
            return Err(Fault::session_statement());
        }
        let until = Instant::now() + query.timeout;
        let mut stale = 0;
        loop {
            let connection = timeout_at(until, self.pool.get()).await.map_err(|_| Fault::TimedOut)?;
            let connection = connection
                .map_err(|error| Fault::Unavailable(anyhow::Error::from(error).root_cause().to_string()))?;
            let mut checkout = Checkout { connection: None, transport: self.transport.clone(), idle: false };
            let client = checkout.connection.insert(connection);
            let begun = timeout_at(until, self.begin(client, query)).await.map_err(|_| Fault::TimedOut)?;
            let (rows, settings) = match begun {
                Ok(Begun { statement, settings }) => {
                    let work = async {
                        let rows = statement::run(client, query, statement).await?;
                        if query.may_write {
                            query.confirm_lease().await;
                        }
                        Ok(rows)
                    };
                    (timeout_at(until, work).await.map_err(|_| Fault::TimedOut)?, settings)
                }
                Err(NotBegun::Refused(fault)) => (Err(fault), String::new()),
                Err(NotBegun::Stale(error)) if stale > CONNECTIONS => {
                    return Err(Fault::Unavailable(words(&error)));
                }
                Err(NotBegun::Stale(_)) => {
                    stale += 1;
                    // The server gets no cancellation, since nothing is running.
                    drop(checkout.connection.take().map(Object::take));
                    continue;
                }
            };
            match rows {
                // More rows may be on their way, so the connection is given up.
                Err(Fault::TooLarge) => {}
                Err(Fault::Stopped(_)) if Instant::now() >= until => return Err(Fault::TimedOut),
                Ok(_) if query.may_write => {
                    checkout.idle = transaction::commit(client, &settings, until).await?
                }
                // A read is rolled back too, so that no trick for leaving READ ONLY can keep its work.
                _ => checkout.idle = transaction::roll_back(client, until).await,
            }
            return rows;
        }
    }

    async fn begin(&self, client: &Object, query: &Query) -> Result<Begun, NotBegun> {
        let settings = transaction::begin(client, query).await.map_err(NotBegun::Stale)?;
        if Object::metrics(client).recycle_count == 0 {
            let types: Vec<Type> = self.custom_types.lock().iter().cloned().collect();
            if !types.is_empty() {
                // This fails if one of the types has been dropped.
                let looked_up = client.prepare_typed("SELECT", &types).await;
                looked_up.inspect_err(|_| self.custom_types.lock().clear()).map_err(NotBegun::Stale)?;
            }
        }
        let statement = params::prepare(client, query).await?;
        let types = statement.params().iter().chain(statement.columns().iter().map(|column| column.type_()));
        let mut remembered = self.custom_types.lock();
        let room = REMEMBERED_TYPES.saturating_sub(remembered.len());
        remembered.extend(types.filter(|type_| Type::from_oid(type_.oid()).is_none()).take(room).cloned());
        Ok(Begun { statement, settings })
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| !self.idle) {
            let (connection, transport) = (Object::take(connection), self.transport.clone());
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
