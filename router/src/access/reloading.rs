//! Settings that are read from files, and again when those change.
//!
//! It polls, which also sees the swap of links by which Kubernetes updates a mounted Secret.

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
const SECOND_LOOK: Duration = Duration::from_millis(100);

pub(crate) struct Reloading<T>(Arc<RwLock<Arc<T>>>);

/// Makes settings of the content of each file.
type Parse<T> = Box<dyn Fn(&[Vec<u8>]) -> anyhow::Result<T> + Send>;
/// What is left in force of the last good settings, given files that cannot be used.
type Salvage<T> = fn(&Arc<T>, &[Vec<u8>]) -> Arc<T>;

struct Follower<T> {
    what: &'static str,
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    salvage: Salvage<T>,
    good_contents: Vec<Vec<u8>>,
    good: Arc<T>,
}

impl<T: Send + Sync + 'static> Reloading<T> {
    /// `parse` gets the content of each of `paths`. If it fails later, what it gave before stays in force.
    pub fn start(
        what: &'static str,
        paths: Vec<PathBuf>,
        parse: impl Fn(&[Vec<u8>]) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Self> {
        Self::salvaging(what, paths, parse, |good, _| good.clone())
    }

    /// The same, but while the files cannot be used, `salvage` says what stays in force.
    pub fn salvaging(
        what: &'static str,
        paths: Vec<PathBuf>,
        parse: impl Fn(&[Vec<u8>]) -> anyhow::Result<T> + Send + 'static,
        salvage: Salvage<T>,
    ) -> anyhow::Result<Self> {
        let good_contents = read(&paths)?;
        let good = Arc::new(parse(&good_contents)?);
        let current = Arc::new(RwLock::new(good.clone()));
        let followed = Arc::downgrade(&current);
        let follower = Follower { what, paths, parse: Box::new(parse), salvage, good_contents, good };
        thread::Builder::new().name(what.into()).spawn(move || follower.follow(&followed))?;
        Ok(Self(current))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }
}

impl<T> Follower<T> {
    fn follow(mut self, followed: &Weak<RwLock<Arc<T>>>) {
        let mut trouble = None;
        while let Some(current) = followed.upgrade() {
            let reloaded = self.reload(&current).or_else(|_| {
                thread::sleep(SECOND_LOOK);
                self.reload(&current)
            });
            let why = reloaded.err().map(|error| format!("{error:#}"));
            if let Some(why) = &why {
                if let Ok(contents) = self.paths.iter().map(what_is_left).collect::<io::Result<Vec<_>>>() {
                    *current.write() = (self.salvage)(&self.good, &contents);
                }
                if trouble.as_ref() != Some(why) {
                    tracing::error!("keeping the {} as before: {why}", self.what);
                }
            }
            metrics::gauge!("skillet_reload_failing", "settings" => self.what).set(u8::from(why.is_some()));
            trouble = why;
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
    paths
        .iter()
        .map(|path| fs::read(path).with_context(|| format!("cannot read {}", path.display())))
        .collect()
}

/// A file that was taken away holds nothing. Other errors, such as too many open files, tell nothing of the file.
fn what_is_left(path: &PathBuf) -> io::Result<Vec<u8>> {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
    match fs::read(path) {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied | IsADirectory | NotADirectory) => {
            Ok(Vec::new())
        }
        read => read,
    }
}
