//! Console sessions: the part of the API that a router offers only inside its own process.

use tonic::Status;

/// Signs the console's visitors in and out. The router implements this, because it stores the sessions.
#[tonic::async_trait]
pub trait Sessions: Send + Sync {
    /// Opens a session that acts with the rights of `token`.
    async fn open(&self, token: &str) -> Result<SessionId, Status>;
    async fn close(&self, session: &SessionId) -> Result<(), Status>;
    async fn rights(&self, session: &SessionId) -> Result<Rights, Status>;
}

/// What a session may list or read, so that the console offers no link that would be refused.
#[derive(Clone, Copy)]
pub struct Rights {
    pub tickets: bool,
    pub calls: bool,
    pub skills: bool,
    pub keys: bool,
}

impl Rights {
    pub const ALL: Self = Self { tickets: true, calls: true, skills: true, keys: true };
}

/// Authenticates a request in place of a token. It travels as a request extension, which no client on the network can set.
#[derive(Clone)]
pub struct SessionId(pub String);
