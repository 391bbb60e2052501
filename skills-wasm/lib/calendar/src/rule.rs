//! Recurrence rules.

use std::ops::Range;

use chrono::{NaiveDateTime, TimeDelta, TimeZone};
use rrule::{RRule, Unvalidated};

use crate::stamp::Stamp;

/// A rule is expanded from its first day, so this limit allows over a century of daily meetings.
const MOST_RECURRENCES: usize = 50_000;

/// Returns the local times that `rule` gives `within` a range, and the rule's `UNTIL`, whose zone only the caller
/// knows.
pub fn recurrences(
    rule: &str,
    start: NaiveDateTime,
    within: Range<NaiveDateTime>,
) -> Result<(Vec<NaiveDateTime>, Option<Stamp>), String> {
    // Exchange writes `BYDAY=MO, TU`.
    let rule = rule.to_uppercase().replace(' ', "");
    let (until, rest): (Vec<&str>, Vec<&str>) = rule
        .split(';')
        .filter(|part| !part.is_empty() && !part.ends_with('=') && !part.starts_with("X-"))
        .partition(|part| part.starts_with("UNTIL="));
    let until = until.first().map(|part| Stamp::parse(&part["UNTIL=".len()..], None)).transpose()?;
    let built = rest
        .join(";")
        .parse::<RRule<Unvalidated>>()
        .and_then(|rule| rule.build(rrule::Tz::UTC.from_utc_datetime(&start)));
    let set = built.map_err(|error| format!("its rule {rule} is not valid: {error}"))?.limit();
    let mut clocks = Vec::new();
    if until.as_ref().is_none_or(|until| until.clock + TimeDelta::days(2) > within.start) {
        for (count, clock) in
            set.into_iter().map(|time| time.naive_utc()).take_while(|clock| *clock < within.end).enumerate()
        {
            if count == MOST_RECURRENCES {
                return Err(format!("it recurs more than {MOST_RECURRENCES} times"));
            }
            clocks.extend((clock >= within.start).then_some(clock));
        }
    }
    Ok((clocks, until))
}
