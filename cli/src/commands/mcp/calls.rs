//! The calls of `mcp --skills`, which last as long as the process.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use skillet_engine::{Ending, InvocationId};
use skillet_mcp::PAGE_BYTES;
use skillet_proto::v1::{Confirmation, Invocation, ReadOutputResponse, State};
use skillet_router::{ANONYMOUS, grpc::invocation};
use skillet_skill::{Code, Confirm, Effects, JsonText, Problem, Retry, arguments::Arguments};
use tokio::sync::{Semaphore, watch};

use super::linked::Linked;

pub const RUNNING_AT_ONCE: u32 = 8;
/// Calls with effects are all kept, since to forget one is to risk running it again.
const KEPT_WITHOUT_EFFECTS: usize = 256;

pub struct Calls {
    kept: Mutex<Kept>,
    slots: Arc<Semaphore>,
}

#[derive(Default)]
struct Kept {
    by_id: HashMap<String, Arc<Call>>,
    without_effects: VecDeque<String>,
}

pub struct Call {
    skill: Arc<Linked>,
    /// The skill's name and the arguments as they were sent.
    request: (String, String),
    arguments: JsonText,
    slots: Arc<Semaphore>,
    state: watch::Sender<Invocation>,
    whole_output: OnceLock<JsonText>,
}

impl Calls {
    pub fn new() -> Self {
        Self { kept: Mutex::default(), slots: Semaphore::new(RUNNING_AT_ONCE as usize).into() }
    }

    /// The call with this id, and whether it was there already. A new one starts unless it needs confirmation.
    pub fn accept(
        &self,
        id: &str,
        skill: Arc<Linked>,
        sent: String,
        arguments: Arguments,
    ) -> Result<(Arc<Call>, bool), Problem> {
        let (manifest, effects, confirm) =
            (skill.plan.root.clone(), skill.plan.effects(), skill.plan.confirm());
        let request = (manifest.name.to_string(), sent);
        let mut kept = self.kept.lock();
        if let Some(earlier) = kept.by_id.get(id) {
            let message =
                format!("That request_id was used for a different request, to `{}`.", earlier.request.0);
            let conflict = Problem::new(
                Code::REQUEST_ID_CONFLICT,
                message,
                "Use a new one for a new request.",
                Retry::NewId,
            );
            return if earlier.request == request { Ok((earlier.clone(), true)) } else { Err(conflict) };
        }
        let waiting = Invocation {
            invocation_id: InvocationId::of(ANONYMOUS, id).to_string(),
            request_id: id.into(),
            skill: manifest.name.to_string(),
            version: manifest.version.to_string(),
            repairs: invocation::repairs(arguments.repairs),
            state: State::NeedsConfirmation.into(),
            summary: "Nothing has run yet. With no router, it needs an MCP client that supports elicitation."
                .into(),
            // Whoever runs the process is its operator too.
            confirmation: Some(Confirmation {
                by: "caller".into(),
                arguments_json: arguments.json.as_str().into(),
                expires_at: None,
            }),
            ..Default::default()
        };
        let call = Arc::new(Call {
            skill,
            request,
            arguments: arguments.json,
            slots: self.slots.clone(),
            state: watch::Sender::new(waiting),
            whole_output: OnceLock::new(),
        });
        if confirm == Confirm::None {
            call.start();
        }
        kept.by_id.insert(id.into(), call.clone());
        if effects == Effects::None {
            kept.without_effects.push_back(id.into());
        }
        if kept.without_effects.len() > KEPT_WITHOUT_EFFECTS
            && let Some(oldest) = kept.without_effects.pop_front()
        {
            kept.by_id.remove(&oldest);
        }
        Ok((call, false))
    }

    pub fn find(&self, id: &str) -> Result<Arc<Call>, Problem> {
        let message = "This process has no call with that request_id.";
        let unknown = || Problem::new(Code::INVOCATION_NOT_FOUND, message, "Check the id.", Retry::SameId);
        self.kept.lock().by_id.get(id).cloned().ok_or_else(unknown)
    }
}

