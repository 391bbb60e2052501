//! Making a call: from a request to a stored record with its job in the queue, or to the replay of an earlier call.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_engine::{Call, InvocationId, Phase, Record};
use skillet_isolate::skills as isolated;
use skillet_registry::safeguards::Safeguards;
use skillet_skill::{
    Code, Digest, Effects, Problem, Retry, UserTokens, arguments::RawArguments, subject, text::clip,
};
use skillet_store::{Created, Entry, ResultWaiter, RouteId};
use skillet_tools::aliases;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::{
    admission::Reservation,
    approval, credentials,
    request::{AlreadyDone, CallRequest, CallTarget, Choice, Invoked, Rejection},
    service::Calls,
};
use crate::{
    access::Caller,
    problems::{check_id, interrupted, invalid},
    registry::LinkedSkill,
    settings::SettingsService,
};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
/// Larger arguments are parsed off the async threads, where they would stall every other call.
const SMALL_ARGUMENT_BYTES: usize = 8 * 1024;
/// These problems say nothing about whether a call exists under the request's id, or say that another call does. So
/// they are errors, and not rejections.
const NOT_A_REJECTION: [Code; 5] = [
    Code::REQUEST_ID_CONFLICT,
    Code::OVERLOADED,
    Code::UNAVAILABLE,
    Code::DATA_UNREADABLE,
    Code::PERMISSION_DENIED,
];

/// A request whose arguments have been parsed.
struct Parsed {
    request: CallRequest,
    arguments: Result<RawArguments, Problem>,
    fingerprint: Digest,
}

/// A new call that has passed every check, and has a place in its pool's queue.
struct Admitted {
    record: Record,
    is_pure: bool,
    _reservation: Reservation,
}

struct Accepted {
    record: Record,
    /// `None` if an earlier request made the call.
    waiter: Option<ResultWaiter>,
}

/// Why a call was not accepted, and what routing had found by then.
struct Refusal {
    problem: Problem,
    choice: Option<Box<Choice>>,
    already_done: Option<Box<AlreadyDone>>,
}

impl<P: Into<Problem>> From<P> for Refusal {
    fn from(problem: P) -> Self {
        Self { problem: problem.into(), choice: None, already_done: None }
    }
}

impl Calls {
    /// Accepts a call, or finds the call that an earlier request with this id made, and waits for its result. A call
    /// that needs confirmation is returned at once. Dropping this future does not stop the acceptance.
    pub async fn invoke(self: &Arc<Self>, request: CallRequest) -> Result<Invoked, Problem> {
        let request_id = request.request_id.clone();
        match self.accept_and_wait(request).await {
            Ok(accepted) => Ok(accepted),
            Err(Refusal { problem, .. }) if request_id.is_generated && problem.code == Code::UNAVAILABLE => {
                let id = request_id.text;
                let fix = format!("The outcome is unknown. Send the request again with the request_id {id}.");
                Err(Problem { fix, ..problem })
            }
            Err(Refusal { problem, .. }) if NOT_A_REJECTION.contains(&problem.code) => Err(problem),
            Err(Refusal { problem, choice, already_done }) => Ok(Invoked::Rejected(Rejection {
                request_id: request_id.text,
                problem,
                choice,
                already_done,
            })),
        }
    }

    async fn accept_and_wait(self: &Arc<Self>, request: CallRequest) -> Result<Invoked, Refusal> {
        let until = request.wait.end(DEFAULT_WAIT);
        let is_routed = matches!(request.target, CallTarget::Query(_));
        let permit =
            self.skills.routing_shedder().filter(|_| is_routed).unwrap_or(&self.shedder).admit().await?;
        // A caller who gives up drops this future, which must not leave a record without its job.
        let calls = self.clone();
        let caller = request.caller.clone();
        let accepting = Box::pin(async move {
            let _permit = permit;
            calls.accept(request, until).await
        });
        let Accepted { mut record, waiter } =
            tokio::spawn(accepting.in_current_span()).await.map_err(interrupted)??;
        let replayed = waiter.is_none();
        if record.phase != Phase::NeedsConfirmation {
            record = Box::pin(self.wait(record, waiter, until)).await;
        }
        if !replayed {
            self.fast_path.learn_from(&record);
        }
        Ok(Invoked::Accepted { record: approval::as_seen_by(&caller, record), replayed })
    }

