//! Seeded schedules of one call among duplicates, crashes, stale workers and lost replies.
//!
//! Each actor reads, writes and acknowledges in separate steps, so any other step can fall between
//! them. The queue behaves as JetStream does: acknowledgements are not fenced.

mod once;
mod refund;

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::{
    progress::Marker,
    tests::{at, queued, resolution, signed},
    *,
};

#[derive(Clone)]
struct Read {
    revision: u64,
    record: Record,
}

enum Actor {
    Delivered(Claim),
    Deciding(Claim, Read),
    /// About to store the start marker of irreversible work.
    Marking(Claim, Read),
    Running(Claim, Read),
    Acknowledging(u64),
    Sweeping(Read, bool),
    Cancelling(Read),
    /// A person has the open ticket's call run again.
    Rerunning(Read),
    /// The job carries the record as it was stored.
    Publishing(Read),
}

/// Bugs that the checks must catch.
#[derive(Clone, Copy, PartialEq)]
enum Bug {
    WritesIgnoreRevisions,
    NoSweeper,
    RerunsForgetDoubt,
}

struct World {
    rng: Rng,
    bug: Option<Bug>,
    faulty: bool,
    now: i64,
    stored: Read,
    queue: BTreeMap<u64, (Delivery, Read)>,
    actors: Vec<Actor>,
    /// The last number given to a message or an owner.
    serial: u64,
    started: Vec<Claim>,
    irreversible: bool,
    /// A pure skill's first attempt may run before its claim is stored.
    pure: bool,
    effects: u32,
    reruns: u32,
    /// The runs of irreversible work that have reported that they did nothing.
    declined: u32,
}

type Checked<T = ()> = Result<T, &'static str>;

fn ensure(holds: bool, broken: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(broken) }
}

impl World {
    fn new(seed: u64, bug: Option<Bug>, record: Record) -> Self {
        let accepted = Read { revision: 1, record };
        Self {
            rng: Rng::with_seed(seed),
            bug,
            faulty: true,
            now: 0,
            stored: accepted.clone(),
            queue: BTreeMap::new(),
            actors: vec![Actor::Publishing(accepted)],
            serial: 0,
            started: Vec::new(),
            irreversible: seed % 4 == 3,
            pure: seed % 4 == 2,
            effects: 0,
            reruns: 0,
            declined: 0,
        }
    }

    fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn fault(&mut self, one_in: u32) -> bool {
        self.faulty && self.rng.u32(..one_in) == 0
    }

    /// Stores `next` by compare-and-set, and checks the invariants on every change.
    fn write(&mut self, read: &Read, next: Record) -> Checked<bool> {
        if read.revision != self.stored.revision && self.bug != Some(Bug::WritesIgnoreRevisions) {
            return Ok(false);
        }
        let before = &self.stored.record;
        ensure(before.outcome().is_none(), "a stored result changed")?;
        ensure(next.call == before.call, "the pinned call changed")?;
        ensure(next.attempts >= before.attempts && next.dispatch >= before.dispatch, "a count went back")?;
        if let Some(Outcome { usage: Some(_), logs: author, .. }) = next.outcome() {
            let held = matches!(&before.phase, Phase::Running(claim) if &claim.owner == author);
            let unclaimed = self.pure && before.phase == Phase::Queued && before.attempts == 0;
            ensure(held || unclaimed, "a worker without the claim stored its result")?;
        }
        self.stored = Read { revision: self.stored.revision + 1, record: next };
        Ok(true)
    }

    fn deliver(&mut self, message: u64) {
        // A restarted server can repeat a count.
        let step = u64::from(!self.fault(10));
        let owner = self.serial().to_string();
        if let Some((delivery, carried)) = self.queue.get_mut(&message) {
            delivery.count += step;
            let claim = Claim { owner, delivery: *delivery };
            self.actors.push(match delivery.count == 1 && carried.record.attempts == 0 {
                true => Actor::Deciding(claim, carried.clone()),
                false => Actor::Delivered(claim),
            });
        }
    }

    fn start_sweep(&mut self) {
        if self.bug != Some(Bug::NoSweeper) {
            let queued = self.queue.values().any(|(job, _)| job.dispatch == self.stored.record.dispatch);
            self.actors.push(Actor::Sweeping(self.stored.clone(), queued));
        }
    }

