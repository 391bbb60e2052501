//! Turns an operation's security requirements into a step's `auth` and the secrets that it names.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use heck::ToSnakeCase;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use skillet_skill::{Name, Origin, json, text::clip};
use url::Url;

use super::endpoint::{Endpoint, dereference};

/// A scheme with one of these names says nothing about its secret.
const GENERIC: [&str; 9] =
    ["", "bearer", "basic", "oauth", "oauth2", "jwt", "http", "httpbearer", "httpbasic"];

/// The security schemes of a document.
pub(super) struct Schemes<'a> {
    /// The start of each secret's name.
    stem: String,
    /// Each scheme by its name, with the name of its secret.
    all: IndexMap<&'a str, (&'a Value, String)>,
    /// Some documents define a scheme, and forget to say that it applies.
    is_never_required: bool,
}

/// How one operation is authenticated.
#[derive(Default)]
pub(super) struct Security {
    stem: String,
    pub auth: Map<String, Value>,
    /// What each secret must hold, by its name.
    pub secrets: BTreeMap<String, String>,
    /// The secrets without which the operation can still be called.
    optional: BTreeSet<String>,
    token_origin: Option<Origin>,
    credential: Option<Name>,
}

impl<'a> Schemes<'a> {
    pub fn new(root: &'a Value, slug: &str, endpoints: &[Endpoint]) -> Self {
        let is_allowed = !slug.starts_with(|c: char| c.is_ascii_digit()) && !slug.starts_with("skillet");
        let stem = if is_allowed { slug.to_uppercase() } else { format!("API_{}", slug.to_uppercase()) };
        let defined = root.get("securityDefinitions").unwrap_or(&root["components"]["securitySchemes"]);
        let mut taken = HashSet::new();
        let mut all = IndexMap::new();
        for (index, (name, scheme)) in json::fields(defined).enumerate() {
            let Ok(scheme) = dereference(root, scheme) else { continue };
            let secret = format!("{:.44}", format!("{stem}_{}", secret_words(name, scheme, slug)));
            let secret =
                if taken.insert(secret.clone()) { secret } else { format!("{secret}_{}", index + 1) };
            all.insert(name.as_str(), (scheme, secret));
        }
        let mut places = endpoints.iter().map(|endpoint| endpoint.definition).chain([root]);
        Self { stem, all, is_never_required: places.all(|place| place.get("security").is_none()) }
    }

    /// Takes the first of the operation's alternatives that a step can meet.
    pub fn of(&self, endpoint: &Endpoint, server: &Url, notes: &mut Vec<String>) -> Result<Security, String> {
        let first = self.all.keys().next().filter(|_| self.is_never_required);
        let assumed = first.map(|name| json!([{*name: []}, {}]));
        let listed =
            endpoint.definition.get("security").or(assumed.as_ref()).unwrap_or(&endpoint.root["security"]);
        let (anonymous, ways): (Vec<_>, Vec<_>) =
            json::items(listed).partition(|it| json::fields(it).count() == 0);
        let none = || Security { stem: self.stem.clone(), ..Security::default() };
        let mut refusal = None;
        for way in ways {
            let mut security = none();
            let met = json::fields(way).try_for_each(|(name, scopes)| match self.all.get(name.as_str()) {
                Some((scheme, secret)) => security.add(scheme, secret, scopes, server),
                None => {
                    notes.push(format!(
                        "the security scheme `{}` is not defined, so add `auth`",
                        clip(name, 80)
                    ));
                    Ok(())
                }
            });
            if met.is_ok() {
                security.optional.extend(security.secrets.keys().filter(|_| !anonymous.is_empty()).cloned());
                return Ok(security);
            }
            refusal = refusal.or(met.err());
        }
        refusal.filter(|_| anonymous.is_empty()).map_or_else(|| Ok(none()), Err)
    }
}

impl Security {
    /// Whether a parameter only carries what `auth` already sends.
    pub fn covers(&self, location: &str, name: &str, description: &Value) -> bool {
        let keys = self.auth.get(location).into_iter().flat_map(json::fields);
        let about = description.as_str().unwrap_or_default();
        let about = about[..about.floor_char_boundary(200)].to_lowercase();
        // A parameter named `token` may also be a cursor, or the token that the operation acts on.
        let is_the_token = ["token", "access_token"].contains(&name)
            && ["authentication", "authorization", "auth token"].iter().any(|words| about.contains(words));
        keys.into_iter().any(|(key, _)| key.eq_ignore_ascii_case(name))
            || (location == "header"
                && name.eq_ignore_ascii_case("authorization")
                && self.has_authorization())
            || (location != "path"
                && is_the_token
                && ["bearer", "oauth2"].iter().any(|it| self.auth.contains_key(*it)))
    }

    /// Fills a parameter that holds a credential from a secret, since a model must not be asked for it.
    pub fn add_header(&mut self, name: &str, is_required: bool) {
        let words = name.to_snake_case().to_uppercase();
        let secret = format!("{}_{}", self.stem, words.trim_start_matches("X_"));
        self.optional.extend((!is_required).then(|| secret.clone()));
        self.add_key("header", name, &secret, format!("the whole value of the header {name}"));
    }

    /// Sends the end user's token in place of a bearer secret.
    pub fn act_as_user(&mut self, credential: &Name, notes: &mut Vec<String>) {
        let Some(Value::String(secret)) = self.auth.shift_remove("bearer") else {
            let note = "it takes no user's bearer token, so it uses the worker's secrets for every user";
            return notes.extend((!self.secrets.is_empty()).then(|| note.into()));
        };
        self.secrets.remove(&secret);
        self.optional.remove(&secret);
        self.auth.insert("credential".into(), json!(credential));
        self.credential = Some(credential.clone());
    }

