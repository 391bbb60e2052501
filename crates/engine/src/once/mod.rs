//! Business keys, the manifest's `once`: of all the calls with one key, only one does the work.
//!
//! Each key has a record of its own, which names the call that holds it and changes only by compare-and-set.
//!
//! 1. A router *reserves* the key before it stores the call, so that a second call is rejected and stores nothing.
//! 2. A worker *starts* the key before the skill runs, in every attempt. Safety rests on this write alone.
//! 3. While the call's record exists, that record says whether the key is still held. So a key is free the moment
//!    that its holder ends having done nothing.
//! 4. The sweeper *settles* the key once the call has ended, because the key outlives the call's record.

mod holder;
mod record;
#[cfg(test)]
mod tests;

pub use record::{KEY_FORMAT, KeyRecord, KeyRelease, NotReleased, Taking};