    fn start(&mut self, claim: Claim) -> Checked<Actor> {
        ensure(!self.started.contains(&claim), "one claim ran twice")?;
        self.started.push(claim.clone());
        let next = if self.irreversible { Actor::Marking } else { Actor::Running };
        Ok(next(claim, self.stored.clone()))
    }

    fn step(&mut self, actor: Actor) -> Checked<Option<Actor>> {
        let now = at(self.now);
        Ok(match actor {
            Actor::Delivered(claim) => Some(Actor::Deciding(claim, self.stored.clone())),
            Actor::Deciding(claim, read) => match read.record.on_delivery(&claim, now) {
                DeliveryAction::Claim(_) if self.pure && read.record.may_run_unclaimed(&claim) => {
                    Some(Actor::Running(claim, read))
                }
                DeliveryAction::Claim(next) => match self.write(&read, next)? && !self.fault(6) {
                    true => Some(self.start(claim)?),
                    false => Some(Actor::Delivered(claim)),
                },
                DeliveryAction::Resume => Some(self.start(claim)?),
                DeliveryAction::End(next) => {
                    self.write(&read, next).map(|_| Some(Actor::Delivered(claim)))?
                }
                DeliveryAction::Discard => Some(Actor::Acknowledging(claim.delivery.message)),
                DeliveryAction::Leave | DeliveryAction::Wait(_) => None,
            },
            Actor::Marking(claim, read) => {
                let mut progress = read.record.progress.clone();
                progress.markers.insert(String::new(), Marker::Open);
                let Some(next) = read.record.journal(&claim, &progress) else { return Ok(None) };
                if !self.write(&read, next)? {
                    return Ok(Some(Actor::Marking(claim, self.stored.clone())));
                }
                self.effects += 1;
                ensure(self.effects <= 1 + self.reruns, "irreversible work started twice")?;
                Some(Actor::Running(claim, self.stored.clone()))
            }
            Actor::Running(claim, read) => {
                let ending = Ending::Failed(Ending::Cancelled.problem().unwrap());
                let outcome = Outcome {
                    ending,
                    finished_at: now,
                    usage: Some(Usage::default()),
                    logs: claim.owner.clone(),
                    files: Vec::new(),
                };
                let record = read.record.as_claimed_by(&claim);
                let next = if self.fault(8) {
                    record.release(&claim, now)
                } else if read.record.can_be_claimed_late(&claim) && self.fault(3) {
                    Some(record.into_owned())
                } else {
                    let mut progress = record.progress.clone();
                    progress.markers.clear();
                    record.finish(&claim, &progress, &outcome)
                };
                match next {
                    Some(next) => {
                        let declined = self.irreversible && next.progress.markers.is_empty();
                        self.declined += u32::from(self.write(&read, next)? && declined);
                        Some(Actor::Running(claim, self.stored.clone()))
                    }
                    None => {
                        (!read.record.needs_a_job()).then_some(Actor::Acknowledging(claim.delivery.message))
                    }
                }
            }
            Actor::Acknowledging(message) => self.queue.remove(&message).and(None),
            Actor::Sweeping(read, queued) => match read.record.sweep(queued, now) {
                Sweep::Redispatch(next) => {
                    self.write(&read, next)?.then(|| Actor::Publishing(self.stored.clone()))
                }
                Sweep::Expire(next) => self.write(&read, next).map(|_| None)?,
                Sweep::Done | Sweep::LookAgainIn(_) => None,
            },
            Actor::Cancelling(read) => match read.record.cancel(signed("someone", now)) {
                Some(next) => self.write(&read, next).map(|_| None)?,
                None => None,
            },
            Actor::Rerunning(read) => {
                let number = read.record.ticket_id().map_or(0, |id| id.number);
                let Some(mut next) =
                    read.record.resolve(number, &TicketDecision::Rerun, resolution("rerun", now))
                else {
                    return Ok(None);
                };
                if self.bug == Some(Bug::RerunsForgetDoubt) {
                    (next.progress, next.ticket) = Default::default();
                }
                let stored = self.write(&read, next)?;
                self.reruns += u32::from(stored);
                stored.then(|| Actor::Publishing(self.stored.clone()))
            }
            Actor::Publishing(read) => {
                let dispatch = read.record.dispatch;
                let message = self.serial();
                self.queue.insert(message, (Delivery { dispatch, message, count: 0 }, read.clone()));
                self.fault(3).then_some(Actor::Publishing(read))
            }
        })
    }

