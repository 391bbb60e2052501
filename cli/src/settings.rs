//! The settings of routers and workers. Each can also come from a `SKILLET_*` variable.

use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, builder::BoolishValueParser, value_parser};
use skillet_router::{CallOptions, FastPathLimits, Webhook};
use skillet_skill::{Name, Origin};
use skillet_store::Keyring;
use skillet_worker::{BreakerOptions, Capabilities};

use crate::{
    files::Cache,
    grants::GrantSettings,
    parsers::{duration, name},
    routing::LlmSettings,
};

#[derive(Args)]
#[command(next_help_heading = "Drills")]
pub struct Drills {
    /// Apply the faults that operators inject for a drill
    #[arg(long, env = "SKILLET_ALLOW_FAULTS", value_parser = BoolishValueParser::new())]
    allow_faults: bool,
    /// How long a worker may take over a batch of fast-path calls
    #[arg(long, hide = true, env = "SKILLET_FAST_PATH_TIMEOUT", value_name = "TIME", default_value = "100ms", value_parser = duration)]
    fast_path_timeout: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Router")]
pub struct RouterSettings {
    /// The most calls, waiting or running, in one pool before new ones are refused
    #[arg(long, env = "SKILLET_MAX_QUEUED", value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u64).range(1..))]
    max_queued: u64,
    /// How long a worker may be silent before its job goes to another
    #[arg(long, env = "SKILLET_ACK_WAIT", value_name = "TIME", default_value = "5s", value_parser = ack_wait)]
    ack_wait: Duration,
    /// The default and the longest time from acceptance to result
    #[arg(long, env = "SKILLET_CALL_DEADLINE", value_name = "TIME", default_value = "1h", value_parser = period)]
    call_deadline: Duration,
    /// How long a finished call is kept for replay
    #[arg(long, env = "SKILLET_RETENTION", value_name = "TIME", default_value = "24h", value_parser = period)]
    retention: Duration,
    /// How long a finished call of a skill with effects is kept for replay
    #[arg(long, env = "SKILLET_RETENTION_WITH_EFFECTS", value_name = "TIME", default_value = "30d", value_parser = period)]
    retention_with_effects: Duration,
    /// The largest file that a caller can upload
    #[arg(long, env = "SKILLET_MAX_UPLOAD", value_name = "SIZE", default_value = "256MiB")]
    max_upload: ByteSize,
    /// How much one caller's files may take before its uploads are refused
    #[arg(long, env = "SKILLET_FILE_QUOTA", value_name = "SIZE", default_value = "10GiB")]
    file_quota: ByteSize,
    /// How long a routing decision, with its request, is kept
    #[arg(long, env = "SKILLET_ROUTE_RETENTION", value_name = "TIME", default_value = "7d", value_parser = period)]
    route_retention: Duration,
    /// How long a version must have been the canary before it can be promoted
    #[arg(long, env = "SKILLET_MIN_SOAK", value_name = "TIME", default_value = "0s", value_parser = duration)]
    min_soak: Duration,
    /// Let requests that callers confirm become examples, which steer everyone's routing
    #[arg(long, env = "SKILLET_LEARN", value_parser = BoolishValueParser::new())]
    learn: bool,
    /// Announce each ticket, and each confirmation that needs an operator, with a POST to this URL, until it is answered with success
    #[arg(long, env = "SKILLET_WEBHOOK", value_name = "URL")]
    #[arg(requires = "webhook_secret", hide_env_values = true)]
    webhook: Option<String>,
    /// The key that signs requests to --webhook. Other users can see a flag, so prefer the variable
    #[arg(long, env = "SKILLET_WEBHOOK_SECRET", value_name = "KEY", hide_env_values = true)]
    webhook_secret: Option<String>,
    /// The address at which people open the console, for the webhook's links, such as https://skillet.example.com [default: --listen]
    #[arg(long, env = "SKILLET_PUBLIC_URL", value_name = "URL")]
    public_url: Option<Origin>,
    /// Set up these pools' queues at the start, so that an autoscaler can watch them before any skill or worker exists
    #[arg(long, env = "SKILLET_POOLS", value_name = "NAME,…", value_delimiter = ',', value_parser = name)]
    pools: Vec<Name>,
    /// A pure skill takes the fast path once its calls run for less than this
    #[arg(long, hide = true, env = "SKILLET_FAST_PATH_MAX_RUN", value_name = "TIME", default_value = "20ms", value_parser = duration)]
    fast_path_max_run: Duration,
}

impl RouterSettings {
    /// `own_origin` is where this router serves the console, if a browser can open that.
    pub fn options(
        &self,
        drills: &Drills,
        keyring: Keyring,
        own_origin: Option<String>,
    ) -> anyhow::Result<skillet_router::Options> {
        let console = self.public_url.as_ref().map(Origin::to_string).or(own_origin);
        if self.webhook.is_some() && console.is_none() {
            tracing::warn!("the webhook's events will have no link to the console; set --public-url");
        }
        let webhook = self.webhook.as_ref().zip(self.webhook_secret.as_ref());
        let webhook = webhook.map(|(url, secret)| Webhook::new(url, secret, console)).transpose()?;
        let calls = CallOptions {
            max_queued: self.max_queued,
            ack_wait: self.ack_wait,
            call_deadline: self.call_deadline,
            retention: self.retention,
            retention_with_effects: self.retention_with_effects,
            pools: self.pools.clone(),
            allow_faults: drills.allow_faults,
            webhook: webhook.map(Into::into),
            keyring,
            fast_path: FastPathLimits { max_run: self.fast_path_max_run, timeout: drills.fast_path_timeout },
            files: skillet_router::FileLimits {
                max_bytes: self.max_upload.as_u64(),
                quota_bytes: self.file_quota.as_u64(),
            },
            standalone: false,
        };
        let Self { route_retention, min_soak, learn, .. } = *self;
        Ok(skillet_router::Options { calls, route_retention, min_soak, learn })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Worker")]
pub struct WorkerSettings {
    /// Run the skills whose manifest names this pool
    #[arg(long, env = "SKILLET_POOL", value_name = "NAME", default_value = "default", value_parser = name)]
    pub pool: Name,
    /// The most calls to run at one time
    #[arg(long, env = "SKILLET_CONCURRENCY", value_name = "N", default_value_t = 32, value_parser = value_parser!(u32).range(1..=1024))]
    concurrency: u32,
    /// After SIGTERM, how long running calls get before they go back to the queue
    #[arg(long, env = "SKILLET_DRAIN_TIMEOUT", value_name = "TIME", default_value = "25s", value_parser = duration)]
    drain_timeout: Duration,
    /// The most calls of one skill at one time [default: three quarters of --concurrency]
    #[arg(long, env = "SKILLET_SKILL_CONCURRENCY", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    skill_concurrency: Option<u32>,
    /// Take no calls on the fast path, so that an autoscaler sees every call there
    #[arg(long, env = "SKILLET_QUEUE_ONLY", value_parser = BoolishValueParser::new())]
    queue_only: bool,
    /// How long a pure skill's first attempt runs before its lease is stored
    #[arg(long, hide = true, env = "SKILLET_LEASE_DELAY", value_name = "TIME", default_value = "100ms", value_parser = duration)]
    lease_delay: Duration,
    /// The most memory for keeping skills ready to run. Others are loaded from --cache when called
    #[arg(long, env = "SKILLET_SKILL_CACHE", value_name = "SIZE", default_value = "512MiB")]
    skill_cache: ByteSize,
    /// Open a skill's circuit breaker for a caller after this many of its calls in a row have had a transient failure
    #[arg(long, env = "SKILLET_BREAKER_FAILURES", value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    breaker_failures: u32,
    /// How long a circuit breaker stays open
    #[arg(long, env = "SKILLET_BREAKER_PAUSE", value_name = "TIME", default_value = "10s", value_parser = duration)]
    breaker_pause: Duration,
    #[command(flatten)]
    capabilities: CapabilitySettings,
}

impl WorkerSettings {
    pub fn capabilities(&self, cache: &Cache, llm: &LlmSettings) -> anyhow::Result<Capabilities> {
        self.capabilities.open(cache, llm, self.concurrency)
    }

    pub fn options(&self, drills: &Drills, keyring: Keyring) -> skillet_worker::Options {
        skillet_worker::Options {
            allow_faults: drills.allow_faults,
            pool: self.pool.clone(),
            keyring,
            drain_timeout: self.drain_timeout,
            skill_concurrency: self.skill_concurrency.unwrap_or((self.concurrency * 3 / 4).max(1)),
            queue_only: self.queue_only,
            fast_path_timeout: drills.fast_path_timeout,
            lease_delay: self.lease_delay,
            standalone: false,
            skill_cache_bytes: self.skill_cache.as_u64(),
            breaker: BreakerOptions { failures: self.breaker_failures, pause: self.breaker_pause },
        }
    }
}

/// The flags of every command that runs skills.
#[derive(Args)]
pub struct CapabilitySettings {
    #[command(flatten)]
    sandbox: SandboxSettings,
    #[command(flatten)]
    grants: GrantSettings,
}

impl CapabilitySettings {
    pub fn open(&self, cache: &Cache, llm: &LlmSettings, slots: u32) -> anyhow::Result<Capabilities> {
        let grants = self.grants.for_guests()?;
        let sandbox = skillet_sandbox::Options { grants, ..self.sandbox.options(cache, slots)? };
        let servers = self.grants.mcp_servers()?;
        Ok(Capabilities::new(sandbox, self.grants.databases()?, llm.endpoint()?)?.with_mcp_servers(servers))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxSettings {
    /// The most memory that one run gets, whatever its manifest asks
    #[arg(long, env = "SKILLET_MAX_MEMORY", value_name = "SIZE", default_value = "512MiB")]
    max_memory: ByteSize,
    /// The most fuel that one run gets, whatever its manifest asks [default: no ceiling]
    #[arg(long, env = "SKILLET_MAX_FUEL", value_name = "N")]
    max_fuel: Option<u64>,
    /// The most that one run may write to its /tmp, whatever its manifest asks
    #[arg(long, env = "SKILLET_MAX_SCRATCH", value_name = "SIZE", default_value = "512MiB")]
    max_scratch: ByteSize,
    /// The most that one run may write to its /out, or one step may save as a file
    #[arg(long, env = "SKILLET_MAX_OUT", value_name = "SIZE", default_value = "256MiB")]
    max_out: ByteSize,
    /// How long one component may take to compile
    #[arg(long, env = "SKILLET_COMPILE_TIMEOUT", value_name = "TIME", default_value = "3m", value_parser = duration)]
    compile_timeout: Duration,
}

impl SandboxSettings {
    pub fn options(&self, cache: &Cache, slots: u32) -> anyhow::Result<skillet_sandbox::Options> {
        // On Linux this path still works after an upgrade has replaced the file.
        let compiler =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        Ok(skillet_sandbox::Options {
            slots,
            cache_dir: cache.dir()?,
            compiler,
            compile_timeout: self.compile_timeout,
            max_fuel: self.max_fuel.unwrap_or(u64::MAX),
            max_memory_bytes: self.max_memory.as_u64(),
            max_scratch_bytes: self.max_scratch.as_u64(),
            max_output_bytes: self.max_out.as_u64(),
            grants: Default::default(),
        })
    }
}

fn period(text: &str) -> Result<Duration, String> {
    at_least(Duration::from_secs(1), text)
}

fn ack_wait(text: &str) -> Result<Duration, String> {
    at_least(skillet_store::MIN_ACK_WAIT, text)
}

fn at_least(least: Duration, text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| *time >= least).ok_or_else(|| format!("use {least:?} or more"))
}
