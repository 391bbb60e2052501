//! Chooses the time zone for days and times when the caller names none.

use std::collections::BTreeMap;

use chrono_tz::Tz;

use crate::volume::File;

pub enum DefaultZone {
    /// The zone, and the calendar's name for it.
    Found(Tz, String),
    /// The calendars name no zone.
    Unnamed,
    /// These two zones have equal evidence.
    Tied([String; 2]),
}

/// The evidence for a zone. A later field counts only if the earlier fields are equal.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Support {
    /// The number of timed events in calendars that declare the zone. A feed of holidays has none.
    events_declared: usize,
    events_starting: usize,
    is_declared: bool,
    is_defined: bool,
}

/// Chooses the zone. The result does not depend on the order of the files or of their `VTIMEZONE`s.
pub fn of<'a>(files: impl Iterator<Item = &'a File>) -> DefaultZone {
    let mut zones: BTreeMap<&str, (Support, &File)> = BTreeMap::new();
    for file in files {
        let mut add = |name: &'a str, count: &dyn Fn(&mut Support)| {
            count(&mut zones.entry(name).or_insert((Support::default(), file)).0);
        };
        let starts = || {
            file.events
                .iter()
                .filter_map(|event| event.line("DTSTART"))
                .filter(|line| line.value.contains('T'))
        };
        if let Some(name) = &file.zones.declared {
            add(name, &|support| {
                support.events_declared += starts().count();
                support.is_declared = true;
            });
        }
        for name in starts().filter_map(|line| line.zone.as_deref()) {
            add(name, &|support| support.events_starting += 1);
        }
        for name in &file.zones.defined {
            add(name, &|support| support.is_defined = true);
        }
    }
    let mut ranked: Vec<_> = zones.into_iter().collect();
    ranked.sort_by_key(|(_, (support, _))| std::cmp::Reverse(*support));
    let mut known = ranked
        .into_iter()
        .filter_map(|(name, (support, file))| Some((support, file.zones.iana(name)?, name)));
    let Some((most, zone, name)) = known.next() else { return DefaultZone::Unnamed };
    match known.take_while(|(support, ..)| *support == most).find(|(_, other, _)| *other != zone) {
        Some((.., rival)) => DefaultZone::Tied([name.into(), rival.into()]),
        None => DefaultZone::Found(zone, name.into()),
    }
}
