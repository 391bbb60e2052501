//! Computes when one `VEVENT` takes place.

use std::{collections::HashSet, ops::Range};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use chrono_tz::Tz;

use crate::{
    length::Length,
    lines::Component,
    rule::recurrences,
    stamp::{Stamp, Zone},
    zone::Zones,
};

pub struct Event<'a> {
    pub source: &'a Component,
    /// The event's index among the file's events.
    pub index: usize,
    /// The start of the occurrence that this event replaces.
    pub replaces: Option<Stamp>,
    pub start: Stamp,
    pub length: Length,
    zones: &'a Zones,
    reader: Tz,
}

/// The occurrences that an `EXDATE` or a `RECURRENCE-ID` refers to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reference {
    Day(NaiveDate),
    Moment(DateTime<Tz>),
}

impl<'a> Event<'a> {
    pub fn read(source: &'a Component, index: usize, zones: &'a Zones, reader: Tz) -> Result<Self, String> {
        let stamp =
            |name| source.line(name).map(|line| Stamp::parse(&line.value, line.zone.as_deref())).transpose();
        let replaces = stamp("RECURRENCE-ID")?;
        let mut start = stamp("DTSTART")?.or(replaces.clone()).ok_or("it has no start")?;
        // Outlook can write an all-day event as one from midnight to midnight.
        if source.has("X-MICROSOFT-CDO-ALLDAYEVENT", "TRUE") {
            start = Stamp { clock: start.day().into(), zone: Zone::Floating, all_day: true };
        }
        let none = TimeDelta::zero();
        let length = match (stamp("DTEND")?, source.value("DURATION")) {
            (Some(end), _) if start.all_day => Length::new(end.day() - start.day(), none),
            (Some(end), _) => Length::new(
                none,
                zones.moment(&end.in_zone_of(&start), reader)? - zones.moment(&start, reader)?,
            ),
            (None, Some(text)) => Length::parse(text)?,
            (None, None) => Length::new(none, none),
        };
        let length =
            if start.all_day { Length::new(length.roughly().max(TimeDelta::days(1)), none) } else { length };
        Ok(Self { source, index, replaces, start, length, zones, reader })
    }

    pub fn is_series(&self) -> bool {
        self.replaces.is_none()
            && (self.source.line("RRULE").is_some() || self.source.line("RDATE").is_some())
    }

    pub fn is_cancelled(&self) -> bool {
        self.source.has("STATUS", "CANCELLED")
    }

    pub fn moment(&self, stamp: &Stamp) -> Result<DateTime<Tz>, String> {
        self.zones.moment(stamp, self.reader)
    }

    pub fn span(&self, start: &Stamp, length: Length) -> Result<Range<DateTime<Tz>>, String> {
        let days_later = Stamp { clock: start.clock + length.days, ..start.clone() };
        Ok(self.moment(start)?..self.moment(&days_later)? + length.exact)
    }

    /// Returns each occurrence that starts `within` these local times, and each `RDATE`, minus the exceptions.
    pub fn starts(&self, within: Range<NaiveDateTime>) -> Result<Vec<(Stamp, Length)>, String> {
        let mut starts = Vec::new();
        if !self.is_series() {
            starts.extend(within.contains(&self.start.clock).then(|| (self.start.clone(), self.length)));
            return Ok(starts);
        }
        for (text, zone) in self.values("RDATE") {
            starts.push(self.added(text, zone)?);
        }
        let by_rule = self.by_rules("RRULE", &within)?.into_iter().chain([self.start.clone()]);
        starts.extend(by_rule.map(|stamp| (stamp, self.length)));

        let mut taken = HashSet::new();
        for (text, zone) in self.values("EXDATE") {
            taken.insert(self.reference(&Stamp::parse(text, zone)?)?);
        }
        for stamp in self.by_rules("EXRULE", &within)? {
            taken.insert(Reference::Moment(self.moment(&stamp)?));
        }
        let mut kept = Vec::new();
        for (stamp, length) in starts {
            let [day, moment] = self.references_to(&stamp)?;
            if !taken.contains(&day) && taken.insert(moment) {
                kept.push((stamp, length));
            }
        }
        Ok(kept)
    }

    /// Returns the occurrences of this series that `stamp` refers to.
    pub fn reference(&self, stamp: &Stamp) -> Result<Reference, String> {
        let stamp = stamp.in_zone_of(&self.start);
        // Outlook can identify a daily or less frequent occurrence by the midnight of its day.
        let is_midnight = stamp.zone == self.start.zone
            && stamp.clock.time() == NaiveTime::MIN
            && self.source.line("RDATE").is_none()
            && self
                .source
                .all("RRULE")
                .all(|rule| !["HOUR", "MINUTE"].iter().any(|part| rule.value.contains(part)));
        Ok(match self.start.all_day || stamp.all_day || is_midnight {
            true => Reference::Day(stamp.day()),
            false => Reference::Moment(self.moment(&stamp)?),
        })
    }

    /// Returns both ways to refer to the occurrence that starts at `stamp`.
    pub fn references_to(&self, stamp: &Stamp) -> Result<[Reference; 2], String> {
        Ok([Reference::Day(stamp.clock.date()), Reference::Moment(self.moment(stamp)?)])
    }

    fn by_rules(&self, name: &str, within: &Range<NaiveDateTime>) -> Result<Vec<Stamp>, String> {
        let mut stamps = Vec::new();
        for rule in self.source.all(name) {
            let (clocks, until) = recurrences(&rule.value, self.start.clock, within.clone())?;
            for stamp in clocks.into_iter().map(|clock| Stamp { clock, ..self.start.clone() }) {
                let is_over = match &until {
                    Some(until) if until.all_day || stamp.all_day => stamp.clock.date() > until.last_day(),
                    Some(until @ Stamp { zone: Zone::Utc, .. }) => {
                        self.moment(&stamp)? > self.moment(until)?
                    }
                    Some(until) => stamp.clock > until.clock,
                    None => false,
                };
                stamps.extend((!is_over).then_some(stamp));
            }
        }
        Ok(stamps)
    }

    /// Parses one value of an `RDATE`: a date, a time, or a period with its own end or duration.
    fn added(&self, text: &str, zone: Option<&str>) -> Result<(Stamp, Length), String> {
        let (start, end) =
            text.split_once('/').map_or((text, None), |(start, end)| (start, Some(end.trim())));
        let start = Stamp::parse(start, zone)?.in_zone_of(&self.start);
        if start.all_day || self.start.all_day {
            let clock = start.day().and_time(self.start.clock.time());
            return Ok((Stamp { clock, ..self.start.clone() }, self.length));
        }
        let length = match end {
            None => self.length,
            Some(duration) if duration.contains('P') => Length::parse(duration)?,
            Some(end) => {
                let end = Stamp::parse(end, zone)?.in_zone_of(&start);
                Length::new(TimeDelta::zero(), self.moment(&end)? - self.moment(&start)?)
            }
        };
        Ok((start, length))
    }

    /// Returns each value of the list properties with this name, with its `TZID`.
    fn values(&self, name: &'a str) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let lines = self.source.all(name);
        let values = lines.flat_map(|line| line.value.split(',').map(|value| (value, line.zone.as_deref())));
        values.filter(|(value, _)| !value.trim().is_empty())
    }
}
