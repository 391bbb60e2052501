//! Reads the `.ics` files in the volume `calendars`, lists their meetings, and moves a meeting.

mod agenda;
mod day;
mod default_zone;
mod draft;
mod edit;
mod event;
mod length;
mod lines;
mod rule;
mod series;
mod stamp;
mod volume;
mod zone;
mod zone_names;

pub use agenda::{Agenda, Meeting, Shown};
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
pub use chrono_tz::Tz;
pub use day::{day, day_and_time, is_weekday};
use default_zone::DefaultZone;
pub use draft::Draft;
use skillet_sdk::Failure;
use volume::{File, Listing, is_named};
use zone::{Definitions, local};

pub struct Calendars {
    files: Vec<File>,
    unreadable: Vec<String>,
    /// The zone that days and times are given in.
    zone: Tz,
    pub zone_name: String,
    /// The two zones that tied as the calendars' own, if UTC is used for that reason.
    pub rival_zones: Option<[String; 2]>,
}

impl Calendars {
    /// Reads the calendars. The default `zone` is that of the `preferred` calendar, then that of all calendars,
    /// then UTC.
    pub fn open(preferred: Option<&str>, zone: Option<&str>) -> Result<Self, Failure> {
        let Listing { names, mut unreadable } = volume::list()?;
        if names.is_empty() {
            let message = format!("The volume `calendars` holds no .ics file. {}", unreadable.join(" "));
            return Err(Failure::permanent(message.trim_end(), "Have an operator put one there."));
        }
        let wanted = names.iter().filter(|name| is_named(name, preferred)).count();
        if wanted == 0 {
            let message = format!("There is no calendar {:?}.", preferred.unwrap_or_default());
            let mut tops: Vec<&str> = names.iter().filter_map(|name| name.split('/').next()).collect();
            tops.dedup();
            return Err(Failure::invalid_input(message, format!("Use one of: {}.", tops.join(", "))));
        }
        let mut files = Vec::new();
        let mut definitions = Definitions::default();
        for name in &names {
            match File::read(name, &mut definitions) {
                Ok(file) => files.push(file),
                Err(failure) if wanted == 1 && is_named(name, preferred) => return Err(failure),
                Err(failure) => unreadable.push(failure.message),
            }
        }
        let chosen = match zone.map(str::trim) {
            Some(name) => DefaultZone::Found(asked_zone(name)?, name.into()),
            None => match default_zone::of(files.iter().filter(|file| is_named(&file.name, preferred))) {
                DefaultZone::Unnamed => default_zone::of(files.iter()),
                own => own,
            },
        };
        let utc = Self { files, unreadable, zone: Tz::UTC, zone_name: "UTC".into(), rival_zones: None };
        Ok(match chosen {
            DefaultZone::Found(zone, zone_name) => Self { zone, zone_name, ..utc },
            DefaultZone::Tied(rivals) => Self { rival_zones: Some(rivals), ..utc },
            DefaultZone::Unnamed => utc,
        })
    }

    pub fn now(&self) -> DateTime<Tz> {
        Utc::now().with_timezone(&self.zone)
    }

    pub fn at(&self, day: NaiveDate, time: NaiveTime) -> DateTime<Tz> {
        local(self.zone, day.and_time(time))
    }
}

fn asked_zone(name: &str) -> Result<Tz, Failure> {
    zone_names::lookup(name).ok_or_else(|| {
        Failure::invalid_input(format!("{name:?} is not a time zone."), "Write one such as Asia/Shanghai.")
    })
}
