//! A call in this process: the fleet's steps and ladder, with a journal in memory and nobody to ask.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use skillet_engine::{
    Attempt, Attempted, Ending, Host, Interrupted, InvocationId, Journal, Outcome, Progress,
};
use skillet_skill::{FileRef, JsonText, Package, Plan, Problem};

use crate::{
    Tools,
    host::Workbench,
    ready::{Prepared, Ready},
    rehearsal::Set,
};

pub struct LocalRun {
    pub outcome: Outcome,
    /// When the outcome holds only a shortened form.
    pub whole_output: Option<JsonText>,
    pub progress: Progress,
    pub attempts: u32,
    /// It failed where a server would have opened a ticket.
    pub needs_a_person: bool,
}

#[derive(Default)]
struct Memory(Mutex<HashMap<FileRef, JsonText>>);

/// A skill that is ready to run in this process.
pub struct Local {
    pub(crate) tools: Arc<Tools>,
    pub(crate) prepared: Prepared,
}

impl Local {
    /// `packages` holds every skill of the plan.
    pub async fn load(tools: Arc<Tools>, plan: Plan, packages: &[Package]) -> anyhow::Result<Self> {
        let mut prepared = Prepared { plan, packages: Vec::new() };
        for package in packages {
            let read = |path: String| std::future::ready(Ok(package.files()[&path].clone()));
            prepared.packages.push(
                Ready::load(&tools.sandbox, package.manifest.clone(), &package.reference(), read)
                    .await?
                    .into(),
            );
        }
        Ok(Self { tools, prepared })
    }

    pub fn plan(&self) -> &Plan {
        &self.prepared.plan
    }

    pub async fn run(&self, id: &InvocationId, arguments: &JsonText) -> anyhow::Result<LocalRun> {
        self.run_on(None, id, arguments).await
    }

    pub(crate) async fn run_on(
        &self,
        set: Option<&Set>,
        id: &InvocationId,
        arguments: &JsonText,
    ) -> anyhow::Result<LocalRun> {
        let Self { tools, prepared } = self;
        let (journal, mut progress, mut number) = (Memory::default(), Progress::default(), 0);
        let write_log = Arc::new(crate::write_log::InMemory::default());
        loop {
            number += 1;
            let host = Workbench::new(tools, prepared, id).on(set).logging_writes(write_log.clone());
            let attempt = Attempt {
                id,
                plan: &prepared.plan,
                arguments,
                number,
                deadline: Timestamp::MAX,
                host: &host,
                journal: &journal,
            };
            let attempted;
            (attempted, progress) =
                attempt.run(progress).await.map_err(|_| anyhow::anyhow!("the run was interrupted"))?;
            let needs_a_person = matches!(attempted, Attempted::NeedsAPerson(_));
            let (ending, whole_output) = match attempted {
                Attempted::Ended(ending, whole) => (*ending, whole),
                Attempted::NeedsAPerson(cause) => (
                    Ending::Failed(
                        cause.saying(format!("{} With a server, this would open a ticket.", cause.message)),
                    ),
                    None,
                ),
                Attempted::RetryAt(due) => {
                    let pause = due.duration_since(host.now()).try_into().unwrap_or_default();
                    match set {
                        Some(set) => set.stage.skip(pause),
                        None => tokio::time::sleep(pause).await,
                    }
                    continue;
                }
            };
            let outcome = host.into_meter().into_outcome(ending, Duration::ZERO);
            return Ok(LocalRun {
                outcome,
                whole_output,
                progress: progress.closed(),
                attempts: number,
                needs_a_person,
            });
        }
    }
}

#[async_trait]
impl Journal for Memory {
    async fn save(&self, _: &Progress) -> Result<(), Interrupted> {
        Ok(())
    }

    async fn put(&self, file: FileRef, output: &JsonText) -> Result<(), Interrupted> {
        self.0.lock().insert(file, output.clone());
        Ok(())
    }

    async fn get(&self, file: FileRef) -> Result<Result<Vec<u8>, Problem>, Interrupted> {
        self.0.lock().get(&file).map(|output| Ok(output.as_str().into())).ok_or(Interrupted)
    }
}