    async fn accept(&self, request: CallRequest, reply_by: Instant) -> Result<Accepted, Refusal> {
        check_id("request_id", &request.request_id.text)?;
        let id = InvocationId::of(&request.caller.name, &request.request_id.text);
        let caller = request.caller.clone();
        let tokens = request.tokens.clone();
        let parsed = self.parse(request).await?;
        let fingerprint = parsed.fingerprint;

        let leader = self.in_flight.lead_or_wait(&id).await;
        // A repeated query is not routed again, which could take an LLM seconds and would be a second decision.
        if (leader.is_none() || matches!(parsed.request.target, CallTarget::Query(_)))
            && let Some(existing) = self.store.ledger.get(&id).await?
        {
            return self.replay(&caller, existing, fingerprint, &tokens).await;
        }

        let waiter = self.inbox.register();
        let mut choice = None;
        let existing = match self.admit(parsed, id.clone(), waiter.acceptance.clone(), &mut choice).await {
            Ok(Admitted { mut record, is_pure, _reservation }) => {
                if is_pure {
                    record = self.fast_path.try_run(record, reply_by).await;
                }
                if let Some(held) = self.reserve_key(&caller, &record, reply_by).await? {
                    let problem = held.key.refusal(&held.hold);
                    return Err(Refusal { problem, choice: None, already_done: Some(held) });
                }
                match self.store.ledger.create(record).await? {
                    Created::New(entry) => {
                        self.start_call(&entry).await?;
                        return Ok(Accepted { record: entry.record, waiter: Some(waiter) });
                    }
                    Created::Existing(entry) => entry,
                }
            }
            Err(outage) if outage.code == Code::UNAVAILABLE => return Err(outage.into()),
            // An existing call wins over any refusal, since its skill may have changed or the queue filled meanwhile.
            Err(problem) => self.store.ledger.get(&id).await?.ok_or(Refusal { choice, ..problem.into() })?,
        };
        self.replay(&caller, existing, fingerprint, &tokens).await
    }

    async fn parse(&self, request: CallRequest) -> Result<Parsed, Problem> {
        let is_small = request.arguments.len() <= SMALL_ARGUMENT_BYTES;
        let parse = move || {
            let arguments = RawArguments::parse(&request.arguments);
            let fingerprint = match &arguments {
                Ok(arguments) => request.target.fingerprint(&arguments.canonical()),
                Err(_) => request.target.fingerprint(&request.arguments),
            };
            Parsed { request, arguments, fingerprint }
        };
        if is_small {
            return Ok(parse());
        }
        let _permit = self.large_arguments.acquire().await;
        tokio::task::spawn_blocking(parse).await.map_err(interrupted)
    }

