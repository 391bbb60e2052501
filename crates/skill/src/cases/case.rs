//! One test case, with its fixtures and mocks.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Map, Value};
use strum::{IntoStaticStr, VariantArray};
use url::Url;

use super::Expect;
use crate::{FileLabel, Name, SecretName, Settings, UserTokens, manifest::McpStep};

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    pub tier: Tier,
    /// The arguments, as the text that a caller would send.
    pub arguments: String,
    /// Whether the case runs with the grants on the command line, and no mocks.
    pub real: bool,
    /// The case's own `given`.
    pub own: Given,
    /// The file's top-level `given`, which applies to every case.
    pub(super) shared: Arc<Given>,
    pub expect: Expect,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Tier {
    #[default]
    Happy,
    Edge,
    Failure,
    /// Cases of this tier are generated, and never written in the file.
    Hostile,
}

/// The fixtures and mocks that replace the world outside the sandbox.
#[derive(Clone, Debug, Default)]
pub struct Given {
    /// The first mock that matches a request, and is not used up, answers it.
    pub http: Vec<HttpMock>,
    /// The same for the calls of `mcp` steps.
    pub mcp: Vec<McpMock>,
    /// The content of each file, by its volume and its path inside the volume.
    pub files: BTreeMap<(Name, String), String>,
    /// The files that are uploaded, by the name of the argument that gets their ids.
    pub uploads: BTreeMap<String, Uploads>,
    /// The SQLite statements that fill each database.
    pub databases: BTreeMap<Name, Vec<String>>,
    pub secrets: BTreeMap<SecretName, String>,
    pub credentials: UserTokens,
    pub subject: Option<String>,
    pub settings: Settings,
    /// The answer of each `llm` step, by the step's name.
    pub llm: BTreeMap<String, Value>,
    pub now: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Uploads {
    pub files: Vec<(FileLabel, Bytes)>,
    /// Whether the argument is a list of ids, and not one id.
    pub is_list: bool,
}

#[derive(Clone, Debug)]
pub struct HttpMock {
    pub url: Url,
    pub method: Option<String>,
    /// How many requests the mock answers, if that is limited.
    pub times: Option<u32>,
    pub delay: Duration,
    pub answer: Result<MockResponse, NetworkError>,
}

#[derive(Clone, Debug, Default)]
pub struct MockResponse {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub body: Bytes,
}

#[derive(Clone, Debug)]
pub struct McpMock {
    pub server: Option<Name>,
    pub tool: String,
    /// A call must have these arguments, and may have more.
    pub arguments: Map<String, Value>,
    /// How many calls the mock answers, if that is limited.
    pub times: Option<u32>,
    pub answer: McpAnswer,
}

#[derive(Clone, Debug)]
pub enum McpAnswer {
    /// The step's output.
    Result(Value),
    /// The text of a result that has `isError`.
    ToolError(String),
    Fault(NetworkError),
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum NetworkError {
    Timeout,
    Refused,
    Reset,
}

impl Case {
    /// Makes a case with no fixtures and no expectations.
    pub fn plain(name: &str, tier: Tier, arguments: &Value) -> Self {
        Self { name: name.into(), tier, arguments: arguments.to_string(), ..Self::default() }
    }

    /// Merges the case's own fixtures with the shared ones. The case's own take precedence.
    pub fn given(&self) -> Given {
        let own = self.own.clone();
        let mut all = Given::clone(&self.shared);
        all.http.splice(..0, own.http);
        all.mcp.splice(..0, own.mcp);
        all.files.extend(own.files);
        all.uploads.extend(own.uploads);
        all.databases.extend(own.databases);
        all.secrets.extend(own.secrets);
        all.credentials.extend(own.credentials);
        all.settings.extend(own.settings);
        all.llm.extend(own.llm);
        Given { now: own.now.or(all.now), subject: own.subject.or(all.subject), ..all }
    }
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Happy, Self::Edge, Self::Failure, Self::Hostile];

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl HttpMock {
    /// A URL that ends in `*` matches every path with that prefix. The request may have more query parameters than the
    /// mock.
    pub fn matches(&self, method: &str, url: &Url) -> bool {
        let path = self.url.path();
        self.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method))
            && self.url.origin() == url.origin()
            && path.strip_suffix('*').map_or(path == url.path(), |start| url.path().starts_with(start))
            && self.url.query_pairs().all(|wanted| url.query_pairs().any(|sent| sent == wanted))
    }

    /// Whether the mock simulates a failure of the server or the network.
    pub fn is_a_fault(&self) -> bool {
        let is_an_error = |status| matches!(status, 408 | 429 | 500..);
        self.answer.as_ref().map_or(true, |response| is_an_error(response.status))
    }
}

impl McpMock {
    pub fn matches(&self, step: &McpStep, arguments: &Map<String, Value>) -> bool {
        self.tool == step.tool
            && self.server.as_ref().is_none_or(|server| *server == step.server)
            && self.arguments.iter().all(|(name, wanted)| arguments.get(name) == Some(wanted))
    }
}
