//! Grounding: tells a value that the user gave from one that the model made up.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::Request;

const NUMBER_WORDS: &str = r"\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|dozen|half|couple|first|second|third)\b|[零一二两三四五六七八九十百千万亿半]";
const TIME_WORDS: &str = r"\d|\b(\w*day|tomorrow|tonight|now|noon|midnight|week|weekend|month|year|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|[今明后昨前]天|今晚|现在|星期|[周月年点号]";

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [r"-?[0-9]+(,[0-9]{3})*(\.[0-9]+)?", NUMBER_WORDS, TIME_WORDS]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// The request and its context.
pub(crate) struct Source {
    text: String,
    /// Whether a value may be worked out from the user's words, and not only copied.
    may_infer: bool,
}

impl Source {
    pub fn new(request: Request, may_infer: bool) -> Self {
        Self { text: fold(&format!("{}\n{}", request.query, request.context)), may_infer }
    }

    /// Whether the source supports a value. Free text must appear verbatim. A choice, number or date may instead be
    /// inferred from `quote`, the words that the model cites for it.
    pub fn supports(&self, value: &Value, schema: &Value, root: &Value, quote: &str, required: bool) -> bool {
        let referred = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        let schema = referred.unwrap_or(schema);
        let [_, number_words, time_words] = &*PATTERNS;
        let quoted = self.may_infer && self.contains(quote);
        let is_choice = schema.get("enum").is_some();
        let is_time = matches!(schema["format"].as_str(), Some("date" | "date-time" | "time"));
        let is_numeric = matches!(schema["type"].as_str(), Some("integer" | "number"));
        let as_number = |written: &str| {
            self.contains_number(written) || quoted && (!required || number_words.is_match(&fold(quote)))
        };
        match value {
            Value::Null => true,
            Value::Bool(flag) => quoted || self.contains(&flag.to_string()),
            Value::Number(number) => as_number(number.as_str()),
            Value::String(text) if is_numeric => as_number(text.trim()),
            Value::String(text) => {
                self.contains(text) || quoted && (is_choice || is_time && time_words.is_match(&fold(quote)))
            }
            Value::Array(items) => {
                items.iter().all(|item| self.supports(item, &schema["items"], root, quote, required))
            }
            Value::Object(fields) => fields.iter().all(|(name, field)| {
                self.supports(field, &schema["properties"][name], root, quote, required)
            }),
        }
    }

    /// Matches whole words only, so "Rome" is not in "chrome".
    fn contains(&self, words: &str) -> bool {
        let words = fold(words);
        let joins = |a: Option<char>, b: Option<char>| {
            a.zip(b).is_some_and(|(a, b)| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
        };
        !words.is_empty()
            && self.text.match_indices(&words).any(|(at, _)| {
                !joins(self.text[..at].chars().next_back(), words.chars().next())
                    && !joins(words.chars().next_back(), self.text[at + words.len()..].chars().next())
            })
    }

    /// Numbers are compared as digits, since long ids lose precision as floats.
    fn contains_number(&self, number: &str) -> bool {
        let plain = |written: &str| {
            let digits = written.replace(',', "");
            let digits = if digits.contains('.') {
                digits.trim_end_matches('0').trim_end_matches('.')
            } else {
                &digits
            };
            digits.trim_start_matches('0').to_owned()
        };
        let wanted = plain(number);
        PATTERNS[0].find_iter(&self.text).any(|found| {
            // After a letter or digit, as in a date or a range, a dash is no minus sign.
            let is_dash = self.text[..found.start()].ends_with(|c: char| c.is_ascii_alphanumeric());
            plain(if is_dash { found.as_str().trim_start_matches('-') } else { found.as_str() }) == wanted
        })
    }
}

fn fold(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase().split_whitespace().join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_required_value_must_come_from_the_users_words() {
        let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
        let (unit, date) = (json!({"enum": ["celsius", "fahrenheit"]}), json!({"format": "date"}));
        let tags = json!({"items": text});
        // Each pair says whether the value is supported for a skill without effects, and for one with effects.
        for (query, value, schema, quote, supported) in [
            ("weather in ＰＡＲＩＳ", json!("Paris"), &text, "", [true, true]),
            ("上海冷吗", json!("上海"), &text, "", [true, true]),
            ("is it cold?", json!("London"), &text, "is it cold", [false, false]),
            ("open chrome", json!("Rome"), &text, "", [false, false]),
            ("pay 1,200.50 now", json!(1200.5), &number, "", [true, true]),
            ("pay 150", json!(15), &number, "150", [false, false]),
            ("pay 150", json!("150"), &number, "", [true, true]),
            ("set it to -5", json!(5), &number, "", [false, false]),
            ("pages 3-5", json!(5), &number, "", [true, true]),
            ("id 9007199254740993", json!(9007199254740992u64), &number, "", [false, false]),
            ("pay the rent", json!(100), &number, "the rent", [false, false]),
            ("未来三天", json!(3), &number, "三天", [true, false]),
            ("用华氏度", json!("fahrenheit"), &unit, "华氏", [true, false]),
            ("how warm?", json!("celsius"), &unit, "in celsius", [false, false]),
            ("leave tomorrow", json!("2030-01-02"), &date, "tomorrow", [true, false]),
            ("leave soon", json!("2030-01-02"), &date, "soon", [false, false]),
            ("tag it red", json!(["red", "blue"]), &tags, "red", [false, false]),
        ] {
            let request = Request { query, context: "", deadline: None };
            let got = [true, false]
                .map(|infer| Source::new(request, infer).supports(&value, schema, schema, quote, true));
            assert_eq!(got, supported, "{value} in {query}");
        }
    }
}