    /// Some actor takes a step, or dies.
    fn advance(&mut self) -> Checked {
        if let Some(index) = self.rng.choice(0..self.actors.len()) {
            let actor = self.actors.swap_remove(index);
            if !self.fault(7) {
                let next = self.step(actor)?;
                self.actors.extend(next);
            }
        }
        Ok(())
    }

    fn chaos(&mut self) -> Checked {
        let message = self.rng.choice(self.queue.keys().copied().collect::<Vec<_>>());
        match (self.rng.u32(..200), message) {
            (0..60, Some(message)) => self.deliver(message),
            (60..64, Some(message)) => drop(self.queue.remove(&message)),
            (64..76, _) => self.start_sweep(),
            (76..90, _) => self.now += 2,
            (90, _) => self.actors.push(Actor::Cancelling(self.stored.clone())),
            (91, _) => self.now += 3000,
            (92..110, _) if self.stored.record.open_ticket().is_some() => {
                self.actors.push(Actor::Rerunning(self.stored.clone()))
            }
            _ => self.advance()?,
        }
        Ok(())
    }

    /// Once the faults have stopped, the call must end and the queue drain, well before any deadline.
    fn heal(&mut self) -> Checked {
        self.faulty = false;
        for _ in 0..6 {
            while !self.actors.is_empty() {
                self.advance()?;
            }
            self.now += 3;
            self.start_sweep();
            for message in self.queue.keys().copied().collect::<Vec<_>>() {
                self.deliver(message);
            }
        }
        let record = &self.stored.record;
        ensure(!record.needs_a_job(), "the call never ended")?;
        ensure(
            self.effects == self.declined || record.outcome().is_none(),
            "a call failed with work in doubt",
        )?;
        ensure(self.queue.is_empty(), "the queue never drained")?;
        ensure(self.started.len() <= record.attempts as usize, "a run was not counted")?;
        ensure(record.crashes <= MAX_CRASHES, "crashes went on without end")
    }
}

fn simulate(seed: u64, bug: Option<Bug>) -> Checked<Record> {
    let mut world = World::new(seed, bug, queued());
    for _ in 0..world.rng.u32(..150) {
        world.chaos()?;
    }
    world.heal()?;
    Ok(world.stored.record)
}

#[test]
fn every_schedule_ends_with_one_result_and_an_empty_queue() {
    let mut records: Vec<Record> = (0..10_000)
        .map(|seed| simulate(seed, None).unwrap_or_else(|broken| panic!("seed {seed}: {broken}")))
        .collect();
    for then in ["cancelled", "deadline passed", "It ended with"] {
        let says = |cause: &str| cause.contains("did not settle") && cause.contains(then);
        let seen = records.iter().filter_map(Record::open_ticket).any(|ticket| says(&ticket.cause.message));
        assert!(seen, "no rerun came back to a ticket with {then:?}");
    }
    assert!(
        records.extract_if(.., |record| record.open_ticket().is_some()).count() > 0,
        "no schedule had a ticket"
    );
    let some = |what: &str, seen: &dyn Fn(&Record) -> bool| {
        assert!(records.iter().any(seen), "no schedule had {what}")
    };
    let ended_by = |record: &Record, code: &str| {
        record.outcome().unwrap().ending.problem().unwrap().code.as_str() == code
    };
    some("a takeover", &|record| record.crashes > 0 && record.outcome().unwrap().usage.is_some());
    some("a second dispatch", &|record| record.dispatch > 1);
    some("a cancel", &|record| record.outcome().unwrap().ending == Ending::Cancelled);
    some("a deadline", &|record| ended_by(record, "DEADLINE_EXCEEDED"));
    some("a run of crashes", &|record| ended_by(record, "WORKER_LOST"));
}

#[test]
fn the_checks_catch_an_unfenced_write_a_missing_sweeper_and_a_forgotten_doubt() {
    let caught = |bug, broken| (0..1000).any(|seed| simulate(seed, Some(bug)) == Err(broken));
    assert!(caught(Bug::WritesIgnoreRevisions, "a stored result changed"));
    assert!(caught(Bug::WritesIgnoreRevisions, "a worker without the claim stored its result"));
    assert!(caught(Bug::WritesIgnoreRevisions, "irreversible work started twice"));
    assert!(caught(Bug::NoSweeper, "the call never ended"));
    assert!(caught(Bug::RerunsForgetDoubt, "a call failed with work in doubt"));
}
