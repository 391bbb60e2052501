//! From a request to a stored record with its job in the queue.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_engine::{Call, InvocationId, Phase, Pin, Record, Target};
use skillet_isolate::skills as isolated;
use skillet_routing::{Query, Routed};
use skillet_skill::{Code, Digest, Effects, Problem, Retry, arguments::Sent, limits, text::clip};
use skillet_store::{Created, Entry, FaultKind, ResultWaiter, RouteId};
use tokio::time::Instant;
use tracing::Span;

use crate::{
    Router,
    access::{Caller, SkillScope},
    calls::admission::Place,
    router::interrupted,
};

const SMALL_ARGUMENT_BYTES: usize = 8 * 1024;

pub(crate) struct Request {
    pub caller: Arc<Caller>,
    pub request_id: String,
    pub session_id: Option<String>,
    pub wanted: Wanted,
    pub arguments: String,
    pub deadline: Option<Duration>,
    /// When its caller stops waiting.
    pub answer_by: Instant,
}

pub(crate) enum Wanted {
    /// With the decision that the caller followed.
    Skill(String, Option<RouteId>),
    Query(Query),
}

/// Why a call was not accepted, and what routing had found by then.
pub(crate) struct Refusal {
    pub problem: Problem,
    pub routed: Option<Box<(RouteId, Routed)>>,
}

impl<P: Into<Problem>> From<P> for Refusal {
    fn from(problem: P) -> Self {
        Self { problem: problem.into(), routed: None }
    }
}

impl Wanted {
    fn target(&self) -> Target {
        match self {
            Self::Skill(skill, _) => Target::Skill(skill.clone()),
            Self::Query(query) => Target::Query(query.text.clone()),
        }
    }

    fn fingerprint(&self, arguments: &str) -> Digest {
        let plain = self.target().fingerprint(arguments);
        match self {
            Self::Query(Query { domains, context, .. }) if !(domains.is_empty() && context.is_empty()) => {
                Digest::of_fields(
                    [&plain.to_string(), context].into_iter().chain(BTreeSet::from_iter(domains)),
                )
            }
            _ => plain,
        }
    }
}

pub(crate) struct Accepted {
    pub record: Record,
    /// `None` for a replay.
    pub expectation: Option<ResultWaiter>,
}

struct Admitted {
    record: Record,
    is_pure: bool,
    _place: Place,
}

impl Router {
    pub(crate) async fn accept(&self, request: Request) -> Result<Accepted, Refusal> {
        check_id("request_id", &request.request_id)?;
        let (id, caller) =
            (InvocationId::of(&request.caller.name, &request.request_id), request.caller.clone());
        let (request, sent, fingerprint) = self
            .compute(request.arguments.len(), move || {
                let sent = Sent::parse(&request.arguments);
                let fingerprint = match &sent {
                    Ok(sent) => request.wanted.fingerprint(&sent.canonical()),
                    Err(_) => request.wanted.fingerprint(&request.arguments),
                };
                (request, sent, fingerprint)
            })
            .await?;

        let first = self.arrivals.first_or_wait(&id).await;
        // A repeated query is not routed again, which could take an LLM seconds and would be a second decision.
        if (first.is_none() || matches!(request.wanted, Wanted::Query(_)))
            && let Some(existing) = self.store.ledger.get(&id).await?
        {
            return self.replay(&caller, existing.record, fingerprint);
        }

        let (mut routed, expectation) = (None, self.desk.register());
        let (ids, answer_by) = ((id.clone(), expectation.acceptance.clone()), request.answer_by);
        let existing = match self.prepare(request, ids, fingerprint, sent, &mut routed).await {
            Ok(Admitted { mut record, is_pure, _place }) => {
                if is_pure {
                    record = self.offering.try_first(record, answer_by).await;
                }
                match self.store.ledger.create(record).await? {
                    Created::New(entry) => {
                        self.set_going(&entry).await;
                        return Ok(Accepted { record: entry.record, expectation: Some(expectation) });
                    }
                    Created::Existing(entry) => entry,
                }
            }
            Err(outage) if outage.code == Code::UNAVAILABLE => return Err(outage.into()),
            // A call that exists wins over any refusal: its skill may have changed, or the queue filled, since.
            Err(problem) => self.store.ledger.get(&id).await?.ok_or(Refusal { problem, routed })?,
        };
        self.replay(&caller, existing.record, fingerprint)
    }

    fn replay(&self, caller: &Caller, record: Record, fingerprint: Digest) -> Result<Accepted, Refusal> {
        self.check_reader(caller, &record.call)?;
        if record.call.fingerprint == fingerprint {
            Ok(Accepted { record, expectation: None })
        } else {
            Err(conflict(&record).into())
        }
    }

    /// The call goes on whatever happens here: the sweeper queues a job that is missing.
    pub(crate) async fn dispatch(&self, entry: &Entry) {
        let record = &entry.record;
        if record.phase != Phase::Queued {
            return;
        }
        let (queue, kinds) =
            (&self.store.queue, [FaultKind::DropJob, FaultKind::CorruptJob, FaultKind::DuplicateJob]);
        let sent = match self.store.injections.apply(&kinds, record, &record.call.pin.name) {
            None => queue.publish(entry).await,
            Some(fault) if fault.kind == FaultKind::DropJob => Ok(()),
            Some(fault) if fault.kind == FaultKind::CorruptJob => {
                queue.publish_garbled(record, &fault.id).await
            }
            Some(_) => queue.publish(entry).await.and(queue.publish_a_copy(entry).await),
        };
        if let Err(error) = sent {
            tracing::warn!(invocation = %record.call.id, "leaving the job to the sweeper: {error}");
        }
    }

