//! Sign-ins to the console. A browser sends its cookie to every port of a host, so the cookie holds no token: only
//! an id that the console alone takes, until it is signed out or runs out.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use skillet_skill::{Code, Digest, Problem, Retry};
use skillet_store::Error;
use tokio::time::{Instant, timeout};

use super::new_token;

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);
/// Someone who was at work when NATS stopped answering stays signed in for this long.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);
const MOST_REMEMBERED: usize = 10_000;

pub(crate) struct Sessions {
    stored: skillet_store::Sessions,
    /// The hash of each session's token, and when NATS last confirmed it.
    remembered: Mutex<HashMap<Digest, (Digest, Instant)>>,
}

impl Sessions {
    pub fn new(stored: skillet_store::Sessions) -> Self {
        Self { stored, remembered: Mutex::default() }
    }

    /// Returns the new session's id.
    pub async fn open(&self, token: &str) -> Result<String, Problem> {
        let (secret, _) = new_token().map_err(|error| {
            Problem::new(Code::UNAVAILABLE, error.to_string(), "Sign in again.", Retry::SameId)
        })?;
        let id = secret.replacen("skl_", "ses_", 1);
        self.stored.open(Digest::of(id.as_bytes()), Digest::of(token.as_bytes()), LIFETIME).await?;
        Ok(id)
    }

    /// The hash of the token that the session was opened with.
    pub async fn token(&self, id: &str) -> Result<Digest, Problem> {
        let session = Digest::of(id.as_bytes());
        let looked_up = timeout(LOOKUP_TIMEOUT, self.stored.token(session)).await;
        let mut remembered = self.remembered.lock();
        match looked_up.unwrap_or_else(|_| Err(Error::Unavailable("timed out".into()))) {
            Ok(Some(token)) => {
                if remembered.len() >= MOST_REMEMBERED {
                    remembered.clear();
                }
                remembered.insert(session, (token, Instant::now()));
                Ok(token)
            }
            Ok(None) => {
                remembered.remove(&session);
                Err(Problem::new(
                    Code::UNAUTHENTICATED,
                    "The session has ended.",
                    "Sign in again.",
                    Retry::Never,
                ))
            }
            Err(outage) => {
                let recent = remembered.get(&session).filter(|(_, seen)| seen.elapsed() < OUTAGE_GRACE);
                recent.map(|(token, _)| *token).ok_or_else(|| outage.into())
            }
        }
    }

    pub async fn close(&self, id: &str) -> Result<(), Problem> {
        let session = Digest::of(id.as_bytes());
        self.remembered.lock().remove(&session);
        Ok(self.stored.close(session).await?)
    }
}
