//! Builds the question to ask the user, in the language of the request.

use skillet_skill::{Manifest, text::clip};

use crate::{Decision, words::terms::chinese_share};

const OPTION_CHARS: usize = 140;

pub(crate) fn about(decision: Decision, request: &str, skills: &[&Manifest]) -> Option<String> {
    let chinese = is_chinese(request);
    let options = skills.iter().zip(1..).map(|(skill, number)| {
        format!("({number}) {}: {}", skill.name, summary(&skill.description, chinese))
    });
    let options = options.collect::<Vec<_>>().join(if chinese { "；" } else { "; " });
    Some(match (decision, chinese) {
        (Decision::Match, _) => return None,
        (Decision::Ambiguous, false) => format!("Which of these do you mean? {options}"),
        (Decision::Ambiguous, true) => format!("请问您指的是哪一个？{options}"),
        (Decision::Several, false) => format!("Shall I do each of these in turn? {options}"),
        (Decision::Several, true) => format!("需要依次完成以下几项吗？{options}"),
        (Decision::NoMatch, false) if !skills.is_empty() => {
            format!("Nothing clearly fits. Do you mean this, or something else? {options}")
        }
        (Decision::NoMatch, true) if !skills.is_empty() => {
            format!("没有找到明确匹配的技能。您是指下面的功能，还是别的？{options}")
        }
        (Decision::NoMatch, false) => {
            "I found nothing that does this. Could you say more about what you need?".into()
        }
        (Decision::NoMatch, true) => "没有找到能处理这个请求的技能。可以再具体说说您的需求吗？".into(),
    })
}

pub(crate) fn for_values(request: &str, skill: &Manifest, missing: &[String]) -> Option<String> {
    let chinese = is_chinese(request);
    let described = |name: &String| {
        let description = skill.parameters().and_then(|all| all.get(name)?["description"].as_str());
        description.map_or(name.clone(), |description| format!("{name} ({})", summary(description, chinese)))
    };
    let wanted: Vec<String> = missing.iter().take(10).map(described).collect();
    (!wanted.is_empty()).then(|| match chinese {
        true => format!("还需要以下信息，可以告诉我吗？{}", wanted.join("、")),
        false => format!("Could you give me the following? {}", wanted.join(", ")),
    })
}

fn is_chinese(text: &str) -> bool {
    chinese_share(text) >= 0.3
}

/// The first sentence in the wanted language, or else the first.
fn summary(description: &str, chinese: bool) -> String {
    let sentences = || {
        description
            .split(['。', '\n'])
            .flat_map(|text| text.split(". "))
            .map(str::trim)
            .filter(|text| !text.is_empty())
    };
    let sentence = sentences().find(|sentence| is_chinese(sentence) == chinese).or(sentences().next());
    clip(sentence.unwrap_or_default().trim_end_matches('.'), OPTION_CHARS).into()
}
