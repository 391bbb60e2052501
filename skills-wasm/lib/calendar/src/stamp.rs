//! A date or time as an iCalendar file writes it.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

/// New Zealand's summer offset. Adding it to the UTC time of any midnight from there to Hawaii gives that
/// midnight's date.
const FURTHEST_EAST: TimeDelta = TimeDelta::hours(13);

/// A local time in some zone.
#[derive(Clone)]
pub struct Stamp {
    pub clock: NaiveDateTime,
    pub zone: Zone,
    pub all_day: bool,
}

#[derive(Clone, PartialEq)]
pub enum Zone {
    Utc,
    Named(String),
    /// The zone that the calendar declares, or else the reader's zone.
    Floating,
}

impl Stamp {
    pub fn parse(text: &str, zone: Option<&str>) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(day) = NaiveDate::parse_from_str(text, "%Y%m%d") {
            return Ok(Self { clock: day.and_time(NaiveTime::MIN), zone: Zone::Floating, all_day: true });
        }
        let clock = NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), "%Y%m%dT%H%M%S")
            .map_err(|_| format!("{text:?} is not a time"))?;
        let zone = if text.ends_with('Z') {
            Zone::Utc
        } else {
            zone.map_or(Zone::Floating, |name| Zone::Named(name.into()))
        };
        Ok(Self { clock, zone, all_day: false })
    }

    /// Gives a time with no zone of its own the zone of its event's `start`.
    pub fn in_zone_of(&self, start: &Self) -> Self {
        let is_bare = self.zone == Zone::Floating && !self.all_day;
        Self { zone: if is_bare { &start.zone } else { &self.zone }.clone(), ..*self }
    }

    /// Returns the date that this time means in a series of all-day events. Exchange writes midnight in the
    /// calendar's own zone, sometimes converted to UTC.
    pub fn day(&self) -> NaiveDate {
        match self.zone {
            Zone::Utc => (self.clock + FURTHEST_EAST).date(),
            _ => self.clock.date(),
        }
    }

    /// Returns the last date that this time allows as the `UNTIL` of an all-day series. Google writes the day's
    /// last second.
    pub fn last_day(&self) -> NaiveDate {
        match self.zone {
            Zone::Utc if self.clock.second() == 59 => {
                (self.clock + FURTHEST_EAST - TimeDelta::seconds(86_399)).date()
            }
            _ => self.day(),
        }
    }

    /// Formats the line that sets `property` to this time.
    pub fn line(&self, property: &str) -> String {
        let time = self.clock.format("%Y%m%dT%H%M%S");
        match &self.zone {
            _ if self.all_day => format!("{property};VALUE=DATE:{}", self.clock.format("%Y%m%d")),
            Zone::Utc => format!("{property}:{time}Z"),
            Zone::Named(name) if name.contains([':', ';', ',']) => {
                format!("{property};TZID=\"{name}\":{time}")
            }
            Zone::Named(name) => format!("{property};TZID={name}:{time}"),
            Zone::Floating => format!("{property}:{time}"),
        }
    }
}
