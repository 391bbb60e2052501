//! The entries that share a `UID`: which revisions are in force, and which occurrences they replace.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use chrono::{DateTime, NaiveDateTime, TimeDelta};
use chrono_tz::Tz;

use crate::{
    event::{Event, Reference},
    lines::Component,
    stamp::Stamp,
};

pub struct Occurrence {
    /// The index, among the file's events, of the entry that describes this occurrence.
    pub event: usize,
    pub span: Range<DateTime<Tz>>,
    pub all_day: bool,
    pub recurring: bool,
    pub edit: Edit,
}

/// The edit that is needed to move an occurrence.
#[derive(Clone)]
pub enum Edit {
    InPlace,
    /// A new entry that replaces the occurrence with this start.
    Override(Stamp),
    /// The occurrence cannot be moved without changing others, for this reason.
    Refused(&'static str),
}

/// Returns the occurrences that overlap `window`. All the entries must have the same `UID`.
pub fn occurrences(entries: Vec<Event>, window: &Range<DateTime<Tz>>) -> Result<Vec<Occurrence>, String> {
    let (overrides, masters): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|event| event.replaces.is_some());
    let first_sequence = masters.iter().map(|master| master.source.sequence()).min();
    let masters = in_force(masters);
    let mut latest: HashMap<Reference, &Event> = HashMap::new();
    for event in &overrides {
        let Some(original) = &event.replaces else { continue };
        let known = latest.entry(masters.first().unwrap_or(event).reference(original)?).or_insert(event);
        if revision(event.source) >= revision(known.source) {
            *known = event;
        }
    }
    let mut overrides: Vec<&Event> = latest.values().copied().collect();
    overrides.sort_by_key(|event| event.replaces.as_ref().map(|stamp| stamp.clock));
    let onward: Vec<&Event> = overrides.iter().copied().filter(|event| range(event).is_some()).collect();

    let mut found = Vec::new();
    for master in masters.iter().filter(|master| !master.is_cancelled()) {
        let parts = [master].into_iter().chain(onward.iter().copied());
        for (part, next) in
            parts.zip(onward.iter().map(Some).chain([None])).filter(|(part, _)| !part.is_cancelled())
        {
            let is_free = |reference: &Reference| !latest.contains_key(reference);
            found.extend(stretch(master, part, next.copied(), window, is_free)?);
        }
    }
    if masters.len() > 1 {
        let shared = Edit::Refused(
            "other events have its UID, and calendar programs would take the move for a revision of those",
        );
        found.iter_mut().for_each(|occurrence| occurrence.edit = shared.clone());
    }
    let is_called_off = !masters.is_empty() && masters.iter().all(Event::is_cancelled);
    for event in overrides.into_iter().filter(|event| !event.is_cancelled() && !is_called_off) {
        let span = event.span(&event.start, event.length)?;
        if !touches(&span, window)
            || masters.first().map_or(Ok(false), |master| is_left_over(event, master, first_sequence))?
        {
            continue;
        }
        found.push(Occurrence {
            event: event.index,
            span,
            all_day: event.start.all_day,
            recurring: true,
            edit: range(event).map_or(Edit::InPlace, |_| {
                Edit::Refused("its entry also sets the time of every later occurrence")
            }),
        });
    }
    found.retain(|occurrence| touches(&occurrence.span, window));
    Ok(found)
}

fn touches(span: &Range<DateTime<Tz>>, window: &Range<DateTime<Tz>>) -> bool {
    span.start < window.end && (span.end > window.start || span.start == window.start)
}

