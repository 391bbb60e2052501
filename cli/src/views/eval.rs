//! The report of `skillet eval`.

use serde_json::json;
use skillet_routing::eval::{Metrics, Prediction};
use skillet_skill::text::clip;

use super::format::{cells, listing};
use crate::report::Report;

const LABEL_WIDTH: usize = 28;

pub fn report(figures: &Metrics, predictions: &[Prediction]) -> Report {
    let Metrics { queries, out_of_scope, keyword_only, llm_fallbacks, confused, by_kind, .. } = figures;
    let mut lines = vec![format!("{queries} queries, {out_of_scope} of them out of scope")];
    let mut columns = vec![("all", figures)];
    columns.extend(by_kind.iter().map(|(kind, figures)| (kind.as_str(), figures)));
    let line = |label: &str, cell: &dyn Fn(&str, &Metrics) -> String| {
        let cells = columns.iter().map(|(kind, figures)| {
            format!(" {:>width$}", cell(kind, figures), width = kind.chars().count().clamp(6, 40))
        });
        format!("{label:<LABEL_WIDTH$}{}", cells.collect::<Vec<_>>().join(" "))
    };
    if !by_kind.is_empty() {
        lines.push(line("", &|kind, _| kind.into()));
        lines.push(line("queries", &|_, figures| figures.queries.to_string()));
    }
    for (index, (label, _)) in rows(figures).iter().enumerate().filter(|(_, (_, figure))| figure.is_some()) {
        lines.push(line(label, &|_, figures| rows(figures)[index].1.clone().unwrap_or("-".into())));
    }
    let by_keyword = predictions.iter().find_map(|prediction| prediction.keyword_only_reason.as_ref());
    lines.extend(by_keyword.map(|why| format!("{keyword_only} went by keyword only, because {why}")));
    let no_llm = predictions.iter().find_map(|prediction| prediction.llm_fallback_reason.as_ref());
    lines.extend(no_llm.map(|why| format!("{llm_fallbacks} went without the LLM, the first because {why}")));
    let pairs = confused.iter().map(|it| cells([&it.expected, &it.got, &it.count, &clip(&it.example, 80)]));
    lines.extend(listing(["EXPECTED", "GOT", "TIMES", "FOR EXAMPLE"], pairs).map(|it| format!("\n{it}")));
    Report::done(json!(figures), lines.join("\n"))
}

fn rows(figures: &Metrics) -> Vec<(&'static str, Option<String>)> {
    let percent = |share: Option<f64>| share.map(|share| format!("{:.1}%", 100.0 * share));
    vec![
        ("top-1", percent(figures.top1)),
        ("recall@5", percent(figures.recall_at_5)),
        ("right skill offered", percent(figures.offered)),
        ("skills offered, on average", figures.mean_offered.map(|count| format!("{count:.1}"))),
        ("in scope, and matched right", percent(figures.matched)),
        ("in scope, and kept", percent(figures.kept)),
        ("out of scope, and rejected", percent(figures.rejection)),
        ("rejected, if 95% were kept", percent(figures.rejection_at_95)),
        ("matches that are right", percent(figures.match_precision)),
        ("all of several skills found", percent(figures.several_found)),
        ("arguments valid", percent(figures.argument_validity)),
        ("arguments as expected", percent(figures.argument_match)),
        ("calibration error", percent(figures.calibration_error)),
    ]
}
