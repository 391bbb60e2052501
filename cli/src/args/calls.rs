//! The flags of the commands that make a call or follow one.

use std::{path::PathBuf, time::Duration};

use clap::{ArgGroup, Args};

use super::routes::{Scope, SkillSource};
use super::settings::SettingFlags;
use crate::{
    credentials::CredentialFlags, files::Cache, parsers::duration, routing::LlmSettings,
    settings::CapabilitySettings, subject::SubjectFlag,
};

#[derive(Args)]
pub struct Arguments {
    /// A JSON object; or @FILE or - to read it from a file or stdin
    #[arg(long, value_name = "JSON", default_value = "{}")]
    pub args: String,
    /// Give the argument NAME the text of a file
    #[arg(long, value_name = "NAME=PATH", value_parser = name_and_path)]
    pub file: Vec<(String, PathBuf)>,
    /// Upload a file, and give the argument NAME its id. A folder, or a NAME given again, makes a list
    #[arg(long, value_name = "NAME=PATH", value_parser = name_and_path)]
    pub upload: Vec<(String, PathBuf)>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("target").required(true).args(["name", "query"])))]
#[command(mut_arg("setting", |flag| flag.requires("skills")))]
pub struct Invoke {
    /// NAME, or NAME@VERSION
    #[arg(conflicts_with_all = ["domains", "context"])]
    pub name: Option<String>,
    /// Route this request, and run the skill that clearly fits
    #[arg(long)]
    pub query: Option<String>,
    #[command(flatten)]
    pub subject: SubjectFlag,
    #[command(flatten)]
    pub scope: Scope,
    /// The routing decision that this call follows from
    #[arg(long, value_name = "ID", conflicts_with_all = ["query", "skills"])]
    pub route_id: Option<String>,
    #[command(flatten)]
    pub arguments: Arguments,
    #[command(flatten)]
    pub credentials: CredentialFlags,
    #[command(flatten)]
    pub settings: SettingFlags,
    /// The idempotency key: the same id gives the same result [default: a new one]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[arg(conflicts_with = "skills")]
    pub request_id: Option<String>,
    /// The conversation that this call belongs to
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Confirm the call and each of its steps, if they need confirmation
    #[arg(long, short)]
    pub yes: bool,
    /// Return once the call is accepted
    #[arg(long, conflicts_with_all = ["skills", "timeout"])]
    pub no_wait: bool,
    /// Fail the call if it has no result after this long [default: the router's limit]
    #[arg(long, value_name = "TIME", value_parser = duration, conflicts_with = "skills")]
    pub deadline: Option<Duration>,
    #[command(flatten)]
    pub result: ResultFlags,
    #[command(flatten)]
    pub source: SkillSource,
    #[command(flatten)]
    pub capabilities: CapabilitySettings,
}

#[derive(Args)]
pub struct ResultFlags {
    /// How long to wait for the result. The call continues after that
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    pub timeout: Duration,
    /// Fetch all of an output that came back shortened
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub files: Download,
}

#[derive(Args)]
pub struct Download {
    /// Save the result's files in this folder. No file there is replaced
    #[arg(long, value_name = "DIR")]
    pub download: Option<PathBuf>,
}

#[derive(Args)]
pub struct Get {
    /// An invocation id or a request id
    pub id: String,
    /// Wait for the result
    #[arg(long)]
    pub wait: bool,
    /// Print only what this JSONPath selects from the output, such as 'body.items[*].id'
    #[arg(long, conflicts_with_all = ["full", "download"])]
    pub path: Option<String>,
    /// Skip this many of the selected items, keys or characters
    #[arg(long, value_name = "COUNT", requires = "path")]
    pub offset: Option<u64>,
    #[command(flatten)]
    pub subject: SubjectFlag,
    #[command(flatten)]
    pub result: ResultFlags,
}

#[derive(Args)]
pub struct Confirm {
    /// An invocation id or a request id
    pub id: String,
    /// Which of the call's requests for confirmation to answer. A composite call can have several
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub number: u32,
    /// Why. It is kept with the call
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Return once the call is queued
    #[arg(long, conflicts_with = "timeout")]
    pub no_wait: bool,
    #[command(flatten)]
    pub subject: SubjectFlag,
    #[command(flatten)]
    pub result: ResultFlags,
}

#[derive(Args)]
pub struct Cancel {
    /// An invocation id or a request id
    pub id: String,
    /// Why. It is kept with the call
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub subject: SubjectFlag,
}

#[derive(Args)]
pub struct Run {
    /// The skill's folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    #[command(flatten)]
    pub subject: SubjectFlag,
    #[command(flatten)]
    pub arguments: Arguments,
    #[command(flatten)]
    pub credentials: CredentialFlags,
    #[command(flatten)]
    pub settings: SettingFlags,
    #[command(flatten)]
    pub files: Download,
    /// Where the skills that it calls are [default: beside it, or in the folders beside its parent]
    #[arg(long, value_name = "DIR")]
    pub skills: Option<PathBuf>,
    /// Run it even if it needs confirmation
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub cache: Cache,
    #[command(flatten)]
    pub llm: LlmSettings,
    #[command(flatten)]
    pub capabilities: CapabilitySettings,
}

fn name_and_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) =
        text.split_once('=').ok_or("write the argument's name, `=` and a path, such as text=notes.txt")?;
    Ok((name.into(), path.into()))
}
