//! Encrypts end users' tokens for the time that they spend in a call's record. NATS never holds a key.
//!
//! Each token is encrypted with AES-256-GCM under a key of its own, which HKDF-SHA256 derives from the operator's key
//! and a random salt. So no number of calls can wear out the operator's key, as random nonces would.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce},
    hkdf::{HKDF_SHA256, Prk, Salt},
};
use skillet_engine::{Call, EncryptedToken, Record};
use skillet_skill::{Code, Digest, Name, Problem, Retry, UserToken, UserTokens};

use crate::Error;

/// This label is part of the stored format.
const PURPOSE: &str = "skillet credential key 1";
const MIN_KEY_CHARS: usize = 32;
const SALT_BYTES: usize = 32;
const ID_DIGITS: usize = 12;

/// The keys that routers and workers share. The first key encrypts, and all of them decrypt. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Keyring(Arc<[Key]>);

#[derive(derive_more::Debug)]
struct Key {
    id: String,
    #[debug(skip)]
    secret: Prk,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum KeyError {
    #[error("it holds no key")]
    Empty,
    #[error("line {0} is not a key, which is one word of at least {MIN_KEY_CHARS} random characters")]
    Malformed(usize),
    #[error("the system gave no random numbers")]
    NoRandomness,
}

impl Keyring {
    /// Reads one key from each line that is neither blank nor a `#` comment.
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let lines = text.lines().map(str::trim).zip(1..);
        let keys =
            lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(line, number)| {
                let is_a_key =
                    line.len() >= MIN_KEY_CHARS && line.bytes().all(|byte| byte.is_ascii_graphic());
                is_a_key.then(|| Key::new(line)).ok_or(KeyError::Malformed(number))
            });
        let keys: Arc<[Key]> = keys.collect::<Result<_, _>>()?;
        if keys.is_empty() { Err(KeyError::Empty) } else { Ok(Self(keys)) }
    }

    /// Makes the text of a new key.
    pub fn generate() -> Result<String, KeyError> {
        Ok(STANDARD.encode(random()?))
    }

    /// The ids of the keys, that of the one that encrypts first. An id does not reveal its key.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|key| key.id.as_str())
    }

    pub fn encrypt(&self, call: &Call, name: &Name, token: &UserToken) -> Result<EncryptedToken, KeyError> {
        let key = self.0.first().ok_or(KeyError::Empty)?;
        let salt = random()?;
        let mut bytes = token.expose().as_bytes().to_vec();
        let (cipher, nonce) = key.for_one_token(&salt);
        cipher.seal_in_place_append_tag(nonce, binding(call, name), &mut bytes).expect("a token is short");
        Ok(EncryptedToken { key: key.id.clone(), ciphertext: STANDARD.encode([&salt[..], &bytes].concat()) })
    }

    /// `None` if the key is not here, or if the token was altered or was encrypted for another call or credential.
    pub fn decrypt(&self, call: &Call, name: &Name, encrypted: &EncryptedToken) -> Option<UserToken> {
        let key = self.0.iter().find(|key| key.id == encrypted.key)?;
        let mut bytes = STANDARD.decode(&encrypted.ciphertext).ok()?;
        let (salt, sealed) = bytes.split_at_mut_checked(SALT_BYTES)?;
        let (cipher, nonce) = key.for_one_token(salt);
        let token = cipher.open_in_place(nonce, binding(call, name), sealed).ok()?;
        UserToken::parse(str::from_utf8(token).ok()?).ok()
    }

    /// Decrypts all of a call's tokens, so that a worker that cannot read one fails the call before any work starts.
    pub fn decrypt_all(&self, record: &Record) -> Result<UserTokens, Problem> {
        let decrypted = record.tokens.iter().map(|(name, stored)| {
            let token = self.decrypt(&record.call, name, stored);
            Ok((name.clone(), token.ok_or_else(|| self.undecryptable(name, &stored.key))?))
        });
        decrypted.collect()
    }

    fn undecryptable(&self, credential: &Name, key: &str) -> Problem {
        if self.ids().any(|id| id == key) {
            return Error::Damaged(format!("The token for the credential `{credential}`")).into();
        }
        let has = if self.0.is_empty() { "has no key" } else { "has only other keys" };
        let message = format!(
            "The token for the credential `{credential}` is encrypted with the key {key}, and the worker {has}."
        );
        let fix = "Have an operator start the worker with the same --credential-key-file as the routers.";
        Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::Never)
    }
}

