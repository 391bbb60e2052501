//! Keeps a query from starting a skill that the request does not clearly ask for. This is the last step of routing.

pub(crate) mod action;
pub(crate) mod check;
pub(crate) mod effects;
mod leftovers;
mod light_verbs;
mod naming;
pub(crate) mod request;
#[cfg(test)]
mod tests;
mod timing;
mod wording;
