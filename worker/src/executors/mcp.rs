//! The `mcp` step: calls one tool of a server that the operator has defined.

use serde_json::{Map, Value};
use skillet_egress::{RunContext, offload};
use skillet_mcp_client::Call;
use skillet_skill::{
    Code, Effects, Failure, Grant, Name, Redactor, SentRequest, UserToken, manifest::McpStep,
};
use tokio::time::Instant;

use super::{executor::StepExecutor, host::StepContext};

pub(super) struct Mcp<'a>(pub &'a McpStep);

type Arguments = Map<String, Value>;

impl StepExecutor for Mcp<'_> {
    type Filled = Arguments;

    async fn fill(&self, step: &StepContext<'_>) -> Result<Arguments, Failure> {
        // A stored manifest has not always passed `check`.
        if !step.work.skill.needs.contains(&Grant::Mcp(self.0.server.clone())) {
            return Err(Failure::of_template("the step's `server` is not under `dependencies.mcp`"));
        }
        match step.fill_present(&self.0.arguments).await? {
            Value::Object(arguments) => Ok(arguments),
            Value::Null => Ok(Map::new()),
            _ => Err(Failure::of_template("`arguments` must give a map")),
        }
    }

    fn describe(&self, arguments: &Arguments, step: &StepContext) -> Result<Option<SentRequest>, Failure> {
        let McpStep { server, tool, .. } = self.0;
        let key = (step.work.effects != Effects::None).then_some(step.work.idempotency_key.as_str());
        let arguments = serde_json::to_vec(arguments).unwrap_or_default();
        Ok(Some(SentRequest::mcp(server.as_str(), tool, &arguments, key, &step.redactor()?)))
    }

    async fn execute(&self, arguments: Arguments, step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let run = step.run_context()?;
        let result = match (step.attempt.fixtures, &self.0.credential) {
            (Some(fixtures), _) => fixtures.mcp.call(self.0, arguments, &run, &fixtures.mocks),
            (None, Some(credential)) => self.call_as_user(credential, &arguments, step, run).await,
            (None, None) => self.call(&arguments, None, step, &run).await,
        };
        // A server may repeat a token that another step has sent it.
        let tokens = step.credentials();
        let redactor = Redactor::new(tokens.iter().map(|(name, token)| (name.as_str(), token.expose())));
        match result {
            Ok(output) if tokens.is_empty() => Ok(output),
            Ok(output) => Ok(offload(output.len(), move || redactor.output(output)).await),
            Err(failure) => {
                let problem = failure.problem.saying(redactor.text(&failure.problem.message));
                Err(Failure { problem, ..failure })
            }
        }
    }
}

impl Mcp<'_> {
    /// A refusal means that nothing was done, so the call is made once more if a newer token has arrived.
    async fn call_as_user(
        &self,
        credential: &Name,
        arguments: &Arguments,
        step: &StepContext<'_>,
        mut run: RunContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let is_denied = |failure: &Failure| failure.problem.code == Code::UPSTREAM_DENIED;
        let (started, token) = (Instant::now(), step.credential(credential)?);
        let mut result = self.call(arguments, Some(&token), step, &run).await;
        if result.as_ref().is_err_and(is_denied) && step.has_a_newer_token(credential, &token).await {
            run.limits.timeout = run.limits.timeout.saturating_sub(started.elapsed());
            result = self.call(arguments, Some(&step.credential(credential)?), step, &run).await;
        }
        result.map_err(|failure| match is_denied(&failure) {
            true => Failure::credential_refused(failure.problem.message, credential),
            false => failure,
        })
    }

    async fn call(
        &self,
        arguments: &Arguments,
        token: Option<&UserToken>,
        step: &StepContext<'_>,
        run: &RunContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let token = token.map(UserToken::expose);
        let call = Call { step: self.0, arguments, caller: step.attempt.caller, token, run };
        let result = Box::pin(step.attempt.capabilities.mcp.call(&call)).await;
        let missing = || Failure::not_granted(&step.work.skill.name, &[Grant::Mcp(self.0.server.clone())]);
        result.unwrap_or_else(|| Err(missing()))
    }
}
