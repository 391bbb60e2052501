//! An end user's token as a record holds it. `skillet_store::Keyring` encrypts and decrypts it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skillet_skill::Name;

/// Tokens by the name of their credential.
pub type EncryptedTokens = BTreeMap<Name, EncryptedToken>;

#[derive(Clone, PartialEq, Serialize, Deserialize, derive_more::Debug)]
pub struct EncryptedToken {
    /// The id of the key that decrypts the token.
    pub key: String,
    /// In Base64.
    #[debug(skip)]
    pub ciphertext: String,
}
