//! The state that all runs in a process share: the operator's grants and the connection pools.

use std::sync::Arc;

use skillet_skill::{Grant, Redactor, SecretName};

use crate::{Grants, RunContext, Session, client::Client};

pub struct Egress {
    grants: Grants,
    client: Arc<Client>,
}

impl Egress {
    /// Fails if a secret has a value that could not be redacted.
    pub fn new(grants: Grants) -> Result<Self, String> {
        grants.secrets.iter().try_for_each(|(name, value)| Redactor::check(name, value))?;
        Ok(Self { client: Client::new(&grants.networks).into(), grants })
    }

    /// Opens the session for one run. The run's time limit counts from now.
    pub fn session(&self, run: &RunContext) -> Arc<Session> {
        Session::new(self.client.clone(), self.grants(run), run).into()
    }

    /// Returns the operator's grants, or a test case's own. A run may use only those that its manifest asks for.
    pub fn grants<'a>(&'a self, run: &'a RunContext) -> &'a Grants {
        run.mocks.map_or(&self.grants, |mocks| &mocks.grants)
    }

    /// Returns the secrets that the run's manifest asks for and that are granted.
    pub fn secrets<'a>(&'a self, run: &'a RunContext) -> impl Iterator<Item = (&'a SecretName, &'a str)> {
        run.needs.iter().filter_map(|need| match need {
            Grant::Secret(name) => Some((name, self.grants(run).secrets.get(name)?.as_str())),
            _ => None,
        })
    }

    /// Returns the redactor through which the run's output, logs and problems must pass.
    pub fn redactor(&self, run: &RunContext) -> Redactor {
        Redactor::new(self.secrets(run))
    }
}
