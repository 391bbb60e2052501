//! The flag `--subject`, with which a command acts for an end user.

use clap::Args;
use skillet_client::Client;
use skillet_skill::subject;

#[derive(Args)]
pub struct SubjectFlag {
    /// Act for this end user, and never as staff. A call with a subject is hidden from every other
    #[arg(long, value_name = "ID", value_parser = parse)]
    pub subject: Option<String>,
}

impl SubjectFlag {
    pub fn bind(&self, client: Client) -> Client {
        self.subject.as_deref().into_iter().fold(client, Client::with_subject)
    }
}

pub fn parse(text: &str) -> Result<String, String> {
    subject::check(text)
        .map(|()| text.into())
        .map_err(|problem| format!("{} Give the end user's id.", problem.message))
}
