//! Injects and ends faults for drills.

use std::time::Duration;

use jiff::Timestamp;
use skillet_skill::{Code, Problem, Retry};
use skillet_store::Injection;

use crate::{Router, router::invalid};

pub(crate) const LONGEST_FAULT: Duration = Duration::from_secs(3600);
const MOST_FAULTS: usize = 100;

impl Router {
    pub(crate) async fn inject(&self, injection: Injection) -> Result<Injection, Problem> {
        if !self.options.allow_faults {
            let fix = "Start the routers and workers with --allow-faults.";
            return Err(Problem::new(
                Code::FAULTS_OFF,
                "This router allows no injected faults.",
                fix,
                Retry::Never,
            ));
        }
        if self.active_faults().await?.len() >= MOST_FAULTS {
            return Err(invalid(
                format!("{MOST_FAULTS} faults are active, which is the limit."),
                "End some first.",
            ));
        }
        self.store.injections.put(&injection).await?;
        Ok(injection)
    }

    pub(crate) async fn active_faults(&self) -> Result<Vec<Injection>, Problem> {
        Ok(self.store.injections.after(0).await?.0.into_iter().filter(Injection::is_active).collect())
    }

    pub(crate) async fn fault(&self, id: &str) -> Result<Injection, Problem> {
        self.store.injections.get(id.trim()).await?.ok_or_else(|| {
            let message = "There is no fault with this id, or it ended over an hour ago.";
            Problem::new(Code::FAULT_NOT_FOUND, message, "List the faults to see their ids.", Retry::Never)
        })
    }

    pub(crate) async fn end_fault(&self, id: &str) -> Result<Injection, Problem> {
        let mut injection = self.fault(id).await?;
        if injection.is_active() {
            injection.until = Timestamp::now();
            self.store.injections.put(&injection).await?;
        }
        Ok(injection)
    }
}
