//! One module for each page.

mod advice;
pub mod bulk;
pub mod call;
pub mod calls;
mod candidate;
mod evidence;
pub mod file;
pub mod home;
pub mod key;
pub mod playground;
pub mod release;
pub mod sign_in;
pub mod skill;
pub mod skills;
pub mod ticket;
pub mod waiting;
