//! Builds the exporter that the standard `OTEL_*` variables ask for.

use std::{env, fs, time::Duration};

use anyhow::{Context, bail};
use async_trait::async_trait;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use tokio::runtime::Handle;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// The specification's default.
const TIMEOUT: Duration = Duration::from_secs(10);

/// An HTTP client that runs its requests on Tokio, which reqwest needs, because spans are exported from a plain
/// thread.
#[derive(Debug)]
struct OnRuntime(reqwest::Client, Handle);

/// Returns `None` if traces are off. `flag` is the value of `--otlp`, which overrides `OTEL_EXPORTER_OTLP_ENDPOINT`.
pub(crate) fn exporter(flag: Option<String>) -> anyhow::Result<Option<SpanExporter>> {
    let chosen = variable("OTEL_TRACES_EXPORTER")
        .map(|names| names.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")));
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if is_disabled || !chosen.unwrap_or(flag.is_some() || setting("ENDPOINT").is_some()) {
        return Ok(None);
    }
    let exporter = match setting("PROTOCOL").map(|protocol| protocol.to_lowercase()).as_deref() {
        None | Some("grpc") => over_grpc(flag),
        Some("http/protobuf") => over_http(flag),
        Some(other) => bail!("OTEL_EXPORTER_OTLP_PROTOCOL is {other}; set it to grpc or http/protobuf"),
    };
    exporter.map(Some).context("--otlp, or an OTEL_EXPORTER_OTLP_* variable, cannot be used")
}

fn over_grpc(flag: Option<String>) -> anyhow::Result<SpanExporter> {
    let endpoint = flag.or_else(|| setting("ENDPOINT")).unwrap_or("localhost:4317".into());
    let is_secure = setting("INSECURE").is_some_and(|value| value.eq_ignore_ascii_case("false"));
    let scheme = if is_secure { "https" } else { "http" };
    let endpoint = if endpoint.contains("://") { endpoint } else { format!("{scheme}://{endpoint}") };
    let mut builder = SpanExporter::builder().with_tonic();
    if endpoint.starts_with("https:") {
        let mut tls = match file("CERTIFICATE")? {
            Some(authority) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = file("CLIENT_CERTIFICATE")?.zip(file("CLIENT_KEY")?) {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        builder = builder.with_tls_config(tls);
    }
    Ok(builder.with_protocol(Protocol::Grpc).with_endpoint(endpoint).build()?)
}

fn over_http(flag: Option<String>) -> anyhow::Result<SpanExporter> {
    let timeout =
        setting("TIMEOUT").and_then(|millis| millis.parse().ok()).map_or(TIMEOUT, Duration::from_millis);
    let mut client = reqwest::Client::builder().timeout(timeout);
    if let Some(authority) = file("CERTIFICATE")? {
        client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&authority)?);
    }
    if let Some((certificate, key)) = file("CLIENT_CERTIFICATE")?.zip(file("CLIENT_KEY")?) {
        client = client.identity(reqwest::Identity::from_pem(&[certificate, key].join(&b'\n'))?);
    }
    let builder = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
    let builder = builder.with_http_client(OnRuntime(client.build()?, Handle::current()));
    // Without the flag, the library reads the variables itself, and appends `/v1/traces` to the general endpoint.
    Ok(match flag {
        Some(base) => builder.with_endpoint(format!("{}/v1/traces", base.trim_end_matches('/'))).build()?,
        None => builder.build()?,
    })
}

/// An empty variable counts as one that is not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn file(name: &str) -> anyhow::Result<Option<Vec<u8>>> {
    setting(name).map(|path| fs::read(&path).with_context(|| format!("cannot read {path}"))).transpose()
}

#[async_trait]
impl HttpClient for OnRuntime {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.0.clone();
        self.1.spawn(async move { client.send_bytes(request).await }).await?
    }
}
