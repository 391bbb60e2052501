//! The Python and TypeScript clients, each in a process that generates its own load.

use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::work::Work;
use crate::{
    load::Sample,
    peer::Peer,
    setup::{Setup, own_file},
    stack::Stack,
};

pub struct ClientProcess {
    pub name: &'static str,
    peer: Peer,
}

#[derive(Deserialize)]
struct Timed {
    millis: Vec<f64>,
    seconds: f64,
}

impl ClientProcess {
    /// Starts those of the clients that the flags name.
    pub fn start_all(setup: &Setup, stack: &Stack) -> anyhow::Result<Vec<Self>> {
        let programs = [("python", &setup.python, "load.py"), ("typescript", &setup.node, "load.mjs")];
        let given = programs
            .into_iter()
            .filter_map(|(name, program, script)| Some((name, program.as_ref()?, script)));
        let start = |(name, program, script)| {
            let mut command = Command::new(program);
            command.arg(own_file("clients").join::<&str>(script));
            command.env("SKILLET_SERVER", &stack.url).env("SKILLET_TOKEN", &stack.token);
            Ok(Self { name, peer: Peer::start(command)? })
        };
        given.map(start).collect()
    }

    pub async fn closed_loop(
        &mut self,
        work: &Work,
        callers: usize,
        length: Duration,
    ) -> anyhow::Result<Sample> {
        let order = json!({"work": work, "callers": callers, "seconds": length.as_secs_f64()});
        let timed = self.peer.ask(&order.to_string()).await.with_context(|| format!("{} failed", self.name));
        timed.map(|Timed { millis, seconds }| Sample { millis, elapsed: Duration::from_secs_f64(seconds) })
    }
}
