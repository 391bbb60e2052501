//! A skill's test cases, in `cases.yaml`: each has a call, its fixtures and mocks, and the expected result.
//!
//! The file is not part of the package, so a case can be added without a new version.

mod append;
mod case;
mod expect;
mod read;

pub use append::append;
pub use case::{Case, Given, HttpMock, McpAnswer, McpMock, MockResponse, NetworkError, Tier, Uploads};
pub use expect::{Assertions, Expect, Observed};
pub use read::{load, parse, source};

pub use crate::file_names::CASES_FILE;