    /// Runs every check on a new call, and builds its record. For a query, `choice` is set even if a check then fails.
    async fn admit(
        &self,
        Parsed { request, mut arguments, fingerprint }: Parsed,
        id: InvocationId,
        acceptance: String,
        choice: &mut Option<Box<Choice>>,
    ) -> Result<Admitted, Problem> {
        let caller = &*request.caller;
        let session_id = request.session_id.as_deref();
        check_id("session_id", session_id.unwrap_or_default())?;
        let time_allowed = self.time_allowed(request.deadline)?;
        let (linked, route_id) = match &request.target {
            CallTarget::Skill { name, route_id } => {
                check_id("skill", name)?;
                (self.skills.resolve(name, name.contains('@'), caller, session_id).await?, *route_id)
            }
            CallTarget::Query(query) => {
                let chosen =
                    self.skills.choose(query.clone(), caller, session_id, arguments.as_mut().ok()).await?;
                let Choice { route_id, routed } = &**choice.insert(chosen.into());
                let wanted = routed.chosen().map(|skill| format!("{}@{}", skill.name, skill.version))?;
                (self.skills.resolve(&wanted, false, caller, session_id).await?, *route_id)
            }
        };
        let LinkedSkill { pin, plan, skills, safeguards } = linked;
        let Safeguards { confirmations, needs_subject, once } = safeguards;
        credentials::check(&plan.root, &request.target, &request.tokens)?;
        if caller.subject.is_none() && needs_subject {
            return Err(subject::missing(&pin.name));
        }
        let owner = isolated::owner(&caller.name, &plan.root);
        let mut arguments = arguments?;
        aliases::restore(&mut arguments, plan.root.input_schema.as_value());
        let arguments = isolated::validate_arguments(&owner, arguments, &plan.root, pin.effects).await?;
        let is_pure = plan.is_pure() && once.is_empty();
        let settings = SettingsService(&self.store).pin(&pin.name, confirmations.settings(&plan)).await?;
        self.store.health.admit(arguments.json.as_str().len(), pin.effects)?;
        let reservation = self.admission.admit(&pin, &id).await?;

        let now = self.store.now();
        let retention = match pin.effects {
            Effects::None => self.options.retention,
            _ => self.options.retention_with_effects,
        };
        let mut call = Call {
            id,
            caller: caller.name.clone(),
            request_id: request.request_id.text,
            session_id: request.session_id,
            subject: caller.subject.clone(),
            target: request.target.stored(),
            route_id: route_id.map(|id| id.to_string()),
            fingerprint,
            acceptance,
            pin,
            skills,
            once,
            settings,
            conditions: Default::default(),
            arguments: arguments.json,
            repairs: arguments.repairs,
            accepted_at: now,
            deadline: now.checked_add(time_allowed).unwrap_or(Timestamp::MAX),
            retention_seconds: retention.as_secs().max(1),
            trace: skillet_telemetry::carrier(&Span::current()),
        };
        let demand = approval::demand_at_start(&mut call, confirmations, &owner).await?;
        call.check_size(&plan)?;
        let is_pure = !self.take_files(&call, &plan.root).await? && is_pure;
        let tokens = self.encrypt_tokens(&call, &plan.root, &request.tokens)?;
        let mut record = Record::accept(call).demanding(demand).with_tokens(tokens);
        self.add_keys(&mut record, &plan, &owner).await?;
        Ok(Admitted { record, is_pure, _reservation: reservation })
    }

    /// Does what follows the storing of a new call.
    async fn start_call(&self, entry: &Entry) -> Result<(), Problem> {
        let call = &entry.record.call;
        self.dispatch(entry).await;
        if let Some(route) = call.route_id.as_deref().and_then(RouteId::parse) {
            self.skills.link(route, call).await;
        }
        if let Some(standalone) = &self.standalone {
            Box::pin(standalone.note_accepted(call)).await?;
        }
        Ok(())
    }

    async fn replay(
        &self,
        caller: &Caller,
        existing: Entry,
        fingerprint: Digest,
        tokens: &UserTokens,
    ) -> Result<Accepted, Refusal> {
        let record = &existing.record;
        let (owner, subject) = (&record.call.caller, record.call.subject.as_deref());
        if !caller.may_read_calls_of(owner, subject) {
            return Err(taken_by_another_subject().into());
        }
        self.check_reader(caller, record)?;
        if record.call.fingerprint != fingerprint {
            return Err(conflict(record).into());
        }
        // Staff can replay an end user's call, but only that user's requests bring that user's tokens.
        if !caller.is(owner, subject) {
            return Ok(Accepted { record: existing.record, waiter: None });
        }
        Ok(Accepted { record: self.renew_tokens(existing, tokens).await?, waiter: None })
    }

    fn time_allowed(&self, asked: Option<Duration>) -> Result<Duration, Problem> {
        let max = self.options.call_deadline;
        if let Some(asked) = asked.filter(|asked| asked.is_zero() || *asked > max) {
            let fix = format!("Leave it out, or use a time above 0 and up to {max:?}.");
            return Err(invalid(format!("`deadline` cannot be {asked:?}."), fix));
        }
        Ok(asked.unwrap_or(max))
    }
}

/// Says nothing about the other call, not even whether it was the same request.
fn taken_by_another_subject() -> Problem {
    let message = "This request_id is taken by a call with another subject, or with none. Nothing was run for this request.";
    let fix = "Use a new request_id. If this repeats an earlier request, the application must send the same subject as then.";
    Problem::new(Code::REQUEST_ID_CONFLICT, message, fix, Retry::NewId)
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
