//! The write log, which stops a retry from sending an earlier attempt's write again under a different key.
//!
//! A signature, a token or a formatted time changes a write's idempotency key, so the server could not recognise the
//! write as a repeat. Such a write looks exactly like the next in a series whose earlier members were skipped, and
//! no key is safe for both cases. Each write is therefore logged before it is sent, and an ambiguous write is
//! refused.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use percent_encoding::percent_decode;
use skillet_skill::Origin;
use url::{Position, Url};

use crate::denial::Denial;

/// Signatures, nonces, tokens and times of day are at least this long.
const LONG_WORD_BYTES: usize = 8;

/// Remembers a call's writes from one attempt to the next. Entries are opaque, and belong to one step.
#[async_trait]
pub trait WriteLog: Send + Sync {
    fn entries(&self, step: &str) -> Vec<String>;

    /// Returns `true` once the entry is durable, or `false` if the worker has lost its lease on the call.
    async fn add(&self, step: &str, entry: &str) -> bool;

    async fn remove(&self, step: &str, entry: &str);
}

pub(crate) struct RepeatDetector {
    log: Arc<dyn WriteLog>,
    step: String,
    arguments: String,
    argument_words: OnceLock<HashSet<u64>>,
    /// The entries of earlier attempts. A series is removed once this run repeats one of its members exactly.
    unmatched: Mutex<Vec<String>>,
}

impl RepeatDetector {
    pub fn new(log: Arc<dyn WriteLog>, step: &str, arguments: &str) -> Self {
        Self {
            unmatched: log.entries(step).into(),
            log,
            step: step.into(),
            arguments: arguments.into(),
            argument_words: OnceLock::new(),
        }
    }

    /// Refuses an ambiguous write. Otherwise returns the entry under which the write was added to the log, if it was.
    pub async fn check(
        &self,
        key: &str,
        method: &str,
        url: &Url,
        body: &[u8],
    ) -> Result<Option<String>, Denial> {
        let Some(series) = self.series(method, url, body) else { return Ok(None) };
        let entry = format!("{series}{:012x}", hash(key) >> 16);
        {
            let mut unmatched = self.unmatched.lock();
            if unmatched.contains(&entry) {
                // An exact repeat shows that the writes of this series do not vary between attempts.
                unmatched.retain(|earlier| !earlier.starts_with(&series));
            } else if unmatched.iter().any(|earlier| earlier.starts_with(&series)) {
                return Err(Denial::AmbiguousWrite(Origin::of(url)));
            }
        }
        if self.log.entries(&self.step).contains(&entry) {
            Ok(None)
        } else if self.log.add(&self.step, &entry).await {
            Ok(Some(entry))
        } else {
            // A worker that has lost its lease drops the run, so the request only has to wait.
            std::future::pending().await
        }
    }

    /// Removes the entry of a write that certainly had no effect, so that it may be sent again in any form.
    pub async fn forget(&self, entry: &str) {
        self.log.remove(&self.step, entry).await;
    }

    /// Returns an id for the series of writes that differ from this one only in long words that are not among the
    /// arguments. A write with no such word cannot vary in that way, and has no series.
    fn series(&self, method: &str, url: &Url, body: &[u8]) -> Option<String> {
        let given = self.argument_words.get_or_init(|| words(self.arguments.as_bytes()).map(hash).collect());
        // The sum ignores the order of fields.
        let mut sum = hash((method, &url[..Position::AfterPath]));
        let mut may_vary = false;
        for text in [url.query().unwrap_or_default().as_bytes(), body] {
            for word in words(&std::borrow::Cow::from(percent_decode(text))) {
                let hashed = hash(word);
                if word.len() < LONG_WORD_BYTES || given.contains(&hashed) {
                    sum = sum.wrapping_add(hashed);
                } else {
                    may_vary = true;
                }
            }
        }
        may_vary.then(|| format!("{:012x}", sum >> 16))
    }
}

/// Splits text into words. Inner punctuation is kept, so that a time, a UUID or Base64 text is one word.
fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    text.split(move |byte| !is_letter(byte) && !b"+-./:\\_".contains(byte)).filter_map(move |word| {
        Some(&word[word.iter().position(is_letter)?..=word.iter().rposition(is_letter)?])
    })
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Log(Mutex<Vec<String>>);

    #[async_trait]
    impl WriteLog for Log {
        fn entries(&self, _: &str) -> Vec<String> {
            self.0.lock().clone()
        }

        async fn add(&self, _: &str, entry: &str) -> bool {
            self.0.lock().push(entry.into());
            true
        }

        async fn remove(&self, _: &str, entry: &str) {
            self.0.lock().retain(|kept| kept != entry);
        }
    }

    /// Whether the last attempt may send all of its bodies.
    async fn sends(arguments: &str, attempts: &[&[&str]]) -> bool {
        let log = Arc::new(Log::default());
        let url = "https://shop.test/pay".parse().unwrap();
        let mut sent = true;
        for bodies in attempts {
            let repeats = RepeatDetector::new(log.clone(), "", arguments);
            sent = true;
            for body in *bodies {
                sent &= repeats.check(body, "POST", &url, body.as_bytes()).await.is_ok();
            }
        }
        sent
    }

    #[tokio::test]
    async fn a_write_that_differs_only_in_what_its_run_made_is_refused() {
        for [first, second] in [
            [r#"{"amount":5,"sign":"9f86d081884c7d65"}"#, r#"{"sign":"60303ae22b998861","amount":5}"#],
            [r#"{"amount":5,"at":"2027-01-02 08:12:34"}"#, r#"{"amount":5,"at":"2027-01-02 08:12:59"}"#],
            ["amount=5&sig=ab%2Bc%2FdefGH1jklmn%3D", "amount=5&sig=%2Fbxc1defGHijk%2Bmn%3D"],
            [
                "<xml><fee>5</fee><nonce>KwpqrTbzmA</nonce></xml>",
                "<xml><fee>5</fee><nonce>aaBqrTbzQn</nonce></xml>",
            ],
        ] {
            assert!(!sends("{}", &[&[first], &[second]]).await, "{second}");
            assert!(sends("{}", &[&[first], &[first]]).await, "{first}");
        }
    }

    #[tokio::test]
    async fn the_next_write_of_a_series_is_sent_when_something_tells_it_apart() {
        let [one, two, three] = [1, 2, 3].map(|n| format!(r#"{{"currency":"EUR","order":"order-100{n}"}}"#));
        assert!(sends(r#"{"orders": ["order-1001", "order-1002"]}"#, &[&[&one], &[&two]]).await);
        assert!(sends("{}", &[&[&one, &two], &[&two, &three]]).await);
        assert!(sends("{}", &[&[r#"{"position":1}"#], &[r#"{"position":2}"#]]).await);
        assert!(!sends("{}", &[&[&one], &[&two]]).await);
    }
}
