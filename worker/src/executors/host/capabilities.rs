//! What the operator has given this process to run steps with.

use std::{collections::BTreeSet, sync::Arc};

use skillet_database::Databases;
use skillet_llm::Endpoint;
use skillet_mcp_client::{Client, Server};
use skillet_sandbox::Sandbox;
use skillet_skill::Grant;
use tokio::sync::Semaphore;

const MIN_SPARE_INSTANCES: u32 = 7;

pub struct Capabilities {
    pub(crate) sandbox: Sandbox,
    pub(crate) databases: Databases,
    pub(crate) llm: Option<Endpoint>,
    pub(crate) mcp: Client,
    pub(crate) granted: BTreeSet<Grant>,
    /// The most calls at a time.
    pub(crate) slots: u32,
    /// Each call has one sandbox instance of its own. Its parallel steps share that instance and these spares, so they
    /// never take another call's instance.
    pub(crate) spare_instances: Semaphore,
    /// One permit for each instance in the sandbox's pool. A stopped guest needs a moment to free its instance, and
    /// holds its permit until then.
    pub(crate) all_instances: Arc<Semaphore>,
}

impl Capabilities {
    pub fn new(
        sandbox: skillet_sandbox::Options,
        databases: Databases,
        llm: Option<Endpoint>,
    ) -> anyhow::Result<Self> {
        let mut granted = sandbox.grants.names();
        granted.extend(databases.names().cloned().map(Grant::Database));
        granted.extend(llm.as_ref().map(|_| Grant::Llm));
        let slots = sandbox.slots;
        let spare = (slots / 2).max(MIN_SPARE_INSTANCES);
        let sandbox = Sandbox::new(skillet_sandbox::Options { slots: slots + spare, ..sandbox })?;
        Ok(Self {
            mcp: Client::new(Vec::new(), sandbox.egress.connector()),
            sandbox,
            spare_instances: Semaphore::new(spare as usize),
            all_instances: Semaphore::new((slots + spare) as usize).into(),
            databases,
            llm,
            granted,
            slots,
        })
    }

    pub fn with_mcp_servers(mut self, servers: Vec<Server>) -> Self {
        self.mcp = Client::new(servers, self.sandbox.egress.connector());
        self.granted.extend(self.mcp.names().cloned().map(Grant::Mcp));
        self
    }
}
