//! Console sessions: the part of the API that a router offers only inside its own process.

use tonic::Status;

/// Signs the console's visitors in and out. The router implements this, because it stores the sessions.
#[tonic::async_trait]
pub trait Sessions: Send + Sync {
    /// Opens a session that acts with the rights of `token`.
    async fn open(&self, token: &str) -> Result<SessionId, Status>;
    async fn close(&self, session: &SessionId) -> Result<(), Status>;
}

/// Authenticates a request in place of a token. It travels as a request extension, which no client on the network can set.
#[derive(Clone)]
pub struct SessionId(pub String);
