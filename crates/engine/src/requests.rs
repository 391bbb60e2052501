//! The requests with effects that a call has sent, which a ticket shows to whoever must find out what they did.
//!
//! The log only explains. No decision depends on it, so a process that drops it does no harm.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{RequestResult, SentRequest, limits};

use crate::{Progress, is_default, progress::is_within};

/// What is left of each body once the log is full.
const SHORT_BODY_BYTES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoggedRequests {
    /// Oldest first.
    pub entries: Vec<LoggedRequest>,
    /// How many requests were dropped to keep the log within its limit.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: u32,
    /// No number is used twice, since the result of a request that was dropped may still arrive.
    last_number: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedRequest {
    /// Tells the call's requests apart.
    pub number: u32,
    /// The path of the work that sent the request. See [`Progress`].
    pub step: String,
    /// A request is logged just before it is sent.
    pub at: Timestamp,
    pub request: SentRequest,
    /// `None` while the request is under way, and for good if its worker was lost.
    pub result: Option<RequestResult>,
}

impl LoggedRequests {
    /// Logs a request, and returns its number. `progress` says which requests matter most if the log is full.
    pub fn add(&mut self, step: &str, request: SentRequest, progress: &Progress, at: Timestamp) -> u32 {
        self.last_number += 1;
        let number = self.last_number;
        self.entries.push(LoggedRequest { number, step: step.into(), at, request, result: None });
        self.fit(progress);
        number
    }

    pub fn finish(&mut self, number: u32, result: RequestResult, progress: &Progress) {
        let Some(entry) = self.entries.iter_mut().find(|entry| entry.number == number) else { return };
        entry.result = Some(result);
        self.fit(progress);
    }

    /// Removes a request that was not sent after all.
    pub fn withdraw(&mut self, number: u32) {
        self.entries.retain(|entry| entry.number != number);
    }

    /// Shortens bodies, and then drops requests, until the log is within its limit. Requests that may be in doubt go
    /// last, and among equals reads go before writes and old requests before new ones.
    fn fit(&mut self, progress: &Progress) {
        if self.fits() {
            return;
        }
        let doubts = progress.doubts();
        let importance = |entry: &LoggedRequest| {
            let is_open = entry.result.is_none() || doubts.iter().any(|path| is_within(&entry.step, path));
            (is_open, !entry.request.is_a_read(), entry.number)
        };
        self.entries.sort_by_key(importance);
        for index in 0..self.entries.len().saturating_sub(1) {
            let is_long = self.entries[index].request.body.len() > SHORT_BODY_BYTES;
            if is_long && !self.fits() {
                self.entries[index].request.cut_body(SHORT_BODY_BYTES);
            }
        }
        while !self.fits() {
            if let [only] = self.entries.as_mut_slice()
                && only.request.body.len() > SHORT_BODY_BYTES
            {
                only.request.cut_body(SHORT_BODY_BYTES);
            } else {
                self.entries.remove(0);
                self.left_out += 1;
            }
        }
        self.entries.sort_by_key(|entry| entry.number);
    }

    fn fits(&self) -> bool {
        self.entries.len() <= limits::STEPS
            && serde_json::to_vec(self).is_ok_and(|json| json.len() <= limits::LOGGED_REQUEST_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use skillet_skill::Redactor;

    use super::*;
    use crate::{Record, progress::Marker, tests::at};

    fn request(method: &str, body: &str) -> SentRequest {
        let headers = [("idempotency-key", &b"key"[..])].into_iter();
        SentRequest::http(method, "https://shop.test/", headers, body.as_bytes(), &Redactor::default())
    }

    #[test]
    fn a_full_log_keeps_the_write_that_is_in_doubt_and_counts_what_it_drops() {
        let mut progress = Progress::default();
        progress.markers.insert("pay".into(), Marker::Open);
        let mut log = LoggedRequests::default();
        let costly = "\u{1}".repeat(limits::SHOWN_BODY_BYTES);
        let later = [("pay", "GET"), ("mail", "POST")].repeat(100);
        for (step, method) in [("pay", "POST")].into_iter().chain(later) {
            let number = log.add(step, request(method, &costly), &progress, at(1));
            log.finish(number, RequestResult { status: Some(504), summary: "504".into() }, &progress);
            assert!(serde_json::to_vec(&log).unwrap().len() <= limits::LOGGED_REQUEST_BYTES);
        }
        let first = &log.entries[0];
        assert_eq!((first.number, first.request.idempotency_key.as_deref()), (1, Some("key")));
        assert_eq!(log.entries.len() as u32 + log.left_out, 201);
    }

    #[test]
    fn stored_requests_are_read_and_written_unchanged_and_go_when_the_call_ends() {
        let stored = include_str!("../formats/record-1-requests.json");
        let record: Record = serde_json::from_str(stored).unwrap();
        let sample: serde_json::Value = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_value(&record.requests).unwrap(), sample["requests"]);
        assert_eq!(record.requests.entries.len(), 3);
        let outcome = crate::Outcome::without_a_run(crate::Ending::Cancelled, at(9));
        assert_eq!(record.finished(outcome).requests, LoggedRequests::default());
    }
}
