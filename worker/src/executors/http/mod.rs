//! The `http` step: sends one request under the same policy as a guest's.

mod auth;
mod encoding;
mod request;
mod response;

use std::sync::Arc;

use auth::Credentials;
use bytes::Bytes;
use http::{Response, StatusCode};
use request::Unsigned;
use skillet_egress::{Error, RunContext, Session, Timeouts, offload, request_result};
use skillet_skill::{Code, Failure, SentRequest, manifest::HttpStep};
use tokio::time::sleep;

use super::{executor::StepExecutor, host::StepContext};

pub(super) struct Http<'a>(pub &'a HttpStep);

type Reply = Result<Response<Bytes>, Error>;

impl StepExecutor for Http<'_> {
    type Filled = Unsigned;

    async fn fill(&self, step: &StepContext<'_>) -> Result<Unsigned, Failure> {
        Unsigned::new(self.0, &step.fill_present(&self.0.templates).await?, &step.work.idempotency_key)
    }

    fn describe(&self, request: &Unsigned, step: &StepContext) -> Result<Option<SentRequest>, Failure> {
        Ok(Some(request.describe(&step.redactor()?)))
    }

    async fn execute(&self, request: Unsigned, step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let run = step.run_context()?;
        let session = step.attempt.capabilities.sandbox.egress.session(&run);
        let ended = tokio::select! {
            ended = Box::pin(self.exchange(&request, &session, step, &run)) => ended,
            () = sleep(run.limits.timeout) => Err(self.timed_out(&run)),
            () = session.mock_time_expired() => Err(self.timed_out(&run)),
        };
        let activity = session.take_activity();
        let in_doubt = activity.is_in_doubt(false);
        let (reply, credentials) = ended.map_err(|failure| failure.doubted(in_doubt))?;

        if let Some(request) = &step.request {
            request.finish(request_result(reply.as_ref().map(Response::status)));
        }

        let redactor = credentials.redactor(step, &run);
        let failure = match (reply, activity.upstream_failure) {
            (Ok(response), _) if self.accepts(response.status()) => {
                let bytes = response.body().len();
                return Ok(offload(bytes, move || redactor.output(response::to_output(&response))).await);
            }
            (Ok(response), Some(failed)) => {
                response::quoting(failed.to_failure("The step failed"), &response, &redactor)
            }
            (Ok(response), None) => response::refusal(self.0, &response, &redactor),
            (Err(_), Some(failed)) => failed.to_failure("The step got no response"),
            (Err(error), None) => error.to_failure(&redactor),
        };
        Err(failure.doubted(in_doubt))
    }
}

impl Http<'_> {
    /// Sends the request. A 401 means that nothing was done, so it is sent once more if its token can be renewed.
    async fn exchange(
        &self,
        request: &Unsigned,
        session: &Arc<Session>,
        step: &StepContext<'_>,
        run: &RunContext<'_>,
    ) -> Result<(Reply, Credentials), Failure> {
        let mut credentials = Credentials::gather(&self.0.auth, step, run, None).await?;
        let mut reply = session.clone().send(request.signed(&credentials)?, Timeouts::default()).await;
        let is_unauthorised = reply.as_ref().is_ok_and(|it| it.status() == StatusCode::UNAUTHORIZED);
        if is_unauthorised && let Some(refused) = credentials.replaceable(step).await {
            credentials = Credentials::gather(&self.0.auth, step, run, Some(&refused)).await?;
            reply = session.clone().send(request.signed(&credentials)?, Timeouts::default()).await;
        }
        Ok((reply, credentials))
    }

    fn accepts(&self, status: StatusCode) -> bool {
        status.is_success() || self.0.ok_statuses.contains(&status.as_u16())
    }

    fn timed_out(&self, run: &RunContext) -> Failure {
        let message = format!("{} did not answer within {:.1?}.", self.0.origin, run.limits.timeout);
        Failure { network_timeout: true, ..Failure::transient(Code::NETWORK_TIMEOUT, message) }
    }
}
