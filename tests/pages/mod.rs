//! The pages of the docs whose commands are run, and compared with the output that the pages show.

mod reader;
mod refunds;
mod tutorial;
