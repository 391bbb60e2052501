//! The calls of a drill, made as an agent would make them, and now and then as a clumsy one would.

mod log;

use std::{sync::Arc, time::Duration};

pub(crate) use log::{Log, Mark};
use skillet_proto::v1::{self, get_invocation_request::Id, invoke_request::Target};
use skillet_skill::Digest;
use tokio::{
    sync::Semaphore,
    time::{Instant, MissedTickBehavior, interval, sleep},
};
use tonic::Response;

use crate::{
    fleet::{self, Fleet, RETRY_PAUSE, WAIT, code},
    history::{Call, Seen, Status},
};

const CONFLICT: &str = "REQUEST_ID_CONFLICT";
// Of all calls.
const SENT_TWICE_AT_ONCE: f64 = 0.1;
const SENT_AGAIN: f64 = 0.05;
const CONTRADICTED: f64 = 0.02;
const SPIED_ON: f64 = 0.02;
const GIVEN_UP_IN_AN_OUTAGE: f64 = 0.2;

/// One of the skills that the load calls.
#[derive(Clone)]
pub(crate) struct Order {
    pub skill: String,
    /// `None` for the drill's own skills, which return the number that they are given.
    pub arguments: Option<String>,
    pub weight: u32,
    pub is_irreversible: bool,
    /// Whether its tickets are for a person to look into, and not for the drill to close.
    pub has_real_effects: bool,
}

pub(crate) struct Load {
    pub fleet: Fleet,
    pub log: Log,
    pub orders: Vec<Order>,
    seed: u64,
    /// Keeps the ids of two drills apart.
    run: String,
}

impl Load {
    pub fn new(fleet: Fleet, orders: Vec<Order>, seed: u64) -> Arc<Self> {
        let run = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
        Arc::new(Self { fleet, log: Log::new(), orders, seed, run })
    }

    /// Calls that have started go on when this is dropped.
    pub async fn keep_up(self: Arc<Self>, per_second: f64, concurrency: usize) {
        let (places, mut random) =
            (Arc::new(Semaphore::new(concurrency)), fastrand::Rng::with_seed(self.seed));
        let lots: Vec<&Order> =
            self.orders.iter().flat_map(|order| vec![order; order.weight as usize]).collect();
        let mut pace = interval(Duration::from_secs_f64(1.0 / per_second));
        pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
        while let (Ok(place), Some(order)) = (places.clone().acquire_owned().await, random.choice(&lots)) {
            pace.tick().await;
            let call = self.clone().call((*order).clone(), random.fork());
            tokio::spawn(async move { (call.await, place).0 });
        }
    }

    /// At this rate, however many are refused or waiting.
    pub async fn flood(self: Arc<Self>, order: Order, per_second: f64) {
        let (mut pace, mut random) =
            (interval(Duration::from_secs_f64(1.0 / per_second)), fastrand::Rng::with_seed(self.seed));
        loop {
            pace.tick().await;
            tokio::spawn(self.clone().call(order.clone(), random.fork()));
        }
    }

    pub fn request(&self, order: &Order, number: usize) -> v1::InvokeRequest {
        v1::InvokeRequest {
            target: Some(Target::Skill(order.skill.clone())),
            request_id: format!("drill-{}-{number}", self.run),
            arguments_json: order.arguments.clone().unwrap_or_else(|| format!(r#"{{"n":{number}}}"#)),
            wait: Some(WAIT),
            ..Default::default()
        }
    }

    pub async fn call(self: Arc<Self>, order: Order, mut random: fastrand::Rng) -> usize {
        let number = self.log.open(|number| {
            let request = self.request(&order, number);
            Call {
                expected: order.arguments.is_none().then(|| Digest::of(request.arguments_json.as_bytes())),
                request_id: request.request_id,
                skill: order.skill.clone(),
                is_irreversible: order.is_irreversible,
                status: Status::Failed,
                ..Call::default()
            }
        });
        let (request, router) = (self.request(&order, number), random.usize(..1000));
        let [twice, again, contradicted, spied_on, gives_up] =
            [SENT_TWICE_AT_ONCE, SENT_AGAIN, CONTRADICTED, SPIED_ON, GIVEN_UP_IN_AN_OUTAGE]
                .map(|share| random.f64() < share);
        let twin = async {
            if twice { self.see_through(number, &request, router + 1, gives_up).await } else { None }
        };
        let (result, _) = tokio::join!(self.see_through(number, &request, router, gives_up), twin);
        self.log.close(number);
        let Some(result) = result else { return number };

        let other_router = || self.fleet.router(router + 1);
        if again {
            match fleet::invoke(other_router(), request.clone()).await {
                Ok(replayed) => drop(self.log.note(number, replayed.get_ref())),
                Err(status) if code(&status) == CONFLICT => self.log.refuse(number, CONFLICT),
                Err(_) => {}
            }
        }
        if contradicted {
            // The same skill in other words is another request.
            let target = Some(Target::Skill(format!("{} ", order.skill)));
            let was_taken =
                fleet::invoke(other_router(), v1::InvokeRequest { target, ..request }).await.is_ok();
            self.log.change(number, |call| call.took_a_conflict = was_taken);
        }
        if let Some(stranger) = self.fleet.stranger.clone().filter(|_| spied_on) {
            let was_shown = fleet::get(stranger, Id::InvocationId(result.invocation_id)).await.is_ok();
            self.log.change(number, |call| call.shown_to_a_stranger = was_shown);
        }
        number
    }

    /// Once the call is accepted it is only read, so it gets no help from its caller.
    async fn see_through(
        &self,
        number: usize,
        request: &v1::InvokeRequest,
        router: usize,
        gives_up: bool,
    ) -> Option<Seen> {
        let (mut router, mut is_accepted, give_up) = (router, false, Instant::now() + self.fleet.patience);
        while Instant::now() < give_up {
            let answer = match is_accepted {
                true => fleet::wait(self.fleet.router(router), &request.request_id).await,
                false => fleet::invoke(self.fleet.router(router), request.clone()).await,
            };
            match answer.map(Response::into_inner) {
                Ok(call) if call.state() == v1::State::Rejected => {
                    self.log.refuse(number, &call.problem.unwrap_or_default().code);
                    return None;
                }
                Ok(call) => {
                    is_accepted = true;
                    if let Some(settled) = Some(self.log.note(number, &call)).filter(Seen::is_settled) {
                        return Some(settled);
                    }
                }
                Err(status) if matches!(&*code(&status), "OVERLOADED" | "RATE_LIMITED" | CONFLICT) => {
                    self.log.refuse(number, &code(&status));
                    return None;
                }
                Err(_) => {
                    self.log.change(number, |call| {
                        call.status = if call.answers.is_empty() { Status::Unknown } else { Status::Ok }
                    });
                    if gives_up && !is_accepted {
                        return None;
                    }
                    router += 1;
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
        None
    }
}
