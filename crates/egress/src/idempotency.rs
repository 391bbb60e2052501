//! Derives the `Idempotency-Key` header of each write.
//!
//! A server treats two writes with the same key as one. The key is therefore derived from the write's content, and
//! not from its position among the run's writes, which changes when an attempt skips one. Whatever varies between
//! attempts without changing the meaning is left out: field order, a multipart boundary, clock readings and random
//! ids.

use std::{
    collections::HashMap,
    ops::RangeInclusive,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use http::{HeaderMap, header::CONTENT_TYPE};
use itertools::Itertools;
use serde_json::Value;
use skillet_skill::Digest;
use url::{Url, form_urlencoded};

/// A parsed body takes many times the memory of its text, so a larger body is hashed as plain bytes.
const MAX_PARSED_BYTES: usize = 256 << 10;
/// A skill may round the time to whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);
/// The placeholder for a volatile value. Keys depend on this text, so it must not change.
const VOLATILE: &str = "made by the run";
const MAX_RANDOM_BYTES: usize = 16 << 10;
/// A shorter value could match the random bytes by chance.
const MIN_NONCE_BYTES: usize = 8;

pub(crate) struct KeyGenerator {
    run_key: String,
    run_started: SystemTime,
    /// The latest random bytes that the run drew.
    random: Vec<u8>,
    /// The exact digests of this run's writes, grouped by canonical digest. Within one run, writes that differ only
    /// in volatile values are still different writes, so each gets its own number.
    sent: HashMap<Digest, Vec<Digest>>,
}

impl KeyGenerator {
    pub fn new(run_key: &str, run_started: SystemTime) -> Self {
        Self { run_key: run_key.into(), run_started, random: Vec::new(), sent: HashMap::new() }
    }

    pub fn record_random(&mut self, bytes: &[u8]) {
        self.random.extend_from_slice(bytes);
        self.random.drain(..self.random.len().saturating_sub(MAX_RANDOM_BYTES));
    }

    pub fn key_for(
        &mut self,
        method: &str,
        url: &Url,
        headers: &HeaderMap,
        body: &[u8],
        now: SystemTime,
    ) -> String {
        let since_epoch = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default();
        let time = since_epoch(self.run_started).saturating_sub(ROUNDING).as_secs_f64()
            ..=(since_epoch(now) + ROUNDING).as_secs_f64();
        let volatile = VolatileValues { time, random: &self.random };
        let query = url.query().unwrap_or_default().as_bytes();
        let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let canonical = Digest::of_fields([
            method,
            url.authority(),
            url.path(),
            &form_digest(query, &volatile).to_string(),
            &body_digest(media_type, body, &volatile).to_string(),
        ]);

        let exact = Digest::of_fields([query, body]);
        let earlier = self.sent.entry(canonical).or_default();
        if !earlier.contains(&exact) {
            earlier.push(exact);
        }
        let number = earlier.iter().take_while(|other| **other != exact).count() + 1;
        format!("{}.{}.{number}", self.run_key, &canonical.to_string()[..16])
    }
}

/// Recognises clock readings and random ids that this run generated, and that another attempt would not repeat.
struct VolatileValues<'a> {
    /// The time from the run's start until now, in seconds since 1970.
    time: RangeInclusive<f64>,
    random: &'a [u8],
}

fn body_digest(media_type: &str, body: &[u8], volatile: &VolatileValues) -> Digest {
    if let Some((_, boundary)) = media_type.split_once("boundary=") {
        let boundary = boundary.split(';').next().unwrap_or_default().trim().trim_matches('"');
        let mut start = 0;
        let ends =
            memchr::memmem::find_iter(body, boundary).filter(|_| !boundary.is_empty()).chain([body.len()]);
        let parts = ends.map(|end| &body[std::mem::replace(&mut start, end + boundary.len())..end]);
        return Digest::of_fields(parts);
    }
    if body.len() > MAX_PARSED_BYTES {
        return Digest::of(body);
    }
    match serde_json::from_slice(body) {
        Ok(value) => json_digest(&value, volatile),
        Err(_) if media_type.starts_with("application/x-www-form-urlencoded") => form_digest(body, volatile),
        Err(_) => Digest::of(body),
    }
}

fn form_digest(encoded: &[u8], volatile: &VolatileValues) -> Digest {
    let mut fields: Vec<&[u8]> = encoded.split(|byte| *byte == b'&').collect();
    // The sort is stable, since the order of one name's values can matter.
    fields.sort_by_key(|field| field.split(|byte| *byte == b'=').next());
    Digest::of_fields(fields.into_iter().map(|field| match form_urlencoded::parse(field).next() {
        Some((name, value)) if volatile.contains(&value) => format!("{name}&{VOLATILE}").into_bytes(),
        _ => field.to_vec(),
    }))
}