/// Whether `event` moved an occurrence that a later revision of the series no longer has. Other programs also list
/// a moved occurrence as an exception, so this needs evidence that the file keeps old revisions: an earlier entry
/// for the series, or a copy of its rule.
fn is_left_over(event: &Event, master: &Event, first_sequence: Option<u32>) -> Result<bool, String> {
    let keeps_history =
        first_sequence < Some(master.source.sequence()) || event.source.line("RRULE").is_some();
    let is_older = event.source.sequence() < master.source.sequence();
    let Some(original) = event.replaces.as_ref().filter(|_| keeps_history && is_older) else {
        return Ok(false);
    };
    let reference = master.reference(original)?;
    let slack = TimeDelta::days(2);
    let near = master.starts(original.clock - slack..original.clock + slack)?;
    Ok(!near.iter().any(|(stamp, _)| master.references_to(stamp).is_ok_and(|both| both.contains(&reference))))
}

/// Returns the occurrences of `master` that `part` describes. `part` is the master itself or an entry with
/// `RANGE=THISANDFUTURE`, and it applies until the `next` such entry.
fn stretch(
    master: &Event,
    part: &Event,
    next: Option<&Event>,
    window: &Range<DateTime<Tz>>,
    is_free: impl Fn(&Reference) -> bool,
) -> Result<Vec<Occurrence>, String> {
    let original = |event: &Event| {
        event.replaces.as_ref().map(|stamp| master.moment(&stamp.in_zone_of(&master.start))).transpose()
    };
    let (from, until) = (original(part)?, next.map(original).transpose()?.flatten());
    let shift = match part.replaces.as_ref().zip(from) {
        None => TimeDelta::zero(),
        Some(_) if range(part) != Some("THISANDFUTURE") || part.start.all_day != master.start.all_day => {
            return Err("it changes a range of its occurrences in a way that is not supported".into());
        }
        Some((stamp, _)) if stamp.zone == part.start.zone => part.start.clock - stamp.clock,
        Some((_, from)) => part.moment(&part.start)? - from,
    };
    // A series repeats in its own zone's local time, which is within a day of UTC.
    let slack = TimeDelta::days(1);
    let within = window.start.naive_utc() - shift - part.length.roughly() - slack
        ..window.end.naive_utc() - shift + slack;
    let mut found = Vec::new();
    for (stamp, length) in master.starts(within)? {
        let start = master.moment(&stamp)?;
        let is_inside = from.is_none_or(|from| from < start) && until.is_none_or(|until| start < until);
        if is_inside && master.references_to(&stamp)?.iter().all(&is_free) {
            let shifted = Stamp { clock: stamp.clock + shift, ..stamp.clone() };
            found.push(Occurrence {
                event: part.index,
                span: master.span(&shifted, if from.is_some() { part.length } else { length })?,
                all_day: stamp.all_day,
                recurring: master.is_series(),
                edit: match (master.is_series(), master.source.line("UID")) {
                    (false, _) => Edit::InPlace,
                    (true, Some(_)) => Edit::Override(stamp),
                    (true, None) => {
                        Edit::Refused("its series has no UID, which a moved occurrence must refer to")
                    }
                },
            });
        }
    }
    Ok(found)
}

/// The higher `SEQUENCE` replaces the lower. Some feeds give all their events one `UID`, and a real change of
/// start raises the `SEQUENCE`, so the later `DTSTAMP` wins only among entries with the same start.
fn in_force(mut masters: Vec<Event>) -> Vec<Event> {
    if masters.len() > 1 {
        masters.sort_by_cached_key(|event| std::cmp::Reverse((revision(event.source), event.index)));
        let highest = masters[0].source.sequence();
        let mut newest: HashMap<NaiveDateTime, _> = HashMap::new();
        let mut seen = HashSet::new();
        masters.retain(|event| {
            let own = revision(event.source);
            event.source.sequence() == highest
                && *newest.entry(event.start.clock).or_insert(own) == own
                && seen.insert((event.start.clock, event.source.value("SUMMARY")))
        });
    }
    masters
}

fn revision(entry: &Component) -> (u32, Option<&str>, Option<&str>) {
    (entry.sequence(), entry.value("DTSTAMP"), entry.value("LAST-MODIFIED"))
}

fn range<'a>(event: &Event<'a>) -> Option<&'a str> {
    event.source.line("RECURRENCE-ID")?.range.as_deref()
}
