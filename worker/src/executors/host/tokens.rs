//! Where an attempt gets the end user's tokens.

use async_trait::async_trait;
use skillet_skill::{Name, UserToken, UserTokens};

#[async_trait]
pub(crate) trait TokenSource: Sync {
    /// The newest token for the credential that this worker has seen.
    fn token(&self, credential: &Name) -> Option<UserToken>;

    /// Looks for tokens that a repeat of the call has brought since.
    async fn refresh(&self) {}
}

/// A test case's tokens never change.
impl TokenSource for UserTokens {
    fn token(&self, credential: &Name) -> Option<UserToken> {
        self.get(credential).cloned()
    }
}
