//! Black-box tests: the `skillet` binary, `nats-server`, real components and the real model, all on loopback.

#![allow(clippy::unwrap_used)]

mod api;
mod authoring;
mod bundled;
mod calendar;
mod cases;
mod cli;
mod confirmation;
mod data_diff;
mod databases;
mod decisions;
mod dev;
mod effects;
mod eval;
mod files;
mod gates;
mod http;
mod idempotency;
mod index;
mod ladder;
mod lifecycle;
mod llm;
mod ranking;
mod recovery;
mod registry;
mod releases;
mod routing;
mod sandbox;
mod steps;
mod support;
mod tickets;
mod upkeep;
mod weather;
