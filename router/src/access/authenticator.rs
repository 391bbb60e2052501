//! Identifies the caller of a request, by a bearer token or by a console session.
//!
//! A browser sends its cookies to every port of a host, so the console's cookie holds no token. It holds a session id,
//! which only the console accepts, and only until the user signs out or the session expires.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use skillet_skill::{Code, Digest, Problem, Retry};
use skillet_store::{Error, Sessions};
use tokio::time::{Instant, timeout};

use super::{Access, Caller, new_token, tokens::unauthenticated};

const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a session that was in use stays valid while NATS does not answer.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);
const MAX_CACHED_SESSIONS: usize = 10_000;

pub(crate) struct Authenticator {
    pub access: Access,
    sessions: Sessions,
    /// Sessions by the hash of their id. The cache is read only during an outage.
    cache: Mutex<HashMap<Digest, CachedSession>>,
}

struct CachedSession {
    token_hash: Digest,
    confirmed_at: Instant,
}

impl Authenticator {
    pub fn new(access: Access, sessions: Sessions) -> Self {
        Self { access, sessions, cache: Mutex::default() }
    }

    /// `authorization` is the value of that header. A session takes precedence over it.
    pub async fn authenticate(
        &self,
        session_id: Option<&str>,
        authorization: Option<&str>,
    ) -> Result<Arc<Caller>, Problem> {
        match session_id.filter(|_| !self.access.is_open()) {
            // Boxed, so that the future of every request does not carry the room for the lookup.
            Some(id) => self.access.by_token_hash(Box::pin(self.token_hash(id)).await?),
            None => self.access.by_header(authorization),
        }
    }

    /// Opens a session for the holder of `token`, and returns its id.
    pub async fn sign_in(&self, token: &str) -> Result<String, Problem> {
        let (secret, _) = new_token().map_err(|error| {
            Problem::new(Code::UNAVAILABLE, error.to_string(), "Sign in again.", Retry::SameId)
        })?;
        let id = secret.replacen("skl_", "ses_", 1);
        self.sessions.open(Digest::of(id.as_bytes()), Digest::of(token.as_bytes()), SESSION_LIFETIME).await?;
        Ok(id)
    }

    pub async fn sign_out(&self, session_id: &str) -> Result<(), Problem> {
        let session = Digest::of(session_id.as_bytes());
        self.cache.lock().remove(&session);
        Ok(self.sessions.close(session).await?)
    }

    /// Returns the hash of the token that the session was opened with.
    async fn token_hash(&self, session_id: &str) -> Result<Digest, Problem> {
        let session = Digest::of(session_id.as_bytes());
        let stored = timeout(LOOKUP_TIMEOUT, self.sessions.token(session)).await;
        let mut cache = self.cache.lock();
        match stored.unwrap_or_else(|_| Err(Error::Unavailable("timed out".into()))) {
            Ok(Some(token_hash)) => {
                if cache.len() >= MAX_CACHED_SESSIONS {
                    cache.clear();
                }
                cache.insert(session, CachedSession { token_hash, confirmed_at: Instant::now() });
                Ok(token_hash)
            }
            Ok(None) => {
                cache.remove(&session);
                Err(unauthenticated("The session has ended.", "Sign in again."))
            }
            Err(outage) => {
                let recent = cache.get(&session).filter(|it| it.confirmed_at.elapsed() < OUTAGE_GRACE);
                recent.map(|it| it.token_hash).ok_or_else(|| outage.into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use skillet_store::Store;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_session_ends_when_its_user_signs_out_or_its_lifetime_is_over() {
        let authenticator = Authenticator::new(Access::open(), Store::in_memory().sessions);
        let signed_out = authenticator.sign_in("secret").await.unwrap();
        let idle = authenticator.sign_in("secret").await.unwrap();
        authenticator.sign_out(&signed_out).await.unwrap();
        assert_eq!(authenticator.token_hash(&signed_out).await.unwrap_err().code, Code::UNAUTHENTICATED);
        assert_eq!(authenticator.token_hash(&idle).await, Ok(Digest::of(b"secret")));

        tokio::time::advance(SESSION_LIFETIME + Duration::from_secs(60)).await;
        assert_eq!(authenticator.token_hash(&idle).await.unwrap_err().code, Code::UNAUTHENTICATED);
    }
}
