//! The settings with which every schema is compiled.

use jsonschema::{Draft, ValidationOptions};

use super::unique;

/// `jsonschema` is built without its retrievers, so a `$ref` can reach neither files nor the network.
pub(crate) fn options<'a>() -> ValidationOptions<'a> {
    jsonschema::options()
        .with_draft(Draft::Draft202012)
        .should_validate_formats(true)
        .with_keyword("uniqueItems", unique::keyword)
}
