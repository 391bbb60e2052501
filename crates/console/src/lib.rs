//! The web console: HTML pages made from the responses of the `skillet.v1` API. Every request is made with the
//! visitor's credentials, so the console has no rights and no rules of its own.

mod chart;
mod console;
mod layout;
mod pages;
mod routes;
mod security;
mod stats;
mod visitor;
mod widgets;

pub use console::Console;