    async fn set_going(&self, entry: &Entry) {
        let call = &entry.record.call;
        self.dispatch(entry).await;
        if let Some(route) = call.route_id.as_deref().and_then(RouteId::parse) {
            Box::pin(self.decisions.link(route, &call.caller, &call.id)).await;
        }
    }

    /// Work on large arguments leaves the async threads, where it would stall every other call.
    async fn compute<T: Send + 'static>(
        &self,
        argument_bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        if argument_bytes <= SMALL_ARGUMENT_BYTES {
            return Ok(work());
        }
        let _turn = self.large_arguments.acquire().await;
        tokio::task::spawn_blocking(work).await.map_err(interrupted)
    }

    async fn prepare(
        &self,
        request: Request,
        (id, acceptance): (InvocationId, String),
        fingerprint: Digest,
        mut sent: Result<Sent, Problem>,
        decided: &mut Option<Box<(RouteId, Routed)>>,
    ) -> Result<Admitted, Problem> {
        check_id("session_id", request.session_id.as_deref().unwrap_or_default())?;
        let allowed = self.time_allowed(request.deadline)?;
        let (asker, reach) = (request.caller.asker(request.session_id.clone()), &request.caller.reach);
        let (wanted, route_id) = match &request.wanted {
            Wanted::Query(query) => {
                let query = &self.as_asked_by(query.clone(), &asker, reach);
                let mut routed = Box::pin(self.rank(query)).await?;
                let chosen = routed.chosen().cloned();
                if let (Ok(_), Ok(given)) = (&chosen, &mut sent) {
                    *given = Box::pin(self.chooser.fill(query, &mut routed, std::mem::take(given)))
                        .await
                        .arguments;
                }
                let route_id = self.decisions.record(asker.clone(), query, &routed);
                *decided = Some((route_id, routed).into());
                chosen.map(|skill| (format!("{}@{}", skill.name, skill.version), Some(route_id)))?
            }
            Wanted::Skill(skill, route_id) => {
                check_id("skill", skill).map(|()| (skill.clone(), *route_id))?
            }
        };
        let stored = self.catalogue.resolve(&wanted, &asker, reach).await?;
        let is_named = matches!(&request.wanted, Wanted::Skill(skill, _) if skill.contains('@'));
        let manifest = self.catalogue.open_to_agents(&stored, is_named).await?;
        // Whoever may call a skill may have it call others.
        let (sent, (plan, skills)) =
            (sent?, self.catalogue.plan(manifest.clone(), &asker, &SkillScope::All).await?);
        self.catalogue.check_members(&plan)?;
        let (effects, confirm) = (plan.effects(), self.catalogue.confirm(&plan).await?);
        let arguments =
            isolated::fit(&isolated::owner(&asker.caller, &manifest), sent, &manifest, effects).await?;
        self.store.health.admit(arguments.json.as_str().len(), effects)?;
        let place = self.admission.admit(&stored.pin, &id).await?;

        let now = Timestamp::now();
        let retention = if effects == Effects::None {
            self.options.retention
        } else {
            self.options.retention_with_effects
        };
        let call = Call {
            id,
            caller: asker.caller,
            request_id: request.request_id,
            session_id: request.session_id,
            target: request.wanted.target(),
            route_id: route_id.map(|id| id.to_string()),
            fingerprint,
            acceptance,
            pin: Pin { effects, confirm, ..stored.pin.clone() },
            skills,
            arguments: arguments.json,
            repairs: arguments.repairs,
            accepted_at: now,
            deadline: now.checked_add(allowed).unwrap_or(Timestamp::MAX),
            retention_seconds: retention.as_secs().max(1),
            trace: skillet_telemetry::carrier(&Span::current()),
        };
        call.check_size(&plan)?;
        Ok(Admitted { record: Record::accept(call), is_pure: plan.is_pure(), _place: place })
    }

    fn time_allowed(&self, asked: Option<Duration>) -> Result<Duration, Problem> {
        let most = self.options.call_deadline;
        match asked {
            Some(asked) if asked.is_zero() || asked > most => {
                let fix = format!("Leave it out, or use a time above 0 and up to {most:?}.");
                Err(Problem::new(
                    Code::REQUEST_INVALID,
                    format!("`deadline` cannot be {asked:?}."),
                    fix,
                    Retry::SameId,
                ))
            }
            _ => Ok(asked.unwrap_or(most)),
        }
    }
}

/// Everything in a record is bounded, so that the record fits a message with its result too.
pub(crate) fn check_id(field: &str, id: &str) -> Result<(), Problem> {
    if id.len() <= limits::ID_BYTES {
        return Ok(());
    }
    let message = format!("`{field}` is {} bytes, over the limit of {}.", id.len(), limits::ID_BYTES);
    Err(Problem::new(
        Code::REQUEST_TOO_LARGE,
        message,
        "Use a shorter one; for an id, a UUID or a hash will do.",
        Retry::NewId,
    ))
}

fn conflict(record: &Record) -> Problem {
    let existing = &record.call;
    let message = format!(
        "The request_id {:?} was used for a different request, to `{}` ({}), whose state is `{}`.",
        clip(&existing.request_id, 80),
        existing.pin.name,
        existing.id,
        record.summary().state.as_str()
    );
    let fix = "If you meant the same action, get the earlier result by its request_id. Use a new request_id only for a new action, since that runs the skill again.";
    Problem::new(Code::REQUEST_ID_CONFLICT, message, fix, Retry::NewId)
}
