//! The text that a request hands over to be worked on, as in "summarize this: …".

use std::sync::LazyLock;

use regex::Regex;

use super::{
    clauses::{LINKS, NOT_VERBS, OPENERS, clauses},
    pattern,
    terms::{Key, keys, says_more_than, units},
};

/// A shorter quotation is more likely a name, which says what is wanted.
const SHORTEST_QUOTATION: usize = 4;
const CHINESE_POINTERS: &str = "这|這|以下|下面|如下|下列";
/// An instruction of nothing but these leaves it to the rest to say what is wanted.
const VAGUE: &str = "answer below care check complete deal execute figure find following handle look one out perform \
    process query request run search see show sort take task thing try up 查 询 找 搜 索 看 问 处 理 办 执 行 完 成 回 答 \
    麻 烦 忙 想 要 以 如 面 列 些 件 事";

pub(crate) struct Parted {
    pub instruction: String,
    /// It follows a colon or a line that says what to do with it, or stands in quotes.
    pub material: String,
}

/// For a folded request that has both.
pub(crate) fn split(request: &str) -> Option<Parted> {
    static QUOTATION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)```.*?```|"[^"]*"|“[^”]*”|「[^」]*」"#));
    let quotations = QUOTATION.find_iter(request);
    let (mut instruction, mut material, mut copied) = (String::new(), String::new(), 0);
    for quoted in quotations.filter(|quoted| units(quoted.as_str()).len() >= SHORTEST_QUOTATION) {
        instruction += &request[copied..quoted.start()];
        material.extend([quoted.as_str(), "\n"]);
        copied = quoted.end();
    }
    instruction += &request[copied..];
    if let Some([lead_in, handed_over, rest]) = after_lead_in(&instruction) {
        material += handed_over;
        instruction = [lead_in, rest].concat();
    }
    let instruction = instruction.trim_matches(|c: char| c.is_whitespace() || c == ':');
    let has_both = !is_vague(instruction) && material.contains(char::is_alphanumeric);
    has_both.then(|| Parted { instruction: instruction.into(), material })
}

fn is_vague(instruction: &str) -> bool {
    static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| keys(&units(VAGUE)));
    !says_more_than(instruction, &KEYS)
}

/// The lead-in, what it hands over, and any further instruction.
fn after_lead_in(request: &str) -> Option<[&str; 3]> {
    static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            r"\n|:\s|\p{Han}(?<colon>:)|:\p{Han}".into(),
            format!(r"(?i)\b(?:this|these|following|below)\b|\b(?:in|from|of)\s*$|{CHINESE_POINTERS}"),
            // These commands have no word that marks them as one.
            format!(r"(?i)^[a-z]+\s+(?:this|these)\b|{CHINESE_POINTERS}"),
            // What follows such a lead-in is the request itself, or the request comes after it.
            format!(r"(?i)\b(?:help|assist\w*|problem|issue|question|tasks|things|here|is)\b|^(?:{NOT_VERBS})\s+th(?:is|ese)\b|问题|[这下面]是"),
            format!(r"(?i)[.!?;\n]\s*(?:(?:{LINKS}),?\s+)+(?:{OPENERS})\s|[。!?;\n]\s*(?:然后|最后|另外)再?[帮把请]"),
        ]
        .map(|source: String| pattern(&source))
    });
    let [end, pointing, commanding, introducing, resuming] = &*PATTERNS;
    let end = end.captures(request)?;
    let end = end.name("colon").unwrap_or(end.get_match());
    let (lead_in, after) = (&request[..end.start()], &request[end.start() + 1..]);
    let opens_by_asking = |text| clauses(text).first().is_some_and(|clause| clause.asks);
    let asks = clauses(lead_in).iter().any(|clause| clause.asks) || commanding.is_match(lead_in);
    let hands_over = pointing.is_match(lead_in) || end.as_str() != "\n" && !opens_by_asking(after);
    let (material, rest) = after.split_at(resuming.find(after).map_or(after.len(), |next| next.start()));
    (asks && hands_over && !introducing.is_match(lead_in)).then_some([lead_in, material, rest])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_is_parted_from_its_material() {
        for (request, instruction) in [
            ("summarize this: Prices rose. Also, wages fell.", "summarize this"),
            ("Shorten the text below.\r\n\r\nPrices rose.", "Shorten the text below."),
            ("hide the names in: write to Dana", "hide the names in"),
            ("list the action items: Ann will call.", "list the action items"),
            ("shorten this: Prices rose. Then email it", "shorten this. Then email it"),
            ("put “book me a flight” into French", "put  into French"),
            ("check ```\nlet key = read(the, file);\n``` for keys", "check  for keys"),
            ("总结这篇文章:物价上涨。然后把它发给我", "总结这篇文章。然后把它发给我"),
        ] {
            assert_eq!(split(request).map(|parted| parted.instruction).as_deref(), Some(instruction));
        }
    }

    #[test]
    fn a_request_that_hands_nothing_over_stays_whole() {
        for request in [
            "wake me at 7:30 and open http://example.com",
            "I need help with this: my card is lost",
            "plan my trip: book a flight, and find a hotel",
            "Here is the log: GET /a 500. Rank its errors",
            "find a flight\nfind a hotel",
            "use the \"weather\" skill",
            "\"book me a flight\"",
            "summarize this: ",
            "look this up: weather in Paris",
            "请帮我查一下:明天上海的天气",
            "这是会议记录:张三周五交稿。帮我隐藏人名",
        ] {
            assert!(split(request).is_none(), "{request}");
        }
    }
}
