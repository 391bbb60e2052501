//! Turns the response to a `tools/call` into the step's output, or into a problem. The output is copied as text, so
//! its numbers keep their digits.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skillet_skill::{Code, Effects, Failure, FailureKind, Problem, Retry, json, limits, output, text::clip};

use crate::server::Server;

/// The key under which an output holds its images, audio and resources.
const OTHER_CONTENT: &str = "_content";
/// Each comparison reads the whole output.
const COMPARED_BLOCKS: usize = 16;
/// Each block takes many times the memory of its text.
const MAX_BLOCKS: usize = 10_000;
/// Servers report any exception as the tool's error. These words show that the tool itself does not know its outcome.
/// The SDKs check a tool's output only after the tool has run.
const SIGNS_OF_DOUBT: [&str; 18] = [
    "output validation",
    "structured content",
    "status code 5",
    "server error",
    "超时",
    "http 5",
    "timed out",
    "timeout",
    "etimedout",
    "deadline exceeded",
    "econnreset",
    "connection reset",
    "connection closed",
    "connection aborted",
    "server disconnected",
    "socket hang up",
    "fetch failed",
    "bad gateway",
];

#[derive(Deserialize)]
pub(crate) struct Response<T> {
    pub result: Option<T>,
    pub error: Option<RpcError>,
}

#[derive(Deserialize)]
pub(crate) struct RpcError {
    code: i64,
    #[serde(default)]
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
    result_type: Option<String>,
}

type Block<'a> = IndexMap<String, &'a RawValue>;

#[derive(Serialize)]
struct WithOtherContent<'a> {
    #[serde(flatten)]
    fields: Block<'a>,
    _content: Vec<Block<'a>>,
}

/// Returns the output as JSON, redacted.
pub(crate) fn read(
    server: &Server,
    tool: &str,
    effects: Effects,
    response: &str,
) -> Result<Vec<u8>, Failure> {
    let unreadable = || server.misbehaved("sent a result that cannot be read").doubted(true);
    let too_large =
        || Failure::permanent(output::too_large("the tool's result holds too many values")).doubted(true);
    if json::count_values(response.as_bytes()) > limits::JSON_VALUES {
        return Err(too_large());
    }
    let response = json::without_lone_surrogates(response);
    let result = match serde_json::from_str::<Response<ToolResult>>(&response) {
        Ok(Response { error: Some(error), .. }) => return Err(rpc_error(server, &error, true)),
        Ok(Response { result: Some(result), .. }) => result,
        _ => return Err(unreadable()),
    };
    if let Some(kind) = result.result_type.filter(|kind| kind != "complete") {
        let what = format!(
            "did not finish the call, but answered `{}`, which a step cannot go on with",
            server.redactor.quote(&kind)
        );
        return Err(server.misbehaved(&what).doubted(true));
    }
    let blocks = Some(result.content.unwrap_or_default())
        .filter(|all| all.len() <= MAX_BLOCKS)
        .ok_or_else(too_large)?;
    let blocks = blocks.into_iter().map(|block| serde_json::from_str(block.get()));
    let blocks: Vec<Block> = blocks.try_collect().map_err(|_| unreadable())?;
    let (texts, mut others): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|it| text_of(it).is_some());
    let text = || format!("\"{}\"", texts.iter().filter_map(text_of).join("\\n"));
    if result.is_error == Some(true) {
        let said = match result.structured_content.filter(|_| texts.is_empty()) {
            Some(structured) => structured.get().into(),
            None => serde_json::from_str(&text()).unwrap_or_else(|_| text()),
        };
        return Err(tool_error(tool, &said, &server.redactor.quote(&said), effects));
    }
    let output = result.structured_content.map_or_else(text, |structured| structured.get().into());
    // Some servers repeat an image in their structured content, and a second copy would halve the largest that fits.
    if result.structured_content.is_some() && others.len() <= COMPARED_BLOCKS {
        others.retain(|block| !serde_json::to_string(block).is_ok_and(|block| output.contains(&block)));
    }
    let output = if others.is_empty() {
        output
    } else {
        with_other_content(&output, others).map_err(|_| unreadable())?
    };
    Ok(server.redactor.output(output.into_bytes()))
}

