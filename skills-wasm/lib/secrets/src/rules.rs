//! Skillet's own rules. They rank the most common tokens by severity, and find human-chosen passwords, which
//! entropy-based rules miss.

use crate::check::Check;
#[cfg(feature = "gitleaks")]
use crate::check::{Allowlist, Target};

pub struct Rule {
    pub id: &'static str,
    pub title: &'static str,
    pub severity: &'static str,
    /// Whether the pattern recognises a secret only by its context, and cannot tell which service issued it.
    pub by_context: bool,
    /// The pattern is tried only near one of these keywords, in any letter case.
    pub(crate) keywords: &'static [&'static str],
    /// The secret is the last group that matched, or else the whole match.
    pub(crate) pattern: &'static str,
    pub(crate) check: Check,
}

/// Returns every rule. Where two rules overlap, the earlier one wins.
pub(crate) fn all() -> impl Iterator<Item = &'static Rule> {
    let imported = |by_context| GITLEAKS.iter().filter(move |rule| rule.by_context == by_context);
    BY_SHAPE.iter().chain(imported(false)).chain(BY_CONTEXT).chain(imported(true))
}

static GITLEAKS: &[Rule] = include!(concat!(env!("OUT_DIR"), "/gitleaks.rs"));

type Words = &'static [&'static str];