    pub fn dependencies(&self, server: &Origin) -> Value {
        let origins =
            Vec::from_iter([server].into_iter().chain(&self.token_origin).map(Origin::as_str).dedup());
        let mut dependencies = json!({"http": origins});
        let required = Vec::from_iter(self.secrets.keys().filter(|name| !self.optional.contains(*name)));
        if !required.is_empty() {
            dependencies["secrets"] = json!(required);
        }
        if !self.optional.is_empty() {
            dependencies["optional"] = json!({"secrets": self.optional});
        }
        if let Some(credential) = &self.credential {
            dependencies["credentials"] = json!([credential]);
        }
        dependencies
    }

    fn add(&mut self, scheme: &Value, secret: &str, scopes: &Value, server: &Url) -> Result<(), String> {
        let name = scheme["name"].as_str().unwrap_or_default();
        let whole = |header: &str| format!("the whole value of the header {header}");
        match (kind(scheme).as_str(), scheme["in"].as_str()) {
            ("apikey", Some("query")) => {
                self.add_key("query", name, secret, format!("the query parameter {name}"))
            }
            ("apikey", Some("cookie")) => {
                self.add_key("header", "Cookie", secret, format!("{name}=VALUE, a cookie"))
            }
            ("apikey", _) => self.add_key("header", name, secret, whole(name)),
            // Documents often list two schemes together that are meant as alternatives.
            ("basic" | "bearer" | "oauth2" | "openidconnect", _) if self.has_authorization() => {}
            ("basic", _) => self.add_secret("basic", secret, "USER:PASSWORD"),
            ("oauth2", _) if let Some(url) = token_url(scheme, scopes, server) => {
                self.add_client(&url, secret, scopes)
            }
            ("bearer" | "oauth2" | "openidconnect", _) => self.add_secret(
                "bearer",
                secret,
                "a bearer token for all users (to act as each user instead, import with --credential user)",
            ),
            ("token" | "bot" | "key", _) => {
                self.add_key("header", "Authorization", secret, whole("Authorization"))
            }
            (other, _) => return Err(format!("a step cannot authenticate with `{}`", clip(other, 40))),
        }
        Ok(())
    }

    fn add_secret(&mut self, key: &str, secret: &str, holds: &str) {
        self.auth.insert(key.into(), secret.into());
        self.secrets.insert(secret.into(), holds.into());
    }

    fn add_key(&mut self, location: &str, name: &str, secret: &str, holds: String) {
        self.auth.entry(location).or_insert(json!({}))[name] = secret.into();
        self.secrets.insert(secret.into(), holds);
    }

    fn add_client(&mut self, token_url: &Url, secret: &str, scopes: &Value) {
        let stem = secret.trim_end_matches("_TOKEN");
        let (id, secret) = (format!("{stem}_CLIENT_ID"), format!("{stem}_CLIENT_SECRET"));
        let mut client = json!({"token_url": token_url.as_str(), "client_id": id, "client_secret": secret});
        if scopes.get(0).is_some() {
            client["scopes"] = scopes.clone();
        }
        self.auth.insert("oauth2".into(), client);
        self.secrets
            .extend([(id, "the OAuth client's id".into()), (secret, "the OAuth client's secret".into())]);
        self.token_origin = Some(Origin::of(token_url));
    }

    fn has_authorization(&self) -> bool {
        let mut headers = self.auth.get("header").into_iter().flat_map(json::fields);
        ["bearer", "basic", "oauth2"].iter().any(|key| self.auth.contains_key(*key))
            || headers.any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    }
}

/// The scheme's type in lower case, or for the type `http`, the name of its HTTP scheme.
fn kind(scheme: &Value) -> String {
    let key = if scheme["type"] == "http" { "scheme" } else { "type" };
    scheme[key].as_str().unwrap_or_default().to_lowercase()
}

/// The token endpoint, if the scheme has a client credentials flow. Where it has flows for users too, that flow must
/// also offer the scopes.
fn token_url(scheme: &Value, scopes: &Value, server: &Url) -> Option<Url> {
    let flow = if scheme["flow"] == "application" { scheme } else { &scheme["flows"]["clientCredentials"] };
    let is_the_only_flow = json::fields(&scheme["flows"]).count() <= 1;
    let offers_scopes = json::texts(scopes).all(|scope| flow["scopes"].get(scope).is_some());
    server.join(flow["tokenUrl"].as_str().filter(|_| is_the_only_flow || offers_scopes)?).ok()
}

/// The end of a secret's name, such as `API_KEY` for the scheme `ApiKeyAuth`.
fn secret_words(name: &str, scheme: &Value, slug: &str) -> String {
    let snake = name.replace("OAuth", "Oauth").replace(|c: char| !c.is_ascii(), " ").to_snake_case();
    let mut words = Vec::from_iter(snake.split('_').skip_while(|word| slug.split('_').contains(word)));
    words.pop_if(|last| ["auth", "authentication", "scheme"].contains(last));
    match kind(scheme).as_str() {
        _ if !GENERIC.contains(&words.concat().as_str()) => words.join("_").to_uppercase(),
        "basic" => "LOGIN".into(),
        "apikey" => "API_KEY".into(),
        _ => "TOKEN".into(),
    }
}
