//! Access tokens from OAuth 2.0's client credentials grant. All runs with the same client share one token, and wait
//! for one request when it has to be renewed.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{
    Request, Response,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::Full;
use moka::{future::Cache, ops::compute::Op};
use serde_json::Value;
use skillet_skill::{
    Code, Digest, Failure, Origin, Problem, Redactor, Retry, manifest::ClientCredentials, text::clip,
};
use tokio::time::Instant;
use url::form_urlencoded::{Serializer, byte_serialize};

use crate::{Session, Timeouts};

const MAX_CLIENTS: u64 = 10_000;
/// The lifetime of a token whose server states none. A server that refuses the token sooner ends it then.
const DEFAULT_LIFETIME: Duration = Duration::from_hours(1);
const MAX_LIFETIME: Duration = Duration::from_hours(24);
/// A token is renewed after this share of its lifetime, so that it does not expire on its way to the server.
const RENEW_AFTER: f64 = 0.9;

pub(crate) struct Tokens(Cache<Digest, Token>);

#[derive(Clone)]
struct Token {
    text: Arc<str>,
    renew_at: Instant,
}

/// The request for one client's token.
pub(crate) struct TokenRequest<'a> {
    client: &'a ClientCredentials,
    form: String,
    authorization: Option<String>,
}

impl Tokens {
    pub fn new() -> Self {
        Self(Cache::builder().max_capacity(MAX_CLIENTS).time_to_live(MAX_LIFETIME).build())
    }

    /// `refused` is a token that the API has just refused. If another run has replaced it already, nothing is fetched.
    pub async fn get(
        &self,
        request: TokenRequest<'_>,
        refused: Option<&str>,
        session: impl FnOnce() -> (Arc<Session>, Redactor),
    ) -> Result<Arc<str>, Failure> {
        let TokenRequest { client, form, authorization } = &request;
        let key = Digest::of(format!("{} {form} {authorization:?}", client.token_url).as_bytes());
        let is_stale = |token: &Token| token.renew_at <= Instant::now() || refused == Some(&token.text);
        match self.0.get(&key).await {
            Some(token) if !is_stale(&token) => return Ok(token.text),
            Some(_) => {
                let remove_if_stale = async |entry: Option<moka::Entry<_, _>>| match entry {
                    Some(entry) if is_stale(entry.value()) => Op::Remove,
                    _ => Op::Nop,
                };
                self.0.entry(key).and_compute_with(|entry| remove_if_stale(entry)).await;
            }
            None => {}
        }
        let fetch = async {
            let (session, redactor) = session();
            request.send(session, &redactor).await
        };
        Ok(self.0.try_get_with(key, Box::pin(fetch)).await.map_err(Arc::unwrap_or_clone)?.text)
    }
}

impl<'a> TokenRequest<'a> {
    pub fn new(client: &'a ClientCredentials, id: &str, secret: &str) -> Self {
        let mut form = Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials").extend_pairs(&client.params);
        if client.in_body {
            form.append_pair("client_id", id).append_pair("client_secret", secret);
        }
        // Section 2.3.1 has both parts form-encoded before they are joined.
        let login = [id, secret].map(|part| byte_serialize(part.as_bytes()).collect::<String>()).join(":");
        let authorization = (!client.in_body).then(|| format!("Basic {}", STANDARD.encode(login)));
        Self { client, form: form.finish(), authorization }
    }

    async fn send(&self, session: Arc<Session>, redactor: &Redactor) -> Result<Token, Failure> {
        let origin = Origin::of(&self.client.token_url);
        let head = Request::post(self.client.token_url.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json")
            // A server that honoured a repeated key would answer with the token that is being replaced.
            .header("idempotency-key", uuid::Uuid::new_v4().to_string());
        let head = self.authorization.iter().fold(head, |head, login| head.header(AUTHORIZATION, login));
        let request = head.body(Full::new(Bytes::from(self.form.clone()))).map_err(Failure::of_template)?;
        let sent_at = Instant::now();
        let reply = session.clone().send(request, Timeouts::default()).await;
        let failed = session.take_activity().upstream_failure;
        let response = match (reply, failed) {
            (_, Some(failed)) => return Err(failed.to_failure("No access token could be fetched")),
            (Err(error), None) => return Err(error.to_failure(redactor)),
            (Ok(response), None) => response,
        };
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let text = answer["access_token"].as_str().filter(|_| response.status().is_success());
        let text = text.ok_or_else(|| refusal(&origin, &response, &answer, redactor))?;
        let seconds = &answer["expires_in"];
        let seconds = seconds.as_u64().or_else(|| seconds.as_str()?.parse().ok());
        let lifetime = seconds.map_or(DEFAULT_LIFETIME, Duration::from_secs).min(MAX_LIFETIME);
        Ok(Token { text: text.into(), renew_at: sent_at + lifetime.mul_f64(RENEW_AFTER) })
    }
}

/// Only the two fields of an OAuth error are quoted, since the rest of the answer could hold a token.
fn refusal(origin: &Origin, response: &Response<Bytes>, answer: &Value, redactor: &Redactor) -> Failure {
    let said = ["error", "error_description"].iter().filter_map(|field| answer[field].as_str());
    let said: String = said.map(|words| format!(": {}", clip(&redactor.text(words), 300))).collect();
    let message = format!("{origin} gave no access token. It answered {}{said}", response.status());
    let fix = "Have an operator check the client's id and secret, and the skill's author `auth.oauth2`. Some servers need `send_in: body`.";
    Failure::permanent(Problem::new(Code::UPSTREAM_DENIED, message, fix, Retry::Never))
}
