//! How long an event lasts.

use chrono::TimeDelta;

const LONGEST: TimeDelta = TimeDelta::days(36_500);

/// A duration. Its days are calendar days, so one of them may have 23 or 25 hours.
#[derive(Clone, Copy)]
pub struct Length {
    pub days: TimeDelta,
    pub exact: TimeDelta,
}

impl Length {
    pub fn new(days: TimeDelta, exact: TimeDelta) -> Self {
        Self { days: days.clamp(TimeDelta::zero(), LONGEST), exact: exact.clamp(TimeDelta::zero(), LONGEST) }
    }

    /// Parses a duration such as `P1DT1H30M`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let read = || {
            let rest = text.trim_start_matches('+').strip_prefix('P')?;
            let (days, time) = rest.split_once('T').unwrap_or((rest, ""));
            let days = sum(days, &[('W', 604_800), ('D', 86_400)])?;
            Some(Self::new(days, sum(time, &[('H', 3600), ('M', 60), ('S', 1)])?))
        };
        read().ok_or_else(|| format!("{text:?} is not a duration"))
    }

    pub fn roughly(self) -> TimeDelta {
        self.days + self.exact
    }
}

fn sum(text: &str, units: &[(char, i64)]) -> Option<TimeDelta> {
    let seconds = text.split_inclusive(|c: char| c.is_ascii_alphabetic()).map(|part| {
        units.iter().find_map(|(letter, unit)| {
            Some(i64::from(part.strip_suffix(*letter)?.parse::<u32>().ok()?) * unit)
        })
    });
    TimeDelta::try_seconds(seconds.sum::<Option<i64>>()?)
}
