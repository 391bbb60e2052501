//! The report of `skillet eval`.

use serde_json::json;
use skillet_routing::eval::{Metrics, Prediction};
use skillet_skill::text::clip;

use super::format::table;
use crate::report::Report;

pub fn report(figures: &Metrics, predictions: &[Prediction]) -> Report {
    let shares = [
        ("top-1", figures.top1),
        ("recall@5", figures.recall_at_5),
        ("in scope, and kept", figures.kept),
        ("out of scope, and rejected", figures.rejection),
        ("the same at 95% kept", figures.rejection_at_95),
        ("matches that are right", figures.match_precision),
        ("all of several skills found", figures.several_found),
        ("arguments valid", figures.argument_validity),
        ("arguments as expected", figures.argument_match),
        ("calibration error", figures.calibration_error),
    ];
    let mut lines =
        vec![format!("{} queries, {} of them out of scope", figures.queries, figures.out_of_scope)];
    lines.extend(
        shares.iter().filter_map(|(label, share)| Some(format!("{label:<28} {:5.1}%", 100.0 * (*share)?))),
    );
    let by_keyword = predictions.iter().find_map(|prediction| prediction.keyword_only_reason.as_ref());
    lines.extend(
        by_keyword.map(|why| format!("{} went by keyword only, because {why}", figures.keyword_only)),
    );
    let without_llm = predictions.iter().find_map(|prediction| prediction.llm_fallback_reason.as_ref());
    lines.extend(
        without_llm
            .map(|why| format!("{} went without the LLM, the first because {why}", figures.llm_fallbacks)),
    );
    if !figures.confused.is_empty() {
        let rows = figures.confused.iter().map(|pair| {
            [
                pair.expected.to_string(),
                pair.got.to_string(),
                pair.count.to_string(),
                clip(&pair.example, 80).into(),
            ]
        });
        lines.extend([String::new(), table(["EXPECTED", "GOT", "TIMES", "FOR EXAMPLE"], rows)]);
    }
    Report::done(json!(figures), lines.join("\n"))
}
