//! Converts between a file's local times and absolute times.

use std::{collections::HashMap, rc::Rc};

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::{
    lines::Component,
    rule::recurrences,
    stamp::{Stamp, Zone},
    zone_names,
};

/// Offset transitions are computed up to this year.
const LAST_YEAR: i32 = 2100;

/// Each UTC offset, with the local time from which it applies.
type Offsets = Rc<[(NaiveDateTime, FixedOffset)]>;

/// A cache of parsed `VTIMEZONE`s, keyed by their text. A folder with one file for each event repeats them often.
#[derive(Default)]
pub struct Definitions(HashMap<Vec<u8>, Option<Offsets>>);

/// The zones of one file.
pub struct Zones {
    /// The zone that the calendar declares as its own.
    pub declared: Option<String>,
    pub defined: Vec<String>,
    rules: HashMap<String, Option<Rules>>,
}

enum Rules {
    Iana(Tz),
    Defined(Offsets),
}

impl Zones {
    pub fn of(calendars: &[Component], bytes: &[u8], definitions: &mut Definitions) -> Self {
        let children = || calendars.iter().flat_map(|calendar| &calendar.children);
        let declared = calendars.iter().find_map(|calendar| calendar.text("X-WR-TIMEZONE"));
        let mut rules = HashMap::new();
        let mut defined = Vec::new();
        for zone in children().filter(|child| child.name == "VTIMEZONE") {
            let Some(name) = zone.text("TZID") else { continue };
            // IANA's data is more complete than a file's copy of it. A short name such as EST may mean something
            // else, though.
            if !(name.contains('/') && name.parse::<Tz>().is_ok()) {
                let known = definitions.0.entry(bytes[zone.span.clone()].into());
                let own = known.or_insert_with(|| offsets(zone)).clone();
                rules.extend(own.map(|offsets| (name.clone(), Some(Rules::Defined(offsets)))));
            }
            defined.push(name);
        }
        let used =
            children().chain(calendars).flat_map(|event| &event.lines).filter_map(|line| line.zone.as_ref());
        for name in used.chain(&declared).chain(&defined) {
            if !rules.contains_key(name) {
                rules.insert(name.clone(), zone_names::lookup(name).map(Rules::Iana));
            }
        }
        Self { declared, defined, rules }
    }

    /// For a zone that the file defines, returns an IANA zone with the same offsets this year and next.
    pub fn iana(&self, name: &str) -> Option<Tz> {
        if let Rules::Iana(zone) = self.rules.get(name)?.as_ref()? {
            return Some(*zone);
        }
        let noon = Utc::now().date_naive().and_hms_opt(12, 0, 0)?;
        let stamp = |week| Stamp {
            clock: noon + TimeDelta::weeks(week),
            zone: Zone::Named(name.into()),
            all_day: false,
        };
        let agrees = |zone: &Tz| {
            (-26..78)
                .map(stamp)
                .all(|stamp| self.moment(&stamp, *zone).is_ok_and(|at| at.naive_local() == stamp.clock))
        };
        zone_names::lookup(name).into_iter().chain(TZ_VARIANTS).find(agrees)
    }

    pub fn moment(&self, stamp: &Stamp, reader: Tz) -> Result<DateTime<Tz>, String> {
        let utc = match &stamp.zone {
            Zone::Floating => {
                let declared =
                    self.declared.as_ref().filter(|name| self.rules.get(*name).is_some_and(Option::is_some));
                return match declared.filter(|_| !stamp.all_day) {
                    Some(name) => self.moment(&Stamp { zone: Zone::Named(name.clone()), ..*stamp }, reader),
                    None => Ok(local(reader, stamp.clock)),
                };
            }
            Zone::Utc => stamp.clock,
            Zone::Named(name) => match self.rules.get(name).and_then(Option::as_ref) {
                Some(Rules::Iana(zone)) => local(*zone, stamp.clock).naive_utc(),
                Some(Rules::Defined(offsets)) => {
                    let next = offsets.partition_point(|(from, _)| *from <= stamp.clock);
                    stamp.clock - offsets[next.saturating_sub(1)].1
                }
                None => return Err(format!("the time zone {name:?} is not defined")),
            },
        };
        Ok(reader.from_utc_datetime(&utc))
    }

    /// Expresses `at` in the local time of `zone`, or in UTC if that local time is the second of a repeated hour.
    pub fn stamp(&self, at: DateTime<Tz>, zone: &Zone) -> Stamp {
        let utc = Stamp { clock: at.naive_utc(), zone: Zone::Utc, all_day: false };
        let mut guess = Stamp { zone: zone.clone(), ..utc.clone() };
        // The first correction can cross a change of offset, and the second makes up for that.
        for _ in 0..3 {
            match self.moment(&guess, at.timezone()) {
                Ok(moment) if moment == at => return guess,
                Ok(moment) => guess.clock += at - moment,
                Err(_) => break,
            }
        }
        utc
    }
}

/// Resolves a local time as RFC 5545 does: a repeated time is its first occurrence, and a skipped time uses the
/// earlier offset.
pub fn local(zone: Tz, clock: NaiveDateTime) -> DateTime<Tz> {
    zone.from_local_datetime(&clock).earliest().unwrap_or_else(|| {
        let before = zone.offset_from_utc_datetime(&(clock - TimeDelta::days(1))).fix();
        zone.from_utc_datetime(&(clock - before))
    })
}

fn offsets(zone: &Component) -> Option<Offsets> {
    let (mut offsets, end) = (Vec::new(), NaiveDate::from_ymd_opt(LAST_YEAR, 1, 1)?.and_time(NaiveTime::MIN));
    for observance in &zone.children {
        let start = Stamp::parse(observance.value("DTSTART")?, None).ok()?.clock;
        let offset: FixedOffset = observance.value("TZOFFSETTO")?.get(..5)?.parse().ok()?;
        let mut starts = vec![start];
        starts.extend(
            observance
                .all("RDATE")
                .flat_map(|line| line.value.split(','))
                .filter_map(|text| Some(Stamp::parse(text, None).ok()?.clock)),
        );
        if let Some(rule) = observance.value("RRULE") {
            let (clocks, until) = recurrences(rule, start, start..end).ok()?;
            starts.extend(clocks.into_iter().filter(|clock| {
                until
                    .as_ref()
                    .is_none_or(|until| clock.date() <= until.clock.date().succ_opt().unwrap_or_default())
            }));
        }
        offsets.extend(starts.into_iter().map(|start| (start, offset)));
    }
    offsets.sort_by_key(|(from, _)| *from);
    (!offsets.is_empty()).then(|| offsets.into())
}
