//! Tells the rows that hold a total or a balance from those that hold a record.

use std::sync::LazyLock;

use calamine::Data;
use regex::bytes::{Regex, RegexBuilder};

use crate::{Row, fold, row::is_words};

/// No record has one of these labels, wherever it stands.
static NEVER_A_RECORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "^((opening|closing|beginning|starting|ending|previous) balance|balance (brought|carried) forward|\
         balance [bc]/?[fd]|grand total|sub-? ?total|total for .+|(anfangs|end|schluss)saldo|gesamtsumme|\
         (本期|本月|本页|本日|本年)(合计|累计)|(期初|期末|年初|上期)余额|上年结转|承前页|过次页)(:|：)?$",
    )
});
/// A spreadsheet's subtotals repeat their group's name, and add one of these.
static AFTER_A_GROUP: LazyLock<Regex> =
    LazyLock::new(|| pattern("^ ?(total|subtotal|ergebnis|汇总|小计|合计)$"));
/// These can also be a record's own text, such as a firm's name.
const PLAIN_TOTALS: [&str; 9] = ["total", "totals", "sum", "summe", "gesamt", "合计", "总计", "小计", "总额"];

/// `above` is the latest record, and `has_gaps` says that the row leaves a named column empty.
pub(crate) fn is_a_total(row: &Row, above: Option<&Row>, has_gaps: bool) -> bool {
    let is_labelled = row.cells.iter().enumerate().any(|(column, cell)| {
        let Data::String(text) = cell else { return false };
        let after_group =
            above.filter(|_| has_gaps).and_then(|above| text.strip_prefix(&*above.text(column)));
        // A record's description may start with "Total for", but only a total's is the row's first cell.
        let is_first = || row.filled().next().is_some_and(|first| std::ptr::eq(first, cell));
        let is_for = || text.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("total for"));
        (NEVER_A_RECORD.is_match(text.as_bytes()) && (!is_for() || is_first()))
            || after_group
                .is_some_and(|rest| rest.len() < text.len() && AFTER_A_GROUP.is_match(rest.as_bytes()))
    });
    is_labelled || (has_gaps && opens_with_a_plain_total(row))
}

fn opens_with_a_plain_total(row: &Row) -> bool {
    let first = row.filled().next().filter(|cell| is_words(cell));
    matches!(first, Some(Data::String(text)) if text.len() < 16 && PLAIN_TOTALS.contains(&&*fold(text).replace(' ', "")))
}

fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).case_insensitive(true).build().expect("the pattern is fixed")
}
