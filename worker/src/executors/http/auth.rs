//! Turns a step's `auth` into the headers and query parameters that hold its secrets.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use skillet_egress::RunContext;
use skillet_skill::{Failure, Name, Redactor, SecretName, UserToken, manifest::Auth};

use crate::executors::host::StepContext;

const AUTHORIZATION: &str = "authorization";

/// This type has no `Debug` implementation, because it holds secrets.
#[derive(Default)]
pub(super) struct Credentials {
    pub headers: Vec<(String, String)>,
    pub query: Vec<(String, String)>,
    /// The token that OAuth gave, which can be renewed.
    access_token: Option<Arc<str>>,
    /// The end user's token, with the name of its credential.
    pub user_token: Option<(Name, UserToken)>,
    /// The name and value of each secret that is sent although the operator did not grant it in that form.
    derived: Vec<(String, String)>,
}

impl Credentials {
    /// A way whose secret is optional and not granted is left out. `refused` is a token to replace.
    pub async fn gather(
        ways: &[Auth],
        step: &StepContext<'_>,
        run: &RunContext<'_>,
        refused: Option<&str>,
    ) -> Result<Self, Failure> {
        let egress = &step.attempt.capabilities.sandbox.egress;
        let granted = |name| egress.secret(run, name);
        let mut all = Self::default();
        for way in ways {
            match way {
                Auth::Bearer(secret) => granted(secret).into_iter().for_each(|token| all.add_bearer(token)),
                Auth::Basic(secret) => {
                    granted(secret).into_iter().for_each(|login| all.add_basic(secret, login))
                }
                Auth::Header { name, secret } => {
                    all.headers.extend(granted(secret).map(|key| (name.clone(), key.into())))
                }
                Auth::Query { name, secret } => {
                    all.query.extend(granted(secret).map(|key| (name.clone(), key.into())))
                }
                Auth::OAuth2(client) => {
                    let Some(token) = egress.access_token(run, client, refused).await? else { continue };
                    all.add_bearer(&token);
                    let tokens = refused.into_iter().chain([&*token]);
                    all.derived.extend(tokens.map(|token| ("access token".into(), token.into())));
                    all.access_token = Some(token);
                }
                Auth::Credential(name) => {
                    let token = step.credential(name)?;
                    all.add_bearer(token.expose());
                    let tokens = refused.into_iter().chain([token.expose()]);
                    all.derived.extend(tokens.map(|token| (name.to_string(), token.into())));
                    all.user_token = Some((name.clone(), token));
                }
            }
        }
        Ok(all)
    }

    /// The token that was sent, if it can be replaced after a server has refused it.
    pub async fn replaceable(&self, step: &StepContext<'_>) -> Option<Arc<str>> {
        match &self.user_token {
            Some((name, sent)) => step.has_a_newer_token(name, sent).await.then(|| sent.expose().into()),
            None => self.access_token.clone(),
        }
    }

    /// Servers repeat what they were sent, above all in their errors.
    pub fn redactor(&self, step: &StepContext, run: &RunContext) -> Redactor {
        let granted = step.attempt.capabilities.sandbox.egress.secrets(run);
        let derived = self.derived.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let users = step.credentials();
        let is_sent = |token: &UserToken| self.user_token.as_ref().is_some_and(|(_, sent)| sent == token);
        let others = users.iter().filter(|(_, token)| !is_sent(token));
        let others = others.map(|(name, token)| (name.as_str(), token.expose()));
        Redactor::new(granted.map(|(name, value)| (name.as_str(), value)).chain(derived).chain(others))
    }

    fn add_bearer(&mut self, token: &str) {
        self.headers.push((AUTHORIZATION.into(), format!("Bearer {token}")));
    }

    fn add_basic(&mut self, name: &SecretName, login: &str) {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let encoded = STANDARD.encode(format!("{user}:{password}"));
        self.headers.push((AUTHORIZATION.into(), format!("Basic {encoded}")));
        // Some APIs take their key as the user, with no password or a token one such as `X`. Any other user is an
        // account's name, which responses are full of.
        let user_is_the_key = user.len() >= 2 * password.len();
        let hidden = [password, &encoded].into_iter().chain(user_is_the_key.then_some(user));
        self.derived.extend(hidden.map(|value| (name.as_str().into(), value.into())));
    }
}
