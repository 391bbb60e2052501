use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(scan);

#[derive(Deserialize)]
struct Arguments {
    text: String,
    path: Option<String>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    text: String,
    path: Option<String>,
}

#[derive(Serialize)]
struct Output {
    count: usize,
    findings: Vec<Finding>,
}

/// A finding, in the shape that `report_draft` accepts.
#[derive(Serialize)]
struct Finding {
    rule: &'static str,
    title: &'static str,
    severity: &'static str,
    line: usize,
    column: usize,
    location: String,
    detail: String,
    recommendation: &'static str,
}

fn scan(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    let files = [File { text: arguments.text, path: arguments.path }].into_iter().chain(arguments.files);
    let mut findings = Vec::new();
    for file in files {
        prose::readable(&file.text, file.path.as_deref().unwrap_or("The text"))?;
        findings.extend(scan_file(&file));
    }
    Ok(Output { count: findings.len(), findings })
}

fn scan_file(file: &File) -> Vec<Finding> {
    let text = file.text.trim_start_matches('\u{feff}');
    let (mut line, mut column, mut counted) = (1, 1, 0);
    let mut findings = Vec::new();
    for secret in secrets::find(text) {
        for (at, c) in text[counted..secret.bytes.start].char_indices() {
            let ends_line = c == '\n' || c == '\r' && !text[counted + at..].starts_with("\r\n");
            (line, column) = if ends_line { (line + 1, 1) } else { (line, column + 1) };
        }
        counted = secret.bytes.start;
        findings.push(Finding {
            rule: secret.rule.id,
            title: secret.rule.title,
            severity: secret.rule.severity,
            line,
            column,
            location: file
                .path
                .as_ref()
                .map_or_else(|| format!("line {line}"), |path| format!("{path}:{line}")),
            detail: masked(&text[secret.bytes]),
            recommendation: "Revoke or change it, and load the new one from a secret store.",
        });
    }
    findings
}

/// Masks a secret, but leaves enough to identify it. A short secret is masked completely.
fn masked(secret: &str) -> String {
    let length = secret.chars().filter(|c| *c != '\r').count();
    let start: String = secret.chars().take(if length >= 20 { 4 } else { 0 }).collect();
    format!("{start}… ({length} characters)")
}
