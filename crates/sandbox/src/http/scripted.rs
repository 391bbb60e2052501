//! Answers one run's requests from a stage.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::Response;
use parking_lot::Mutex;
use skillet_skill::cases::Outage;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use wasmtime_wasi_http::Error;

use crate::Stage;

pub(super) struct Scripted {
    stage: Arc<Stage>,
    /// Comes nearer with each wait that is skipped.
    deadline: Mutex<Instant>,
    pub out_of_time: Notify,
}

impl Scripted {
    pub fn new(stage: Arc<Stage>, timeout: Duration) -> Self {
        Self { stage, deadline: Mutex::new(Instant::now() + timeout), out_of_time: Notify::new() }
    }

    pub async fn answer(
        &self,
        request: reqwest::Request,
        patience: Duration,
    ) -> Result<Response<Bytes>, Error> {
        let time_left = || self.deadline.lock().saturating_duration_since(Instant::now());
        let (delay, answer) = self.stage.reply(&request, patience.min(time_left()));
        sleep(delay).await;
        let reply = match answer {
            Ok(reply) => reply,
            Err(Outage::Refused) => return Err(Error::ConnectionRefused),
            Err(Outage::Reset) => return Err(Error::ConnectionTerminated),
            Err(Outage::Timeout) => {
                let left = time_left();
                self.stage.skip(patience.min(left));
                if patience >= left {
                    self.out_of_time.notify_one();
                    return std::future::pending().await;
                }
                *self.deadline.lock() -= patience;
                return Err(Error::HttpResponseTimeout);
            }
        };
        let head = Response::builder().status(reply.status);
        let head = reply.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        head.body(reply.body)
            .map_err(|error| Error::InternalError(Some(format!("the scripted reply: {error}"))))
    }
}
