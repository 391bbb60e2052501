//! Keeps credentials out of the files that every caller of a skill can read.

use std::path::Path;

use crate::Diagnostic;

/// A line with this mark is skipped, as gitleaks skips it.
const ALLOW: &str = "gitleaks:allow";
/// Prose is full of sample passwords, so in files with these extensions only a secret of a known format counts.
const PROSE: [&str; 4] = ["md", "mdx", "rst", "html"];

/// Reports the line of the file's first secret, and never quotes the secret.
pub(super) fn check(path: &str, content: &[u8]) -> Result<(), Diagnostic> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(content);
    // Text in an older encoding is still searched, but an image or a font is not.
    if malformed && content.contains(&0) {
        return Ok(());
    }
    let is_prose = Path::new(path).extension().is_some_and(|ending| PROSE.iter().any(|one| ending == *one));
    let mut allowed_until = 0;
    for secret in secrets::find(&text) {
        let at = secret.bytes.start;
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
        let line = text[..at].matches('\n').count() as u64 + 1;
        return Err(Diagnostic::in_file(path, message, fix).at_line(line));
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
