//! The names that calendar programs give to time zones.

use chrono_tz::{TZ_VARIANTS, Tz};
use strum::IntoEnumIterator;
use windows_timezones::WindowsTimezone;

/// The zone that `name` stands for, if there is no doubt about it.
pub fn lookup(name: &str) -> Option<Tz> {
    let name = name.trim();
    iana(name).or_else(|| prefixed(name)).or_else(|| windows(name)).or_else(|| whole_hours(name))
}

fn iana(name: &str) -> Option<Tz> {
    name.parse().ok().or_else(|| TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name)))
}

/// Looks up a name with a prefix, such as `/mozilla.org/20070129_1/Europe/Berlin`.
fn prefixed(name: &str) -> Option<Tz> {
    name.match_indices('/').find_map(|(at, _)| name[at + 1..].parse().ok())
}

/// Looks up a Windows name in Unicode's CLDR: `Eastern Standard Time`, or `(UTC-05:00) Eastern Time (US & Canada)`.
fn windows(name: &str) -> Option<Tz> {
    let fits = |zone: &WindowsTimezone| {
        zone.name().eq_ignore_ascii_case(name)
            || places(zone.description()).eq_ignore_ascii_case(places(name))
    };
    WindowsTimezone::iter().find(fits)?.tzdb_id().parse().ok()
}

/// Removes the offset from a display name, because the offset ignores summer time and has several spellings.
fn places(name: &str) -> &str {
    name.strip_prefix('(').and_then(|rest| rest.split_once(')')).map_or(name, |(_, places)| places.trim())
}

/// Looks up a fixed offset, such as `GMT+08:00` or `UTC-5`.
fn whole_hours(name: &str) -> Option<Tz> {
    let offset = name.strip_prefix("GMT").or(name.strip_prefix("UTC"))?;
    let hours = offset.strip_suffix("00").map_or(offset, |hours| hours.trim_end_matches(':'));
    // IANA's names for these zones have the opposite sign.
    format!("Etc/GMT{:+}", -i32::from(hours.parse::<i8>().ok()?)).parse().ok()
}
