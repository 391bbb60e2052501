//! Black-box tests: the `skillet` binary, `nats-server`, real components and the real model, all on loopback.

#![allow(clippy::unwrap_used)]

mod api;
mod bundled;
mod cli;
mod decisions;
mod dev;
mod eval;
mod idempotency;
mod index;
mod lifecycle;
mod llm;
mod ranking;
mod recovery;
mod registry;
mod routing;
mod sandbox;
mod support;
