//! Stores the console's sessions, so that every router recognises them. Only hashes of ids and tokens are stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillet_skill::Digest;

use crate::{
    Error, layout,
    stream::{Stream, decode, encode},
};

const FORMAT: u32 = 1;

#[derive(Clone)]
pub struct Sessions {
    stream: Stream,
}

#[derive(Serialize, Deserialize)]
struct Session {
    format: u32,
    token: Digest,
}

impl Sessions {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    pub async fn open(&self, session: Digest, token: Digest, lifetime: Duration) -> Result<(), Error> {
        self.stream
            .write(subject(session), encode(&Session { format: FORMAT, token }).ttl(lifetime))
            .await
            .map(drop)
    }

    /// Returns the hash of the token that the session was opened with.
    pub async fn token(&self, session: Digest) -> Result<Option<Digest>, Error> {
        let Some(message) = self.stream.last(&subject(session)).await? else { return Ok(None) };
        Ok(Some(decode::<Session>(&message.subject, &message.payload, FORMAT)?.token))
    }

    pub async fn close(&self, session: Digest) -> Result<(), Error> {
        self.stream.purge(subject(session)).await
    }
}

fn subject(session: Digest) -> String {
    format!("{}.{session}", layout::SESSIONS)
}
