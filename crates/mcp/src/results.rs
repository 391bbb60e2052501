//! Turns responses into tool results. A result has text for a model and structured content, and each is complete,
//! because some hosts show the model only one of them. The structured fields are public: add to them, never change them.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use skillet_proto::v1::{self, Invocation, ReadOutputResponse, ReadResourceResponse, State};
use skillet_skill::{Code, Problem, Retry, instructions::not_text, shorten};

use crate::{backend::PAGE_BYTES, files, numbers};

const COPY_FROM_THE_TEXT: &str =
    "Copy long numbers from `output_json`, which is exact, and pass them on as text in quotes.";
const CONTINUE_A_CUT: &str = "Each of `cuts` continues at its path, with `shown` as the offset.";

/// `view` is one page of an output that is larger than that. If it could not be read, the output is shortened here.
pub fn call(call: &Invocation, view: Option<ReadOutputResponse>) -> CallToolResult {
    let later = format!("get_result with the request_id {:?}", call.request_id);
    // With no summarizer, the summary only repeats the output.
    let mut lines = Vec::from_iter((call.summary != call.output_json).then(|| call.summary.clone()));
    lines.extend(call.problem.iter().map(ToString::to_string));
    let waiting = match call.state() {
        State::Queued | State::Running => Some(format!("It has not finished. Call {later}.")),
        State::AwaitingHuman => Some(format!("To get it later, call {later}.")),
        // Only a router gives an expiry. With no router, no command can reach the call to confirm it.
        State::NeedsConfirmation if call.confirmation.as_ref().is_some_and(|it| it.expires_at.is_none()) => {
            Some("Only a person can confirm it, in a form that the MCP client shows. Tell the user, and do not wait for it.".into())
        }
        State::NeedsConfirmation => Some(format!(
            "Only a person can confirm it. Tell the user that invocation {} waits for that, and afterwards call {later}.",
            call.invocation_id
        )),
        _ => None,
    };
    let failed = waiting.is_none() && !matches!(call.state(), State::Succeeded | State::Degraded);
    let mut guidance = Vec::from_iter(waiting);
    if call.replayed {
        guidance.push("An earlier request with this request_id made this call. Nothing ran again.".into());
    }
    let first = call.already_done.as_ref().and_then(|held| held.first.as_deref());
    guidance
        .extend(first.map(|_| "The earlier call, with any result, is under `already_done.first`.".into()));
    let whole_bytes = call.shortened.as_ref().map_or(call.output_json.len() as u64, |it| it.total_bytes);
    let (output, is_cut) = match &view {
        Some(view) => (embedded(&view.text), cuts(view).is_some()),
        None if whole_bytes > PAGE_BYTES.into() => {
            (shorten(&embedded(&call.output_json), PAGE_BYTES as usize).0, true)
        }
        None => (embedded(&call.output_json), false),
    };
    let total_bytes = is_cut.then_some(whole_bytes);
    if is_cut {
        guidance.push(format!(
            "The output is cut short from {whole_bytes} bytes. Do not run it again: call {later} and a path to select from it, or the offset 0 to read it all."
        ));
        guidance.extend(view.as_ref().map(|_| CONTINUE_A_CUT.into()));
    }
    let output_json = numbers::has_long_integers(&output).then(|| output.to_string());
    guidance.extend(output_json.as_ref().map(|_| COPY_FROM_THE_TEXT.into()));
    let repairs = call.repairs.iter().map(|repair| json!({"path": repair.path, "change": repair.change}));
    let mut content = without_blanks(json!({
        "state": call.state().label(),
        "guidance": guidance.join(" "),
        "request_id": call.request_id,
        "invocation_id": call.invocation_id,
        "skill": call.skill,
        "version": call.version,
        "summary": call.summary,
        "output_json": output_json,
        "problem": call.problem.as_ref().map(problem),
        "question": call.question,
        "ticket_id": call.ticket_id,
        "files": (!call.files.is_empty()).then(|| call.files.iter().map(files::described).collect::<Value>()),
        "repairs": repairs.collect::<Value>(),
        "already_done": call.already_done.as_ref().map(|held| without_blanks(json!({
            "state": held.state,
            "at": held.at.map(|at| at.to_string()),
            "first": first.and_then(|first| self::call(first, None).structured_content),
        }))),
        "replayed": call.replayed,
        "shortened": total_bytes.map(|total| without_blanks(json!({"total_bytes": total, "cuts": view.as_ref().and_then(cuts)}))),
    }));
    if !call.output_json.is_empty() {
        content["output"] = output;
    }
    lines.extend(guidance);
    let mut result = result(lines, content, failed);
    result.content.extend(call.files.iter().map(files::link));
    result
}

pub fn selected(page: &ReadOutputResponse) -> CallToolResult {
    let cuts = cuts(page);
    let note = page.selection.as_ref().map_or("", |selection| &selection.note);
    let guidance = if cuts.is_some() { CONTINUE_A_CUT } else { note };
    let mut content =
        without_blanks(json!({"guidance": guidance, "cuts": cuts, "next_offset": page.next_offset}));
    content["selected"] = embedded(&page.text);
    result(vec![guidance.into()], content, false)
}

fn cuts(page: &ReadOutputResponse) -> Option<Value> {
    let cuts = &page.selection.as_ref()?.cuts;
    let cut = |cut: &v1::Cut| json!({"path": if cut.path.is_empty() { "$" } else { &cut.path }, "shown": cut.shown, "total": cut.total});
    (!cuts.is_empty()).then(|| cuts.iter().map(cut).collect())
}

pub fn page(page: ReadOutputResponse) -> CallToolResult {
    let content =
        json!({"text": page.text, "next_offset": page.next_offset, "total_bytes": page.total_bytes});
    result(Vec::new(), without_blanks(content), false)
}

/// A page that ends in the middle of a UTF-8 character is cut before that character.
pub fn file(path: &str, offset: u64, page: &ReadResourceResponse) -> Result<CallToolResult, Problem> {
    let text = page.data.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let cut = page.data.len() - text.len();
    if offset > 0 && text.is_empty() && cut > 0 {
        let message = format!("The offset {offset} is not at a character of `{path}`.");
        let fix = "Use 0, or the last page's next_offset.";
        return Err(Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId));
    }
    if cut > if page.next_offset.is_some() { 3 } else { 0 } {
        return Err(not_text(path));
    }
    let content = json!({
        "text": text,
        "next_offset": page.next_offset.map(|_| offset + text.len() as u64),
        "total_bytes": page.total_bytes,
        "resources": Some(&page.resources).filter(|paths| offset == 0 && !paths.is_empty()),
    });
    Ok(result(Vec::new(), without_blanks(content), false))
}

pub fn refused(problem: &Problem) -> CallToolResult {
    result(vec![problem.to_string()], json!({"problem": problem}), true)
}

pub fn result(mut lines: Vec<String>, content: Value, failed: bool) -> CallToolResult {
    lines.retain(|line| !line.is_empty());
    let mut result =
        if failed { CallToolResult::structured_error(content) } else { CallToolResult::structured(content) };
    if !lines.is_empty() {
        result.content.insert(0, ContentBlock::text(lines.join("\n")));
    }
    result
}

fn problem(it: &v1::Problem) -> Value {
    json!({"code": it.code, "message": it.message, "fix": it.fix, "retry": it.retry().label()})
}

/// Removes null and empty fields, which would only cost a model tokens.
pub fn without_blanks(mut content: Value) -> Value {
    if let Some(fields) = content.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value != "");
    }
    content
}

pub fn embedded(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}
