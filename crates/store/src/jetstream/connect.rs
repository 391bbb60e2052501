//! Connects to NATS, checks the server, and opens every stream.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_nats::{Client, ConnectErrorKind, Event, ServerAddr, jetstream};

use super::{
    budget::StorageBudget, bus::NatsBus, health::NatsHealth, log::NatsLog, monitor::Monitor,
    options::Options, reserve::Reserve, retry::retry_at_startup, setup::Setup,
};
use crate::{
    ConnectError,
    backend::{Backend, Log},
    layout,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) async fn connect(options: &Options, client_name: &str) -> Result<Backend, ConnectError> {
    let client = client(options, client_name).await?;
    let server = client.server_info();
    if !is_supported(&server.version) {
        return Err(ConnectError::TooOld(server.version));
    }
    if server.max_payload < 1 << 20 {
        return Err(ConnectError::SmallPayload(server.max_payload));
    }
    let context = jetstream::ContextBuilder::new().timeout(REQUEST_TIMEOUT).build(client.clone());
    // A server without JetStream, such as a leaf node, may lead to servers that have it.
    if !server.jetstream && context.query_account().await.is_err() {
        return Err(ConnectError::NoJetStream);
    }

    let group_commit = options.group_commit && client.is_server_compatible(2, 12, 0);
    let setup = Setup { context, options: Options { group_commit, ..options.clone() } };
    let budget = Arc::new(StorageBudget::new(Reserve(setup.open(layout::RESERVE).await?)));
    let mut logs = HashMap::new();
    for prefix in layout::data_streams() {
        logs.insert(prefix, Arc::new(NatsLog::new(setup.open(prefix).await?, prefix, budget.clone())));
    }
    let call_logs = [layout::LEDGER, layout::JOBS, layout::OUTPUTS].map(|prefix| logs[prefix].clone());
    let monitor = Monitor::open(&options.monitors, &client).await?;
    let health = Arc::new(NatsHealth { setup, budget, monitor, call_logs, seen: Default::default() });
    retry_at_startup(|| health.start()).await?;
    let logs = logs.into_iter().map(|(prefix, log)| (prefix, log as Arc<dyn Log>)).collect();
    Ok(Backend { logs, bus: Arc::new(NatsBus(client)), health })
}

async fn client(options: &Options, client_name: &str) -> Result<Client, ConnectError> {
    let servers = options.servers.split(',').map(|url| url.trim().parse::<ServerAddr>());
    let servers: Vec<_> =
        servers.collect::<Result<_, _>>().map_err(|error| ConnectError::Unreachable(error.to_string()))?;
    options
        .credentials
        .options(&servers)
        .await?
        .name(client_name)
        // The default takes three minutes to notice a silent partition.
        .ping_interval(Duration::from_secs(1))
        // A frozen node still accepts connections.
        .connection_timeout(Duration::from_secs(2))
        .request_timeout(Some(REQUEST_TIMEOUT))
        .reconnect_delay_callback(|attempts| {
            Duration::from_millis(100 * attempts.saturating_sub(1).min(10) as u64)
        })
        .event_callback(|event| async move {
            match event {
                Event::Disconnected => tracing::warn!("lost the connection to NATS; reconnecting"),
                other => tracing::debug!("NATS: {other}"),
            }
        })
        .connect(servers)
        .await
        .map_err(explain)
}

fn explain(error: async_nats::ConnectError) -> ConnectError {
    let text = error.to_string();
    match error.kind() {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
            ConnectError::Refused(text)
        }
        ConnectErrorKind::Tls => ConnectError::Tls(text),
        // The client reports a failed handshake as any other I/O error.
        _ if text.to_lowercase().contains("certificate") => ConnectError::Tls(text),
        _ => ConnectError::Unreachable(text),
    }
}

/// Before 2.11.10 and in 2.12.0, a steady flow of writes keeps anything from expiring.
fn is_supported(version: &str) -> bool {
    let Ok(semver::Version { major, minor, patch, .. }) = version.parse() else { return false };
    (major, minor, patch) >= (2, 11, 10) && (major, minor, patch) != (2, 12, 0)
}
