//! Tells the routers which skills have worked of late, for breaking ties.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use skillet_skill::Name;
use skillet_store::Feedback;
use tokio::time::Instant;

/// So a busy skill costs next to no extra writes.
const INTERVAL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Successes(Mutex<HashMap<Name, Instant>>);

impl Successes {
    pub fn note(&self, skill: &Name, feedback: &Feedback) {
        let mut noted = self.0.lock();
        if noted.get(skill).is_none_or(|at| at.elapsed() >= INTERVAL) {
            noted.insert(skill.clone(), Instant::now());
            let (skill, feedback) = (skill.clone(), feedback.clone());
            tokio::spawn(async move { feedback.note_success(skill).await });
        }
    }
}