impl Call {
    pub fn start(self: &Arc<Self>) {
        if self.advance(&[State::NeedsConfirmation], State::Queued, None) {
            let (call, mut changes) = (self.clone(), self.state.subscribe());
            tokio::spawn(async move {
                tokio::select! {
                    () = call.run() => {}
                    _ = changes.wait_for(|call| call.state() == State::Cancelled) => {}
                }
            });
        }
    }

    /// Irreversible work that has started goes on, since there is no ticket to hold its doubt.
    pub fn cancel(&self) {
        let mut from = vec![State::NeedsConfirmation, State::Queued];
        from.extend((self.skill.plan.effects() != Effects::Irreversible).then_some(State::Running));
        self.advance(&from, State::Cancelled, Ending::Cancelled.problem());
    }

    pub async fn result(&self, wait: Duration) -> Invocation {
        let mut changes = self.state.subscribe();
        let has_ended = |call: &Invocation| !matches!(call.state(), State::Queued | State::Running);
        let ended = async { changes.wait_for(has_ended).await.is_ok() };
        let _ = tokio::time::timeout(wait, ended).await;
        self.state.borrow().clone()
    }

    pub fn page(&self, offset: u64) -> Result<ReadOutputResponse, Problem> {
        let call = self.state.borrow();
        let whole = self.whole_output.get().map_or(call.output_json.as_str(), JsonText::as_str);
        if whole.is_empty() {
            let message = "The call has not succeeded, so it has no output.";
            return Err(Problem::new(Code::NO_OUTPUT, message, "Leave out the offset.", Retry::SameId));
        }
        let rest = whole.get(offset as usize..).ok_or_else(|| {
            let message = format!("The offset {offset} is not at a character of this output.");
            Problem::new(
                Code::REQUEST_INVALID,
                message,
                "Use 0, or the last page's next_offset.",
                Retry::SameId,
            )
        })?;
        let text = &rest[..rest.floor_char_boundary(PAGE_BYTES as usize)];
        let next_offset = (text.len() < rest.len()).then(|| offset + text.len() as u64);
        Ok(ReadOutputResponse { text: text.into(), next_offset, total_bytes: whole.len() as u64 })
    }

    /// Changes nothing, and gives false, unless the call is in one of the states `from`.
    fn advance(&self, from: &[State], to: State, problem: Option<Problem>) -> bool {
        self.state.send_if_modified(|call| {
            let applies = from.contains(&call.state());
            if applies {
                call.set_state(to);
                call.summary.clear();
                call.confirmation = None;
                call.problem =
                    problem.and_then(|problem| invocation::rejected(String::new(), problem).problem);
            }
            applies
        })
    }

    async fn run(&self) {
        let skill = self.skill.clone().compiled().await;
        let _slot = self.slots.acquire().await;
        if !self.advance(&[State::Queued], State::Running, None) {
            return;
        }
        let id = InvocationId::of(ANONYMOUS, &self.state.borrow().request_id);
        let ran = match skill {
            Ok(skill) => skill.run(&id, &self.arguments).await.map_err(|error| {
                Problem::new(Code::COMMAND_FAILED, format!("{error:#}"), "Tell the user.", Retry::Never)
            }),
            Err(problem) => Err(Problem { retry: Retry::NewId, ..problem }),
        };
        let ended = match ran {
            Ok(ran) => {
                ran.whole_output.map(|whole| self.whole_output.set(whole));
                Invocation { attempts: ran.attempts, ..invocation::finished(ran.outcome, &ran.progress) }
            }
            Err(problem) => {
                Invocation { state: State::Failed.into(), ..invocation::rejected(String::new(), problem) }
            }
        };
        self.state.send_modify(|call| {
            if call.state() == State::Running {
                let Invocation { invocation_id, request_id, skill, version, repairs, .. } =
                    std::mem::take(call);
                *call = Invocation { invocation_id, request_id, skill, version, repairs, ..ended };
            }
        });
    }
}
