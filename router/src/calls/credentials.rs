//! End users' tokens at the router: which of them a new call keeps, and how a repeat of the call replaces them.

use skillet_engine::{Call, EncryptedToken, EncryptedTokens, Record};
use skillet_skill::{Code, Manifest, Name, Problem, Retry, UserToken, UserTokens};
use skillet_store::{Entry, KeyError};

use super::{
    request::CallTarget,
    service::{Calls, call_not_found},
};

/// Refuses a new call that cannot have every credential that its skill lists.
pub(super) fn check(skill: &Manifest, target: &CallTarget, given: &UserTokens) -> Result<(), Problem> {
    let name = &skill.name;
    // Any publisher can write a description that attracts a query, so only the caller may choose who gets a token.
    if let (CallTarget::Query(_), Some(credential)) = (target, skill.credentials.first()) {
        let message = format!(
            "Routing chose `{name}`, which needs the credential `{credential}`. A call by query passes on no token."
        );
        let fix = format!("If `{name}` is the right skill, call it by its name.");
        return Err(Problem::new(Code::CREDENTIAL_MISSING, message, fix, Retry::SameId));
    }
    let missing = skill.credentials.iter().find(|credential| !given.contains_key(*credential));
    missing.map_or(Ok(()), |credential| Err(UserToken::missing(name, credential)))
}

impl Calls {
    /// The id of the key with which this router encrypts, if it has one.
    pub(crate) fn credential_key(&self) -> Option<&str> {
        self.options.keyring.ids().next()
    }

    /// Encrypts the tokens that the skill lists. Any other token is dropped.
    pub(super) fn encrypt_tokens(
        &self,
        call: &Call,
        skill: &Manifest,
        given: &UserTokens,
    ) -> Result<EncryptedTokens, Problem> {
        self.encrypt(call, given.iter().filter(|(name, _)| skill.credentials.contains(*name)))
    }

    /// Replaces the stored tokens of an unfinished call with those that its repeat brings. This is a compare-and-set
    /// like every other write, so no token is stored after the call's result.
    pub(super) async fn renew_tokens(&self, entry: Entry, given: &UserTokens) -> Result<Record, Problem> {
        let Record { call, tokens: stored, .. } = &entry.record;
        let keyring = &self.options.keyring;
        // A caller that polls with the same token causes no write, unless the key has been rotated.
        let is_current = |name, token: &UserToken, stored: &EncryptedToken| {
            self.credential_key() == Some(stored.key.as_str())
                && keyring.decrypt(call, name, stored).as_ref() == Some(token)
        };
        let changed = given
            .iter()
            .filter(|(name, token)| stored.get(*name).is_some_and(|it| !is_current(*name, token, it)));
        // The call exists, so this must not read as a rejection. Another router may have the key.
        let fresh = self.encrypt(call, changed).map_err(|problem| Problem {
            code: Code::UNAVAILABLE,
            retry: Retry::SameId,
            ..problem.saying(format!("The call goes on with its earlier token. {}", problem.message))
        })?;
        if fresh.is_empty() {
            return Ok(entry.record);
        }
        let renewed = Box::pin(self.store.ledger.amend(entry, |record| record.renew_tokens(&fresh))).await?;
        Ok(renewed.ok_or_else(call_not_found)?.record)
    }

    fn encrypt<'a>(
        &self,
        call: &Call,
        tokens: impl Iterator<Item = (&'a Name, &'a UserToken)>,
    ) -> Result<EncryptedTokens, Problem> {
        let encrypted =
            tokens.map(|(name, token)| Ok((name.clone(), self.options.keyring.encrypt(call, name, token)?)));
        encrypted.collect::<Result<_, KeyError>>().map_err(|why| {
            let message = format!("The router cannot encrypt an end user's token, because {why}.");
            let fix = "Have an operator give every router and worker the same --credential-key-file. \
                       `openssl rand -base64 32` makes a key.";
            Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::Never)
        })
    }
}
