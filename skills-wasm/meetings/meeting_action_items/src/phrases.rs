//! The English and Chinese phrases that mark tasks, owners, dates and decisions.

use regex::Regex;

macro_rules! word {
    () => {
        "(?:[OD]['’]|Ma?c)?[A-ZÀ-ÞĆČĐİŁŚŞŠŻŽ][a-zß-ſơưșțạ-ỹ]+(?:-[A-Za-z][a-zß-ſ]+)?"
    };
}

const ACTION_WORDS: &str = "action items?|action points?|actions?|next steps?|to-?dos?|follow[- ]ups?|待办事项|待办|行动项|后续行动|后续工作|下一步";
const DECISION_WORDS: &str = "decisions?|decided|(?:会议)?(?:决定事项|决定|决议|结论)";
const DAY: &str = "(?:next |this )?(?:mon|tues|wednes|thurs|fri|satur|sun)day|today|tonight|tomorrow|(?:next|this) (?:week|month|sprint)|eod|eow\
    |(?:the )?end of (?:the |this |next )?(?:day|week|month|quarter|sprint)|[0-9]{4}-[0-9]{2}-[0-9]{2}\
    |[0-9]{1,2}/[0-9]{1,2}(?:/[0-9]{2,4})?";
const MONTH: &str = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?";
const DAY_NAMES: &str = "monday tuesday wednesday thursday friday saturday sunday today tonight tomorrow";
const CHINESE_DAY: &str = "(?:(?:本|这|下)个?)?(?:周|星期|礼拜)[一二三四五六日天末]|今天|今晚|明天|后天|(?:本|下个?)?月[底初]|年底|(?:本|这|下)周|[0-9]{1,2}月[0-9]{1,2}[日号]";
/// One or two words in the Latin script, such as Łukasz, O'Brien, Anne-Marie or McDonald.
const NAME: &str = concat!(word!(), "(?: ", word!(), ")?");
/// A Chinese name is recognised by its first character: a common surname, 小, 老 or 阿.
const CHINESE_NAME: &str = "(?:[小老阿王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗高郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史陶贺毛郝顾龚邵万钱戴严孔汤][一-龥]{1,2}?|[一-龥]{2}(?:团队|部门?|组))";
/// Words that are capitalised only because they start a sentence, and labels that are not speakers.
const NOT_NAMES: [&str; 40] = [
    "it",
    "this",
    "that",
    "there",
    "they",
    "he",
    "she",
    "you",
    "these",
    "those",
    "what",
    "which",
    "who",
    "nothing",
    "everything",
    "need",
    "needs",
    "remember",
    "try",
    "plan",
    "move",
    "switch",
    "upgrade",
    "talk",
    "reply",
    "then",
    "also",
    "note",
    "notes",
    "date",
    "time",
    "agenda",
    "attendees",
    "topic",
    "时间",
    "日期",
    "地点",
    "参会人",
    "议题",
    "备注",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Actions,
    Decisions,
    Other,
}

pub struct Phrases {
    label: Regex,
    done: Regex,
    nothing: Regex,
    speaker: Regex,
    first_person: Regex,
    named: [Regex; 4],
    listed: Regex,
    unassigned: Regex,
    negated: Regex,
    decision: Regex,
    due: Regex,
}

impl Phrases {
    pub fn new() -> Self {
        let regex = |pattern: &str| Regex::new(pattern).expect("the patterns are fixed, and valid");
        Self {
            label: regex(&format!(
                r"^[# ]*(?:[一二三四五六七八九十]、)?(?:(?i-u:{ACTION_WORDS})|((?i-u:{DECISION_WORDS}))) *(?:[:：] *|$)|^(?:\[ ?\]|☐|❑|⬜) *"
            )),
            done: regex(r"^(?:\[[xX✓]\]|~~|[☑☒✅])"),
            nothing: regex(r"^(?:(?i-u:none|nothing|n/a)|暂?无|没有)?[-*_=.。 ]*$"),
            speaker: regex(&format!(
                r"^(?:\[?[0-9:]{{4,8}}(?: [AP]M)?\]? +)?(?:({NAME}|[一-龥]{{2,4}})(?: [(\[][0-9:]{{4,8}}[)\]])? *[:：]|<v ([^>]+)>) *"
            )),
            first_person: regex(
                r"(?-u:\b)I(?:['’]ll| will| can take| am going to|['’]m going to) |^[Ll]et me |我(?:来|负责|会|去|将)|我[^，。们]{2,7}(?:完成|提交|给出|发出)|我(?:明天|后天|下周|稍后|回头|会后)",
            ),
            named: [
                regex(
                    r"(?:^|[ (（，])@([A-Za-z][A-Za-z0-9_-]*|[一-龥]{2,3})|(?:(?i-u:owner|assignee|assigned to)|负责人|责任人)[:： ]+@?([A-Za-z]+|[一-龥]{2,3})",
                ),
                regex(&format!(
                    r"^({NAME}(?: and {NAME})?)(?:['’]ll| will| needs to| is going to| agreed to| should| must|, please|, (?:can|could) you) "
                )),
                regex(&format!(
                    r"(?:^|[，,由请让])({CHINESE_NAME}|{NAME}) ?(?:在|于)?(?:(?:{CHINESE_DAY})(?:之前|以前|前|内)?)?(?:负责|跟进|牵头|来|需要|完成|提交|整理|准备|确认|联系|安排|处理|更新|修复)"
                )),
                regex(&format!(
                    r"^({NAME}) to {}",
                    "(?:send|write|review|fix|update|check|draft|book|prepare|schedule|follow|share|ask|set|create|investigate|contact|confirm|test|look|add|run|call)(?-u:\\b)"
                )),
            ],
            listed: regex(&format!(
                r"^({NAME}) (?:to|[-–—]) |[(（]({NAME}|{CHINESE_NAME})[)）,，]| [-–—] ({NAME}|{CHINESE_NAME})(?: [-–—] |$)|^({CHINESE_NAME}) "
            )),
            unassigned: regex(
                r"^(?:We|Someone|Somebody) (?:still )?(?:needs? to|ha(?:ve|s) to|should|must|will) |^(?:我们)?还?(?:需要|务必|记得)",
            ),
            negated: regex(
                r"(?-u:\b)(?:will|should|must|ll) (?:not|never|probably|likely|be (?:out|away|off|late|on (?:leave|holiday|vacation)))(?-u:\b)|不会|不需要|不用|无需|已经|已完成|完成了|[吗呢][？?]",
            ),
            decision: regex(
                r"(?i-u:\b(?:we|team|group|everyone|it was) (?:have |has |also )?(?:decided|agreed)\b|^(?:decided|agreed)\b)|(?:会议|大家|我们|一致|最终)(?:决定|同意)|^决定",
            ),
            due: regex(&format!(
                r"(?i-u:\b(?:{DAY}|(?:{MONTH}) [0-9]{{1,2}}(?:st|nd|rd|th)?|[0-9]{{1,2}} (?:{MONTH}))\b)|(?:{CHINESE_DAY})(?:之前|以前|前|内)?"
            )),
        }
    }

