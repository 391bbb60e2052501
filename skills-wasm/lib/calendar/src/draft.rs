//! Keeps two moves from overwriting each other, with no lock that a cancelled run could leave behind.
//!
//! Before it reads any calendar, a move creates an empty draft and deletes every other draft. It saves by renaming
//! its draft onto the calendar. Of two moves that overlap, the earlier has therefore either saved before the later
//! one reads, or it has lost its draft, cannot save, and is retried.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    path::PathBuf,
};

use skillet_sdk::Failure;

use crate::volume::{self, path};

const FOLDER: &str = ".moving";

pub struct Draft {
    file: File,
    path: PathBuf,
}

impl Draft {
    /// Starts a draft. This must happen before the calendars are read.
    pub fn start() -> Result<Self, Failure> {
        let folder = path(FOLDER);
        // A file with the folder's name would prevent the folder's creation.
        let _ = fs::remove_file(&folder);
        fs::create_dir_all(&folder).map_err(failure)?;
        let path = folder.join(format!("{:x}", RandomState::new().hash_one(())));
        let draft = Self { file: File::create_new(&path).map_err(failure)?, path };
        for other in fs::read_dir(&folder).map_err(failure)? {
            let other = other.map_err(failure)?.path();
            if other != draft.path
                && let Err(error) = fs::remove_file(other)
                && error.kind() != io::ErrorKind::NotFound
            {
                return Err(failure(error));
            }
        }
        Ok(draft)
    }

    pub(crate) fn replace(mut self, calendar: &volume::File, content: &[u8]) -> Result<(), Failure> {
        // This checks that the file is writable, because a rename would replace even a read-only file.
        File::options().write(true).open(path(&calendar.name)).map_err(failure)?;
        self.file.write_all(content).and_then(|()| self.file.sync_all()).map_err(failure)?;
        if calendar.has_changed() {
            return Err(Failure::transient("The calendar was changed while the meeting was being moved."));
        }
        fs::rename(&self.path, path(&calendar.name)).map_err(failure)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = fs::remove_dir(path(FOLDER));
    }
}

fn failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists => {
            Failure::transient("Another meeting is being moved.")
        }
        _ => Failure::permanent(
            format!("The calendar cannot be written: {error}."),
            "Have an operator check the volume `calendars`.",
        ),
    }
}
