//! Settings that are read from files, and reloaded when the files change.
//!
//! The files are polled, because polling also sees the swap of symbolic links by which Kubernetes updates a mounted Secret.

use std::{
    fs,
    io::{self, ErrorKind},
    path::PathBuf,
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use anyhow::Context;
use parking_lot::RwLock;

const POLL: Duration = Duration::from_millis(500);
/// A file that is being written looks broken for a moment, so it is read again after this long.
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Reloading<T>(Arc<RwLock<Arc<T>>>);

/// Turns the contents of the files into settings.
type Parse<T> = Box<dyn Fn(&[Vec<u8>]) -> anyhow::Result<T> + Send>;
/// Given the last good settings and files that cannot be parsed, returns the settings that stay in force.
type Fallback<T> = fn(&Arc<T>, &[Vec<u8>]) -> Arc<T>;

struct Watcher<T> {
    what: &'static str,
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    fallback: Fallback<T>,
    good_contents: Vec<Vec<u8>>,
    good: Arc<T>,
}

impl<T: Send + Sync + 'static> Reloading<T> {
    /// `parse` gets the content of each of `paths`. While they cannot be parsed, `fallback` decides what stays in force.
    pub fn start(
        what: &'static str,
        paths: Vec<PathBuf>,
        parse: impl Fn(&[Vec<u8>]) -> anyhow::Result<T> + Send + 'static,
        fallback: Fallback<T>,
    ) -> anyhow::Result<Self> {
        let good_contents = read(&paths)?;
        let good = Arc::new(parse(&good_contents)?);
        let current = Arc::new(RwLock::new(good.clone()));
        let shared = Arc::downgrade(&current);
        let watcher = Watcher { what, paths, parse: Box::new(parse), fallback, good_contents, good };
        thread::Builder::new().name(what.into()).spawn(move || watcher.watch(&shared))?;
        Ok(Self(current))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }
}

impl<T> Watcher<T> {
    fn watch(mut self, shared: &Weak<RwLock<Arc<T>>>) {
        let mut last_error = None;
        while let Some(current) = shared.upgrade() {
            let reloaded = self.reload(&current).or_else(|_| {
                thread::sleep(RETRY_DELAY);
                self.reload(&current)
            });
            let why = reloaded.err().map(|error| format!("{error:#}"));
            if let Some(why) = &why {
                if let Ok(contents) = self.paths.iter().map(read_or_empty).collect::<io::Result<Vec<_>>>() {
                    *current.write() = (self.fallback)(&self.good, &contents);
                }
                if last_error.as_ref() != Some(why) {
                    tracing::error!("keeping the {} as before: {why}", self.what);
                }
            }
            metrics::gauge!("skillet_reload_failing", "settings" => self.what).set(u8::from(why.is_some()));
            last_error = why;
            thread::sleep(POLL);
        }
    }

    fn reload(&mut self, current: &RwLock<Arc<T>>) -> anyhow::Result<()> {
        let contents = read(&self.paths)?;
        let has_changed = contents != self.good_contents;
        if has_changed {
            self.good = (self.parse)(&contents)?.into();
            self.good_contents = contents;
        }
        *current.write() = self.good.clone();
        if has_changed {
            tracing::info!("reloaded the {}", self.what);
        }
        Ok(())
    }
}

fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Vec<u8>>> {
    let read = |path: &PathBuf| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    paths.iter().map(read).collect()
}

/// Treats a file that was removed or made unreadable as empty. Other errors, such as too many open files, say
/// nothing about the file and are returned.
fn read_or_empty(path: &PathBuf) -> io::Result<Vec<u8>> {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
    match fs::read(path) {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied | IsADirectory | NotADirectory) => {
            Ok(Vec::new())
        }
        read => read,
    }
}