    /// Returns the section that a line opens, if the line is a heading.
    pub fn heading(&self, line: &str, is_item: bool) -> Option<Section> {
        match self.strip_marker(line) {
            (Some(section), "") => Some(section),
            _ => (line.starts_with('#') || !is_item && line.ends_with([':', '：'])).then_some(Section::Other),
        }
    }

    pub fn is_done(&self, line: &str) -> bool {
        self.done.is_match(line)
    }

    /// Whether an entry is only a placeholder, such as `None` or a horizontal rule.
    pub fn is_nothing(&self, entry: &str) -> bool {
        self.nothing.is_match(entry)
    }

    /// Takes `TODO:`, `[ ]`, `Decision:` and the like off a line.
    pub fn strip_marker<'a>(&self, line: &'a str) -> (Option<Section>, &'a str) {
        let Some(found) = self.label.captures(line) else { return (None, line) };
        (
            Some(if found.get(1).is_some() { Section::Decisions } else { Section::Actions }),
            &line[found[0].len()..],
        )
    }

    pub fn split_speaker<'a>(&self, line: &'a str) -> (Option<&'a str>, &'a str) {
        let found =
            self.speaker.captures(line).and_then(|found| Some((name(&found)?, &line[found[0].len()..])));
        found.map_or((None, line), |(speaker, said)| (Some(speaker), said))
    }

    /// Splits a sentence where its subject changes to another person, as in "张三负责…，李四负责…".
    pub fn clauses<'a>(&self, sentence: &'a str) -> Vec<&'a str> {
        let mut clauses = Vec::new();
        for part in sentence.split([';', '；']) {
            let (mut start, mut at, mut has_owner) = (0, 0, false);
            for piece in part.split_inclusive(['，', ',']) {
                let names_owner = self.named[1..].iter().any(|pattern| {
                    pattern
                        .captures(piece.trim_start().trim_start_matches("and "))
                        .is_some_and(|found| name(&found).is_some())
                });
                if names_owner && has_owner {
                    clauses.push(&part[start..at]);
                    start = at;
                }
                has_owner |= names_owner;
                at += piece.len();
            }
            clauses.push(&part[start..]);
        }
        clauses
            .into_iter()
            .map(|clause| clause.trim().trim_start_matches("and ").trim_end_matches(['，', ',']))
            .collect()
    }

    /// Returns `Some` if a sentence assigns work, with the owner if the sentence names one.
    pub fn commitment<'a>(&self, sentence: &'a str, speaker: Option<&'a str>) -> Option<Option<&'a str>> {
        let owner = self.owner(sentence, speaker);
        let commits =
            owner.is_some() || self.first_person.is_match(sentence) || self.unassigned.is_match(sentence);
        (commits && !self.negated.is_match(sentence)).then_some(owner)
    }

    pub fn owner<'a>(&self, sentence: &'a str, speaker: Option<&'a str>) -> Option<&'a str> {
        let named = || self.named.iter().find_map(|pattern| name(&pattern.captures(sentence)?));
        speaker.filter(|_| self.first_person.is_match(sentence)).or_else(named)
    }

    /// Finds an owner by looser patterns, which are reliable only in a list of tasks.
    pub fn listed_owner<'a>(&self, item: &'a str) -> Option<&'a str> {
        name(&self.listed.captures(item)?).filter(|name| !self.due.is_match(name))
    }

    pub fn is_decision(&self, sentence: &str) -> bool {
        self.decision.is_match(sentence) && !sentence.ends_with(['?', '？'])
    }

    /// Returns the due date as it was written, because notes seldom say which day the meeting was on.
    pub fn due<'a>(&self, task: &'a str) -> Option<&'a str> {
        self.due.find_iter(task).last().map(|found| found.as_str())
    }
}

fn name<'a>(found: &regex::Captures<'a>) -> Option<&'a str> {
    let name = found.iter().skip(1).flatten().next()?.as_str();
    let lower = name.to_lowercase();
    let is_day = DAY_NAMES.split(' ').any(|day| day == lower)
        || name
            .strip_prefix('周')
            .is_some_and(|rest| rest.starts_with(['一', '二', '三', '四', '五', '六', '日', '末']));
    let is_common_word = NOT_NAMES.contains(&lower.as_str())
        || ["we", "someone", "somebody"].contains(&lower.as_str())
        || lower.starts_with("the ");
    (!is_day && !is_common_word).then_some(name)
}
