//! What an operator can do with a business key: see who holds it, and release it.

use itertools::Itertools;
use skillet_engine::{NotReleased, OnceKey};
use skillet_skill::{Code, Name, Problem, Retry, text::clip};
use skillet_store::KeyEntry;

use super::{approval::MAX_REASON_CHARS, request::RequestId, service::Calls};
use crate::{
    access::Caller,
    problems::{check_id, invalid},
};

impl Calls {
    /// Finds a key that is held, or else one that was released. `skill` is needed only if that leaves several. The
    /// repeat of a release finds the key that it released, so that it cannot free the same key of another skill.
    pub(crate) async fn find_key(
        &self,
        caller: &Caller,
        key: &str,
        skill: Option<&str>,
        release_id: Option<&str>,
    ) -> Result<KeyEntry, Problem> {
        let key = key.trim();
        let is_wanted = |name: &Name| {
            skill.is_none_or(|skill| skill == name.as_str()) && self.skills.allows(caller, name)
        };
        let mut known = Vec::new();
        for skill in self.store.keys.skills_with(key).await?.into_iter().filter(is_wanted).sorted().dedup() {
            let entry = self.store.keys.get(&OnceKey { skill, key: key.into() }).await?;
            if entry.hold.is_some() || !entry.record.releases.is_empty() {
                known.push(entry);
            }
        }
        let is_repeated = |entry: &KeyEntry| {
            entry.record.releases.iter().any(|it| Some(it.request_id.as_str()) == release_id)
        };
        let mut known = known.into_iter().max_set_by_key(|entry| (is_repeated(entry), entry.hold.is_some()));
        if known.len() > 1 {
            let skills = known.iter().map(|entry| &entry.record.key.skill).join(", ");
            let message = format!("Several skills have the key `{}`.", clip(key, 200));
            return Err(invalid(message, format!("Name one with --skill: {skills}.")));
        }
        known.pop().ok_or_else(|| not_held(key))
    }

    /// Frees a key, so that the next call with it runs. A repeat under the same `request_id` changes nothing.
    pub(crate) async fn release_key(
        &self,
        caller: &Caller,
        key: &str,
        skill: Option<&str>,
        reason: &str,
        request_id: RequestId,
    ) -> Result<KeyEntry, Problem> {
        check_id("request_id", &request_id.text)?;
        let reason = reason.trim();
        if !(1..=MAX_REASON_CHARS).contains(&reason.chars().count()) {
            let message = format!("A release needs a reason of up to {MAX_REASON_CHARS} characters.");
            return Err(invalid(message, "Say why the work may be done again, with --reason."));
        }
        let key = self.find_key(caller, key, skill, Some(&request_id.text)).await?.record.key;
        match self.store.keys.release(&key, &request_id.text, &caller.name, reason).await? {
            None => tracing::info!(skill = %key.skill, by = caller.name, "released a once key"),
            Some(NotReleased::Repeated) => {}
            Some(NotReleased::Free) => return Err(not_held(&key.key)),
            Some(NotReleased::Full) => {
                let message = "The key's record of releases is full, and has no room for this one.";
                let fix = "Give a shorter reason. If the work is meant to recur, add to the skill's `once` what tells its runs apart.";
                return Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::Never));
            }
            Some(NotReleased::InUse(holder)) => {
                let message = format!("The call {holder} holds the key, and can still do the work.");
                let fix = format!("Wait until it has ended, or end it with `skillet cancel {holder}`.");
                return Err(Problem::new(Code::KEY_IN_USE, message, fix, Retry::SameId));
            }
        }
        Ok(self.store.keys.get(&key).await?)
    }
}

fn not_held(key: &str) -> Problem {
    let message = format!("No call holds the key `{}`, so the next call with it runs.", clip(key, 200));
    let fix =
        "If you expected it to be held, copy the key from the ALREADY_DONE problem or from `skillet get`.";
    Problem::new(Code::KEY_NOT_FOUND, message, fix, Retry::Never)
}
