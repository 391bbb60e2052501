//! Black-box tests: the `skillet` binary, `nats-server`, real components and the real model, all on loopback.

#![allow(clippy::unwrap_used)]

mod api;
mod bundled;
mod cli;
mod dev;
mod idempotency;
mod lifecycle;
mod recovery;
mod registry;
mod routing;
mod sandbox;
mod support;
