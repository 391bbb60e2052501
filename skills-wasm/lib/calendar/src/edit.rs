//! Moves one meeting in its file, and leaves every other byte as it was.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use skillet_sdk::Failure;

use crate::{
    Calendars, Draft, Meeting,
    series::Edit,
    stamp::{Stamp, Zone},
};

/// The property that records the idempotency key of the call that last moved an event, and the old and new times.
const MARK: &str = "X-SKILLET-MOVE";
const REWRITTEN: [&str; 7] = ["DTSTART", "DTEND", "DURATION", "SEQUENCE", "DTSTAMP", "LAST-MODIFIED", MARK];
const OF_A_SERIES: [&str; 4] = ["RRULE", "RDATE", "EXRULE", "EXDATE"];

impl Calendars {
    /// Moves a meeting. In a series, only this occurrence moves. [`Calendars::moved_by`] can find it again by
    /// `key`.
    pub fn move_meeting(
        &self,
        draft: Draft,
        meeting: &Meeting,
        to: DateTime<Tz>,
        key: &str,
    ) -> Result<(), Failure> {
        let file = &self.files[meeting.file];
        let (event, bytes) = (&file.events[meeting.event], &file.bytes);
        let original = match &meeting.edit {
            Edit::InPlace => None,
            Edit::Override(original) => Some(original),
            Edit::Refused(why) => {
                let message = format!("The meeting cannot be moved, because {why}.");
                return Err(Failure::permanent(message, "Ask the user to move it in a calendar program."));
            }
        };
        let start =
            event.line("DTSTART").and_then(|line| Stamp::parse(&line.value, line.zone.as_deref()).ok());
        let zone = start.map_or(Zone::Utc, |start| start.zone);
        let stamp = |at| file.zones.stamp(at, &zone);
        let sequence = event.sequence().saturating_add(1);
        let mut new_lines = vec![
            stamp(to).line("DTSTART"),
            stamp(to + (meeting.end - meeting.start)).line("DTEND"),
            format!("SEQUENCE:{sequence}"),
            format!("DTSTAMP:{}", Utc::now().format("%Y%m%dT%H%M%SZ")),
            format!("{MARK}:{key}"),
            format!(" /{}/{}", meeting.start.timestamp(), to.timestamp()),
        ];
        new_lines.extend(original.map(|stamp| stamp.line("RECURRENCE-ID")));

        let newline = if bytes.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        let kept = event
            .lines
            .iter()
            .filter(|line| !REWRITTEN.iter().chain(&OF_A_SERIES).any(|name| line.name == *name))
            .filter(|line| original.is_none() || line.name != "RECURRENCE-ID");
        let mut moved = format!("BEGIN:VEVENT{newline}").into_bytes();
        moved.extend(kept.flat_map(|line| &bytes[line.span.clone()]));
        moved.extend(new_lines.iter().flat_map(|line| line.bytes().chain(newline.bytes())));
        moved.extend(event.children.iter().flat_map(|alarm| &bytes[alarm.span.clone()]));
        moved.extend(format!("END:VEVENT{newline}").bytes());
        let before = if original.is_some() { event.span.end } else { event.span.start };
        draft.replace(file, &[&bytes[..before], &moved, &bytes[event.span.end..]].concat())
    }

    /// Returns the meeting that an earlier attempt with this key moved, and the meeting's previous start.
    pub fn moved_by(&self, key: &str) -> Option<(Meeting, DateTime<Tz>)> {
        let events = self.files.iter().enumerate().flat_map(|(file, content)| {
            content.events.iter().enumerate().map(move |(index, event)| ((file, index), event))
        });
        let (place, times) = events.into_iter().find_map(|(place, event)| {
            Some((place, event.value(MARK)?.strip_prefix(key)?.strip_prefix('/')?))
        })?;
        let moment = |seconds: &str| {
            Some(DateTime::from_timestamp(seconds.parse().ok()?, 0)?.with_timezone(&self.zone))
        };
        let (from, to) = times.split_once('/')?;
        let moved = self
            .agenda(moment(to)?.date_naive(), 1)
            .meetings
            .into_iter()
            .find(|meeting| (meeting.file, meeting.event) == place);
        moved.zip(moment(from))
    }
}
