//! Stores the console's sessions, so that every router recognises them. Only hashes of ids and tokens are stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillet_skill::Digest;

use crate::{Result, stream::Stream};

const FORMAT: u32 = 1;

#[derive(Clone)]
pub struct Sessions(pub(crate) Stream);

#[derive(Serialize, Deserialize)]
struct Session {
    format: u32,
    token: Digest,
}

impl Sessions {
    pub async fn open(&self, session: Digest, token: Digest, lifetime: Duration) -> Result<()> {
        self.0.put(session, &Session { format: FORMAT, token }, lifetime).await
    }

    /// Returns the hash of the token that the session was opened with.
    pub async fn token(&self, session: Digest) -> Result<Option<Digest>> {
        Ok(self.0.get(session, FORMAT).await?.map(|Session { token, .. }| token))
    }

    pub async fn close(&self, session: Digest) -> Result<()> {
        self.0.purge(session).await
    }
}
