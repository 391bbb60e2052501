//! Bearer tokens: making one, and finding the caller that holds one.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use skillet_skill::{Code, Digest, Problem, Retry};

use super::{
    ANONYMOUS, Caller,
    file::{self, CallersByToken, HASH_PREFIX},
    reloading::Reloading,
};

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
        Ok(Self(Callers::Listed(Reloading::with_fallback("callers", vec![path], parse, fallback)?)))
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.0, Callers::Anyone(_))
    }

    /// Returns the name of each caller that has a token.
    pub(crate) fn names(&self) -> BTreeSet<String> {
        match &self.0 {
            Callers::Anyone(anonymous) => [anonymous.name.clone()].into(),
            Callers::Listed(callers) => callers.get().values().map(|caller| caller.name.clone()).collect(),
        }
    }

    /// Finds the caller by the value of a request's `authorization` header.
    pub(super) fn by_header(&self, authorization: Option<&str>) -> Result<Arc<Caller>, Problem> {
        if let Callers::Anyone(anonymous) = &self.0 {
            return Ok(anonymous.clone());
        }
        let token = authorization.and_then(|value| value.split_once(' '));
        let (_, token) = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
            unauthenticated(
                "The request has no token.",
                "Send the header `authorization: Bearer TOKEN`; on the command line, set SKILLET_TOKEN or --token.",
            )
        })?;
        // Only hashes are compared, so the time that a lookup takes reveals nothing about a token.
        self.by_token_hash(Digest::of(token.trim().as_bytes()))
    }

    pub(super) fn by_token_hash(&self, hash: Digest) -> Result<Arc<Caller>, Problem> {
        let caller = match &self.0 {
            Callers::Anyone(anonymous) => Some(anonymous.clone()),
            Callers::Listed(callers) => callers.get().get(&hash).cloned(),
        };
        caller.ok_or_else(|| {
            unauthenticated("The token is unknown, or was revoked.", "Ask an operator for a new one.")
        })
    }
}

/// Returns a new token, and its hash as the file of callers lists it. The token is random, so a fast hash is enough.
pub fn new_token() -> anyhow::Result<(String, String)> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)
        .map_err(|error| anyhow::anyhow!("the system gave no randomness: {error}"))?;
    let token = format!("skl_{}", URL_SAFE_NO_PAD.encode(secret));
    let hash = format!("{HASH_PREFIX}{}", Digest::of(token.as_bytes()));
    Ok((token, hash))
}

pub(super) fn unauthenticated(message: &str, fix: &str) -> Problem {
    Problem::new(Code::UNAUTHENTICATED, message, fix, Retry::Never)
}
