//! Black-box tests: the `skillet` binary, `nats-server`, real components and the real model, all on loopback.

#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod authoring;
mod bundled;
mod calendar;
mod cases;
mod cli;
mod confirmation;
mod data_diff;
mod databases;
mod dead_letters;
mod decisions;
mod dev;
mod drills;
mod effects;
mod eval;
mod faults;
mod files;
mod gates;
mod http;
mod idempotency;
mod index;
mod instructions;
mod ladder;
mod lifecycle;
mod llm;
mod metrics;
mod models;
mod offers;
mod providers;
mod ranking;
mod recovery;
mod registry;
mod releases;
mod routing;
mod sandbox;
mod steps;
mod support;
mod tickets;
mod tls;
mod traces;
mod upkeep;
mod weather;
mod writes;
