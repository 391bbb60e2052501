//! Why the text of some arguments could not be parsed.

use crate::text::clip;

pub(super) enum ParseError {
    NotJson(String),
    /// Some backslashes are not valid escapes, so the others may not be meant as escapes either.
    Backslashes,
    RepeatedKey(String),
}

impl ParseError {
    pub fn message_and_fix(&self) -> (String, &'static str) {
        match self {
            Self::NotJson(why) => (
                format!("The arguments are not JSON: {why}."),
                "Send one JSON object, such as {\"name\": \"value\"}.",
            ),
            Self::Backslashes => (
                "The arguments are not JSON, and their backslashes may or may not be meant as escapes."
                    .into(),
                "Send JSON, with each backslash that belongs to the text doubled, as in \"C:\\\\new\".",
            ),
            Self::RepeatedKey(key) => (
                format!("The arguments give `{}` more than once.", clip(key, 80)),
                "Give each name once. For several values, send a list or make several calls.",
            ),
        }
    }
}
