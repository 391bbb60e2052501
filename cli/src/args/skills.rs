//! The flags of the commands that create, check, test and show skills.

use std::path::PathBuf;

use clap::Args;
use skillet_author::starter::Language;
use skillet_skill::Name;

use super::settings::SettingFlags;
use crate::{
    credentials::CredentialFlags,
    files::Cache,
    network::Server,
    parsers::name,
    routing::LlmSettings,
    settings::{CapabilitySettings, SandboxSettings},
    subject::SubjectFlag,
};

#[derive(Args)]
pub struct Folders {
    /// A skill's folder, or a folder of them
    #[arg(value_name = "DIR", default_value = ".")]
    pub folders: Vec<PathBuf>,
}

#[derive(Args)]
pub struct New {
    /// The skill's name, and that of its new folder
    #[arg(value_parser = name)]
    pub name: Name,
    /// The language of the sample code
    #[arg(long, value_enum, ignore_case = true, default_value_t = Language::Rust)]
    pub lang: Language,
    /// The parent of the new folder
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub folders: Folders,
    /// Fail on advice too
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub cache: Cache,
    #[command(flatten)]
    pub sandbox: SandboxSettings,
}

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    pub folders: Folders,
    /// Only the cases with this in their name, each shown with its output
    #[arg(long, value_name = "TEXT")]
    pub case: Option<String>,
    /// Generate no hostile cases
    #[arg(long)]
    pub no_hostile: bool,
    /// Run the cases on the registry's live version too, and compare
    #[arg(long)]
    pub live: bool,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Where the skills that they call are [default: among them, beside them, or in the folders beside their parent]
    #[arg(long, value_name = "DIR")]
    pub skills: Option<PathBuf>,
    #[command(flatten)]
    pub credentials: CredentialFlags,
    #[command(flatten)]
    pub settings: SettingFlags,
    #[command(flatten)]
    pub server: Server,
    #[command(flatten)]
    pub cache: Cache,
    #[command(flatten)]
    pub llm: LlmSettings,
    #[command(flatten)]
    pub capabilities: CapabilitySettings,
}

#[derive(Args)]
pub struct Capture {
    /// An invocation id or a request id
    pub id: String,
    /// The skill's folder, or a folder that holds it
    #[arg(value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    /// The case's name [default: from the request id]
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    #[command(flatten)]
    pub subject: SubjectFlag,
}

#[derive(Args)]
pub struct List {
    /// Only skills of this domain
    #[arg(long)]
    pub domain: Option<String>,
}

#[derive(Args)]
pub struct Show {
    /// NAME, or NAME@VERSION
    pub name: String,
    /// Show the version that this session gets
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
}

#[derive(Args)]
pub struct Types {
    #[arg(long)]
    pub lang: TypeLanguage,
    /// Only skills of this domain
    #[arg(long)]
    pub domain: Option<String>,
    /// Read the skills in this folder, and ask no server
    #[arg(long, value_name = "DIR")]
    pub skills: Option<PathBuf>,
    #[command(flatten)]
    pub server: crate::network::Server,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TypeLanguage {
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "py")]
    Python,
}
