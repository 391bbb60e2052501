//! The generated messages, clients and servers of `skillet.v1`, with a few methods added.

#![allow(clippy::large_enum_variant)]

tonic::include_proto!("skillet.v1");

macro_rules! with_labels {
    ($($enum:ident),*) => {$(
        impl $enum {
            /// Returns the name that JSON and people see, such as `needs_input` for `STATE_NEEDS_INPUT`.
            pub fn label(self) -> String {
                let name = self.as_str_name();
                name.split_once('_').map_or(name, |(_, label)| label).to_lowercase()
            }
        }
    )*};
}

with_labels!(State, Decision, Retry);

impl State {
    /// Whether the call waits for a worker or runs on one.
    pub fn is_in_progress(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// Whether the call is in progress or waits for a person.
    pub fn is_unfinished(self) -> bool {
        self.is_in_progress() || matches!(self, Self::NeedsConfirmation | Self::AwaitingHuman)
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} | {} | {}", self.code, self.message, self.fix)
    }
}

/// Shows only the names of the credentials.
impl std::fmt::Debug for InvokeRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = f.debug_struct("InvokeRequest");
        match &self.target {
            Some(invoke_request::Target::Skill(skill)) => shown.field("skill", skill),
            Some(invoke_request::Target::Query(query)) => shown.field("query", query),
            None => &mut shown,
        };
        shown.field("request_id", &self.request_id).field("arguments_json", &self.arguments_json);
        shown.field("credentials", &self.credentials.keys()).finish_non_exhaustive()
    }
}
