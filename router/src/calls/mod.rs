//! The call service: it accepts calls, and sees each through to its one result.
//!
//! Every API, and every command that runs skills with no server, goes through [`Calls`]. The service owns the policy:
//! who may read a call, load shedding, waiting and limits. A handler only translates.

mod accept;
mod admission;
mod approval;
mod bulk;
mod control;
mod credentials;
mod fast_path;
mod faults;
mod file_limits;
mod files;
mod keys;
mod once;
mod output;
mod request;
mod resolution;
mod restore;
mod service;
mod standalone;
mod step_outputs;
mod sweeper;
#[cfg(test)]
mod tests;
mod tickets;
mod webhook;

pub use approval::Decision;
pub(crate) use bulk::AskedResolution;
pub use fast_path::FastPathLimits;
pub(crate) use faults::{FaultRequest, Faults};
pub use file_limits::FileLimits;
pub use files::{FileContent, Upload};
pub use output::{OutputPage, OutputQuery};
pub use request::{
    AlreadyDone, CallRequest, CallTarget, Choice, Invoked, Rejection, RequestId, SkillSource, Wait,
};
pub(crate) use resolution::TicketAction;
pub use restore::mark_restored;
pub(crate) use service::call_not_found;
pub use service::{CallOptions, Calls};
pub(crate) use tickets::{TicketDetails, TicketRef, Tickets, WaitingFor};
pub use webhook::Webhook;
