//! The part of a call's output that a path selects.

use skillet_proto::v1::{Invocation, ReadOutputResponse};

use super::{
    format::{body, optional},
    invocation::cut_line,
};
use crate::report::Report;

/// Only the selected JSON goes to stdout, so that it can be piped.
pub fn report(call: &Invocation, path: &str, page: ReadOutputResponse) -> Report {
    let mut json = body::<skillet_http_api::Selection, _>(&page);
    let text = format!("{:#}", json["selected"]);
    for (key, value) in
        [("invocation_id", &*call.invocation_id), ("request_id", &call.request_id), ("path", path)]
    {
        json[key] = value.into();
    }
    let selection = page.selection.unwrap_or_default();
    let mut remarks: Vec<String> = selection.cuts.iter().map(cut_line).collect();
    remarks.extend(page.next_offset.map(|offset| format!("For the next page, add --offset {offset}.")));
    remarks.extend(optional(&selection.note).map(String::from));
    Report::done(json, text).with_stderr(remarks.join("\n"))
}
