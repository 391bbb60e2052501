//! Makes a Rust function a skill.
//!
//! ```ignore
//! fn greet(arguments: Arguments, _: &Context) -> Result<Greeting, Failure> { … }
//! skillet_sdk::skill!(greet);
//! ```

pub mod http;

use serde::{Serialize, de::DeserializeOwned};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({ path: "../wit", world: "skill", pub_export_macro: true });
}

pub use bindings::exports::skillet::skill::handler::{Context, Failure, FailureKind};

impl Failure {
    /// Creates a failure. `kind` decides the problem's code, unless [`Failure::with_code`] sets one.
    pub fn new(kind: FailureKind, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind, code: String::new(), message: message.into(), fix: fix.into() }
    }

    pub fn invalid_input(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(FailureKind::InvalidInput, message, fix)
    }

    pub fn needs_input(question: impl Into<String>) -> Self {
        Self::new(FailureKind::NeedsInput, question, "")
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient, message, "")
    }

    pub fn permanent(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(FailureKind::Permanent, message, fix)
    }

    pub fn with_code(self, code: impl Into<String>) -> Self {
        Self { code: code.into(), ..self }
    }
}

/// Exports a `fn(impl Deserialize, &Context) -> Result<impl Serialize, Failure>` as the skill.
#[macro_export]
macro_rules! skill {
    ($function:path) => {
        struct SkilletSkill;

        impl $crate::bindings::exports::skillet::skill::handler::Guest for SkilletSkill {
            fn run(arguments: String, context: $crate::Context) -> Result<String, $crate::Failure> {
                $crate::call($function, &arguments, &context)
            }
        }

        $crate::bindings::export!(SkilletSkill with_types_in $crate::bindings);
    };
}

#[doc(hidden)]
pub fn call<A: DeserializeOwned, O: Serialize>(
    function: fn(A, &Context) -> Result<O, Failure>,
    arguments: &str,
    context: &Context,
) -> Result<String, Failure> {
    let arguments = serde_json::from_str(arguments).map_err(|error| {
        Failure::invalid_input(
            format!("The skill cannot read its arguments: {error}."),
            "Follow the skill's schema.",
        )
    })?;
    serde_json::to_string(&function(arguments, context)?).map_err(|error| {
        Failure::new(
            FailureKind::Permanent,
            format!("The output is not JSON: {error}."),
            "Tell the skill's author.",
        )
    })
}