impl Key {
    fn new(text: &str) -> Self {
        let id = Digest::of_fields([PURPOSE, "id", text]).to_string()[..ID_DIGITS].into();
        Self { id, secret: Salt::new(HKDF_SHA256, PURPOSE.as_bytes()).extract(text.as_bytes()) }
    }

    /// The derived key encrypts only once, so its nonce can be constant.
    fn for_one_token(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let info = [salt];
        let derived = self.secret.expand(&info, &AES_256_GCM).expect("HKDF can give 32 bytes");
        (LessSafeKey::new(derived.into()), Nonce::assume_unique_for_key([0; NONCE_LEN]))
    }
}

/// The acceptance tells apart two calls that had the same id, one after the other's retention.
fn binding(call: &Call, name: &Name) -> Aad<String> {
    Aad::from(format!("{} {} {name}", call.id, call.acceptance))
}

fn random() -> Result<[u8; SALT_BYTES], KeyError> {
    let mut bytes = [0; SALT_BYTES];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|_| KeyError::NoRandomness)
}

#[cfg(test)]
mod tests {
    use skillet_engine::InvocationId;

    use super::*;

    const OLD: &str = "the-key-of-the-stored-format-0123456789";
    const NEW: &str = "a-key-that-replaces-it-0123456789";

    fn stored() -> (Record, Name) {
        let record = serde_json::from_str(include_str!("../../engine/formats/record-2.json")).unwrap();
        (record, "user".parse().unwrap())
    }

    #[test]
    fn a_stored_token_is_decrypted_by_any_keyring_that_has_its_key() {
        let (record, name) = stored();
        let decrypt =
            |keys: &str| Keyring::parse(keys).unwrap().decrypt(&record.call, &name, &record.tokens[&name]);
        assert_eq!(
            decrypt(&format!("# Rotated.\r\n{NEW}\r\n\r\n {OLD}\r\n")).unwrap().expose(),
            "a-users-token"
        );
        assert_eq!(decrypt(NEW), None);
    }

    #[test]
    fn a_token_is_bound_to_its_call_and_its_credential() {
        let (Record { call, .. }, name) = stored();
        let keys = Keyring::parse(&format!("{NEW}\n{OLD}")).unwrap();
        let token = UserToken::parse("a-users-token").unwrap();
        let encrypted = keys.encrypt(&call, &name, &token).unwrap();
        assert_ne!(keys.encrypt(&call, &name, &token).unwrap(), encrypted);
        assert_eq!(Keyring::parse(NEW).unwrap().decrypt(&call, &name, &encrypted), Some(token));

        assert_eq!(keys.decrypt(&call, &"other".parse().unwrap(), &encrypted), None);
        for other in [
            Call { id: InvocationId::of("bob", "1"), ..(*call).clone() },
            Call { acceptance: "later".into(), ..(*call).clone() },
        ] {
            assert_eq!(keys.decrypt(&other, &name, &encrypted), None);
        }
        for length in [0, 8, 48, encrypted.ciphertext.len() - 4] {
            let cut =
                EncryptedToken { ciphertext: encrypted.ciphertext[..length].into(), ..encrypted.clone() };
            assert_eq!(keys.decrypt(&call, &name, &cut), None);
        }
    }

    #[test]
    fn a_weak_key_is_refused_by_its_line_and_no_key_is_shown() {
        assert_eq!(Keyring::parse("# None.\n").unwrap_err(), KeyError::Empty);
        assert_eq!(Keyring::parse(&format!("{NEW}\nsecret")).unwrap_err(), KeyError::Malformed(2));
        let key = Keyring::generate().unwrap();
        assert!(!format!("{:?}", Keyring::parse(&key).unwrap()).contains(&key));
    }
}
