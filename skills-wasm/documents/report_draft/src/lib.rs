mod markdown;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillet_sdk::{Context, Failure};

use crate::markdown::{inline, paragraphs, table};

skillet_sdk::skill!(draft);

#[derive(Deserialize)]
struct Arguments {
    title: String,
    summary: Option<String>,
    #[serde(default)]
    findings: Vec<Finding>,
    #[serde(default)]
    sections: Vec<Section>,
    language: Option<String>,
}

#[derive(Deserialize)]
struct Finding {
    title: String,
    severity: Severity,
    location: Option<String>,
    detail: Option<String>,
    recommendation: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Severity {
    Critical,
    High,
    Medium,
    Low,
    Info,
}

#[derive(Deserialize)]
struct Section {
    heading: String,
    body: Option<String>,
    #[serde(default)]
    rows: Vec<Map<String, Value>>,
}

#[derive(Serialize)]
struct Output {
    markdown: String,
    overview: String,
}

struct Wording {
    summary: &'static str,
    findings: &'static str,
    next_steps: &'static str,
    columns: [&'static str; 5],
    severities: [&'static str; 5],
    overview: fn(usize, &[(usize, &str)]) -> String,
}

const ENGLISH: Wording = Wording {
    summary: "Summary",
    findings: "Findings",
    next_steps: "Next steps",
    columns: ["No.", "Severity", "Finding", "Location", "Detail"],
    severities: ["critical", "high", "medium", "low", "info"],
    overview: |total, counts| {
        let counts: Vec<String> =
            counts.iter().map(|(count, severity)| format!("{count} {severity}")).collect();
        match total {
            0 => "No findings.".into(),
            1 => format!("1 finding: {}.", counts.join(", ")),
            _ => format!("{total} findings: {}.", counts.join(", ")),
        }
    },
};

const CHINESE: Wording = Wording {
    summary: "摘要",
    findings: "发现的问题",
    next_steps: "后续措施",
    columns: ["编号", "级别", "问题", "位置", "详情"],
    severities: ["严重", "高", "中", "低", "提示"],
    overview: |total, counts| {
        let counts: Vec<String> =
            counts.iter().map(|(count, severity)| format!("{severity} {count} 项")).collect();
        if total == 0 {
            "未发现问题。".into()
        } else {
            format!("共 {total} 项：{}。", counts.join("，"))
        }
    },
};

fn draft(mut report: Arguments, _: &Context) -> Result<Output, Failure> {
    let chinese = report
        .language
        .as_ref()
        .map_or_else(|| report.title.contains(prose::is_han), |language| language == "zh");
    let wording = if chinese { &CHINESE } else { &ENGLISH };
    report.findings.sort_by_key(|finding| finding.severity);
    let groups = report.findings.chunk_by(|a, b| a.severity == b.severity);
    let counts: Vec<(usize, &str)> =
        groups.map(|group| (group.len(), wording.severities[group[0].severity as usize])).collect();
    let overview = (wording.overview)(report.findings.len(), &counts);

    let mut summary: Vec<String> =
        report.summary.iter().map(|text| paragraphs(text)).filter(|text| !text.is_empty()).collect();
    // A report that has only sections gets no part about findings.
    if !report.findings.is_empty() || report.sections.is_empty() {
        summary.push(overview.clone());
    }
    let mut blocks = vec![format!("# {}", inline(&report.title))];
    let mut add = |heading: &str, parts: Vec<String>| {
        if !parts.is_empty() {
            blocks.push(format!("## {}", inline(heading)));
            blocks.extend(parts);
        }
    };
    add(wording.summary, summary);
    add(wording.findings, findings_table(&report.findings, wording).into_iter().collect());
    for section in &report.sections {
        let body = section.body.as_deref().map(paragraphs).unwrap_or_default();
        add(&section.heading, std::iter::once(body).chain(rows_table(&section.rows)).collect());
    }
    add(wording.next_steps, next_steps(&report.findings).into_iter().collect());
    blocks.retain(|block| !block.is_empty());
    Ok(Output { markdown: blocks.join("\n\n") + "\n", overview })
}

fn findings_table(findings: &[Finding], wording: &Wording) -> Option<String> {
    let rows = findings.iter().zip(1..).map(|(finding, number): (_, usize)| {
        let [location, detail] =
            [&finding.location, &finding.detail].map(|cell| cell.clone().unwrap_or_default());
        vec![
            number.to_string(),
            wording.severities[finding.severity as usize].into(),
            finding.title.clone(),
            location,
            detail,
        ]
    });
    (!findings.is_empty()).then(|| table(&wording.columns, rows))
}

/// Renders rows as a table. The columns are the rows' keys, in the order in which they first appear.
fn rows_table(rows: &[Map<String, Value>]) -> Option<String> {
    let keys: Map<String, Value> =
        rows.iter().flat_map(Map::keys).map(|key| (key.clone(), Value::Null)).collect();
    let columns: Vec<&str> = keys.keys().map(String::as_str).collect();
    let cell = |value: Option<&Value>| match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    (!columns.is_empty()).then(|| {
        table(&columns, rows.iter().map(|row| columns.iter().map(|key| cell(row.get(*key))).collect()))
    })
}

/// Lists each recommendation once, with the numbers of the findings that it addresses.
fn next_steps(findings: &[Finding]) -> Option<String> {
    let mut steps = Map::new();
    for (finding, number) in findings.iter().zip(1_usize..) {
        if let Some(advice) = &finding.recommendation
            && !advice.trim().is_empty()
            && let Value::Array(numbers) = steps.entry(advice).or_insert(Value::Array(Vec::new()))
        {
            numbers.push(number.into());
        }
    }
    let lines = steps.iter().zip(1..).map(|((advice, numbers), step): (_, usize)| {
        let numbers: Vec<String> = numbers.as_array().into_iter().flatten().map(Value::to_string).collect();
        format!("{step}. {} ({})", inline(advice), numbers.join(", "))
    });
    Some(lines.collect::<Vec<_>>().join("\n")).filter(|list| !list.is_empty())
}
