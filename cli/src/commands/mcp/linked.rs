//! A skill of `mcp --skills`, whose compilation can outlast the request that started it.

use std::sync::Arc;

use skillet_skill::{Code, Package, Plan, Problem, Retry};
use skillet_worker::{Local, Tools};
use tokio::sync::OnceCell;

pub struct Linked {
    pub plan: Plan,
    packages: Vec<Package>,
    tools: Arc<Tools>,
    compiled: OnceCell<Arc<Local>>,
}

impl Linked {
    pub fn new(plan: Plan, packages: Vec<Package>, tools: Arc<Tools>) -> Self {
        Self { plan, packages, tools, compiled: OnceCell::new() }
    }

    /// Compiling goes on if this future is dropped.
    pub async fn compiled(self: Arc<Self>) -> Result<Arc<Local>, Problem> {
        let compile = async move {
            let load = || async {
                Local::load(self.tools.clone(), self.plan.clone(), &self.packages).await.map(Arc::new)
            };
            self.compiled.get_or_try_init(load).await.cloned()
        };
        tokio::spawn(compile).await.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| {
            error.downcast().unwrap_or_else(|error| {
                Problem::new(Code::COMMAND_FAILED, format!("{error:#}"), "Tell the user.", Retry::SameId)
            })
        })
    }
}