fn json_digest(value: &Value, volatile: &VolatileValues) -> Digest {
    let digest = |part| json_digest(part, volatile);
    let (kind, parts) = match value {
        Value::Array(items) => ("list", items.iter().map(|item| digest(item).to_string()).collect()),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{}{name}", digest(value)));
            ("map", fields.sorted_unstable().collect())
        }
        Value::String(text) if volatile.contains(text) => (VOLATILE, Vec::new()),
        Value::Number(number) if volatile.contains(number.as_str()) => (VOLATILE, Vec::new()),
        scalar => ("scalar", vec![scalar.to_string()]),
    };
    Digest::of_fields([kind].into_iter().chain(parts.iter().map(String::as_str)))
}

impl VolatileValues<'_> {
    fn contains(&self, value: &str) -> bool {
        self.is_clock_reading(value) || self.is_random(value)
    }

    /// Recognises RFC 3339, and Unix time in seconds, milliseconds, microseconds or nanoseconds.
    fn is_clock_reading(&self, value: &str) -> bool {
        match (value.parse::<f64>(), value.parse::<jiff::Timestamp>()) {
            (Ok(number), _) => [1.0, 1e3, 1e6, 1e9].iter().any(|unit| self.time.contains(&(number / unit))),
            (_, Ok(moment)) => self.time.contains(&moment.as_duration().as_secs_f64()),
            _ => false,
        }
    }

    /// Recognises a UUID or a hexadecimal nonce made of the run's random bytes.
    fn is_random(&self, value: &str) -> bool {
        let digits = value.replace('-', "");
        let pairs =
            (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
        let Some(bytes) = pairs.collect::<Option<Vec<u8>>>() else { return false };
        let was_drawn = |part: &[u8]| memchr::memmem::find(self.random, part).is_some();
        match bytes.len() {
            // A UUID's version and variant overwrite random bits in its first nine bytes.
            16 => was_drawn(&bytes[9..]),
            length => length >= MIN_NONCE_BYTES && was_drawn(&bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = "application/json";
    const FORM: &str = "application/x-www-form-urlencoded";

    /// Returns the keys of an attempt that runs in the given second. Each write is a query, a media type and a body.
    fn attempt(second: u64, writes: &[(&str, &str, &str)]) -> Vec<String> {
        let now = UNIX_EPOCH + Duration::from_secs(second);
        let mut keys = KeyGenerator::new("step", now);
        let key = |(query, media_type, body): &(&str, &str, &str)| {
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, media_type.parse().unwrap())]);
            let url = format!("https://shop.test/orders?{query}").parse().unwrap();
            keys.key_for("POST", &url, &headers, body.as_bytes(), now)
        };
        writes.iter().map(key).collect()
    }

    #[test]
    fn an_attempt_that_skips_a_write_sends_the_next_under_its_own_key() {
        let writes = [
            ("", JSON, r#"{"item": 1}"#),
            ("", JSON, r#"{"item": 2}"#),
            ("", JSON, r#"{"item": "2"}"#),
            ("", JSON, "[12345678901234567890123]"),
            ("", JSON, "[12345678901234567890124]"),
            ("", JSON, r#"{"due": 1800000500}"#),
            ("", JSON, r#"{"due": 1800000600}"#),
            ("item=1", FORM, ""),
            ("item=2", FORM, ""),
            ("", FORM, "name=%D6%D0"),
            ("", FORM, "name=%CE%C4"),
            ("", "multipart/form-data; boundary=b", "--b\r\n\r\n1\r\n--b--"),
            ("", "multipart/form-data; boundary=b", "--b\r\n\r\n2\r\n--b--"),
        ];
        let first = attempt(1_800_000_000, &writes);
        assert_eq!(std::collections::HashSet::<&String>::from_iter(&first).len(), writes.len());
        for skipped in 1..writes.len() {
            assert_eq!(attempt(1_800_000_060, &writes[skipped..]), first[skipped..]);
        }
    }

    #[test]
    fn a_write_keeps_its_key_whatever_the_time_and_the_order_of_its_fields() {
        let first = [
            ("", JSON, r#"{"item": 1, "sent": [1800000000123, "2027-01-15T16:00:00+08:00"]}"#),
            ("a=1&time=1800000000", FORM, "b=2&c=3"),
            ("", "multipart/form-data; boundary=one", "--one\r\n\r\n1\r\n--one--"),
        ];
        let second = [
            ("", JSON, r#"{"sent":[1800000060456,"2027-01-15T16:01:00+08:00"],"item":1}"#),
            ("time=1800000060&a=1", FORM, "c=3&b=2"),
            ("", "multipart/form-data; boundary=\"other\"", "--other\r\n\r\n1\r\n--other--"),
        ];
        assert_eq!(attempt(1_800_000_000, &first), attempt(1_800_000_060, &second));
        let beats = attempt(1_800_000_000, &[("", JSON, "[1800000000.1]"), ("", JSON, "[1800000000.2]")]);
        assert_ne!(beats[0], beats[1]);
    }
}
