//! The key `auth` of an `http` step. It names secrets and credentials, and never holds one.

use std::collections::BTreeMap;

use url::Url;

use crate::{
    Grant, Name, Origin, SecretName,
    yaml::{Fields, Parser, cannot_be, header_name, invalid, map_of, one_of, text, words},
};

/// One way in which a request proves who sends it.
#[derive(Debug)]
pub enum Auth {
    Bearer(SecretName),
    /// The secret is `USER:PASSWORD`.
    Basic(SecretName),
    Header {
        name: String,
        secret: SecretName,
    },
    Query {
        name: String,
        secret: SecretName,
    },
    OAuth2(ClientCredentials),
    /// The end user's token, which is sent as a bearer token.
    Credential(Name),
}

/// The client credentials grant of RFC 6749, section 4.4.
#[derive(Debug)]
pub struct ClientCredentials {
    pub token_url: Url,
    pub client_id: SecretName,
    pub client_secret: SecretName,
    /// Whether the id and the secret go in the request's form, and not in its `Authorization` header.
    pub in_body: bool,
    /// The form's other fields, such as `scope`.
    pub params: BTreeMap<String, String>,
}

impl Auth {
    pub(super) fn read(auth: &mut Fields) -> Vec<Self> {
        let mut all = Vec::new();
        all.extend(
            auth.optional("bearer", secret().about("The secret that holds a token.")).map(Self::Bearer),
        );
        let about = "The secret that holds `USER:PASSWORD`.";
        all.extend(auth.optional("basic", secret().about(about)).map(Self::Basic));
        let about = "A token is fetched with OAuth 2.0's client credentials grant.";
        all.extend(auth.section("oauth2", about, ClientCredentials::read).flatten().map(Self::OAuth2));
        all.extend(auth.optional("credential", credential()).map(Self::Credential));
        if all.len() > 1 {
            auth.report("bearer", "only one way can set the `Authorization` header", "Keep one of them.");
        }
        let about = "For each header, the secret that holds its value.";
        let headers = auth.optional("header", map_of(header_name, secret()).about(about));
        all.extend(headers.into_iter().flatten().map(|(name, secret)| Self::Header { name, secret }));
        let about = "For each query parameter, the secret that holds its value.";
        let keys = auth.optional("query", map_of(Ok, secret()).about(about));
        all.extend(keys.into_iter().flatten().map(|(name, secret)| Self::Query { name, secret }));
        all
    }

    pub fn credential(&self) -> Option<&Name> {
        if let Self::Credential(name) = self { Some(name) } else { None }
    }

    pub(super) fn needs(&self) -> Vec<Grant> {
        match self {
            Self::Bearer(secret)
            | Self::Basic(secret)
            | Self::Header { secret, .. }
            | Self::Query { secret, .. } => vec![Grant::Secret(secret.clone())],
            Self::OAuth2(client) => vec![
                Grant::Http(Origin::of(&client.token_url)),
                Grant::Secret(client.client_id.clone()),
                Grant::Secret(client.client_secret.clone()),
            ],
            Self::Credential(_) => Vec::new(),
        }
    }
}

impl ClientCredentials {
    fn read(oauth: &mut Fields) -> Option<Self> {
        let sample = "https://login.example.com/oauth/token";
        let url = text().and_then(move |url| {
            url.parse().or_else(|_| cannot_be(&url, format!("Write a whole URL, such as {sample}.")))
        });
        let token_url = oauth.required("token_url", sample, url.about("The token endpoint."));
        let client_id =
            oauth.required("client_id", "CLIENT_ID", secret().about("The secret that holds the id."));
        let about = "The secret that holds the client's secret.";
        let client_secret = oauth.required("client_secret", "CLIENT_SECRET", secret().about(about));
        let about = "Where the id and the secret are sent. By default in the `Authorization` header.";
        let in_body = oauth.optional("send_in", one_of([("header", false), ("body", true)]).about(about));
        let about = "More fields for the token request, such as `audience`.";
        let mut params = oauth.optional("params", map_of(Ok, text()).about(about)).unwrap_or_default();
        let scopes = oauth.optional("scopes", words().about("The scopes to ask for."));
        params.extend(scopes.filter(|all| !all.is_empty()).map(|all| ("scope".into(), all.join(" "))));
        Some(Self {
            token_url: token_url?,
            client_id: client_id?,
            client_secret: client_secret?,
            in_body: in_body.unwrap_or_default(),
            params,
        })
    }
}

/// The error does not quote the text, since an author may have pasted the secret itself.
fn secret() -> Parser<SecretName> {
    let fix = "Write the name of one of `dependencies.secrets`, such as API_KEY, and not its value.";
    text().and_then(move |name| name.parse().or_else(|_| invalid("is not a secret's name", fix)))
}

/// As with a secret, the error does not quote the text.
pub(super) fn credential() -> Parser<Name> {
    let fix = "Write the name of one of `dependencies.credentials`, such as `user`, and not a token.";
    let name =
        text().and_then(move |name| name.parse().or_else(|_| invalid("is not a credential's name", fix)));
    name.about("The credential whose token, the end user's, is sent as a bearer token.")
}
