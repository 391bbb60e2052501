//! A router: serves the APIs, accepts calls, and sweeps up after processes that died.
//! It keeps only caches, so any number can run side by side.
//!
//! The policy is in four services, `calls`, `registry`, `routing` and `reports`, and in `access`. The handlers in `api`
//! only translate.

mod access;
mod api;
mod calls;
mod load_shedder;
mod paging;
mod problems;
mod registry;
mod reports;
mod router;
mod routing;
mod settings;

pub use access::{ANONYMOUS, Access, Caller, Tls, new_token, with_token};
pub use api::{AllowedHosts, Mount, ServerOptions, messages, serve};
pub use calls::{
    AlreadyDone, CallOptions, CallRequest, CallTarget, Calls, Choice, Decision, FastPathLimits, FileContent,
    FileLimits, Invoked, OutputPage, OutputQuery, Rejection, RequestId, SkillSource, Upload, Wait, Webhook,
    mark_restored,
};
pub use registry::{LinkedSkill, Registry, ResourcePage, Submission};
pub use router::{Options, Router};
pub use routing::candidate_limit;
pub use settings::SettingsService;
pub use skillet_registry::{GateResult, internal_skill, safeguards::Safeguards, unknown_skill};
