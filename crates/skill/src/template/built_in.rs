//! MiniJinja's unmodified environments, to which Skillet's filters delegate whatever needs no change, and the error
//! that those filters give.

use std::sync::LazyLock;

use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};

pub(super) static BUILT_IN: LazyLock<Environment> = LazyLock::new(|| built_in(UndefinedBehavior::Chainable));
pub(super) static STRICT_BUILT_IN: LazyLock<Environment> =
    LazyLock::new(|| built_in(UndefinedBehavior::Strict));

pub(super) fn built_in(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(undefined);
    // In debug mode, errors would quote the values in scope.
    environment.set_debug(false);
    environment
}

pub(super) fn invalid(why: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}
