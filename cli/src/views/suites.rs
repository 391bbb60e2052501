//! The report of `skillet test`.

use std::{path::PathBuf, time::Duration};

use serde_json::{Value, json};
use skillet_author::{CaseResult, Metrics, Status, Suite};
use skillet_skill::{Code, Problem, Retry, cases::Tier, text::clip};

use super::format::{percent, table};
use crate::report::Report;

const SHOWN_CHARS: usize = 400;

/// The results of one skill's cases, on its folder and on its live version.
pub struct SkillResults {
    pub folder: PathBuf,
    pub local: Suite,
    pub live: Option<Suite>,
}

pub fn report(skills: &[SkillResults], compared: bool, in_detail: bool) -> Report {
    let mut parts: Vec<String> = skills.iter().map(|skill| text(skill, compared, in_detail)).collect();
    let all: Vec<Metrics> = skills.iter().map(|skill| skill.local.figures(None)).collect();
    let sum = |part: fn(&Metrics) -> usize| all.iter().map(part).sum::<usize>();
    let (passed, failed, skipped) = (sum(|all| all.passed), sum(|all| all.failed), sum(|all| all.skipped));
    parts.push(format!("{passed} passed, {failed} failed, {skipped} skipped"));
    let listed: Value = skills.iter().map(|skill| json(skill, in_detail)).collect();
    let report = Report::done(
        json!({"skills": listed, "passed": passed, "failed": failed, "skipped": skipped}),
        parts.join("\n\n"),
    );
    let (message, fix) = match (passed, failed) {
        (0, 0) => (
            "No case was run.".into(),
            "Write some in cases.yaml, or give the grants that those marked `real` need.",
        ),
        (_, 0) => return report,
        _ => (
            format!("{failed} of {} cases failed.", passed + failed),
            "To see all of one, add --case and its name.",
        ),
    };
    let failure = Report::from(Problem::new(Code::CASES_FAILED, &message, fix, Retry::Never));
    report.and_failure(Report { stderr: format!("{message} {fix}"), ..failure })
}

fn text(SkillResults { folder, local, live }: &SkillResults, compared: bool, in_detail: bool) -> String {
    let mut lines = vec![format!("{}@{}  {}", local.name, local.version, folder.display())];
    for case in local.cases.iter().filter(|case| in_detail || case.status != Status::Passed) {
        lines.push(format!("{}  {}  ({})", status(case).to_uppercase(), case.name, case.tier.as_str()));
        let mut details: Vec<String> = reasons(case).to_vec();
        let most = if in_detail { usize::MAX } else { SHOWN_CHARS };
        details.extend(
            (in_detail || case.tier == Tier::Hostile)
                .then(|| format!("arguments: {}", clip(&case.arguments, most))),
        );
        if let Some(seen) = &case.seen {
            details.extend(in_detail.then(|| {
                format!(
                    "{}\nsummary: {}\noutput: {:#}\nrequests: {:#}",
                    seen.ending(),
                    seen.summary,
                    seen.output,
                    seen.requests
                )
            }));
            details.extend(
                (!seen.logs.trim().is_empty()).then(|| format!("logs: {}", clip(seen.logs.trim(), most))),
            );
        }
        lines.extend(details.iter().map(|detail| format!("    {}", detail.replace('\n', "\n    "))));
    }
    let row = |label: String, figures: Metrics| {
        let took = |time: Option<Duration>| time.map_or("-".into(), |time| format!("{time:.1?}"));
        let passed = format!("{}/{}", figures.passed, figures.passed + figures.failed);
        [
            label,
            passed,
            percent(figures.success_rate),
            percent(figures.no_valid_result_rate),
            took(figures.mean_time),
            took(figures.mean_time_to_recover),
        ]
    };
    let tiers = Tier::ALL.into_iter().filter(|tier| local.cases.iter().any(|case| case.tier == *tier));
    let rows = tiers.map(|tier| row(tier.as_str().into(), local.figures(Some(tier))));
    let totals = [row("all".into(), local.figures(None))]
        .into_iter()
        .chain(live.iter().map(|live| row(format!("live {}", live.version), live.figures(None))));
    lines.push(table(
        ["TIER", "PASSED", "SUCCESS", "NO VALID RESULT", "MEAN TIME", "TO RECOVER"],
        rows.chain(totals),
    ));
    match live.as_ref().map(|live| local.against(live)) {
        Some(found) => {
            let lists = [
                ("Pass only on the live version", found.broken),
                ("Pass only here", found.mended),
                ("Pass on both, with another output", found.changed),
            ];
            let differing: Vec<String> = lists
                .iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(how, names)| format!("{how}: {}", names.join("; ")))
                .collect();
            lines.push(if differing.is_empty() {
                "No case tells it from the live version.".into()
            } else {
                differing.join("\n")
            });
        }
        None if compared => lines.push("It has no live version to compare with.".into()),
        None => {}
    }
    lines.join("\n")
}

fn json(SkillResults { folder, local, live }: &SkillResults, in_detail: bool) -> Value {
    let mut fields = suite(local);
    fields["folder"] = folder.display().to_string().into();
    fields["cases"] = local.cases.iter().map(|result| case(result, in_detail)).collect();
    fields["live"] = live.as_ref().map_or(Value::Null, |live| {
        let (mut fields, found) = (suite(live), local.against(live));
        fields["broken"] = found.broken.into();
        fields["mended"] = found.mended.into();
        fields["changed"] = found.changed.into();
        fields
    });
    fields
}

fn suite(suite: &Suite) -> Value {
    let figures = |tier| {
        let figures = suite.figures(tier);
        json!({
            "passed": figures.passed,
            "failed": figures.failed,
            "skipped": figures.skipped,
            "success_rate": figures.success_rate,
            "no_valid_result_rate": figures.no_valid_result_rate,
            "mean_time_ms": figures.mean_time.map(millis),
            "mean_time_to_recover_ms": figures.mean_time_to_recover.map(millis),
        })
    };
    let tiers: Value = Tier::ALL.map(|tier| (tier.as_str(), figures(Some(tier)))).into_iter().collect();
    json!({"name": suite.name, "version": suite.version, "figures": figures(None), "tiers": tiers})
}

fn case(case: &CaseResult, in_detail: bool) -> Value {
    let seen = case.seen.as_ref();
    json!({
        "name": case.name,
        "tier": case.tier.as_str(),
        "status": status(case),
        "reasons": reasons(case),
        "state": seen.map(|seen| seen.state.as_str()),
        "problem": seen.and_then(|seen| seen.problem.as_ref()),
        "output": seen.filter(|_| in_detail || case.status != Status::Passed).map(|seen| &seen.output),
        "time_ms": seen.map(|seen| millis(seen.time)),
        "time_to_recover_ms": seen.and_then(|seen| seen.recovery).map(millis),
    })
}

fn status(case: &CaseResult) -> &'static str {
    match case.status {
        Status::Passed => "passed",
        Status::Failed(_) => "failed",
        Status::Skipped(_) => "skipped",
    }
}

fn reasons(case: &CaseResult) -> &[String] {
    match &case.status {
        Status::Passed => &[],
        Status::Failed(differences) => differences,
        Status::Skipped(why) => std::slice::from_ref(why),
    }
}

fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
