//! The report of `skillet eval`.

use serde_json::json;
use skillet_routing::eval::{Metrics, Prediction};
use skillet_skill::text::clip;

use super::format::{cells, listing};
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
    let Metrics { queries, out_of_scope, keyword_only, llm_fallbacks, confused, .. } = figures;
    let mut lines = vec![format!("{queries} queries, {out_of_scope} of them out of scope")];
    for (label, share) in shares {
        lines.extend(share.map(|share| format!("{label:<28} {:5.1}%", 100.0 * share)));
    }
    let by_keyword = predictions.iter().find_map(|prediction| prediction.keyword_only_reason.as_ref());
    lines.extend(by_keyword.map(|why| format!("{keyword_only} went by keyword only, because {why}")));
    let no_llm = predictions.iter().find_map(|prediction| prediction.llm_fallback_reason.as_ref());
    lines.extend(no_llm.map(|why| format!("{llm_fallbacks} went without the LLM, the first because {why}")));
    let rows = confused.iter().map(|it| cells([&it.expected, &it.got, &it.count, &clip(&it.example, 80)]));
    lines.extend(listing(["EXPECTED", "GOT", "TIMES", "FOR EXAMPLE"], rows).map(|it| format!("\n{it}")));
    Report::done(json!(figures), lines.join("\n"))
}
