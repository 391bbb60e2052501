//! `cases.yaml`: calls to a skill, the world that each runs in, and what it must give.
//!
//! The file is no part of the package, so a case can be added without a new version.

mod append;
mod judge;
mod read;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

pub use append::append;
use bytes::Bytes;
use jiff::Timestamp;
pub use judge::{Assertions, Observed};
pub use read::parse;
use serde_json::Value;
use url::Url;

use crate::{Code, Fault, Faults, Name, SecretName, State, limits, package::read_file};

pub const CASES_FILE: &str = "cases.yaml";

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub tier: Tier,
    /// As a caller would send them.
    pub arguments: String,
    /// Runs with the grants on the command line, and nothing scripted.
    pub real: bool,
    pub own: Given,
    /// What the file gives to every case.
    shared: Arc<Given>,
    pub expect: Expect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Happy,
    Edge,
    Failure,
    /// Derived, and never written.
    Hostile,
}

/// What stands in for the world outside the sandbox.
#[derive(Clone, Debug, Default)]
pub struct Given {
    /// The first that matches a request, and is not used up, answers it.
    pub http: Vec<Reply>,
    /// By volume, and path inside it.
    pub files: BTreeMap<(Name, String), String>,
    /// The statements that fill each, in SQLite.
    pub databases: BTreeMap<Name, Vec<String>>,
    pub secrets: BTreeMap<SecretName, String>,
    /// The answer of each `llm` step, by its name.
    pub llm: BTreeMap<String, Value>,
    pub now: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub url: Url,
    pub method: Option<String>,
    pub times: Option<u32>,
    pub delay: Duration,
    pub answer: Result<Response, Outage>,
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub body: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    Timeout,
    Refused,
    Reset,
}

#[derive(Clone, Debug, Default)]
pub struct Expect {
    pub state: Option<State>,
    pub output: Option<Value>,
    pub tolerance: f64,
    pub summary: Option<String>,
    pub problem: Option<Code>,
    pub message: Option<String>,
    pub that: Vec<String>,
}

/// The file in a skill's folder, if it has one.
pub fn source(folder: &Path) -> Result<Option<Bytes>, Faults> {
    let misnamed =
        ["cases.yml", "Cases.yaml", "cases.yaml.txt"].into_iter().find(|name| folder.join(name).exists());
    let read = match misnamed {
        _ if folder.join(CASES_FILE).exists() => {
            read_file(folder, CASES_FILE, limits::MANIFEST_BYTES, "").map(Some)
        }
        Some(name) => Err(Fault::in_file(name, "would not be run", format!("Rename it to {CASES_FILE}."))),
        None => Ok(None),
    };
    read.map_err(|fault| Faults::from(fault).under(folder))
}

pub fn load(folder: &Path) -> Result<Vec<Case>, Faults> {
    source(folder)?.map_or(Ok(Vec::new()), |source| parse(&source).map_err(|faults| faults.under(folder)))
}

impl Case {
    /// A case that is made and not read.
    pub fn plain(name: &str, tier: Tier, arguments: &Value) -> Self {
        let (own, shared, expect) = Default::default();
        Self { name: name.into(), tier, arguments: arguments.to_string(), real: false, own, shared, expect }
    }

    /// Its own, before what every case has.
    pub fn given(&self) -> Given {
        let (own, mut all) = (self.own.clone(), Given::clone(&self.shared));
        all.http.splice(..0, own.http);
        all.files.extend(own.files);
        all.databases.extend(own.databases);
        all.secrets.extend(own.secrets);
        all.llm.extend(own.llm);
        Given { now: own.now.or(all.now), ..all }
    }
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Happy, Self::Edge, Self::Failure, Self::Hostile];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Happy => "happy",
            Self::Edge => "edge",
            Self::Failure => "failure",
            Self::Hostile => "hostile",
        }
    }
}

impl Reply {
    /// A URL that ends in `*` stands for every path that starts so. The request may have more parameters.
    pub fn matches(&self, method: &str, url: &Url) -> bool {
        let path = self.url.path();
        self.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method))
            && self.url.origin() == url.origin()
            && path.strip_suffix('*').map_or(path == url.path(), |start| url.path().starts_with(start))
            && self.url.query_pairs().all(|wanted| url.query_pairs().any(|sent| sent == wanted))
    }

    pub fn is_a_fault(&self) -> bool {
        self.answer
            .as_ref()
            .map_or(true, |response| response.status >= 500 || matches!(response.status, 408 | 429))
    }
}