const fn shape([id, title, severity]: [&'static str; 3], keywords: Words, pattern: &'static str) -> Rule {
    Rule { id, title, severity, by_context: false, keywords, pattern, check: Check::None }
}

const fn context(names: [&'static str; 3], keywords: Words, pattern: &'static str) -> Rule {
    Rule { by_context: true, check: Check::Value, ..shape(names, keywords, pattern) }
}

const fn assignment(names: [&'static str; 3], keywords: Words, pattern: &'static str) -> Rule {
    Rule { check: Check::Assignment, ..context(names, keywords, pattern) }
}

/// A pattern for what stands between a name and its value.
macro_rules! assigned {
    () => {
        r#"(?:[_-]?(?:prod|production|dev|staging|live|base|\d\d?))?["']?(?:\]|\*\*)?[ \t]*(?:: ?(?:string|&?(?:'static )?str) ?=|:=|=>|={1,3}|:(?:\*\* )?|：|是|为| is )[ \t]*"#
    };
}

/// A pattern for a value in quotes, or for one that ends at a space, a separator or an escape.
macro_rules! value {
    ($least:literal, $not_in_quotes:literal, $ampersand:literal) => {
        concat!(
            r#"(?:"((?:[^"\\"#,
            $not_in_quotes,
            r#"]|\\.){"#,
            $least,
            r#",})"|'([^'"#,
            $not_in_quotes,
            "]{",
            $least,
            r#",})'|((?:[!#-%"#,
            $ampersand,
            r#"(-+\--:<-\[\]-~]|\\[^nrtu"'\s]){"#,
            $least,
            ",}))"
        )
    };
}

const NAMES: Words = &["pass", "pwd", "secret", "token", "key"];
const DECLARED: [&str; 3] = ["declared_secret", "Password or secret in a declaration", "medium"];
const ON_COMMAND_LINE: [&str; 3] = ["command_password", "Password on a command line", "high"];
const IN_LOGIN_FILE: [&str; 3] = ["stored_login", "Password in a file of logins", "high"];

#[rustfmt::skip]
static BY_SHAPE: &[Rule] = &[
    shape(["private_key", "Private key", "critical"], &["-----begin"],
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:(?:[^-]|-[^-])*-----END [A-Z0-9 ]*-----|(?:\s*[A-Za-z0-9+/=]{20,})*)"),
    shape(["private_key", "Private key", "critical"], &["private-lines:", "key-data"],
        r"Private-Lines: \d+\s+((?:[A-Za-z0-9+/=]{4,}\s+)+)Private-MAC|key-data: *(LS0tLS1CRUdJT[A-Za-z0-9+/=]+)"),
    shape(["aws_access_key", "AWS access key id", "high"], &["akia", "asia"], r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    shape(["aws_secret_key", "AWS secret access key", "critical"], &["secret_access", "secretaccess"],
        r#"(?i)secret_?access_?key["']?[ \t]*[:=][ \t]*["']?([a-z0-9/+]{40})"#),
    shape(["azure_key", "Azure access key or signature", "critical"], &["accountkey", "sharedaccesskey", "sig="],
        r"(?i)(?:AccountKey|SharedAccessKey) ?= ?([a-z0-9+/]{40,}={0,2})|[?&;]sig=([a-z0-9+/%]{40,}(?:=|%3D))"),
    shape(["alibaba_access_key", "Alibaba Cloud access key id", "high"], &["ltai"], r"\bLTAI[A-Za-z0-9]{12,20}\b"),
    shape(["tencent_secret_id", "Tencent Cloud secret id", "high"], &["akid"], r"\bAKID[A-Za-z0-9]{32}\b"),
    shape(["google_api_key", "Google API key", "high"], &["aiza"], r"\bAIza[\w-]{35}"),
    shape(["github_token", "GitHub token", "critical"], &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,})"),
    shape(["gitlab_token", "GitLab token", "critical"], &["glpat-"], r"\bglpat-[\w-]{20,}"),
    shape(["slack_token", "Slack token or webhook", "high"], &["xox", "hooks.slack"],
        r"\bxox[abeprs]-[\w-]{10,}|hooks\.slack\.com/services/([\w/]{20,})"),
    shape(["chat_webhook", "Token of a chat's webhook or bot", "high"], &["/api/webhooks/", "/bot"],
        r"(?:discord(?:app)?\.com/api/webhooks/\d+/|/bot/v2/hook/|telegram\.org/bot\d+:)([\w-]{30,})"),
    shape(["stripe_key", "Stripe secret key", "critical"], &["k_live_", "k_test_", "whsec_"],
        r"\b(?:[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{32,})"),
    shape(["model_api_key", "API key of a model provider", "high"], &["sk-", "hf_", "gsk_"],
        r"\b(?:sk-(?:ant|proj|svcacct)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}|(?:hf|gsk)_[A-Za-z0-9]{30,})"),
    shape(["npm_token", "npm token", "high"], &["npm_"], r"\bnpm_[A-Za-z0-9]{36}\b"),
    shape(["jwt", "JSON Web Token", "medium"], &["eyj"], r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
];

#[rustfmt::skip]
static BY_CONTEXT: &[Rule] = &[
    context(["url_password", "Password in a URL", "high"], &["://", "jdbc:oracle"],
        r#"://[^\s/:@"']*:([^\s/"']+)@[\w\[]|jdbc:oracle:\w+:\w+/([^\s@]+)@"#),
    context(["authorization_header", "Credentials in an Authorization header", "high"], &["authorization"],
        r#"(?i)authorization["']?\]?[:=>, \[]+["']?(?:bearer|basic|token|apikey) +([\w.~+/=-]{8,})"#),
    context(["authorization_header", "Credentials in an Authorization header", "high"], &["bearer ", "auth"],
        r#"\bBearer ([\w.~+/=-]{0,64}\d[\w.~+/=-]{16,})|(?:\bauth ?= ?|BasicAuth)\(["'][^"'\n]+["'], *["']([^"'\n]{6,})["']\)"#),
    context(["session_cookie", "Session cookie", "medium"], &["sess"],
        r"(?i)\b(?:[a-z]*session_?id|phpsessid|\w*_session)=([\w.%+/=-]{20,})"),
    context(ON_COMMAND_LINE, &["mysql", "mariadb", "curl ", "--password"],
        r#"\b(?:mysql\w*|mariadb)(?: [^\n]*?)? -p["']?([^\s'"\\]{4,})|\bcurl [^\n]*?(?:-u|--user) +["']?[^\s:]+:([^\s'"\\]{4,})|--password[ =]["']?([^\s'"\\-][^\s'"\\]{3,})"#),
    context(ON_COMMAND_LINE, &["sshpass", "redis-cli", "docker login", "securestring"],
        r#"(?:\bsshpass -p ?|\bredis-cli (?:[^\n]*? )?-a |\bdocker login (?:[^\n]*? )?-p |ConvertTo-SecureString (?:-String )?)["']?([^\s'"\\-][^\s'"\\]{3,})"#),
    context(IN_LOGIN_FILE, &["login"],
        r"(?m)(?:\bmachine\s+\S+|^default)\s+(?:login\s+\S+\s+(?:account\s+\S+\s+)?password\s+([^\s\\]+)|password\s+([^\s\\]+)\s+login\b)"),
    context(IN_LOGIN_FILE, &[":5432:", ":6432:", ":*:"], r"(?m)^[\w.*-]+:(?:\d{4}|\*):[\w*-]+:[\w*-]+:(\S{4,})\r?$"),
    context(IN_LOGIN_FILE, &["auth"], r#"(?:"auth": *"|\b_auth *= *"?)([A-Za-z0-9+/]{16,}={0,2})"#),
    context(DECLARED, NAMES,
        r#"(?i)<[\w:.-]*(?:password|secret|token|apikey)>(?:<!\[CDATA\[)?([^<\s\]]{6,})[<\]]|define\( *['"]\w*(?:password|secret|token|_key)['"] *, *['"]([^'"\n]{6,})['"]|\benv +\w*(?:password|secret|token|_key) +([^\s=]{8,})|set_?password\( *["']([^'"\n]{6,})["']"#),
    context(DECLARED, &["identified", "password '", "requirepass", "masterauth"],
        r#"(?im)(?:\bidentified (?:with \w+ )?by|\b(?:user|role) [^\n;]*?\bpassword) +'([^'\n]{4,})'|^(?:requirepass|masterauth) +"?([^\s"]{6,})"#),
    // This covers a shell default, a Gradle or OpenLDAP directive, a table row, and the keys of Laravel and Wi-Fi.
    context(DECLARED, &["password", "secret", "token", "dpw", "tpw", "base64:", "psk="],
        r#"(?im)\$\{\w*(?:password|secret|token):[-=]([^}\s]{6,})\}|^[ \t]*\w*password +["']([^"'\s]{6,})["']\r?$|^(?:bind|root)pw +"?([^\s"]{6,})|password *\| *([^\s|]*\d[^\s|]{4,}) *\||_key=base64:([a-z0-9+/]{20,}=*)|\bpsk="?([^\s"]{8,})"#),
    context(DECLARED, &["value="], r#"(?i)\bvalue="([^"\n]{6,})"\s+(?:name|key)="[\w.:-]*(?:password|pwd|secret|token|api_?key)""#),
    // The name and the value are fields side by side, as in Kubernetes, .NET and Hadoop.
    context(DECLARED, &["value"], concat!(
        r#"(?i)\b(?:name|key)(?:["']? *[:=] *["']?|>)[\w.:-]*(?:password|passwd|pwd|_pass|secret|token|(?:api|access|secret|private|account)[_.-]?key)"#,
        r#"(?:["']?[\s,]*["']?value["']? *[:=] *"#, value!("6", r"\r\n", "&"), r"|</name>\s*<value>([^<\s]{6,}))")),
    assignment(["password", "Password in an assignment", "medium"], &["pass", "pwd", "密码", "口令"],
        concat!(r"(?i)(?:password|passwd|passwort|passphrase|[_.;-]pwd|\bpwd|_pass|\bpass|密码|口令)", assigned!(), value!("4", r"\r\n", "&"))),
    assignment(["generic_secret", "Secret in an assignment", "medium"], &["secret", "token", "key", "密钥", "令牌"],
        concat!(r"(?i)(?:secret|token|(?:api|access|secret|private|signing|encryption)[_-]?key|密钥|令牌)", assigned!(), value!("8", r"\s", ""))),
];
