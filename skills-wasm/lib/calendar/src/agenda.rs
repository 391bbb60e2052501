//! Lists the meetings in a range of days.

use std::collections::HashMap;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta};
use chrono_tz::Tz;
use serde::Serialize;

use crate::{
    Calendars,
    event::Event,
    series::{self, Edit, Occurrence},
    volume::{File, is_named},
};

/// One meeting: an event, or one occurrence of a series.
#[derive(Clone)]
pub struct Meeting {
    pub start: DateTime<Tz>,
    pub end: DateTime<Tz>,
    /// Whether the meeting blocks its time. An all-day event does so only if it says so.
    pub busy: bool,
    pub shown: Shown,
    pub(crate) file: usize,
    pub(crate) event: usize,
    pub(crate) edit: Edit,
}

#[derive(Clone, Serialize)]
pub struct Shown {
    pub title: String,
    pub start: String,
    pub end: String,
    pub all_day: bool,
    pub location: Option<String>,
    pub recurring: bool,
    pub calendar: String,
    pub uid: String,
}

pub struct Agenda {
    /// The meetings, sorted by start time.
    pub meetings: Vec<Meeting>,
    /// The files and events that could not be read, and why.
    pub unreadable: Vec<String>,
}

impl Calendars {
    /// Returns the meetings that overlap these days.
    pub fn agenda(&self, first: NaiveDate, days: u32) -> Agenda {
        let window =
            self.at(first, NaiveTime::MIN)..self.at(first + TimeDelta::days(days.into()), NaiveTime::MIN);
        let mut agenda = Agenda { meetings: Vec::new(), unreadable: self.unreadable.clone() };
        for (number, file) in self.files.iter().enumerate() {
            let mut note = |index: usize, why: String| {
                let title = file.events[index].text("SUMMARY").unwrap_or_default();
                agenda.unreadable.push(format!("{}, {title:?}: {why}", file.name));
            };
            for group in by_uid(file) {
                let read = |index: &usize| {
                    let event = Event::read(&file.events[*index], *index, &file.zones, self.zone);
                    event.map_err(|why| note(*index, why)).ok()
                };
                match series::occurrences(group.iter().filter_map(read).collect(), &window) {
                    Ok(found) => {
                        agenda.meetings.extend(found.into_iter().map(|one| Meeting::new(number, file, one)))
                    }
                    Err(why) => note(group[0], why),
                }
            }
        }
        agenda.meetings.sort_by_key(|meeting| meeting.start);
        agenda
    }
}

impl Meeting {
    fn new(number: usize, file: &File, occurrence: Occurrence) -> Self {
        let Occurrence { event, span, all_day, recurring, edit } = occurrence;
        let source = &file.events[event];
        let (start, end) = match all_day {
            // In iCalendar, an all-day event ends on the day after its last day.
            true => (
                span.start.date_naive().to_string(),
                (span.end - TimeDelta::seconds(1)).date_naive().to_string(),
            ),
            false => (span.start.to_rfc3339(), span.end.to_rfc3339()),
        };
        let shown = Shown {
            title: source.text("SUMMARY").unwrap_or_default(),
            start,
            end,
            all_day,
            location: source.text("LOCATION"),
            recurring,
            calendar: file.name.clone(),
            uid: source.text("UID").unwrap_or_default(),
        };
        let busy =
            source.value("TRANSP").map_or(!all_day, |shown_as| shown_as.eq_ignore_ascii_case("OPAQUE"));
        Self { start: span.start, end: span.end, busy, shown, file: number, event, edit }
    }

    /// Whether the meeting is in `calendar`, and its title contains each of `words`.
    pub fn fits(&self, calendar: Option<&str>, words: Option<&str>) -> bool {
        is_named(&self.shown.calendar, calendar)
            && words.is_none_or(|words| {
                let title = prose::search_key(&self.shown.title);
                prose::search_key(words).split_whitespace().all(|word| title.contains(word))
            })
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.file, self.event, self.start) == (other.file, other.event, other.start)
    }
}

/// Returns the indexes of the file's events, grouped by `UID`. An event with no `UID` forms its own group.
fn by_uid(file: &File) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut places = HashMap::new();
    for (index, event) in file.events.iter().enumerate() {
        let place = event.value("UID").map_or(groups.len(), |uid| *places.entry(uid).or_insert(groups.len()));
        match groups.get_mut(place) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}
