//! Keeps one skill or one caller from using up a worker. Nothing here knows the store.

mod breakers;
mod skills;
mod slots;
#[cfg(test)]
mod tests;
mod threads;

pub use breakers::BreakerOptions;
pub(crate) use breakers::{Circuit, CircuitBreakers};
pub(crate) use skills::{SkillLimiter, SkillPermit};
pub(crate) use slots::{JobSlot, Slots};
pub(crate) use threads::GuestThreads;
