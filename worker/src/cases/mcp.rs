//! Answers a test case's `mcp` steps from `given.mcp`. No server is started.

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use skillet_egress::{Mocks, RunContext};
use skillet_skill::{
    Code, Effects, Failure,
    cases::{McpAnswer, McpMock, NetworkError},
    manifest::McpStep,
};

pub(crate) struct McpMocks(pub(super) Mutex<Vec<McpMock>>);

impl McpMocks {
    pub fn call(
        &self,
        step: &McpStep,
        arguments: Map<String, Value>,
        run: &RunContext,
        log: &Mocks,
    ) -> Result<Vec<u8>, Failure> {
        let McpStep { server, tool, .. } = step;
        let answer = self.take_answer(step, &arguments);
        let key = (run.effects != Effects::None).then_some(run.idempotency_key);
        log.record(json!({"server": server, "tool": tool, "arguments": arguments, "idempotency_key": key}));
        let failed = |code, what| Failure::transient(code, format!("The MCP server `{server}` {what}."));
        if answer.is_none() {
            log.record_unscripted(format!("a call of `{tool}` to the server `{server}`"), "mcp");
        }
        match answer {
            Some(McpAnswer::Result(output)) => Ok(output.to_string().into_bytes()),
            Some(McpAnswer::ToolError(said)) => {
                Err(skillet_mcp_client::tool_error(tool, &said, &said, run.effects))
            }
            Some(McpAnswer::Fault(NetworkError::Timeout)) => {
                log.skip(run.limits.timeout);
                Err(Failure { network_timeout: true, ..failed(Code::NETWORK_TIMEOUT, "did not answer") }
                    .doubted(true))
            }
            Some(McpAnswer::Fault(NetworkError::Reset)) => {
                Err(failed(Code::SKILL_UNAVAILABLE, "closed the connection before it had answered")
                    .doubted(true))
            }
            Some(McpAnswer::Fault(NetworkError::Refused)) | None => {
                Err(failed(Code::SKILL_UNAVAILABLE, "could not be reached"))
            }
        }
    }

    /// Uses up the first mock that matches.
    fn take_answer(&self, step: &McpStep, arguments: &Map<String, Value>) -> Option<McpAnswer> {
        let mut mocks = self.0.lock();
        let mock = mocks.iter_mut().find(|mock| mock.times != Some(0) && mock.matches(step, arguments))?;
        mock.times = mock.times.map(|left| left - 1);
        Some(mock.answer.clone())
    }
}
