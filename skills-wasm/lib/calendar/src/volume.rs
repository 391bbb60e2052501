//! The calendar files in the volume, at any depth.

use std::{
    collections::{HashSet, VecDeque},
    fs, io,
    path::{Path, PathBuf},
};

use skillet_sdk::Failure;

use crate::{
    lines::{self, Component},
    zone::{Definitions, Zones},
};

const VOLUME: &str = "/calendars";
const MOST_BYTES: u64 = 16 << 20;
const MOST_ENTRIES: usize = 50_000;
const MOST_LISTINGS: usize = 20;
const READ: [&str; 3] = ["ics", "ical", "icalendar"];
/// Other formats that calendar programs export. Such files are reported, so that nobody mistakes their events for
/// free time.
const NOT_READ: [&str; 6] = ["vcs", "csv", "zip", "gz", "pst", "olm"];

pub struct File {
    /// The file's path in the volume.
    pub name: String,
    /// The file's content, in UTF-8.
    pub bytes: Vec<u8>,
    pub events: Vec<Component>,
    pub zones: Zones,
}

#[derive(Default)]
pub struct Listing {
    /// The files' paths, shallowest first.
    pub names: Vec<String>,
    pub unreadable: Vec<String>,
}

pub fn path(name: &str) -> PathBuf {
    Path::new(VOLUME).join(name)
}

/// Lists the files, without hidden files and folders. A file that links make reachable by two paths is listed under
/// the shorter path.
pub fn list() -> Result<Listing, Failure> {
    let mut listing = Listing::default();
    let mut pending = VecDeque::from([String::new()]);
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop_front() {
        if seen.len() + pending.len() > MOST_ENTRIES {
            let message = format!("The volume `calendars` holds over {MOST_ENTRIES} files.");
            return Err(Failure::permanent(message, "Have an operator grant a smaller folder."));
        }
        let visited = fs::canonicalize(path(&name)).and_then(|real| {
            let is_folder = fs::metadata(&real)?.is_dir();
            if is_folder && seen.insert(real.clone()) {
                pending.extend(entries(&name)?);
            } else if !is_folder && ends_in(&name, &READ) && seen.insert(real) {
                listing.names.push(name.clone());
            } else if !is_folder && ends_in(&name, &NOT_READ) {
                listing.unreadable.push(format!("{name} was not read: only .ics files are."));
            }
            Ok(())
        });
        if let Err(error) = visited {
            listing.unreadable.push(format!("{} cannot be opened: {error}.", path(&name).display()));
        }
    }
    Ok(listing)
}

/// Whether `wanted` names the file, with or without its extension and folders, or names one of those folders.
/// `None` matches every file.
pub fn is_named(file: &str, wanted: Option<&str>) -> bool {
    wanted.is_none_or(|wanted| {
        let wanted = format!("/{}/", prose::search_key(wanted).trim().trim_matches('/'));
        let file = prose::search_key(file);
        let stem = file.rsplit_once('.').map_or(file.as_str(), |(stem, _)| stem);
        [&file, stem].iter().any(|name| format!("/{name}/").contains(&wanted))
    })
}

impl File {
    pub fn read(name: &str, definitions: &mut Definitions) -> Result<Self, Failure> {
        let broken = |why: String| {
            Failure::permanent(
                format!("The calendar {name} cannot be read: {why}."),
                "Have an operator export it again, as UTF-8.",
            )
        };
        if fs::metadata(path(name)).is_ok_and(|about| about.len() > MOST_BYTES) {
            return Err(broken("it is over 16 MiB".into()));
        }
        let bytes = content(name).map_err(|error| broken(error.to_string()))?;
        let calendars = lines::parse(&bytes).map_err(broken)?;
        let zones = Zones::of(&calendars, &bytes, definitions);
        let mut events = Vec::new();
        for calendar in calendars.into_iter().filter(|calendar| !calendar.has("METHOD", "CANCEL")) {
            match calendar.name.as_str() {
                "VEVENT" => events.push(calendar),
                _ => events.extend(calendar.children.into_iter().filter(|child| child.name == "VEVENT")),
            }
        }
        Ok(Self { name: name.into(), bytes, events, zones })
    }

    /// Whether another program has written the file since it was read.
    pub fn has_changed(&self) -> bool {
        !content(&self.name).is_ok_and(|bytes| bytes == self.bytes)
    }
}

/// Reads a file. UTF-8 is not decoded yet, because a line may be folded in the middle of a character.
fn content(name: &str) -> io::Result<Vec<u8>> {
    let bytes = fs::read(path(name))?;
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
            encoding.decode(&bytes).0.into_owned().into()
        }
        _ => bytes,
    })
}

/// Lists a folder. Under WASI, a listing fails if an entry is removed meanwhile, as another move's draft can be.
fn entries(folder: &str) -> io::Result<Vec<String>> {
    let lost_an_entry = |listing: &io::Result<_>| {
        listing.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    };
    (1..MOST_LISTINGS)
        .map(|_| read_entries(folder))
        .find(|listing| !lost_an_entry(listing))
        .unwrap_or_else(|| read_entries(folder))
}

fn read_entries(folder: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(path(folder))? {
        let name = entry?.file_name();
        if !name.to_string_lossy().starts_with('.') {
            names.push(Path::new(folder).join(name).to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending.to_lowercase().as_str()))
}
