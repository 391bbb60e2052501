//! The words in which the console and the command line show a request that a call has sent.

use crate::v1::{SentRequest, sent_request::Destination};

impl SentRequest {
    pub fn shown_destination(&self) -> String {
        match &self.destination {
            Some(Destination::Http(to)) => format!("{} {}", to.method, to.url),
            Some(Destination::Mcp(to)) => format!("the tool {} of the MCP server {}", to.tool, to.server),
            Some(Destination::Database(to)) => format!("on the database {}, {}", to.name, to.query.trim()),
            None => "a kind of request that this version cannot show".into(),
        }
    }

    /// Each HTTP header as `name: value`, in the order of the names.
    pub fn header_lines(&self) -> Vec<String> {
        let Some(Destination::Http(to)) = &self.destination else { return Vec::new() };
        let mut lines: Vec<String> =
            to.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        lines.sort_unstable();
        lines
    }

    pub fn shown_body(&self) -> String {
        match self.body_is_cut {
            true => format!("{}… (cut; the whole has {} bytes)", self.body, self.body_bytes),
            false => self.body.clone(),
        }
    }

    pub fn shown_result(&self) -> &str {
        if self.result.is_empty() { "none was stored" } else { &self.result }
    }
}
