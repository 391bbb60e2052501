//! Finds a condition, a postponement or a reservation in a request. A skill runs at once, and would ignore it.

use std::{ops::Range, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;
use skillet_skill::Manifest;

use crate::{
    definition,
    words::{pattern, terms::fold},
};

const DAYS: &str = "(?:mon|tues|wednes|thurs|fri|satur|sun)day";
const MONTHS: &str = "january|february|march|april|june|july|august|september|october|november|december";

/// These only make a request polite, or put its steps in order.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:(?:if|when|whenever) (?:possible|you (?:can|could|would|please|don['’]t mind|(?:get|have) a \w+))|even if|after (?:that|all)|(?:not?|n['’]t|without|can['’]t|don['’]t|cannot) wait\w*)\b|可以的话|方便的话",
    )
});
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:if|unless|provided that|providing|assuming|as long as|as soon as|in case|subject to|pending (?:\w+ )?(?:approval|confirmation)|(?<time>when|whenever|after|once \w+))\b|如果|假如|要是|万一|除非|一旦|只要.+就|若|的话|[以之]后|后再|等.+[再后]",
    )
});
/// A clause in the past, as in "it was broken when it came", sets no condition.
static PAST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\s*(?:(?:the|my|our) )?(?:\w+ )?(?:was|were|had|got|came|went|took|[a-z]+[^e\s]ed)\b")
});
static DELAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:not (?:(?:just|right|quite|for) )?(?:yet|now|today)|hold (?:on|off)|on hold|hang on|let me (?:think|check|see|ask)|wait (?:for|until|till|a)|wait\W*$|second thoughts?|eventually|at some point|some ?day)\b|暂缓|缓缓|延后|搁置|先等|等等|等一[下等]|稍等|不急|待定|改天|回头",
    )
});
/// A later time. After a word such as "for", or before 的, it only describes the object.
static LATER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(format!(
        r"(?i)(?<object>\b(?:for|from|about|of|until|till|by) )?(?:\b(?:later|tomorrow|tonight|next (?:week|month|year|{DAYS})|on {DAYS}|in (?:\d+|an?|a few|two|three) (?:minute|hour|day|week|month)s?|at \d+(?::\d\d| ?[ap]m))\b|明天|后天|明早|今晚|下周|下个?月|月底|稍后|晚点|待会|过[一几两]?[会天])(?<describes>['’]s|\p{{Han}}{{0,3}}的)?"
    ))
});
/// The signs in a skill's texts that a time is one of its arguments.
static TAKES_A_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(format!(
        r"(?i)(?:\b|_)(?:date|time|datetime|when|due|tomorrow|tonight|{DAYS}|at \d+|\d+ ?[ap]m|schedul\w+|remind\w*|alarms?|book\w*|reserv\w+|calendar|events?|meetings?|appointments?)(?:\b|_)|时间|日期|明天|[上下]午|提醒|闹钟|预[订定约]|日程|会议"
    ))
});
/// The words of which a time or a date is made.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(format!(
        r"(?i)\b(?:{DAYS}|{MONTHS}|tomorrow|morning|noon|afternoon|evening|night|midnight|next|(?:minute|hour|day|week|weekend|month|year)s?|[ap]m)\b|[明后][天早晚]|今晚|[上中下]午|[早晚]上|下?个?(?:周|星期|礼拜|月)[一二三四五六日天末底初]?|[一二两三四五六七八九十]+[点号天]半?"
    ))
});
static RESERVATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:but|however)\b|\bthough\b|^(?:但|不过|可是)"));

/// Which words about time are a skill's arguments, and so delay nothing.
#[derive(Default)]
pub(super) struct Timing {
    /// Whether most of the skill's examples have conditions, as those of a skill that sets alerts do.
    takes_a_condition: bool,
    takes_a_time: bool,
}

impl Timing {
    pub fn of(skill: &Manifest) -> Self {
        let examples = skill.examples.iter().map(|example| fold(&example.input)).collect_vec();
        let conditional = examples.iter().filter(|example| has_condition(example)).count();
        let summary = definition::summary(skill, skill.name.as_str(), &fold(&skill.description), "");
        let parameters =
            skill.parameters().into_iter().flatten().map(|(name, _)| definition::spelt_out(name));
        let mut texts = examples.iter().cloned().chain([summary]).chain(parameters);
        Self {
            takes_a_condition: 2 * conditional > examples.len(),
            takes_a_time: texts.any(|text| TAKES_A_TIME.is_match(&text)),
        }
    }

    /// Whether a folded passage says that it follows another step.
    pub fn is_next_step(text: &str) -> bool {
        static THEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:then|afterwards)\b|然后|[再才]"));
        THEN.is_match(text)
    }

    pub fn is_time(word: &str) -> bool {
        TIME.is_match(word)
    }

    /// The places in a folded passage of the times that the skill takes, and of the conditions that are only polite.
    pub fn arguments_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let times = self.takes_a_time.then(|| TIME.find_iter(text)).into_iter().flatten();
        times.chain(HARMLESS.find_iter(text)).map(|found| found.range())
    }

    /// Whether a folded passage makes the request wait for something.
    pub fn defers(&self, text: &str, follows_command: bool) -> bool {
        let is_later = |found: regex::Captures| found.name("object").or(found.name("describes")).is_none();
        DELAY.is_match(&HARMLESS.replace_all(text, ""))
            || follows_command && RESERVATION.is_match(text)
            || !self.takes_a_condition && has_condition(text)
            || !self.takes_a_time && LATER.captures_iter(text).any(is_later)
    }
}

fn has_condition(text: &str) -> bool {
    let text = HARMLESS.replace_all(text, "");
    CONDITION
        .captures_iter(&text)
        .any(|found| found.name("time").is_none_or(|time| !PAST.is_match(&text[time.end()..])))
}
