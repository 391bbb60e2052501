//! The state that all runs in a process share: the operator's grants, the connection pools and the access tokens.

use std::sync::Arc;

use skillet_skill::{Effects, Failure, Grant, Redactor, SecretName, manifest::ClientCredentials};

use crate::{
    Connector, Grants, RunContext, Session,
    client::Client,
    oauth::{TokenRequest, Tokens},
    request_log::RequestRecorder,
};

const MOCK_TOKEN: &str = "token-for-a-test";

pub struct Egress {
    grants: Grants,
    client: Arc<Client>,
    tokens: Tokens,
}

impl Egress {
    /// Fails if a secret has a value that could not be redacted.
    pub fn new(grants: Grants) -> Result<Self, String> {
        grants.secrets.iter().try_for_each(|(name, value)| Redactor::check(name, value))?;
        Ok(Self { client: Client::new(&grants.networks).into(), tokens: Tokens::new(), grants })
    }

    /// Opens the session for one run. The run's time limit counts from now.
    pub fn session(&self, run: &RunContext) -> Arc<Session> {
        let recorder = |log| RequestRecorder { log, step: run.step.into(), redactor: self.redactor(run) };
        Session::new(self.client.clone(), self.grants(run), run, run.request_log.clone().map(recorder)).into()
    }

    pub fn connector(&self) -> Connector {
        Connector(self.client.clone())
    }

    /// Returns the operator's grants, or a test case's own. A run may use only those that its manifest asks for.
    pub fn grants<'a>(&'a self, run: &'a RunContext) -> &'a Grants {
        run.mocks.map_or(&self.grants, |mocks| &mocks.grants)
    }

    /// Returns the secrets that the run's manifest asks for and that are granted.
    pub fn secrets<'a>(&'a self, run: &'a RunContext) -> impl Iterator<Item = (&'a SecretName, &'a str)> {
        run.needs.iter().filter_map(|need| match need {
            Grant::Secret(name) => Some((name, self.grants(run).secrets.get(name)?.as_str())),
            _ => None,
        })
    }

    /// Returns the redactor through which the run's output, logs and problems must pass.
    pub fn redactor(&self, run: &RunContext) -> Redactor {
        Redactor::new(self.secrets(run).map(|(name, value)| (name.as_str(), value)))
    }

    /// Returns a granted secret's value, without the white space that a file or a variable may leave around it.
    pub fn secret<'a>(&'a self, run: &'a RunContext, name: &SecretName) -> Option<&'a str> {
        self.secrets(run).find(|(granted, _)| *granted == name).map(|(_, value)| value.trim())
    }

    /// Returns an OAuth client's access token, or `None` if its secrets are optional and not granted. `refused` is a
    /// token that the API has just refused. A test case gets a fixed token, and so need not script the request.
    pub async fn access_token(
        &self,
        run: &RunContext<'_>,
        client: &ClientCredentials,
        refused: Option<&str>,
    ) -> Result<Option<Arc<str>>, Failure> {
        let login = self.secret(run, &client.client_id).zip(self.secret(run, &client.client_secret));
        let Some((id, secret)) = login else { return Ok(None) };
        if run.mocks.is_some() {
            return Ok(Some(MOCK_TOKEN.into()));
        }
        // Asking for a token changes nothing. It has its own session, so that any skill may POST it, and so that its
        // failure puts nothing in doubt. Other callers share the answer, so no injected fault may reach it.
        let session = || {
            let own = RunContext {
                effects: Effects::Idempotent,
                outage: None,
                lease: None,
                write_log: None,
                other_keys: None,
                request_log: None,
                ..*run
            };
            (self.session(&own), self.redactor(run))
        };
        self.tokens.get(TokenRequest::new(client, id, secret), refused, session).await.map(Some)
    }
}
