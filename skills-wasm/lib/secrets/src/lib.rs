//! Finds credentials in text.

use std::{collections::BTreeMap, ops::Range};

use regex::bytes::{Regex, RegexBuilder};

pub struct Rule {
    pub id: &'static str,
    pub title: &'static str,
    pub severity: &'static str,
    /// The secret is the last group that matched, or else the whole match.
    pattern: &'static str,
    /// The pattern sees only where a value stands, so the value itself must look real.
    pub by_context: bool,
}

const fn by_shape(
    id: &'static str,
    title: &'static str,
    severity: &'static str,
    pattern: &'static str,
) -> Rule {
    Rule { id, title, severity, pattern, by_context: false }
}

const fn by_context(
    id: &'static str,
    title: &'static str,
    severity: &'static str,
    pattern: &'static str,
) -> Rule {
    Rule { id, title, severity, pattern, by_context: true }
}

/// Where two rules overlap, the earlier wins.
static RULES: [Rule; 19] = [
    by_shape(
        "private_key",
        "Private key",
        "critical",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?:[^-]|-[^-])*-----END [A-Z ]*-----|(?:\s*[A-Za-z0-9+/=]{20,})*)",
    ),
    by_shape("aws_access_key", "AWS access key id", "high", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    by_shape(
        "aws_secret_key",
        "AWS secret access key",
        "critical",
        r#"(?i)secret_?access_?key["']?[ \t]*[:=][ \t]*["']?([a-z0-9/+]{40})"#,
    ),
    by_shape("alibaba_access_key", "Alibaba Cloud access key id", "high", r"\bLTAI[A-Za-z0-9]{12,20}\b"),
    by_shape("tencent_secret_id", "Tencent Cloud secret id", "high", r"\bAKID[A-Za-z0-9]{32}\b"),
    by_shape("google_api_key", "Google API key", "high", r"\bAIza[\w-]{35}"),
    by_shape(
        "github_token",
        "GitHub token",
        "critical",
        r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,})",
    ),
    by_shape("gitlab_token", "GitLab token", "critical", r"\bglpat-[\w-]{20,}"),
    by_shape(
        "slack_token",
        "Slack token or webhook",
        "high",
        r"\bxox[abeprs]-[\w-]{10,}|hooks\.slack\.com/services/([\w/]{20,})",
    ),
    by_shape("stripe_key", "Stripe secret key", "critical", r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    by_shape(
        "model_api_key",
        "API key of a model provider",
        "high",
        r"\b(?:sk-(?:ant|proj)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}|hf_[A-Za-z0-9]{30,})",
    ),
    by_shape("npm_token", "npm token", "high", r"\bnpm_[A-Za-z0-9]{36}\b"),
    by_shape("jwt", "JSON Web Token", "medium", r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    by_context("url_password", "Password in a URL", "high", r#"://[^\s/:@"']*:([^\s/"']+)@[\w\[]"#),
    by_context(
        "authorization_header",
        "Credentials in an Authorization header",
        "high",
        r#"(?i)authorization["']?[:=, ]+["']?(?:bearer|basic|token) +([\w.~+/=-]{8,})"#,
    ),
    by_context(
        "command_password",
        "Password on a command line",
        "high",
        r#"\b(?:mysql\w*|mariadb)(?: [^\n]*?)? -p([^\s'"]{4,})|\bcurl [^\n]*?(?:-u|--user) +["']?[^\s:]+:([^\s'"]{4,})|--password[ =]([^\s'"-][^\s'"]{3,})"#,
    ),
    by_context(
        "declared_secret",
        "Password or secret in a declaration",
        "medium",
        r#"(?i)<\w*(?:password|secret|token)>([^<\s]{6,})</|define\( *['"]\w*(?:password|secret|token|_key)['"] *, *['"]([^'"\n]{6,})['"]|\benv +\w*(?:password|secret|token|_key) +([^\s=]{8,})"#,
    ),
    by_context(
        "password",
        "Password in an assignment",
        "medium",
        r#"(?i)(?:password|passwd|passphrase|[_.;-]pwd|_pass|密码|口令)["']?[ \t]*(?::=|=>|[:=]|：|是|为| is )[ \t]*(?:"([^"\r\n]{6,})"|'([^'\r\n]{6,})'|([!#-&(-+\--:<-~]{6,}))"#,
    ),
    by_context(
        "generic_secret",
        "Secret in an assignment",
        "medium",
        r#"(?i)(?:secret|token|(?:api|access|secret|private)[_-]?key|密钥|令牌)["']?[ \t]*(?::=|=>|[:=]|：|是|为)[ \t]*(?:"([^"\s]{8,})"|'([^'\s]{8,})'|([!#-%(-+\--:<-~]{8,}))"#,
    ),
];

pub struct Secret {
    pub rule: &'static Rule,
    pub bytes: Range<usize>,
}

/// In the order they stand, and never overlapping.
pub fn find(text: &str) -> Vec<Secret> {
    let mut found = Spans::default();
    for rule in &RULES {
        for groups in ascii_regex(rule.pattern).captures_iter(text.as_bytes()) {
            let Some(value) = groups.iter().flatten().last() else { continue };
            let quoted = text[..value.start()].ends_with(['"', '\'']);
            // `NAME=value` is a setting, where a plain word is the value and not a variable.
            let is_setting = matches!(text.as_bytes()[..value.start()], [.., b'A'..=b'Z', b'=']);
            let assigned = ["password", "generic_secret"].contains(&rule.id) && !is_setting;
            let value_text = &text[value.range()];
            if !(rule.by_context && is_placeholder(value_text) || assigned && !quoted && is_code(value_text))
            {
                found.claim(value.range(), rule);
            }
        }
    }
    found.into_iter().map(|(bytes, rule)| Secret { rule, bytes }).collect()
}

/// Word boundaries are ASCII, so they also fall between a Chinese character and a digit.
pub fn ascii_regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the patterns are fixed, and valid")
}

/// Stretches of text that do not overlap. The first to claim a place keeps it.
pub struct Spans<T>(BTreeMap<usize, (usize, T)>);

impl<T> Default for Spans<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Spans<T> {
    pub fn claim(&mut self, bytes: Range<usize>, what: T) {
        if self.0.range(..bytes.end).next_back().is_none_or(|(_, (end, _))| *end <= bytes.start) {
            self.0.insert(bytes.start, (bytes.end, what));
        }
    }
}

impl<T> IntoIterator for Spans<T> {
    type Item = (Range<usize>, T);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter().map(|(start, (end, what))| (start..end, what)).collect::<Vec<_>>().into_iter()
    }
}

fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let variable =
        value.strip_prefix('$').is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    variable
        || ["${", "$(", "{", "<", "%(", "[", "..."].iter().any(|start| value.starts_with(start))
        || ["changeme", "change_me", "example", "placeholder", "redacted", "your_", "your-", "xxxx", "****"]
            .iter()
            .any(|word| lower.contains(word))
        || ["password", "pass", "secret"].contains(&lower.as_str())
}

/// Such as `os.environ[…]`, `read_token()` or `settings.api_key`.
fn is_code(value: &str) -> bool {
    value.contains(['(', '[', '<']) || value.chars().all(|c| c.is_ascii_alphabetic() || "._:&)".contains(c))
}
