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

impl RouteResponse {
    /// The offered skills, best first. Each has its definition, if the request had `include_skills`.
    pub fn offered_candidates(&self) -> impl Iterator<Item = &Candidate> {
        let known = self.candidates.iter().chain(&self.other_offered);
        self.offered.iter().filter_map(move |name| known.clone().find(|candidate| candidate.name == *name))
    }

    /// The skills to show a model. A `limit` above 0 shortens the offered skills, or fills them up with candidates
    /// that are not ruled out.
    pub fn shown_candidates(&self, limit: u32) -> impl Iterator<Item = &Candidate> {
        let others = self.candidates.iter().filter(|other| {
            !self.offered.contains(&other.name) && other.signals.is_none_or(|signals| signals.penalty < 1.0)
        });
        let count = if limit == 0 { self.offered.len() } else { self.intents.len().max(limit as usize) };
        self.offered_candidates().chain(others).take(count)
    }
}

/// Shows a passage as people read it, such as `example “is it cold?”`.
impl std::fmt::Display for Passage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.kind.replace('_', " "))?;
        if self.text.is_empty() { Ok(()) } else { write!(f, " “{}”", self.text) }
    }
}

impl Expected {
    /// Says where the skill stands, as the rest of a sentence that starts with its name.
    pub fn standing(&self) -> String {
        let offered = if self.offered { "is offered" } else { "is not offered" };
        match self.place {
            0 => format!("is not ranked, and {offered}."),
            place => format!("is in place {place}, and {offered}."),
        }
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