/// The text of a text block, still escaped, without its quotes.
fn text_of<'a>(block: &Block<'a>) -> Option<&'a str> {
    let text =
        block.get("text").filter(|_| block.get("type").is_some_and(|kind| kind.get() == r#""text""#))?;
    text.get().strip_prefix('"')?.strip_suffix('"')
}

/// Structured content keeps its fields where templates expect them.
fn with_other_content(output: &str, others: Vec<Block>) -> serde_json::Result<String> {
    let fields = match serde_json::from_str::<Block>(output) {
        Ok(fields) if !fields.contains_key(OTHER_CONTENT) => fields,
        _ => {
            let key = if output.starts_with('"') { "text" } else { "value" };
            Block::from([(key.into(), serde_json::from_str(output)?)])
        }
    };
    serde_json::to_string(&WithOtherContent { fields, _content: others })
}

/// The failure of a tool that ran and reported an error. `quoted` is what may be shown of what it `said`.
pub fn tool_error(tool: &str, said: &str, quoted: &str, effects: Effects) -> Failure {
    let quoted = if quoted.is_empty() { "(it gave no reason)" } else { quoted };
    let message = format!("The tool `{}` failed: {quoted}", clip(tool, 128));
    if shows_doubt(said) {
        return Failure::transient(Code::TOOL_ERROR, message).doubted(true);
    }
    // An irreversible tool may have done a part of its work, so no fallback may do that work in another way unless its
    // author lists this code.
    let (kind, fix) = match effects {
        Effects::Irreversible => (
            FailureKind::InvalidInput,
            "Act on what the tool said, and check whether it did a part of its work. Another call needs a new request_id.",
        ),
        _ => (FailureKind::Permanent, "Act on what the tool said. Another call needs a new request_id."),
    };
    Failure::new(kind, Problem::new(Code::TOOL_ERROR, message, fix, Retry::NewId))
}

fn shows_doubt(said: &str) -> bool {
    let lower = said.to_lowercase();
    SIGNS_OF_DOUBT.iter().any(|sign| lower.contains(sign))
}

/// Only the codes with which a server refuses to start a request show that nothing was done.
pub(crate) fn rpc_error(server: &Server, RpcError { code, message }: &RpcError, is_a_call: bool) -> Failure {
    let what = format!("answered with the error {code}");
    let failure = match code {
        -32602 if is_a_call && shows_doubt(message) => server.misbehaved(&what).doubted(true),
        -32602 if is_a_call => {
            let (_, fix, retry) = FailureKind::InvalidInput.defaults();
            let problem = Problem::new(Code::UPSTREAM_REJECTED, server.sentence(&what), fix, retry);
            Failure::new(FailureKind::InvalidInput, problem)
        }
        -32700 | -32602..=-32600 | -32022..=-32020 => server.misbehaved(&what),
        // These are an internal error, and what the SDKs give for a lost connection and a timeout.
        -32603 | -32001 | -32000 => server.unavailable(&what).doubted(is_a_call),
        _ => {
            let fix = "Act on what the server said. Another call needs a new request_id.";
            Failure::permanent(Problem::new(Code::TOOL_ERROR, server.sentence(&what), fix, Retry::NewId))
                .doubted(is_a_call)
        }
    };
    server.redactor.quoting(failure, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn read(member: &str) -> Result<String, Failure> {
        let config = Config::parse(r#"{"mcpServers": {"s": {"command": "x", "env": {"TOKEN": "hunter2"}}}}"#);
        let output = super::read(
            &config.unwrap().server("s").unwrap(),
            "t",
            Effects::Irreversible,
            &format!("{{{member}}}"),
        );
        output.map(|json| String::from_utf8(json).unwrap())
    }

    #[test]
    fn the_output_is_the_structured_content_or_the_text_and_nothing_is_dropped() {
        let (text, image) = (r#"{"type":"text","text":"a\"b"}"#, r#"{"type":"image","data":"AA=="}"#);
        for (result, output) in [
            (format!(r#""content":[{text}],"structuredContent":{{"n":1.10}}"#), r#"{"n":1.10}"#.into()),
            (format!(r#""content":[{text},{text}],"structuredContent":null"#), r#""a\"b\na\"b""#.into()),
            (String::new(), r#""""#.into()),
            (format!(r#""content":[{text},{image}]"#), format!(r#"{{"text":"a\"b","_content":[{image}]}}"#)),
            (
                format!(r#""content":[{image}],"structuredContent":{{"n":1.10}}"#),
                format!(r#"{{"n":1.10,"_content":[{image}]}}"#),
            ),
            (
                format!(r#""content":[{image}],"structuredContent":[1]"#),
                format!(r#"{{"value":[1],"_content":[{image}]}}"#),
            ),
            (format!(r#""content":[{image}],"structuredContent":[{image}]"#), format!("[{image}]")),
            (r#""structuredContent":["hunter2"]"#.into(), r#"["[secret TOKEN]"]"#.into()),
        ] {
            assert_eq!(read(&format!(r#""result":{{{result}}}"#)).unwrap(), output);
        }
    }

    #[test]
    fn only_a_refusal_or_a_tools_own_verdict_leaves_no_doubt() {
        let failed =
            |text| format!(r#""result":{{"isError":true,"content":[{{"type":"text","text":"{text}"}}]}}"#);
        let error = |code| format!(r#""error":{{"code":{code},"message":"hunter2"}}"#);
        for (response, code, in_doubt) in [
            (failed("No such order: hunter2"), Code::TOOL_ERROR, false),
            (failed("The request timed out"), Code::TOOL_ERROR, true),
            (failed(&format!("{} httpx.ReadTimeout", "frame ".repeat(300))), Code::TOOL_ERROR, true),
            (error(-32602).replace("hunter2", "Output validation error"), Code::UPSTREAM_REJECTED, true),
            (
                format!(r#""result":{{"content":[{}{{}}]}}"#, "{},".repeat(MAX_BLOCKS)),
                Code::OUTPUT_TOO_LARGE,
                true,
            ),
            (error(-32602), Code::UPSTREAM_REJECTED, false),
            (error(-32601), Code::UPSTREAM_REJECTED, false),
            (error(-32603), Code::SKILL_UNAVAILABLE, true),
            (error(7), Code::TOOL_ERROR, true),
            (r#""result":{"resultType":"input_required"}"#.into(), Code::UPSTREAM_REJECTED, true),
            (r#""result":7"#.into(), Code::UPSTREAM_REJECTED, true),
        ] {
            let failure = read(&response).unwrap_err();
            assert!(!failure.problem.message.contains("hunter2"), "{failure:?}");
            assert_eq!((failure.problem.code, failure.in_doubt), (code, in_doubt), "{response}");
        }
    }
}
