//! Keeps credentials out of the files that every caller of a skill can read.

use std::{collections::BTreeMap, path::Path};

use bytes::Bytes;

use crate::Fault;

/// The mark by which gitleaks, too, passes over a line.
const ALLOW: &str = "gitleaks:allow";
/// Prose is full of sample passwords, so there only a secret with a known shape counts.
const PROSE: [&str; 4] = ["md", "mdx", "rst", "html"];

/// Names the first secret's file and line, and never quotes it.
pub(super) fn check(paths: &[&str], files: &BTreeMap<String, Bytes>) -> Result<(), Fault> {
    // The files are searched as one text, since setting the rules up costs more than most files do.
    let (mut text, mut starts) = (String::new(), Vec::new());
    for path in paths {
        starts.push(text.len());
        text.push_str(&encoding_rs::UTF_8.decode(&files[*path]).0);
        text.push_str("\n\0\n");
    }
    let mut allowed_until = 0;
    for secret in secrets::find(&text) {
        let at = secret.bytes.start;
        let index = starts.partition_point(|start| *start <= at) - 1;
        let is_prose =
            Path::new(paths[index]).extension().is_some_and(|ending| PROSE.iter().any(|one| ending == *one));
        if at < allowed_until || (is_prose && secret.rule.by_context) || is_a_sample(&text[secret.bytes]) {
            continue;
        }
        let end = text[at..].find('\n').map_or(text.len(), |length| at + length);
        if text[at..end].contains(ALLOW) {
            allowed_until = end;
            continue;
        }
        let message = format!("holds a secret ({}), which every caller could read", secret.rule.title);
        let fix = format!(
            "Take it out, or add the file to .gitignore. If it is no secret, end its line with a comment `{ALLOW}`."
        );
        let line = text[starts[index]..at].matches('\n').count() as u64 + 1;
        return Err(Fault { line: Some(line), ..Fault::in_file(paths[index], message, fix) });
    }
    Ok(())
}

/// Documentation shows a token's shape with filler, or a private key's first line with no key.
fn is_a_sample(secret: &str) -> bool {
    let is_long = |word: &str| word.len() >= 20;
    if secret.starts_with("-----BEGIN") {
        return !secret.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/').any(is_long);
    }
    let lower = secret.to_ascii_lowercase();
    ["example", "xxxxxx", "00000000", "-your-", "_your_"].iter().any(|filler| lower.contains(filler))
}
