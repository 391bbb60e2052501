//! What a visitor shows to the API: a token while signing in, and from then on a session.

use skillet_proto::Bearer;
use tonic::{Request, Status, service::Interceptor};

/// Keeps the sessions. The router does, since it has the storage and knows the callers.
#[tonic::async_trait]
pub trait Sessions: Send + Sync {
    async fn open(&self, token: &str) -> Result<SessionId, Status>;
    async fn close(&self, session: &SessionId) -> Result<(), Status>;
}

/// Goes to the API as an extension of the request, which no client on the network can set.
#[derive(Clone)]
pub struct SessionId(pub String);

#[derive(Clone)]
pub(crate) enum Credential {
    None,
    Token(Bearer),
    Session(SessionId),
}

impl Interceptor for Credential {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        match self {
            Self::None => {}
            Self::Token(bearer) => return bearer.call(request),
            Self::Session(id) => drop(request.extensions_mut().insert(id.clone())),
        }
        Ok(request)
    }
}
