//! The flags that grant capabilities to skills. A skill gets only those that its manifest also asks for.

use std::{net::IpAddr, path::Path};

use anyhow::{Context, anyhow, bail};
use clap::Args;
use ipnet::IpNet;
use itertools::Itertools;
use skillet_database::Databases;
use skillet_mcp_client::{Config, Server};
use skillet_sandbox::{Grants, Volume};
use skillet_skill::{Name, Origin, SecretName};

use crate::{files, parsers::name};

#[derive(Args)]
#[command(next_help_heading = "Grants (each can be repeated)")]
pub struct GrantSettings {
    /// Let skills reach an origin, such as https://api.example.com. With ORIGIN=OTHER, its requests go to OTHER
    #[arg(long, env = "SKILLET_ALLOW_HTTP", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    allow_http: Vec<(Origin, Origin)>,
    /// Let the names of granted origins resolve to private addresses in this range, such as 10.0.0.0/8
    #[arg(long, env = "SKILLET_ALLOW_NETWORK", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    allow_network: Vec<IpNet>,
    /// Show skills a folder at /NAME. With :rw, those that have effects can write to it
    #[arg(long, env = "SKILLET_VOLUME", value_name = "NAME=PATH[:rw]", value_delimiter = '\n', value_parser = volume)]
    volume: Vec<(Name, Volume)>,
    /// Give skills the environment variable NAME; with NAME=@FILE, the text of a file under that name
    #[arg(long, env = "SKILLET_SECRET", value_name = "NAME", value_delimiter = ',', hide_env_values = true)]
    secret: Vec<String>,
    /// Let steps query postgres://USER:PASSWORD@HOST/DB or sqlite:PATH. With NAME=@FILE, a file holds the URL
    #[arg(long, env = "SKILLET_DATABASE", value_name = "NAME=URL")]
    #[arg(value_delimiter = '\n', hide_env_values = true)]
    database: Vec<String>,
    /// Let steps call the MCP servers that this file defines, in the `mcpServers` JSON of MCP hosts
    #[arg(long, env = "SKILLET_MCP_CONFIG", value_name = "FILE", value_delimiter = '\n')]
    #[arg(hide_env_values = true)]
    mcp_config: Vec<String>,
}

// Secrets and databases are read here and not by clap, whose errors quote the value.
impl GrantSettings {
    pub fn for_guests(&self) -> anyhow::Result<Grants> {
        once_each("--allow-http", self.allow_http.iter().map(|(origin, _)| origin.as_str()))?;
        once_each("--volume", self.volume.iter().map(|(name, _)| name.as_str()))?;
        Ok(Grants {
            http: self.allow_http.iter().cloned().collect(),
            networks: self.allow_network.clone(),
            volumes: self.volume.iter().cloned().collect(),
            secrets: given(&self.secret).map(secret).collect::<anyhow::Result<_>>()?,
        })
    }

    pub fn databases(&self) -> anyhow::Result<Databases> {
        let mut databases = Databases::default();
        once_each("--database", given(&self.database).filter_map(|flag| Some(flag.split_once('=')?.0)))?;
        for flag in given(&self.database) {
            let named = flag.split_once('=').and_then(|(name, url)| Some((name.parse().ok()?, url)));
            let usage = || format!("write --database as NAME=URL. For the name: {}", Name::RULE);
            let (name, url) = named.with_context(usage)?;
            let url =
                url.strip_prefix('@').map_or_else(|| Ok(url.into()), |path| files::read(path.as_ref()))?;
            databases.add(name, url.trim())?;
        }
        Ok(databases)
    }

    pub fn mcp_servers(&self) -> anyhow::Result<Vec<Server>> {
        let mut servers = Vec::new();
        for path in given(&self.mcp_config) {
            servers.extend(mcp_config(path.as_ref(), Config::servers)?);
        }
        once_each("--mcp-config", servers.iter().map(|server| server.name.as_str()))?;
        Ok(servers)
    }

