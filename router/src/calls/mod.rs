//! The call service: it accepts calls, and sees each through to its one result.
//!
//! Every API, and every command that runs skills with no server, goes through [`Calls`]. The service owns the policy:
//! who may read a call, load shedding, waiting and limits. A handler only translates.

mod accept;
mod admission;
mod control;
mod fast_path;
mod faults;
mod options;
mod published;
mod request;
mod request_ids;
mod resolution;
mod restore;
mod service;
mod single_flight;
mod source;
mod standalone;
mod sweeper;
#[cfg(test)]
mod tests;
mod tickets;
mod webhook;

pub use control::OutputPage;
pub(crate) use faults::{FaultRequest, Faults};
pub use options::{CallOptions, FastPathLimits};
pub(crate) use published::PublishedSkills;
pub use request::{CallRequest, CallTarget, Invoked, Rejection, RequestId, Wait};
pub(crate) use resolution::TicketAction;
pub use restore::mark_restored;
pub use service::Calls;
pub(crate) use service::call_not_found;
pub use source::{Choice, SkillSource};
pub(crate) use tickets::{TicketDetails, TicketRef, Tickets, WaitingFor};
pub use webhook::Webhook;
