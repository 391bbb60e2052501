//! Identifies the caller of a request, by a bearer token or by a console session.
//!
//! A browser sends its cookies to every port of a host, so the console's cookie holds no token. It holds a session id,
//! which only the console accepts, and only until the user signs out or the session expires.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use itertools::Itertools;
use parking_lot::Mutex;
use skillet_skill::{Code, Digest, Problem, Retry};
use skillet_store::{Error, Sessions};
use tokio::time::{Instant, timeout};

use super::{
    ANONYMOUS, Caller,
    file::{self, CallersByToken, HASH_PREFIX},
    reloading::Reloading,
};

const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a session that was in use stays valid while NATS does not answer.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);
const MAX_CACHED_SESSIONS: usize = 10_000;

/// The callers that a router lets in.
pub struct Access(Callers);

enum Callers {
    Anyone(Arc<Caller>),
    Listed(Reloading<CallersByToken>),
}

impl Access {
    /// Treats every request as one of [`ANONYMOUS`], who may do everything.
    pub fn open() -> Self {
        Self(Callers::Anyone(Caller::unrestricted(ANONYMOUS).into()))
    }

    /// Reads a file of callers, and reloads it whenever it changes.
    pub fn from_file(path: PathBuf) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let parse = move |contents: &[Vec<u8>]| file::parse(&contents[0]).with_context(|| name.clone());
        let fallback = |good: &Arc<_>, contents: &[Vec<u8>]| Arc::new(file::still_listed(good, &contents[0]));
        Ok(Self(Callers::Listed(Reloading::start("callers", vec![path], parse, fallback)?)))
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.0, Callers::Anyone(_))
    }

    /// Returns the name of each caller that has a token.
    pub(crate) fn names(&self) -> Vec<String> {
        let Callers::Listed(callers) = &self.0 else { return vec![ANONYMOUS.into()] };
        callers.get().values().map(|caller| caller.name.clone()).sorted().dedup().collect()
    }
}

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
        let callers = match &self.access.0 {
            Callers::Anyone(anonymous) => return Ok(anonymous.clone()),
            Callers::Listed(callers) => callers,
        };
        // Only hashes are compared, so the time that a lookup takes reveals nothing about a token.
        let hash = match session_id {
            // Boxed, so that the future of every request does not carry the room for the lookup.
            Some(id) => Box::pin(self.token_hash(id)).await?,
            None => Digest::of(bearer_token(authorization)?.as_bytes()),
        };
        let fix = "Ask an operator for a new one.";
        let caller = callers.get().get(&hash).cloned();
        caller.ok_or_else(|| unauthenticated("The token is unknown, or was revoked.", fix))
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

/// Returns a new token, and its hash as the file of callers lists it. The token is random, so a fast hash is enough.
pub fn new_token() -> anyhow::Result<(String, String)> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| anyhow!("the system gave no randomness: {error}"))?;
    let token = format!("skl_{}", URL_SAFE_NO_PAD.encode(secret));
    let hash = format!("{HASH_PREFIX}{}", Digest::of(token.as_bytes()));
    Ok((token, hash))
}

fn bearer_token(authorization: Option<&str>) -> Result<&str, Problem> {
    let fix =
        "Send the header `authorization: Bearer TOKEN`; on the command line, set SKILLET_TOKEN or --token.";
    match authorization.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ if authorization.is_some() => {
            Err(unauthenticated("The request has no token after the word `Bearer`.", fix))
        }
        _ => Err(unauthenticated("The request has no token.", fix)),
    }
}

fn unauthenticated(message: &str, fix: &str) -> Problem {
    Problem::new(Code::UNAUTHENTICATED, message, fix, Retry::Never)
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
