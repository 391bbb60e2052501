//! Creates the streams that are missing, within what the server and the account allow.

use async_nats::jetstream::{
    Context, ErrorCode,
    account::{Account, Tier},
    context::{CreateStreamErrorKind, GetStreamErrorKind},
    stream::{Config, DiscardPolicy},
};
use backon::Retryable;
use tokio::time::Instant;

use super::{
    options::Options,
    raw_stream::{RawStream, found},
    retry::{STARTUP_BACKOFF, STARTUP_TIMEOUT},
};
use crate::{ConnectError, layout};

/// The storage that the streams share in an account that requires a size for each stream, but has no limit itself.
const DEFAULT_STORAGE: u64 = 1 << 30;

pub(super) struct Setup {
    pub context: Context,
    pub options: Options,
}

impl Setup {
    /// Opens the stream of the subjects under `prefix`, and waits until the stream has a leader.
    pub async fn open(&self, prefix: &'static str) -> Result<RawStream, ConnectError> {
        let deadline = Instant::now() + STARTUP_TIMEOUT;
        let opening = (|| self.try_open(prefix)).retry(STARTUP_BACKOFF);
        opening.when(|_| Instant::now() < deadline && self.may_be_clustered()).await.map_err(|cause| {
            let Config { name, num_replicas, .. } = layout::stream(prefix, self.replicas());
            ConnectError::Stream { stream: name, replicas: num_replicas, cause: cause.to_string() }
        })
    }

    /// Creates the streams again after NATS has lost its data, or a stream was deleted.
    pub async fn create_missing(&self) -> Result<(), async_nats::Error> {
        for (prefix, _) in layout::STREAMS {
            self.configure(prefix).await?;
        }
        Ok(())
    }

    async fn try_open(&self, prefix: &'static str) -> Result<RawStream, async_nats::Error> {
        let config = self.configure(prefix).await?;
        let handle = self.context.get_stream_no_info(&config.name).await?;
        // A new replicated stream exists before it has a leader, and until then answers no read.
        found(handle.get_raw_message(1)).await?;
        let (context, name) = (self.context.clone(), config.name.as_str().into());
        let is_batched = self.is_batched(prefix, &config);
        Ok(RawStream { client: context.client(), context, name, handle, is_batched })
    }

    async fn configure(&self, prefix: &str) -> Result<Config, async_nats::Error> {
        let config = layout::stream(prefix, self.replicas());
        let current = match self.context.get_stream(&config.name).await {
            Ok(stream) => stream.cached_info().config.clone(),
            Err(error) => match error.kind() {
                GetStreamErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                    self.create(prefix, config.clone()).await?
                }
                _ => return Err(error.into()),
            },
        };
        let mut wanted = Config {
            num_replicas: self.options.replicas.unwrap_or(current.num_replicas),
            allow_direct: config.allow_direct,
            ..current.clone()
        };
        wanted.allow_atomic_publish |= self.is_batched(prefix, &wanted);
        // Otherwise JetStream would keep within an operator's limit by dropping live calls.
        if current.max_bytes > 0 && !layout::may_drop_old(prefix) {
            wanted.discard = DiscardPolicy::New;
        }
        if wanted != current {
            self.context.update_stream(&wanted).await?;
        }
        Ok(wanted)
    }

    async fn create(&self, prefix: &str, mut config: Config) -> Result<Config, async_nats::Error> {
        loop {
            let error = match self.context.create_stream(&config).await {
                Ok(stream) => return Ok(stream.cached_info().config.clone()),
                Err(error) => error,
            };
            let CreateStreamErrorKind::JetStream(cause) = error.kind() else { return Err(error.into()) };
            match cause.error_code() {
                // A single leaf node also names a cluster, and only this error tells the two apart.
                ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED
                    if self.options.replicas.is_none() && config.num_replicas > 1 =>
                {
                    (config.num_replicas, config.max_bytes) = (1, 0);
                }
                ErrorCode::STREAM_MAX_BYTES_REQUIRED if config.max_bytes <= 0 => {
                    let account = self.context.query_account().await?;
                    config.max_bytes = size(prefix, &account, config.num_replicas as u64).try_into()?;
                }
                // Another process has just created the stream, with other settings.
                ErrorCode::STREAM_NAME_EXIST => {
                    return Ok(self.context.get_stream(&config.name).await?.cached_info().config.clone());
                }
                _ => return Err(error.into()),
            }
        }
    }

    fn may_be_clustered(&self) -> bool {
        let server = self.context.client().server_info();
        server.cluster.is_some() || !server.jetstream
    }

    fn replicas(&self) -> usize {
        self.options.replicas.unwrap_or(if self.may_be_clustered() { 3 } else { 1 })
    }

    /// A cluster groups its writes by itself.
    fn is_batched(&self, prefix: &str, config: &Config) -> bool {
        self.options.group_commit
            && config.num_replicas == 1
            && [layout::LEDGER, layout::JOBS].contains(&prefix)
    }
}

/// The account's use and limits for streams with this many replicas, with every copy counted.
pub(super) fn tier(account: &Account, replicas: u64) -> Tier {
    let Some(mut tier) = account.tiers.get(&format!("R{replicas}")).copied() else {
        let Account { storage, reserved_storage, limits, .. } = *account;
        return Tier { storage, reserved_storage, limits, ..Tier::default() };
    };
    // A tier's limit and reservations are for one copy, and its use is for all.
    tier.limits.max_storage = tier.limits.max_storage.map(|limit| limit.saturating_mul(replicas as i64));
    tier.reserved_storage = tier.reserved_storage.saturating_mul(replicas);
    tier
}

/// A stream's share of the storage that the account has not yet given to any stream.
fn size(prefix: &str, account: &Account, replicas: u64) -> u64 {
    let Tier { limits, reserved_storage, .. } = tier(account, replicas);
    let (parts, parts_left) = layout::parts(prefix);
    let size = match limits.max_storage {
        Some(limit) => limit.unsigned_abs().saturating_sub(reserved_storage) / replicas / parts_left * parts,
        None => DEFAULT_STORAGE / layout::ALL_PARTS * parts,
    };
    let max = limits.storage_max_stream_bytes.filter(|max| *max > 0).map_or(u64::MAX, i64::unsigned_abs);
    size.clamp(1, max)
}
