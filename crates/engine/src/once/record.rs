//! The stored record of one key, and its transitions. Its serde names are a stored format.
//!
//! Each transition takes `found`: the record of the call that [`KeyRecord::holder`] names, read after the key's record.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::manifest::Once;

use crate::{Call, Hold, HoldState, InvocationId, OnceKey, Phase, Record, is_default, size::json_bytes};

pub const KEY_FORMAT: u32 = 1;
/// How long a router has to store the call for which it has reserved a key.
const RESERVATION_GRACE: Duration = Duration::from_secs(10);
/// A record stays this much longer than it is needed, which covers the differences between clocks.
const LINGER: Duration = Duration::from_secs(120);
/// A key's releases must leave room for its holder in one message.
const MAX_RELEASE_BYTES: usize = 768 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyRecord {
    format: u32,
    pub key: OnceKey,
    holder: Option<Holder>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub releases: Vec<KeyRelease>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Holder {
    invocation: InvocationId,
    /// Tells the call from a later one under the same request id.
    acceptance: String,
    since: Timestamp,
    stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Reserved,
    Started,
    Settled(Hold),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Taking {
    /// The call is about to be stored.
    Reserve,
    /// The skill is about to run.
    Start,
}

/// An operator has freed the key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyRelease {
    /// Tells a repeat of this release from another release.
    pub request_id: String,
    pub by: String,
    pub at: Timestamp,
    pub reason: String,
    /// The call that held the key, and how.
    pub invocation: InvocationId,
    pub state: HoldState,
}

#[derive(Debug, PartialEq)]
pub enum NotReleased {
    /// This very release is stored already.
    Repeated,
    Free,
    /// The holder can still do the work without a person's help.
    InUse(InvocationId),
    /// The key has no room for this release, and none of the earlier ones may be dropped.
    Full,
}

impl KeyRecord {
    /// The record of a key that has none stored.
    pub fn unused(key: OnceKey) -> Self {
        Self { format: KEY_FORMAT, key, holder: None, releases: Vec::new() }
    }

    /// The call that took the key last. It may have ended with nothing done.
    pub fn holder(&self) -> Option<&InvocationId> {
        self.holder.as_ref().map(|holder| &holder.invocation)
    }

    /// Whether this is the call that took the key last.
    pub fn names(&self, call: &Call) -> bool {
        // Two routers can reserve for one request at once, and either may then store the call.
        self.holder.as_ref().is_some_and(|holder| {
            holder.invocation == call.id
                && (holder.stage == Stage::Reserved || holder.acceptance == call.acceptance)
        })
    }

    /// `None` if the key is free.
    pub fn hold(&self, found: Option<&Record>, now: Timestamp) -> Option<Hold> {
        let Holder { since, stage, .. } = self.holder.as_ref()?;
        let unexplained =
            |state| Hold { state, at: *since, step: String::new(), done_steps: Vec::new(), expires_at: None };
        let hold = match (stage, found.filter(|record| self.names(&record.call))) {
            (Stage::Settled(hold), _) => Some(hold.clone()),
            // A stale read can show the call as it was before it journalled the key.
            (Stage::Started, Some(record)) if record.outcome().is_none() => {
                record.hold_on(&self.key).or_else(|| Some(unexplained(HoldState::InProgress)))
            }
            (_, Some(record)) => record.hold_on(&self.key),
            (Stage::Started, None) => Some(unexplained(HoldState::InDoubt)),
            (Stage::Reserved, None) => {
                let age = Duration::try_from(now.duration_since(*since)).unwrap_or_default();
                (age < RESERVATION_GRACE).then(|| unexplained(HoldState::InProgress))
            }
        };
        hold.filter(|hold| hold.expires_at.is_none_or(|end| now < end))
    }

    /// Gives the key to `call`, unless another call holds it. The result must be stored even if `call` holds the key
    /// already, so that a release and a start cannot both succeed on what they read before.
    pub fn take(
        &self,
        call: &Call,
        how: Taking,
        found: Option<&Record>,
        now: Timestamp,
    ) -> Result<Self, Hold> {
        // A reservation that comes late must not undo a start.
        let own =
            self.unsettled_by(call).filter(|holder| how == Taking::Start || holder.stage == Stage::Reserved);
        let is_in_the_way = |hold: &Hold| own.is_none() && !self.gives_way_to(call, hold, found);
        if let Some(hold) = self.hold(found, now).filter(is_in_the_way) {
            return Err(hold);
        }
        let holder = Holder {
            invocation: call.id.clone(),
            acceptance: call.acceptance.clone(),
            since: own.filter(|_| how == Taking::Start).map_or(now, |holder| holder.since),
            stage: if how == Taking::Start { Stage::Started } else { Stage::Reserved },
        };
        Ok(Self { holder: Some(holder), ..self.clone() })
    }

    /// Copies into the key's record what the call `ended` did under it. `None` if there is nothing to store.
    pub fn settle(&self, ended: &Record, found: Option<&Record>, now: Timestamp) -> Option<Self> {
        ended.outcome()?;
        let hold = ended.hold_on(&self.key);
        // A person can find that the work was done after its key was released.
        let is_done_after_all = hold.as_ref().is_some_and(|hold| {
            hold.state == HoldState::Done
                && self.releases.last().is_some_and(|release| release.at < hold.at)
                && self.hold(found, now).is_none()
                && !self.names(&ended.call)
        });
        (self.unsettled_by(&ended.call).is_some() || is_done_after_all).then(|| {
            let holder = hold.map(|hold| Holder {
                invocation: ended.call.id.clone(),
                acceptance: ended.call.acceptance.clone(),
                since: hold.at,
                stage: Stage::Settled(hold),
            });
            Self { holder, ..self.clone() }
        })
    }

    /// Frees the key, if its holder has ended or waits on a ticket. Such a call takes the key anew if it is run again.
    pub fn release(
        &self,
        [request_id, by, reason]: [&str; 3],
        found: Option<&Record>,
        now: Timestamp,
    ) -> Result<Self, NotReleased> {
        if self.releases.iter().any(|release| release.request_id == request_id && release.by == by) {
            return Err(NotReleased::Repeated);
        }
        let (invocation, hold) =
            self.holder().cloned().zip(self.hold(found, now)).ok_or(NotReleased::Free)?;
        let is_in_use = match found.filter(|record| self.names(&record.call)) {
            Some(record) => record.outcome().is_none() && record.phase != Phase::AwaitingHuman,
            None => hold.state.is_pending(),
        };
        if is_in_use {
            return Err(NotReleased::InUse(invocation));
        }
        let mut releases = self.releases.clone();
        releases.push(KeyRelease {
            request_id: request_id.into(),
            by: by.into(),
            // The holder's times come from another machine's clock.
            at: now.max(hold.at),
            reason: reason.into(),
            invocation,
            state: hold.state,
        });
        if json_bytes(&releases) > MAX_RELEASE_BYTES {
            return Err(NotReleased::Full);
        }
        Ok(Self { holder: None, releases, ..self.clone() })
    }

    /// How long this record must be stored. `None` is for good.
    pub fn lifetime(&self, now: Timestamp) -> Option<Duration> {
        let needed = match self.holder.as_ref().map(|holder| &holder.stage) {
            _ if !self.releases.is_empty() => return None,
            None => Duration::ZERO,
            Some(Stage::Started) => return None,
            // Nothing else removes a reservation whose call was never stored. A call that outlasts its reservation
            // takes the key when it starts.
            Some(Stage::Reserved) => Duration::from_secs(Once::DEFAULT_SECONDS),
            Some(Stage::Settled(hold)) => hold.expires_at?.duration_since(now).try_into().unwrap_or_default(),
        };
        Some(needed + LINGER)
    }

    /// A call that waits to start has not yet checked who owns what it names. It must therefore not keep out another
    /// subject, who may be the owner. It takes the key anew if it is confirmed.
    fn gives_way_to(&self, call: &Call, hold: &Hold, found: Option<&Record>) -> bool {
        hold.state == HoldState::Waiting
            && self.holder.as_ref().is_some_and(|holder| holder.stage == Stage::Reserved)
            && found.is_some_and(|holder| {
                let subject = &holder.call.subject;
                holder.phase == Phase::NeedsConfirmation && subject.is_some() && *subject != call.subject
            })
    }

    fn unsettled_by(&self, call: &Call) -> Option<&Holder> {
        self.holder.as_ref().filter(|holder| self.names(call) && !matches!(holder.stage, Stage::Settled(_)))
    }
}
