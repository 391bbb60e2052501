//! Removes secrets from a skill's output and logs, in the encodings that programs usually give them. This guards
//! against accidents only: a skill that wants to leak a secret can always disguise it.

use std::{iter::repeat, ops::RangeInclusive};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};
use itertools::Itertools;
use memchr::memmem;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{
    Failure, SecretName, escapes, json,
    text::{NOT_UNRESERVED, clip},
};

/// A shorter secret would match all over ordinary text.
const SECRET_BYTES: RangeInclusive<usize> = 4..=65_536;
const QUOTED_CHARS: usize = 1000;

#[derive(Default)]
pub struct Redactor {
    finder: Option<AhoCorasick>,
    spellings: Vec<String>,
    labels: Vec<String>,
}

impl Redactor {
    /// How much of a server's text [`Self::quote`] reads. It is far more than is quoted, so no cut through a secret shows.
    pub const READ_BYTES: usize = 128 << 10;

    pub fn check(name: &SecretName, value: &str) -> Result<(), String> {
        if SECRET_BYTES.contains(&value.trim().len()) {
            return Ok(());
        }
        let (name, least, most) = (name.as_str(), SECRET_BYTES.start(), SECRET_BYTES.end());
        Err(format!("the secret {name} must be {least} to {most} bytes, to be kept out of results"))
    }

