//! From a request to a stored record with its job in the queue.

use std::time::Duration;

use jiff::Timestamp;
use skillet_engine::{Call, InvocationId, Record, Target};
use skillet_skill::{Code, Digest, Effects, Problem, Retry, arguments::Sent, limits, text::clip};
use skillet_store::Created;

use crate::{Router, admission::Place, router::interrupted};

const SMALL_ARGUMENT_BYTES: usize = 8 * 1024;

pub(crate) struct Request {
    pub caller: String,
    pub request_id: String,
    pub session_id: Option<String>,
    pub target: Target,
    pub arguments: String,
    pub deadline: Option<Duration>,
}

pub(crate) struct Accepted {
    pub record: Record,
    pub replayed: bool,
}

impl Router {
    pub(crate) async fn accept(&self, request: Request) -> Result<Accepted, Problem> {
        check_id("request_id", &request.request_id)?;
        let id = InvocationId::of(&request.caller, &request.request_id);
        let (request, sent, fingerprint) = self
            .compute(request.arguments.len(), move || {
                let sent = Sent::parse(&request.arguments);
                let fingerprint = match &sent {
                    Ok(sent) => request.target.fingerprint(&sent.canonical()),
                    Err(_) => request.target.fingerprint(&request.arguments),
                };
                (request, sent, fingerprint)
            })
            .await?;

        let first = self.arrivals.first_or_wait(&id).await;
        if first.is_none()
            && let Some(existing) = self.store.ledger.get(&id).await?
        {
            return replay(existing.record, fingerprint);
        }

        let existing = match self.prepare(request, id.clone(), fingerprint, sent).await {
            Ok((call, _place)) => match self.store.ledger.create(Record::accept(call)).await? {
                Created::New(entry) => {
                    // The call is accepted whatever happens here: the sweeper queues a job that is missing.
                    if let Err(error) = self.store.queue.publish(&entry.record).await {
                        tracing::warn!(invocation = %id, "leaving the job to the sweeper: {error}");
                    }
                    return Ok(Accepted { record: entry.record, replayed: false });
                }
                Created::Existing(entry) => entry,
            },
            Err(outage) if outage.code == Code::UNAVAILABLE => return Err(outage),
            // A call that exists wins over any refusal: its skill may have changed, or the queue filled, since.
            Err(refusal) => self.store.ledger.get(&id).await?.ok_or(refusal)?,
        };
        replay(existing.record, fingerprint)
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
        id: InvocationId,
        fingerprint: Digest,
        sent: Result<Sent, Problem>,
    ) -> Result<(Call, Place), Problem> {
        check_id("session_id", request.session_id.as_deref().unwrap_or_default())?;
        let allowed = self.time_allowed(request.deadline)?;
        let stored = match &request.target {
            Target::Skill(wanted) => {
                check_id("skill", wanted)?;
                self.catalogue.resolve(wanted).await?
            }
            Target::Query(query) => {
                let routing = self.route(query.clone(), 3).await?;
                let chosen = routing.chosen()?;
                self.catalogue.resolve(&format!("{}@{}", chosen.name, chosen.version)).await?
            }
        };
        let (sent, manifest) = (sent?, self.catalogue.manifest(&stored).await?);
        let arguments = self.compute(request.arguments.len(), move || sent.fit(&manifest)).await??;
        let place = self.admission.admit(&stored.pin.pool).await?;

        let now = Timestamp::now();
        let retention = if stored.pin.effects == Effects::None {
            self.options.retention
        } else {
            self.options.retention_with_effects
        };
        let call = Call {
            id,
            caller: request.caller,
            request_id: request.request_id,
            session_id: request.session_id,
            target: request.target,
            fingerprint,
            acceptance: uuid::Uuid::new_v4().simple().to_string(),
            pin: stored.pin.clone(),
            arguments: arguments.json,
            repairs: arguments.repairs,
            accepted_at: now,
            deadline: now.checked_add(allowed).unwrap_or(Timestamp::MAX),
            retention_seconds: retention.as_secs().max(1),
        };
        Ok((call, place))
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

fn replay(record: Record, fingerprint: Digest) -> Result<Accepted, Problem> {
    if record.call.fingerprint == fingerprint {
        Ok(Accepted { record, replayed: true })
    } else {
        Err(conflict(&record.call))
    }
}

/// Everything in a record is bounded, so that the record fits a message with its result too.
fn check_id(field: &str, id: &str) -> Result<(), Problem> {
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

fn conflict(existing: &Call) -> Problem {
    let message = format!(
        "The request_id {:?} was used for a different request, to `{}` ({}).",
        clip(&existing.request_id, 80),
        existing.pin.name,
        existing.id
    );
    let fix = "Use a new request_id for a new request. To get the earlier result, send the earlier request unchanged.";
    Problem::new(Code::REQUEST_ID_CONFLICT, message, fix, Retry::NewId)
}
