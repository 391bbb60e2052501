//! Reads the `mcpServers` JSON that MCP hosts use. No error quotes a value, since any value may be a secret.

mod entry;
mod jsonc;
mod secrets;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use serde_json::Value;
use skillet_skill::{Digest, Name, text::clip};

use crate::server::Server;
use entry::Entry;

/// The definitions in one file. Each is checked when it is asked for.
pub struct Config {
    definitions: Vec<Definition>,
    variable: fn(&str) -> Option<String>,
}

struct Definition {
    written_name: String,
    name: Name,
    keys: Value,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut top: Value = serde_json::from_slice(&jsonc::to_json(text))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        // VS Code's file has `servers`.
        let servers = ["mcpServers", "servers"].into_iter().find_map(|key| top.get_mut(key).map(Value::take));
        let Some(Value::Object(servers)) = servers else {
            return Err(r#"it needs a map of servers: {"mcpServers": {"NAME": {"command": "…"}}}"#.into());
        };
        let enabled =
            servers.into_iter().filter(|(_, keys)| keys["disabled"] != true && keys["enabled"] != false);
        let definitions: Vec<_> = enabled
            .map(|(written_name, keys)| Definition { name: name_of(&written_name), written_name, keys })
            .collect();
        if let Some(second) = definitions.iter().duplicates_by(|it| &it.name).next() {
            return Err(format!("manifests would call two of its servers `{}`; rename one", second.name));
        }
        Ok(Self { definitions, variable: |name| std::env::var(name).ok() })
    }

    /// Every server. One whose transport is not supported is left out with a warning, so that a host's own file works.
    pub fn servers(&self) -> Result<Vec<Server>, String> {
        let mut servers = Vec::new();
        for definition in &self.definitions {
            match entry::unsupported_transport(&definition.keys) {
                Some(why) => tracing::warn!("the MCP server `{}` is left out: {why}", definition.name),
                None => servers.push(self.read(definition).map_err(|why| {
                    format!(r#"{why}. To leave this server out, give it "disabled": true"#)
                })?),
            }
        }
        Ok(servers)
    }

    /// One server, by its name in the file or in manifests.
    pub fn server(&self, name: &str) -> Result<Server, String> {
        let wanted = name_of(name);
        let Some(definition) = self.definitions.iter().find(|definition| definition.name == wanted) else {
            let known = self.definitions.iter().map(|it| clip(&it.written_name, 80)).join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            return Err(format!("it has no enabled server named `{}`; it has {known}", clip(name, 80)));
        };
        self.read(definition)
    }

    fn read(&self, Definition { written_name, name, keys }: &Definition) -> Result<Server, String> {
        Entry::new(keys, self.variable)
            .into_server(name.clone())
            .map_err(|why| format!("in the server `{}`, {why}", clip(written_name, 80)))
    }
}

/// The name by which manifests know a server. A name with letters outside ASCII has no such form, and gets a digest.
fn name_of(written: &str) -> Name {
    Name::fold(written).unwrap_or_else(|| {
        let digest = Digest::of(written.as_bytes()).to_string();
        format!("mcp-{}", &digest[..8]).parse().expect("hex digits make a valid name")
    })
}