    /// Takes names and values, and skips a value that [`Redactor::check`] would refuse. Pass only the secrets that the
    /// skill holds, because a skill could learn any other secret by seeing which of its guesses are redacted.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let usable = secrets.into_iter().filter(|(_, value)| SECRET_BYTES.contains(&value.trim().len()));
        let labelled = usable.flat_map(|(name, value)| {
            spellings(value.trim()).into_iter().zip(repeat(format!("[secret {name}]")))
        });
        let (spellings, labels): (Vec<_>, Vec<_>) = labelled.unzip();
        let finder = (!spellings.is_empty()).then(|| {
            let mut builder = AhoCorasick::builder();
            // This kind of automaton is the quickest to build, and one is built for each run.
            builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::NoncontiguousNFA));
            builder.build(&spellings).expect("checked secrets are far below its limits")
        });
        Self { finder, spellings, labels }
    }

    pub fn text(&self, text: &str) -> String {
        let Some(finder) = &self.finder else { return text.into() };
        let text = finder.replace_all(text, &self.labels);
        match self.without_escaped(text.as_bytes()) {
            Some(redacted) => String::from_utf8_lossy(&redacted).into_owned(),
            None => text,
        }
    }

    /// Redacts JSON value by value, since JSON has many ways to escape one text.
    pub fn output(&self, output: Vec<u8>) -> Vec<u8> {
        let Some(finder) = &self.finder else { return output };
        // Every other escape is among the spellings, so most outputs need no parsing.
        let has_rare_escape = [b"\\u", b"\\/"].iter().any(|escape| memmem::find(&output, *escape).is_some());
        let has_escaped_secret = || escapes::unescape(&output).is_some_and(|plain| finder.is_match(&plain));
        if !has_rare_escape && !finder.is_match(&output) && !has_escaped_secret() {
            return output;
        }
        match json::parse(&output) {
            Ok(value) => self.value(value).to_string().into_bytes(),
            Err(_) => {
                let redacted = finder.replace_all_bytes(&output, &self.labels);
                self.without_escaped(&redacted).unwrap_or(redacted)
            }
        }
    }

    /// Makes what a server said fit for a problem or a log: one short line, without secrets.
    pub fn quote(&self, said: &str) -> String {
        let redacted = self.output(said[..said.floor_char_boundary(Self::READ_BYTES)].into());
        let line = String::from_utf8_lossy(&redacted).split_whitespace().join(" ");
        clip(&line, QUOTED_CHARS).replace(char::is_control, " ")
    }

    /// Adds what a server said, if anything, to a failure's message.
    pub fn quoting(&self, failure: Failure, said: &str) -> Failure {
        let said = self.quote(said);
        if said.is_empty() {
            return failure;
        }
        let message = format!("{} It said: {said}", failure.problem.message);
        Failure { problem: failure.problem.saying(message), ..failure }
    }

    /// Trims the text on both sides of a gap, so that no piece remains of a secret that the gap cut through.
    pub fn around_gap<'t>(&self, before: &'t [u8], after: &'t [u8]) -> (&'t [u8], &'t [u8]) {
        let halves = || {
            let spellings = self.spellings.iter().map(String::as_bytes);
            spellings.flat_map(|whole| (1..whole.len()).map(|at| whole.split_at(at)))
        };
        let start = halves().filter(|(start, _)| before.ends_with(start)).map(|(start, _)| start.len()).max();
        let end = halves().filter(|(_, end)| after.starts_with(end)).map(|(_, end)| end.len()).max();
        (&before[..before.len() - start.unwrap_or(0)], &after[end.unwrap_or(0)..])
    }

    /// Replaces the secrets of which any characters are escaped. `None` if the text has no escapes.
    fn without_escaped(&self, text: &[u8]) -> Option<Vec<u8>> {
        let plain = escapes::unescape(text)?;
        let mut original = escapes::original_offsets(text);
        let mut redacted = Vec::new();
        let mut copied = 0;
        for found in self.finder.as_ref()?.find_iter(&plain) {
            redacted.extend_from_slice(&text[copied..original(found.start())]);
            redacted.extend_from_slice(self.labels[found.pattern().as_usize()].as_bytes());
            copied = original(found.end());
        }
        redacted.extend_from_slice(&text[copied..]);
        Some(redacted)
    }

    fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) => match self.text(number.as_str()) {
                hidden if hidden != number.as_str() => hidden.into(),
                _ => number.into(),
            },
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => {
                map.into_iter().map(|(key, item)| (self.text(&key), self.value(item))).collect()
            }
            other => other,
        }
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let quoted = Value::from(secret).to_string();
    let mut spellings = vec![
        secret.into(),
        quoted[1..quoted.len() - 1].into(),
        utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
        utf8_percent_encode(secret, NOT_UNRESERVED).to_string(),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        // A form has `+` for a space, whichever other characters it escapes.
        secret.replace(' ', "+"),
    ];
    // Inside a longer text, such as Basic authentication's, Base64 encodes the secret in one of three ways.
    for whole_groups in (0..3).map(|skipped| &secret.as_bytes()[skipped..]) {
        let whole_groups = &whole_groups[..whole_groups.len() / 3 * 3];
        spellings.extend([STANDARD_NO_PAD.encode(whole_groups), URL_SAFE_NO_PAD.encode(whole_groups)]);
    }
    spellings.retain(|spelling| spelling.len() >= secret.len().min(8));
    spellings.sort_unstable();
    spellings.dedup();
    spellings
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "pä55/w0rd+\"x\" 0123456789";

    fn redactor(secret: &str) -> Redactor {
        Redactor::new([("KEY", secret)])
    }

    #[test]
    fn a_secret_is_found_however_it_was_encoded() {
        let redactor = redactor(SECRET);
        assert_eq!(redactor.text(&format!("{SECRET:?}")), "\"[secret KEY]\"");
        assert_eq!(redactor.text("?k=p%C3%A455%2Fw0rd%2B%22x%22+0123456789&n=1"), "?k=[secret KEY]&n=1");
        for user in ["a:", "ab:", "abc:"] {
            let header = STANDARD_NO_PAD.encode(format!("{user}{SECRET}"));
            assert!(redactor.text(&header).contains("[secret KEY]"), "{user}");
        }
        let escaped = br#"{"p\u00e455\/w0rd+\"x\" 0123456789": [19.90]}"#;
        assert_eq!(redactor.output(escaped.to_vec()), br#"{"[secret KEY]":[19.90]}"#);
    }

    #[test]
    fn a_secret_is_found_whichever_of_its_characters_an_encoder_escapes() {
        let redactor = redactor(SECRET);
        let basic = STANDARD_NO_PAD.encode(format!("ab:{SECRET}")).replace('c', "%63");
        for spelt in [
            "p%c3%a455%2fw0rd%2b%22x%22%200123456789",
            "p%C3%A455/w0rd+%22x%22%200123456789",
            "p%C3%A455/w0rd%2B%22x%22+0123456789",
            "p%25C3%25A455%252Fw0rd%252B%2522x%2522%25200123456789",
            r#"p\u00E455\/w0rd\u002b\"x\" 0123456789"#,
        ] {
            let text = format!(r"%41\ud83d\ude00 k={spelt}&again={spelt}%42 100%");
            assert_eq!(redactor.text(&text), r"%41\ud83d\ude00 k=[secret KEY]&again=[secret KEY]%42 100%");
            assert_eq!(redactor.output(format!("\"{spelt}\"").into()), b"\"[secret KEY]\"", "{spelt}");
        }
        assert!(basic.contains('%') && redactor.text(&basic).contains("[secret KEY]"));
    }

    #[test]
    fn a_number_stays_json_and_a_cut_secret_leaves_no_piece() {
        let redactor = redactor("739104");
        assert_eq!(redactor.output(b"[739104, 7]".to_vec()), br#"["[secret KEY]",7]"#);
        assert_eq!(redactor.around_gap(b"pin 7391", b"104 sent"), (&b"pin "[..], &b" sent"[..]));
    }
}
