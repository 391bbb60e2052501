//! Reads one server's keys, and expands `${VAR}` in their values. Keys that only some host knows are ignored.

use std::path::Path;

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{CONTENT_LENGTH, TRANSFER_ENCODING},
};
use serde_json::Value;
use skillet_skill::{Name, text::clip};
use url::Url;

use super::secrets::Secrets;
use crate::server::{Address, Endpoint, Program, Server};

const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

pub(super) struct Entry<'a> {
    keys: &'a Value,
    variable: fn(&str) -> Option<String>,
    secrets: Secrets,
}

/// Says why the entry's `type` cannot be used, if it cannot.
pub(super) fn unsupported_transport(keys: &Value) -> Option<&'static str> {
    let kind = keys["type"].as_str().or(keys["transport"].as_str())?.to_ascii_lowercase();
    matches!(kind.as_str(), "sse" | "ws" | "websocket").then_some(
        r#"only stdio and streamable HTTP are supported; give it "type": "http" and that transport's URL, which often ends in /mcp"#,
    )
}

impl<'a> Entry<'a> {
    pub fn new(keys: &'a Value, variable: fn(&str) -> Option<String>) -> Self {
        Self { keys, variable, secrets: Secrets::default() }
    }

    pub fn into_server(mut self, name: Name) -> Result<Server, String> {
        if let Some(why) = unsupported_transport(self.keys) {
            return Err(why.into());
        }
        let url_key = URL_KEYS.into_iter().find(|key| !self.keys[key].is_null()).unwrap_or("url");
        let address = match (self.optional("command")?, self.optional(url_key)?) {
            (Some(command), None) => Address::Stdio(self.program(command)?),
            (None, Some(url)) => Address::Http(self.endpoint(&url)?),
            (Some(_), Some(_)) => return Err("keep either `command` or `url`".into()),
            (None, None) => return Err("add a `command` or a `url`".into()),
        };
        Ok(Server::new(name, address, self.secrets.found))
    }

    fn program(&mut self, command: String) -> Result<Program, String> {
        let args: Vec<String> = match &self.keys["args"] {
            Value::Null => Vec::new(),
            Value::Array(args) => args.iter().map(|arg| self.text("args", arg)).collect::<Result<_, _>>()?,
            _ => return Err(r#"`args` must be a list, such as ["--port", "80"]"#.into()),
        };
        self.secrets.search_arguments(&args);
        let cwd = self.optional("cwd")?;
        if cwd.as_ref().is_some_and(|cwd| !Path::new(cwd).is_dir()) {
            return Err("`cwd` is not a folder".into());
        }
        Ok(Program { command, args, env: self.map("env")?, cwd })
    }

    fn endpoint(&mut self, url: &str) -> Result<Endpoint, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("`url` must be a whole URL that starts with https:// or http://")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("`url` holds a user or a password; send them in an `Authorization` header".into());
        }
        self.secrets.search_url("url", &url);
        let mut headers = HeaderMap::new();
        for (name, value) in self.map("headers")? {
            let name = HeaderName::try_from(name.trim())
                .map_err(|_| "a key of `headers` is not a header's name; use letters, digits and `-`")?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| format!("the header `{name}` must be one line of text"))?;
            value.set_sensitive(true);
            if name != CONTENT_LENGTH && name != TRANSFER_ENCODING {
                headers.try_insert(name, value).map_err(|_| "there are too many `headers`")?;
            }
        }
        Ok(Endpoint { url, headers })
    }

    fn map(&mut self, key: &str) -> Result<Vec<(String, String)>, String> {
        let written = match &self.keys[key] {
            Value::Null => return Ok(Vec::new()),
            Value::Object(written) => written,
            _ => return Err(format!(r#"`{key}` must be a map, such as {{"NAME": "value"}}"#)),
        };
        let mut map = Vec::new();
        for (name, value) in written.iter().filter(|(_, value)| !value.is_null()) {
            let value = self.text(key, value)?;
            self.secrets.search(name, &value);
            map.push((name.clone(), value));
        }
        Ok(map)
    }

    fn optional(&mut self, key: &str) -> Result<Option<String>, String> {
        match &self.keys[key] {
            Value::Null => Ok(None),
            value => Ok(Some(self.text(key, value)?).filter(|text| !text.trim().is_empty())),
        }
    }

    fn text(&mut self, key: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self.expand(text).map_err(|why| format!("`{key}` {why}")),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("`{key}` has a value that is not text")),
        }
    }

    /// Expands `${VAR}`, `${env:VAR}` and `${VAR:-default}`. Any other text after a `$` stays as it is.
    fn expand(&mut self, mut rest: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, from_name)) = rest.split_once("${") {
            let Some((inside, after)) = from_name.split_once('}') else { break };
            expanded += before;
            expanded += &self.look_up(inside)?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn look_up(&mut self, inside: &str) -> Result<String, String> {
        if inside.starts_with("input:") {
            return Err("asks an editor for input; write ${NAME}, and set that variable".into());
        }
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, or)| (name, Some(or)));
        let name = if name == "userHome" { "HOME" } else { name.trim_start_matches("env:") };
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Ok(format!("${{{inside}}}"));
        }
        if name.starts_with("SKILLET_") {
            return Err("names one of Skillet's own variables, which no server may see".into());
        }
        let value = (self.variable)(name).filter(|value| !value.is_empty() || default.is_none());
        let value = value.or(default.map(Into::into));
        let value = value.ok_or_else(|| format!("needs the variable {} to be set", clip(name, 80)))?;
        self.secrets.search(name, &value);
        Ok(value)
    }
}
