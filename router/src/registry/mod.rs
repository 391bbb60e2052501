//! Publishes and releases skills, and resolves their names.

pub(crate) mod canary_watch;
pub(crate) mod catalogue;
pub(crate) mod change;
pub(crate) mod composition;
pub(crate) mod diff;
pub(crate) mod export;
pub(crate) mod gates;
pub(crate) mod golden;
pub(crate) mod publish;
pub(crate) mod release;
pub(crate) mod resources;
pub(crate) mod review;
pub(crate) mod safeguards;
