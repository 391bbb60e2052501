//! The part of a call's output that a path selects.

use serde_json::json;
use skillet_proto::v1::{Invocation, ReadOutputResponse};

use super::{
    format::{array, embedded, optional},
    invocation::{cut_json, cut_line},
};
use crate::report::Report;

/// Only the selected JSON goes to stdout, so that it can be piped.
pub fn report(call: &Invocation, path: &str, page: ReadOutputResponse) -> Report {
    let selection = page.selection.unwrap_or_default();
    let selected = embedded(&page.text);
    let text = format!("{selected:#}");
    let json = json!({
        "invocation_id": call.invocation_id,
        "request_id": call.request_id,
        "path": path,
        "selected": selected,
        "cuts": array(&selection.cuts, cut_json),
        "next_offset": page.next_offset,
        "note": optional(&selection.note),
    });
    let mut remarks: Vec<String> = selection.cuts.iter().map(cut_line).collect();
    remarks.extend(page.next_offset.map(|offset| format!("For the next page, add --offset {offset}.")));
    remarks.extend(optional(&selection.note).map(String::from));
    Report::done(json, text).with_stderr(remarks.join("\n"))
}