    /// Returns the environment that gives a child process these grants. Flags would show a database's password to
    /// other users.
    pub fn variables(&self) -> Vec<(String, String)> {
        let origin = |(origin, server): &(Origin, Origin)| format!("{origin}={server}");
        let volume = |(name, Volume { path, writable }): &(Name, Volume)| {
            format!("{name}={}:{}", path.display(), if *writable { "rw" } else { "ro" })
        };
        let all = [
            ("SKILLET_ALLOW_HTTP", self.allow_http.iter().map(origin).join(",")),
            ("SKILLET_ALLOW_NETWORK", self.allow_network.iter().join(",")),
            ("SKILLET_VOLUME", self.volume.iter().map(volume).join("\n")),
            ("SKILLET_SECRET", self.secret.join(",")),
            ("SKILLET_DATABASE", self.database.join("\n")),
            ("SKILLET_MCP_CONFIG", self.mcp_config.join("\n")),
        ];
        all.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.into(), value))
            .collect()
    }
}

/// Reads what `pick` takes from a file of MCP servers.
pub fn mcp_config<T>(path: &Path, pick: impl FnOnce(&Config) -> Result<T, String>) -> anyhow::Result<T> {
    // Some hosts take the JSON itself in this flag, and an error about the missing file would quote its secrets.
    if path.to_string_lossy().starts_with('{') {
        bail!("--mcp-config takes the path of a file; save the JSON in one");
    }
    let picked = Config::parse(&files::read(path)?).and_then(|config| pick(&config));
    picked.map_err(|why| anyhow!("cannot use {}: {why}", path.display()))
}

fn given(flags: &[String]) -> impl Iterator<Item = &str> {
    flags.iter().map(|flag| flag.trim()).filter(|flag| !flag.is_empty())
}

fn once_each<'a>(flag: &str, names: impl Iterator<Item = &'a str>) -> anyhow::Result<()> {
    let Some(name) = names.duplicates().next() else { return Ok(()) };
    bail!("{flag} is given twice for {name}; keep one")
}

fn secret(flag: &str) -> anyhow::Result<(SecretName, String)> {
    let (name, source) = flag.split_once('=').map_or((flag, None), |(name, source)| (name, Some(source)));
    let parsed = name.parse().map_err(|rule| anyhow!("for --secret, {rule}"))?;
    let unset = |_| anyhow!("--secret {name} needs the variable {name} to be set, in UTF-8");
    match source.map(|source| source.strip_prefix('@')) {
        None => Ok((parsed, std::env::var(name).map_err(unset)?)),
        Some(Some(path)) => Ok((parsed, files::read(path.as_ref())?.trim_end_matches(['\r', '\n']).into())),
        Some(None) => bail!(
            "other users can see a flag, so --secret takes no value. Set the variable {name}, or write {name}=@FILE"
        ),
    }
}

fn origin(flag: &str) -> Result<(Origin, Origin), &'static str> {
    let (origin, server) = flag.split_once('=').unwrap_or((flag, flag));
    Ok((origin.parse()?, server.parse()?))
}

pub fn network(flag: &str) -> Result<IpNet, &'static str> {
    let flag = flag.trim();
    let range = flag.parse().or_else(|_| flag.parse::<IpAddr>().map(Into::into));
    range.map_err(|_| "write an address, or a range such as 10.0.0.0/8")
}

fn volume(flag: &str) -> Result<(Name, Volume), String> {
    let (label, place) =
        flag.trim().split_once('=').ok_or("write a name, `=` and a folder, such as docs=./docs")?;
    let path = place.strip_suffix(":rw").or(place.strip_suffix(":ro")).unwrap_or(place);
    // A shell does not expand `~` after `=`.
    let in_home = path.strip_prefix("~/").zip(dirs::home_dir()).map(|(rest, home)| home.join(rest));
    let path = in_home.unwrap_or(path.into());
    let folder = path.canonicalize().ok().filter(|path| path.is_dir());
    let folder = folder.ok_or_else(|| format!("{} is not a folder", path.display()))?;
    Ok((name(label)?, Volume { path: folder, writable: place.ends_with(":rw") }))
}
