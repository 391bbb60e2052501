//! Decides which of a server's settings may be secrets.
//!
//! The file does not say, and redacting every value would mangle any result that has `true` or a folder's path in it.
//! A value is therefore judged by its name, and by whether it is too long to turn up in a result by chance.

use std::path::Path;

use percent_encoding::percent_decode_str;
use url::Url;

/// A word that ends in one of these marks a secret.
const SECRET_ENDINGS: [&str; 9] =
    ["secret", "password", "passwd", "passphrase", "token", "key", "auth", "authorization", "cookie"];
const SECRET_WORDS: [&str; 9] =
    ["pass", "pwd", "pin", "pat", "sig", "signature", "session", "credential", "credentials"];
/// A name that ends in one of these words describes something, as `TOKEN_FILE` and `AUTH_TYPE` do.
const DESCRIPTIVE_WORDS: [&str; 24] = [
    "file",
    "path",
    "dir",
    "directory",
    "folder",
    "root",
    "home",
    "type",
    "mode",
    "method",
    "name",
    "user",
    "username",
    "email",
    "host",
    "domain",
    "region",
    "model",
    "version",
    "agent",
    "accept",
    "timeout",
    "owner",
    "repo",
];
const PLAIN_VALUES: [&str; 7] = ["true", "false", "null", "none", "auto", "enabled", "disabled"];
/// A shorter `key` is an identifier, such as the key of a project.
const KEY_BYTES: usize = 8;
/// A word of this length is a secret under any name that does not say otherwise.
const TOKEN_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Secrets {
    /// The name and value of each.
    pub found: Vec<(String, String)>,
}

#[derive(PartialEq)]
enum Hint {
    /// The name marks a secret, if the value has at least this many bytes.
    Secret(usize),
    Description,
    None,
}

impl Secrets {
    /// Judges a variable or a header.
    pub fn search(&mut self, name: &str, value: &str) {
        let (hint, value) = (hint(name), value.trim());
        if let Some(url) = as_url(value) {
            return self.search_url(name, &url);
        }
        let is_a_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
        match hint {
            _ if PLAIN_VALUES.iter().any(|plain| plain.eq_ignore_ascii_case(value)) => {}
            Hint::Description => {}
            // Base64 can start with a slash.
            Hint::Secret(_) if is_a_path && Path::new(value).exists() => {}
            Hint::Secret(least) if value.len() >= least => {
                self.add(name, value);
                // A server may repeat a token without its scheme, or one of several cookies.
                pieces(value)
                    .filter(|piece| piece.len() >= KEY_BYTES)
                    .for_each(|piece| self.add(name, piece));
            }
            _ if is_a_path => {}
            _ => pieces(value)
                .filter(|piece| piece.len() >= TOKEN_BYTES)
                .for_each(|piece| self.add(name, piece)),
        }
    }

    /// A long argument is usually a package's name, so only its flag can mark it as a secret.
    pub fn search_arguments(&mut self, arguments: &[String]) {
        let mut flag = "";
        for argument in arguments {
            let labelled = argument.split_once('=').or_else(|| argument.split_once(": "));
            let (name, value) = labelled.filter(|_| as_url(argument).is_none()).unwrap_or((flag, argument));
            let name = name.trim_start_matches('-');
            if as_url(value).is_some() || (matches!(hint(name), Hint::Secret(_)) && !value.starts_with('-')) {
                self.search(if name.is_empty() { "args" } else { name }, value);
            }
            flag = if argument.starts_with('-') && labelled.is_none() { argument } else { "" };
        }
    }

    /// The host and the words of a path turn up in results, so only the parts that grant access are hidden.
    pub fn search_url(&mut self, name: &str, url: &Url) {
        let user_as_key = Some(url.username()).filter(|user| user.len() >= TOKEN_BYTES);
        let is_random =
            |part: &&str| part.len() >= TOKEN_BYTES && part.contains(|c: char| c.is_ascii_digit());
        for part in
            url.password().into_iter().chain(user_as_key).chain(url.path().split('/').filter(is_random))
        {
            self.add(name, part);
            self.add(name, &percent_decode_str(part).decode_utf8_lossy());
        }
        url.query_pairs().for_each(|(key, value)| self.search(&key, &value));
    }

    fn add(&mut self, name: &str, value: &str) {
        if self.found.iter().all(|(_, known)| known != value) {
            self.found.push((name.into(), value.into()));
        }
    }
}

fn hint(name: &str) -> Hint {
    let name = name.to_ascii_lowercase();
    let words: Vec<&str> =
        name.split(|c: char| !c.is_ascii_alphabetic()).filter(|it| !it.is_empty()).collect();
    let marks_a_secret =
        |word: &&&str| SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    match words.iter().rfind(marks_a_secret) {
        _ if words.last().is_some_and(|last| DESCRIPTIVE_WORDS.contains(last)) => Hint::Description,
        Some(word) if word.ends_with("key") && !name.contains("api") => Hint::Secret(KEY_BYTES),
        Some(_) => Hint::Secret(1),
        None => Hint::None,
    }
}

fn as_url(value: &str) -> Option<Url> {
    Url::parse(value).ok().filter(|_| value.contains("://"))
}

/// Splits a value such as `Bearer TOKEN`, a list of cookies, or JSON.
fn pieces(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| c.is_whitespace() || "\"',;={}".contains(c))
}
