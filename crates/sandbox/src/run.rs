//! One run of one component.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::Mutex;
use skillet_skill::{Effects, Failure, Grant, Lease, Redactor, RunLimits, SecretName, limits};
use tokio::time::timeout;
use wasmtime::{Store, UpdateDeadline, component::ResourceTable};
use wasmtime_wasi::{I32Exit, WasiCtx, p2::pipe::MemoryInputPipe};
use wasmtime_wasi_http::WasiHttpCtx;

use crate::{
    Grants, Program, Sandbox, Stage,
    diagnose::{Evidence, Stop},
    files::Files,
    guest::{Guest, Trail},
    http::Outbound,
    memory::MemoryBudget,
    program::{Entry, world::exports::skillet::skill::handler::Context},
    stdio::{Captured, Role, Sink},
};

// The host's own memory is outside the guest's budget, so each way to use it has a bound.
const MAX_HANDLES: usize = 4096;
const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_BYTES_PER_HOST_CALL: usize = limits::OUTPUT_BYTES + 4096;

pub struct Input<'a> {
    /// JSON text.
    pub arguments: &'a str,
    pub idempotency_key: &'a str,
    pub attempt: u32,
    pub limits: RunLimits,
    /// What its manifest asks for.
    pub needs: &'a BTreeSet<Grant>,
    pub effects: Effects,
    /// Takes the place of the operator's grants and of the network.
    pub stage: Option<&'a Arc<Stage>>,
    pub outage: Option<Arc<Outage>>,
    /// For irreversible work. Each request, and each change to a volume, waits until it is confirmed.
    pub lease: Option<Arc<dyn Lease>>,
    /// For idempotent work, which is run again without anyone being asked.
    pub write_log: Option<Arc<dyn crate::WriteLog>>,
    /// The step's path in its call.
    pub step: &'a str,
}

/// For a drill: what each request meets in place of its server.
pub struct Outage {
    /// `None` for no answer.
    pub status: Option<u16>,
    pub was_met: AtomicBool,
}

/// No secret stands in its result or its logs.
#[derive(Debug)]
pub struct Run {
    /// What the guest returned, which may not be JSON.
    pub result: Result<Vec<u8>, Failure>,
    pub fuel: u64,
    pub peak_memory_bytes: u64,
    pub logs: String,
}

impl Sandbox {
    /// Dropping the future stops the guest. The caller keeps runs within `Options::slots`.
    pub async fn run(&self, program: &Program, input: Input<'_>) -> Run {
        let granted = RunLimits {
            fuel: input.limits.fuel.min(self.options.max_fuel),
            memory_bytes: input.limits.memory_bytes.min(self.options.max_memory_bytes),
            scratch_bytes: input.limits.scratch_bytes.min(self.options.max_scratch_bytes),
            // Bodies pass through the host's memory.
            http_bytes: input.limits.http_bytes.min(self.options.max_memory_bytes),
            ..input.limits
        };
        let captured = Arc::new(Mutex::new(Captured::default()));
        let mut store = self.store(self.wasi(&program.entry, &input, &captured), &input, granted);
        let time_skipped_out = store.data().outbound.time_skipped_out();
        let call = call(&program.entry, &mut store, &input, granted.fuel, &captured);
        let ended = tokio::select! {
            ended = timeout(granted.timeout, call) => ended.unwrap_or(Err(Stop::TimedOut)),
            () = time_skipped_out => Err(Stop::TimedOut),
        };

        let fuel = granted.fuel - store.get_fuel().unwrap_or(0);
        let Guest { trail, memory, .. } = store.data();
        // Taken before the store is dropped, which ends the requests that are still on their way.
        let (seen, peak_memory_bytes, memory_refused) =
            (std::mem::take(&mut *trail.0.lock()), memory.used, memory.refused);
        drop(store);
        let redactor = &Redactor::new(self.secrets(&input));
        let (logs, stdout_overflowed) = {
            let mut captured = captured.lock();
            (captured.logs(redactor), captured.stdout_overflowed())
        };
        let evidence = Evidence {
            seen,
            memory_refused,
            redactor,
            logs: &logs,
            stdout_overflowed,
            asked: input.limits,
            granted,
        };
        let result = match ended {
            Ok(output) if output.len() > limits::OUTPUT_BYTES => Err(evidence.explain(Stop::OutputTooLarge)),
            Ok(output) => Ok(redactor.output(output)),
            Err(stop) => Err(evidence.explain(stop)),
        };
        Run { result, fuel, peak_memory_bytes, logs }
    }

