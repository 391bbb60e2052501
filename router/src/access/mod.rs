//! Authentication and authorisation: who a request is from, and what that caller may do.
//!
//! Every API identifies the caller with an [`Authenticator`], and then asks [`Operation::admit`]. Which skills the
//! caller can see is decided by `Catalogue::allows`, from the caller's [`SkillScope`].

mod authenticator;
mod caller;
mod edit;
mod file;
mod operation;
mod reloading;
mod tls;

pub(crate) use authenticator::Authenticator;
pub use authenticator::{Access, new_token};
pub(crate) use caller::SYSTEM_CALLER;
pub use caller::{ANONYMOUS, Caller, Role, SkillScope};
pub use edit::with_token;
#[cfg(test)]
pub(crate) use file::test_caller;
pub(crate) use operation::{Denial, Operation};
pub use tls::Tls;
