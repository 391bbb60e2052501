//! Settings that are read from files, and again when those change.
//!
//! It polls, which also sees the swap of links by which Kubernetes updates a mounted Secret.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use anyhow::Context;
use parking_lot::RwLock;

const POLL: Duration = Duration::from_millis(500);

pub(crate) struct Followed<T>(Arc<RwLock<Arc<T>>>);

impl<T: Send + Sync + 'static> Followed<T> {
    /// `parse` gets the content of each of `paths`. If it fails later, what it gave before stays in force.
    pub fn start(
        what: &'static str,
        paths: Vec<PathBuf>,
        parse: impl Fn(&[Vec<u8>]) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let read = move || -> anyhow::Result<Vec<_>> {
            paths
                .iter()
                .map(|path| fs::read(path).with_context(|| format!("cannot read {}", path.display())))
                .collect()
        };
        let first = read()?;
        let current = Arc::new(RwLock::new(Arc::new(parse(&first)?)));
        let followed = Arc::downgrade(&current);
        thread::Builder::new().name(what.into()).spawn(move || follow(what, followed, first, read, parse))?;
        Ok(Self(current))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }
}

fn follow<T>(
    what: &'static str,
    followed: Weak<RwLock<Arc<T>>>,
    mut in_force: Vec<Vec<u8>>,
    read: impl Fn() -> anyhow::Result<Vec<Vec<u8>>>,
    parse: impl Fn(&[Vec<u8>]) -> anyhow::Result<T>,
) {
    let mut trouble = None;
    while let Some(current) = followed.upgrade() {
        let reloaded = read().and_then(|contents| {
            if contents != in_force {
                let parsed = parse(&contents)?;
                (*current.write(), in_force) = (parsed.into(), contents);
                tracing::info!("reloaded the {what}");
            }
            Ok(())
        });
        let why = reloaded.err().map(|error| format!("{error:#}"));
        if let Some(why) = why.as_ref().filter(|_| why != trouble) {
            tracing::error!("keeping the {what} as before: {why}");
        }
        metrics::gauge!("skillet_reload_failing", "settings" => what).set(u8::from(why.is_some()));
        trouble = why;
        thread::sleep(POLL);
    }
}