    fn wasi(&self, entry: &Entry, input: &Input, captured: &Arc<Mutex<Captured>>) -> WasiCtx {
        let mut builder = WasiCtx::builder();
        builder
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES);
        builder.stderr(Sink(captured.clone(), Role::StderrLog));
        match entry {
            Entry::Skill(_) => builder.stdout(Sink(captured.clone(), Role::StdoutLog)),
            Entry::Command(_) => builder
                .arg("skill")
                .env("SKILLET_IDEMPOTENCY_KEY", input.idempotency_key)
                .env("SKILLET_ATTEMPT", input.attempt.to_string())
                .stdin(MemoryInputPipe::new(input.arguments.to_owned()))
                .stdout(Sink(captured.clone(), Role::Result)),
        };
        for (name, value) in self.secrets(input) {
            builder.env(name.as_str(), value);
        }
        if let Some(clock) = input.stage.and_then(|stage| stage.clock) {
            builder.wall_clock(clock);
        }
        builder.build()
    }

    fn grants<'a>(&'a self, input: &'a Input) -> &'a Grants {
        input.stage.map_or(&self.options.grants, |stage| &stage.grants)
    }

    fn secrets<'a>(&'a self, input: &'a Input) -> impl Iterator<Item = (&'a SecretName, &'a str)> {
        input.needs.iter().filter_map(|need| match need {
            Grant::Secret(name) => Some((name, self.grants(input).secrets.get(name)?.as_str())),
            _ => None,
        })
    }

    fn store(&self, wasi: WasiCtx, input: &Input, granted: RunLimits) -> Store<Guest> {
        let (mut table, mut http, trail) = (ResourceTable::new(), WasiHttpCtx::new(), Trail::default());
        table.set_max_capacity(MAX_HANDLES);
        http.set_field_size_limit(MAX_HEADER_BYTES);
        let grants = self.grants(input);
        let guest = Guest {
            files: Files::new(self.workspace.clone(), grants, input, granted.scratch_bytes, trail.clone()),
            outbound: Outbound::new(self.client.clone(), grants, input, granted, trail.clone()),
            memory: MemoryBudget::new(granted.memory_bytes),
            wasi,
            http,
            table,
            trail,
        };
        let mut store = Store::new(&self.engine, guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_BYTES_PER_HOST_CALL);
        store.set_epoch_deadline(1);
        // Tokio's own yield also lets timers fire, and so the timeout.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }
}

async fn call(
    entry: &Entry,
    store: &mut Store<Guest>,
    input: &Input<'_>,
    fuel: u64,
    captured: &Mutex<Captured>,
) -> Result<Vec<u8>, Stop> {
    store.set_fuel(fuel)?;
    match entry {
        Entry::Skill(linked) => {
            let context = Context { idempotency_key: input.idempotency_key.into(), attempt: input.attempt };
            let instance = linked.instantiate_async(&mut *store).await?;
            let returned =
                instance.skillet_skill_handler().call_run(store, input.arguments, &context).await?;
            returned.map(String::into_bytes).map_err(|failure| Stop::Reported(failure.into()))
        }
        Entry::Command(linked) => {
            let instance = linked.instantiate_async(&mut *store).await?;
            let succeeded = match instance.wasi_cli_run().call_run(store).await {
                Ok(status) => status.is_ok(),
                Err(error) => error.downcast::<I32Exit>()?.0 == 0,
            };
            let stdout = std::mem::take(&mut captured.lock().output);
            if succeeded {
                Ok(stdout)
            } else {
                Err(serde_json::from_slice(&stdout).map_or(Stop::Exited, Stop::Reported))
            }
        }
    }
}
