//! Parses days and times as people say them.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta, Weekday};
use skillet_sdk::Failure;

const FIX: &str = "Write a date such as 2026-03-01; or today, tomorrow or a weekday, in English or Chinese.";

/// Parses a day. A bare weekday is its next occurrence, today included. With `next` or 下, the day is in the week
/// that starts next Monday.
pub fn day(text: &str, today: NaiveDate) -> Result<NaiveDate, Failure> {
    let said = prose::search_key(text.trim());
    let ahead = match said.as_str() {
        "yesterday" | "昨天" => Some(-1),
        "today" | "今天" => Some(0),
        "tomorrow" | "明天" => Some(1),
        "day after tomorrow" | "the day after tomorrow" | "后天" => Some(2),
        _ => days_until_weekday(&said, today),
    };
    let written = || {
        ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"]
            .iter()
            .find_map(|form| NaiveDate::parse_from_str(&said, form).ok())
    };
    let day = ahead
        .map(|days| today + TimeDelta::days(days))
        .or_else(written)
        .filter(|day| (1900..2200).contains(&day.year()));
    day.ok_or_else(|| Failure::invalid_input(format!("{text:?} is not a day."), FIX))
}

pub fn is_weekday(text: &str) -> bool {
    days_until_weekday(&prose::search_key(text.trim()), NaiveDate::default()).is_some()
}

/// Splits `2026-03-01 15:00`, `2026-03-01T15:00:00`, `周一 15:00` or `15:00` into the unparsed day and the time.
pub fn day_and_time(text: &str) -> Result<(String, NaiveTime), Failure> {
    let said = prose::search_key(text.trim());
    let day = said.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let time = ["%R", "%T"].iter().find_map(|form| NaiveTime::parse_from_str(&said[day.len()..], form).ok());
    let fix = "Write it as 2026-03-01 15:00, on the 24-hour clock, with no offset.";
    // The T of ISO 8601 follows a digit, unlike the last letter of `sat`.
    let dated = day.strip_suffix('t').filter(|date| date.ends_with(|c: char| c.is_ascii_digit()));
    Ok((
        dated.unwrap_or(day).trim().into(),
        time.ok_or_else(|| Failure::invalid_input(format!("{text:?} has no time of day."), fix))?,
    ))
}

fn days_until_weekday(said: &str, today: NaiveDate) -> Option<i64> {
    let next_week = ["next ", "下个", "下"].iter().find_map(|word| said.strip_prefix(word));
    let this_week = ["this ", "这个", "这", "本"].iter().find_map(|word| said.strip_prefix(word));
    let name = next_week.or(this_week).unwrap_or(said);
    let from_monday = match ["周", "星期", "礼拜"].iter().find_map(|word| name.strip_prefix(word)) {
        Some(number) => {
            ["一", "二", "三", "四", "五", "六", "日", "天"].iter().position(|one| *one == number)?.min(6)
                as i64
        }
        None => name.parse::<Weekday>().ok()?.num_days_from_monday().into(),
    };
    let in_this_week = from_monday - i64::from(today.weekday().num_days_from_monday());
    Some(match (next_week, this_week) {
        (Some(_), _) => in_this_week + 7,
        // Unlike "this Monday", 本周一 always means the Monday of the current week.
        (_, Some(_)) if !said.is_ascii() => in_this_week,
        _ => in_this_week.rem_euclid(7),
    })
}
