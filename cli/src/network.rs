//! Where a command connects or listens, and with what credentials. Each flag can also come from a `SKILLET_*` variable.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use clap::{Args, builder::BoolishValueParser, value_parser};
use skillet_client::{Client, ConnectOptions};
use skillet_console::Console;
use skillet_router::{Access, AllowedHosts, Mount, ServerOptions, Tls};
use skillet_skill::Problem;
use skillet_store::Credentials;
use tokio::net::TcpListener;

use crate::parsers::{address, duration};

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Server {
    /// The router's address
    #[arg(long, env = "SKILLET_SERVER", value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7450", global = true)]
    server: String,
    /// Your token. Other users can see a flag, so prefer the variable
    #[arg(long, env = "SKILLET_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
    /// For https://, trust this certificate authority [default: the system's]
    #[arg(long, env = "SKILLET_CA", value_name = "PEM", global = true)]
    ca: Option<PathBuf>,
    /// Your certificate, for a router that asks for one
    #[arg(long, env = "SKILLET_CLIENT_CERT", value_name = "PEM", requires = "client_key", global = true)]
    client_cert: Option<PathBuf>,
    /// The key of --client-cert
    #[arg(long, env = "SKILLET_CLIENT_KEY", value_name = "PEM", requires = "client_cert", global = true)]
    client_key: Option<PathBuf>,
}

impl Server {
    pub async fn connect(&self) -> Result<Client, Problem> {
        Client::connect(&self.options()).await
    }

