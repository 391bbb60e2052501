//! Follows a call with server-sent events.

use std::{convert::Infallible, time::Duration};

use axum::{
    http::{HeaderMap, header::ACCEPT},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{StreamExt, stream};
use skillet_http_api::Invocation;
use skillet_proto::v1::{self, get_invocation_request::Id};
use skillet_skill::{Code, Problem, Retry};
use tokio::time::Instant;

use super::Error;
use crate::{
    access::Operation,
    api::{
        guard::{Refusal, authorization},
        skills::SkillsApi,
    },
};

/// A result or a request for confirmation is sent at once. Other changes, such as a finished step, are seen this late.
const POLL_TIME: Duration = Duration::from_secs(1);

pub(super) struct Follower {
    pub api: SkillsApi,
    pub headers: HeaderMap,
    pub subject: Option<String>,
    /// How long the stream may last. By default it ends with the call.
    pub wait: Option<Duration>,
}

pub(super) fn are_wanted(headers: &HeaderMap) -> bool {
    let accepted = headers.get(ACCEPT).and_then(|kinds| kinds.to_str().ok());
    accepted.is_some_and(|kinds| kinds.contains("text/event-stream") && !kinds.contains("application/json"))
}

impl Follower {
    /// Sends the call as it stands, and again whenever it has changed.
    pub fn follow(self, call: v1::Invocation) -> Response {
        let until = self.wait.map(|wait| Instant::now() + wait);
        let first = event(call.clone());
        let changes = stream::unfold(Some((self, call)), move |state| async move {
            let (follower, last) = state?;
            match follower.next_change(&last, until).await.transpose()? {
                Ok(call) => Some((event(call.clone()), Some((follower, call)))),
                Err(refusal) => {
                    Some((Event::default().event("problem").data(Error::from(refusal).into_json()), None))
                }
            }
        });
        let events = Sse::new(stream::iter([first]).chain(changes).map(Ok::<_, Infallible>));
        // Without this header, nginx would hold the events back.
        ([("x-accel-buffering", "no")], events.keep_alive(KeepAlive::default())).into_response()
    }

    async fn next_change(
        &self,
        last: &v1::Invocation,
        until: Option<Instant>,
    ) -> Result<Option<v1::Invocation>, Refusal> {
        while last.state().is_unfinished() && until.is_none_or(|until| Instant::now() < until) {
            if self.api.router.stop.is_cancelled() {
                let (message, fix) = ("This router is stopping. The call goes on.", "Follow the call again.");
                return Err(Problem::new(Code::UNAVAILABLE, message, fix, Retry::SameId).into());
            }
            // A stream can last for days, and must end when its token is revoked.
            let caller = self.api.authenticator.authenticate(None, authorization(&self.headers)).await?;
            Operation::named("skillet.v1.Skills/GetInvocation").admit(&caller)?;
            let request = v1::GetInvocationRequest {
                id: Some(Id::InvocationId(last.invocation_id.clone())),
                wait: POLL_TIME.try_into().ok(),
                include_arguments: !last.arguments_json.is_empty(),
                subject: self.subject.clone(),
            };
            let call = self.api.get_invocation(caller, request, until).await?;
            let call = v1::Invocation { replayed: last.replayed, ..call };
            if call != *last {
                return Ok(Some(call));
            }
        }
        Ok(None)
    }
}

fn event(call: v1::Invocation) -> Event {
    Event::default().data(serde_json::to_string(&Invocation::from(call)).unwrap_or_default())
}
