//! Follows the replacement of the end user's tokens while a call runs.

use async_trait::async_trait;
use skillet_skill::{Name, UserToken, UserTokens};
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
