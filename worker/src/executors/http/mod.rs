//! The `http` step: sends one request under the same policy as a guest's.

mod auth;
mod encoding;
mod files;
mod request;
mod response;

use std::sync::Arc;

use auth::Credentials;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use request::Unsigned;
use skillet_egress::{Error, RunContext, SaveTo, Segment, Session, Timeouts, offload, request_result};
use skillet_skill::{Code, Failure, SentRequest, manifest::HttpStep};
use tokio::time::sleep;

use super::{
    executor::StepExecutor,
    host::{StepContext, label_of},
};

pub(super) struct Http<'a>(pub &'a HttpStep);

type Reply = Result<Response<Bytes>, Error>;

impl StepExecutor for Http<'_> {
    type Filled = Unsigned;

    async fn fill(&self, step: &StepContext<'_>) -> Result<Unsigned, Failure> {
        let filled = step.fill_present(&self.0.templates).await?;
        let files = Box::pin(files::to_send(step, &filled)).await?;
        let request = Unsigned::new(self.0, &filled, &files, &step.work.idempotency_key)?;
        // A name that cannot be used must fail the step before its request is sent.
        request.save_as.iter().try_for_each(|name| label_of(name, "").map(drop))?;
        Ok(request)
    }

    fn describe(&self, request: &Unsigned, step: &StepContext) -> Result<Option<SentRequest>, Failure> {
        Ok(Some(request.describe(&step.redactor()?)))
    }

    async fn execute(&self, request: Unsigned, step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let run = step.run_context()?;
        let session = step.attempt.capabilities.sandbox.egress.session(&run);
        let draft = match request.save_as {
            Some(_) => Some(step.attempt.new_path().await?),
            None => None,
        };
        let max_bytes = step.attempt.capabilities.sandbox.max_output_bytes();
        let save = draft.as_deref().map(|path| SaveTo { path, max_bytes });
        let ended = tokio::select! {
            ended = Box::pin(self.exchange(&request, save, &session, step, &run)) => ended,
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
            (Ok(mut response), _) if self.accepts(response.status()) => {
                let mut file = None;
                if let Some((name, path)) = request.save_as.as_ref().zip(save.map(|save| save.path))
                    && response.status().is_success()
                {
                    let saved = Box::pin(files::save(step, name, &response, path)).await;
                    file = Some(saved.map_err(|failure| failure.doubted(true))?);
                    response.body_mut().clear();
                }
                let bytes = response.body().len();
                return Ok(
                    offload(bytes, move || redactor.output(response::to_output(&response, file))).await
                );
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
        save: Option<SaveTo<'_>>,
        session: &Arc<Session>,
        step: &StepContext<'_>,
        run: &RunContext<'_>,
    ) -> Result<(Reply, Credentials), Failure> {
        let mut credentials = Credentials::gather(&self.0.auth, step, run, None).await?;
        let mut reply = send(session, request.signed(&credentials)?, save).await;
        let is_unauthorised = reply.as_ref().is_ok_and(|it| it.status() == StatusCode::UNAUTHORIZED);
        if is_unauthorised && let Some(refused) = credentials.replaceable(step).await {
            credentials = Credentials::gather(&self.0.auth, step, run, Some(&refused)).await?;
            reply = send(session, request.signed(&credentials)?, save).await;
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

async fn send(session: &Arc<Session>, request: Request<Vec<Segment>>, save: Option<SaveTo<'_>>) -> Reply {
    let body = match (&request.body()[..], save) {
        ([], None) => Bytes::new(),
        ([Segment::Bytes(body)], None) => body.clone(),
        _ => return Box::pin(session.transfer(request, save)).await,
    };
    session.clone().send(request.map(|_| Full::new(body)), Timeouts::default()).await
}
