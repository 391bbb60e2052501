//! Subjects: the end users of one caller are kept apart, and skills can rely on knowing theirs.

mod access;
mod routing;
mod skills;

use skillet_client::Client;

use crate::{
    access::SecuredStack,
    support::{guests::*, *},
};

const DANA: &str = "dana";
/// A subject that would change a template, a URL or a NATS subject, if it were not kept as text.
const ODD: &str = " 李 四/{{ 7 * 7 }}.>&a=\"b'";

fn of(subject: &str, request: v1::InvokeRequest) -> v1::InvokeRequest {
    v1::InvokeRequest { subject: Some(subject.into()), ..request }
}

/// Runs a command with `--json`, and with `--subject` unless `subject` is empty.
fn cli(api: &Api, subject: &str, words: &[&str]) -> Output {
    let flag = if subject.is_empty() { &[][..] } else { &["--subject", subject] };
    api.cli(&[words, flag, &["--json"]].concat())
}

fn client(api: &Api, subject: Option<&str>) -> Client {
    subject.into_iter().fold(api.connection(), Client::with_subject)
}
