//! Adds a token to the text of a file of callers, and leaves the rest as it was written.

use anyhow::Context;
use skillet_skill::Digest;

use super::file::{HASH_PREFIX, parse};

/// Returns `text`, which can be empty, with `token` added to the caller `name`. A new caller gets `roles`.
/// An existing caller keeps its own roles and its other tokens.
pub fn with_token(text: &str, name: &str, roles: &[String], token: &str) -> anyhow::Result<String> {
    let digest = Digest::of(token.as_bytes());
    let hash = format!("\"{HASH_PREFIX}{digest}\"");
    let quoted = serde_json::to_string(name)?;
    let is_new_file = text.trim().is_empty();
    let tokens_before = if is_new_file { 0 } else { parse(text.as_bytes())?.len() };
    let text = if is_new_file { "callers:\n" } else { text };
    let mut lines: Vec<String> = text.lines().map(Into::into).collect();
    let key = |line: &str| {
        line.trim_start().split_once(':').map(|(key, _)| key.trim_matches(['"', '\'']).to_owned())
    };
    let indent = |line: &str| line[..line.len() - line.trim_start().len()].to_owned();
    let find_key = |start: usize, wanted: &str| {
        (start..lines.len()).find(|at| key(&lines[*at]).as_deref() == Some(wanted))
    };
    let first_after = |at: usize| {
        lines[at + 1..].iter().find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'))
    };

    let top = find_key(0, "callers");
    match (top, top.and_then(|top| find_key(top + 1, name)).and_then(|caller| find_key(caller, "tokens"))) {
        (_, Some(at)) if lines[at].contains('[') => {
            lines[at] = lines[at].replacen('[', &format!("[{hash}, "), 1)
        }
        (_, Some(at)) => lines.insert(
            at + 1,
            format!("{}- {hash}", first_after(at).map(|item| indent(item)).unwrap_or_default()),
        ),
        (Some(at), None) => {
            let step = first_after(at).map_or("  ".into(), |caller| indent(caller));
            let entry = [
                format!("{quoted}:"),
                format!("{step}roles: [{}]", roles.join(", ")),
                format!("{step}tokens: [{hash}]"),
            ];
            lines.splice(at + 1..at + 1, entry.map(|line| format!("{step}{line}")));
        }
        (None, None) => {}
    }
    let ending = if text.contains('\r') { "\r\n" } else { "\n" };
    let edited = lines.join(ending) + ending;
    // The edit goes by lines and not by YAML's grammar, so it is trusted only if the result parses as intended.
    let callers = parse(edited.as_bytes())
        .or_else(|error| if tokens_before == 0 { Err(error) } else { Ok(Default::default()) })?;
    let is_added =
        callers.len() == tokens_before + 1 && callers.get(&digest).is_some_and(|caller| caller.name == name);
    is_added.then_some(edited).context(
        "it is laid out in a way that cannot be added to. Run this without --add-to, and copy the entry in",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_and_tokens_are_added_and_comments_stay() {
        let add = |text: &str, name: &str, token: &str| with_token(text, name, &["agent".into()], token);
        let one = add("", "ops", "1").unwrap().replace("callers:", "callers:\n  # on call");
        let three = add(&add(&one, "客服", "2").unwrap(), "ops", "3").unwrap();
        let listed = format!(
            "callers:\r\n    ops:\r\n      tokens:\r\n      - sha256:{}\r\n      roles: [agent]\r\n",
            Digest::of(b"1")
        );
        for text in [three.clone(), add(&add(&listed, "客服", "2").unwrap(), "ops", "3").unwrap()] {
            let callers = parse(text.as_bytes()).unwrap();
            assert_eq!(
                [b"1", b"2", b"3"].map(|token| &*callers[&Digest::of(token)].name),
                ["ops", "客服", "ops"]
            );
        }
        assert!(three.contains("# on call"));
        let inline = format!("callers: {{ops: {{roles: [agent], tokens: ['sha256:{}']}}}}", Digest::of(b"1"));
        assert!(add(&inline, "ops", "2").unwrap_err().to_string().contains("copy the entry"));
        assert!(format!("{:#}", add("", "skillet", "2").unwrap_err()).contains("other than"));
    }
}