    pub fn options(&self) -> ConnectOptions {
        ConnectOptions {
            server: self.server.clone(),
            token: self.token.clone(),
            ca: self.ca.clone(),
            certificate_and_key: self.client_cert.clone().zip(self.client_key.clone()),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "NATS")]
pub struct Nats {
    /// nats-server's address, or a comma-separated list. tls:// requires TLS
    #[arg(long, env = "SKILLET_NATS", value_name = "URL", hide_env_values = true)]
    nats: String,
    /// Replicas of each stream [default for new streams: 3 on a cluster, else 1]
    #[arg(long, env = "SKILLET_REPLICAS", value_name = "N", value_parser = value_parser!(u8).range(1..=5))]
    replicas: Option<u8>,
    /// Store concurrent calls together. Only for one nats-server with `sync_interval: always`
    #[arg(long, env = "SKILLET_GROUP_COMMIT", value_parser = BoolishValueParser::new())]
    group_commit: bool,
    /// Each node's monitoring port, such as http://nats:8222, where a router learns NATS's storage and whether it syncs
    #[arg(long, env = "SKILLET_NATS_MONITOR", value_name = "URL,…")]
    #[arg(value_delimiter = ',', hide_env_values = true)]
    nats_monitor: Vec<String>,
    /// Accept irreversible work even if NATS lacks `sync_interval: always`. A power failure can then make such work run twice
    #[arg(long, env = "SKILLET_ALLOW_UNSYNCED_NATS", value_parser = BoolishValueParser::new())]
    allow_unsynced_nats: bool,
    /// A user of nats-server
    #[arg(long, env = "SKILLET_NATS_USER", value_name = "NAME", requires = "nats_password")]
    nats_user: Option<String>,
    /// The password of --nats-user. Other users can see a flag, so prefer the variable
    #[arg(long, env = "SKILLET_NATS_PASSWORD", value_name = "TEXT")]
    #[arg(requires = "nats_user", hide_env_values = true)]
    nats_password: Option<String>,
    /// nats-server's token, in place of a user
    #[arg(long, env = "SKILLET_NATS_TOKEN", value_name = "TEXT")]
    #[arg(conflicts_with = "nats_user", hide_env_values = true)]
    nats_token: Option<String>,
    /// A .creds file, with a user's JWT and seed
    #[arg(long, env = "SKILLET_NATS_CREDS", value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// Require TLS, and trust this certificate authority [default: the system's]
    #[arg(long, env = "SKILLET_NATS_CA", value_name = "PEM")]
    nats_ca: Option<PathBuf>,
    /// A certificate, for a nats-server that asks for one
    #[arg(long, env = "SKILLET_NATS_CERT", value_name = "PEM", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// The key of --nats-cert
    #[arg(long, env = "SKILLET_NATS_KEY", value_name = "PEM", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
}

impl Nats {
    pub fn options(&self) -> skillet_store::Options {
        // A secret that was made from a file often ends in a line break.
        let secret =
            |text: &Option<String>| text.as_ref().map(|text| text.trim_end_matches(['\r', '\n']).to_owned());
        let credentials = Credentials {
            file: self.nats_creds.clone(),
            user_and_password: secret(&self.nats_user).zip(secret(&self.nats_password)),
            token: secret(&self.nats_token),
            ca: self.nats_ca.clone(),
            certificate_and_key: self.nats_cert.clone().zip(self.nats_key.clone()),
        };
        skillet_store::Options {
            servers: self.nats.clone(),
            replicas: self.replicas.map(Into::into),
            credentials,
            group_commit: self.group_commit,
            monitors: self.nats_monitor.iter().filter(|url| !url.trim().is_empty()).cloned().collect(),
            allows_unsynced: self.allow_unsynced_nats,
            ..Default::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Access (these files are read again when they change)")]
pub struct Listen {
    /// Where to serve gRPC, HTTP, MCP and the console
    #[arg(long, env = "SKILLET_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7450", value_parser = address)]
    listen: SocketAddr,
    /// The callers, with their roles and the hashes of their tokens. See `skillet token`
    #[arg(long, env = "SKILLET_CALLERS", value_name = "FILE")]
    callers: Option<PathBuf>,
    /// Serve TLS with this chain of certificates
    #[arg(long, env = "SKILLET_TLS_CERT", value_name = "PEM", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(long, env = "SKILLET_TLS_KEY", value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accept only clients with a certificate from this authority
    #[arg(long, env = "SKILLET_CLIENT_CA", value_name = "PEM", requires = "tls_cert")]
    client_ca: Option<PathBuf>,
    /// Listen beyond loopback with neither --callers nor --client-ca, so that anyone who can connect may do anything
    #[arg(long, env = "SKILLET_ALLOW_UNAUTHENTICATED", value_parser = BoolishValueParser::new())]
    allow_unauthenticated: bool,
    /// With neither --callers nor TLS, a DNS name at which HTTP, MCP and the console answer. localhost and IP addresses always do
    #[arg(long, env = "SKILLET_ALLOW_HOST", value_name = "NAME,…", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Do not serve the web console
    #[arg(long, env = "SKILLET_NO_CONSOLE", value_parser = BoolishValueParser::new())]
    no_console: bool,
    /// At /mcp, also list the skills that match this pattern, such as 'weather_*', as tools of their own
    #[arg(
        long,
        env = "SKILLET_MCP_EXPOSE",
        value_name = "GLOB,…",
        value_delimiter = ',',
        help_heading = "MCP endpoint"
    )]
    mcp_expose: Vec<String>,
    /// At /mcp, how long a tool waits for a result before it refers the model to get_result
    #[arg(long, env = "SKILLET_MCP_TIMEOUT", value_name = "TIME", value_parser = duration, default_value = "4s")]
    #[arg(help_heading = "MCP endpoint")]
    mcp_timeout: Duration,
}

impl Listen {
    pub async fn open(&self) -> anyhow::Result<ServerOptions> {
        let address = self.listen;
        let is_local = address.ip().is_loopback();
        ensure!(
            is_local || self.callers.is_some() || self.client_ca.is_some() || self.allow_unauthenticated,
            "{address} is beyond loopback, and callers are not authenticated. Set --callers (see `skillet token`), or on a network you trust, add --allow-unauthenticated"
        );
        let access = self.callers.clone().map_or_else(|| Ok(Access::open()), Access::from_file)?;
        let open = |(certificate, key)| Tls::open(certificate, key, self.client_ca.clone());
        let tls = self.tls_cert.clone().zip(self.tls_key.clone()).map(open).transpose()?;
        if !is_local && self.callers.is_some() && tls.is_none() {
            tracing::warn!(
                "tokens cross the network in the clear, unless a proxy or mesh adds TLS. See --tls-cert"
            );
        }
        let hosts = AllowedHosts::new(&self.allow_host).context("--allow-host")?;
        let console: fn(Mount) -> _ =
            |Mount { api, sessions, .. }| Console { client: Client::in_process(api), sessions }.routes();
        let (expose, timeout) = (self.mcp_expose.clone(), self.mcp_timeout);
        let mcp = Box::new(move |Mount { api, stop, .. }| {
            skillet_mcp::Server::new(Arc::new(Client::in_process(api)), &expose, timeout, stop)
                .stateless_routes()
        });
        let listener = bind(address, "--listen").await?;
        Ok(ServerOptions { listener, access, tls, hosts, pages: (!self.no_console).then_some(console), mcp })
    }
}

pub async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let bound = TcpListener::bind(address).await;
    bound.with_context(|| format!("cannot listen on {address}; stop what is there, or set {flag}"))
}
