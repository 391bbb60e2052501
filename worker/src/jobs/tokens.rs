//! Decrypts the end user's tokens of a call, and follows their replacement while the call runs.

use async_trait::async_trait;
use skillet_engine::Record;
use skillet_skill::{Code, Name, Problem, Retry, UserToken, UserTokens};
use skillet_store::Keyring;

use super::claimed::ClaimedCall;
use crate::executors::TokenSource;

pub(super) struct CallTokens<'a> {
    pub claimed: &'a ClaimedCall,
    pub keyring: &'a Keyring,
    /// The tokens with which the attempt was admitted. They stay in use if this worker lacks the key of a newer one.
    pub admitted: &'a UserTokens,
}

#[async_trait]
impl TokenSource for CallTokens<'_> {
    fn token(&self, credential: &Name) -> Option<UserToken> {
        let stored = self.claimed.encrypted_token(credential);
        let newest = stored.and_then(|stored| self.keyring.decrypt(&self.claimed.call, credential, &stored));
        newest.or_else(|| self.admitted.get(credential).cloned())
    }

    async fn refresh(&self) {
        self.claimed.read_again().await;
    }
}

/// Decrypts all of a call's tokens, so that a call that lacks one fails before any of its work starts.
pub(super) fn decrypt_all(keyring: &Keyring, record: &Record) -> Result<UserTokens, Problem> {
    let decrypted = record.tokens.iter().map(|(name, stored)| {
        let token = keyring.decrypt(&record.call, name, stored);
        Ok((name.clone(), token.ok_or_else(|| undecryptable(keyring, name, &stored.key))?))
    });
    decrypted.collect()
}

fn undecryptable(keyring: &Keyring, credential: &Name, key: &str) -> Problem {
    if keyring.ids().any(|id| id == key) {
        let message = format!("The stored token for the credential `{credential}` is damaged.");
        return Problem::new(
            Code::DATA_UNREADABLE,
            message,
            "Have an operator check the JetStream storage.",
            Retry::Never,
        );
    }
    let has = if keyring.ids().next().is_some() { "has only other keys" } else { "has no key" };
    let message = format!(
        "The token for the credential `{credential}` is encrypted with the key {key}, and the worker {has}."
    );
    let fix = "Have an operator start the worker with the same --credential-key-file as the routers.";
    Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::Never)
}
