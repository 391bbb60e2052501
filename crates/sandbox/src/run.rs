//! Runs a component once, in a fresh store.

use std::{path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use skillet_egress::{RunContext, Session};
use skillet_skill::{Failure, RunLimits, limits};
use tokio::time::timeout;
use wasmtime::{Store, UpdateDeadline, component::ResourceTable};
use wasmtime_wasi::{HostWallClock, I32Exit, WasiCtx, p2::pipe::MemoryInputPipe};
use wasmtime_wasi_http::WasiHttpCtx;

use crate::{
    Program, Sandbox,
    denial::LastDenial,
    diagnose::{Diagnostics, Stop},
    files::{Files, Scratch},
    guest::{Guest, MemoryBudget},
    http::HttpAdapter,
    program::{EntryPoint, world::exports::skillet::skill::handler::Context},
    stdio::{Captured, OutputSink, Role},
};

// The host's own memory is outside the guest's budget, so each way to use it has a bound.
const MAX_HANDLES: usize = 4096;
const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_BYTES_PER_HOST_CALL: usize = limits::OUTPUT_BYTES + 4096;

/// The outcome of a run. Secrets have been redacted from its result and its logs.
#[derive(Debug)]
pub struct Run {
    /// What the guest returned, which may not be JSON.
    pub result: Result<Vec<u8>, Failure>,
    pub fuel: u64,
    pub peak_memory_bytes: u64,
    pub logs: String,
    /// The folder of `/out`, if the guest has made any file there.
    pub outputs: Option<Scratch>,
}

impl Sandbox {
    /// Dropping the future stops the guest. The caller must keep concurrent runs within `Options::slots`.
    /// The guest can read the folder `inputs` at `/in`.
    pub async fn run(&self, program: &Program, mut run: RunContext<'_>, inputs: Option<&Path>) -> Run {
        let requested = run.limits;
        run.limits = self.cap(requested);
        let captured = Arc::new(Mutex::new(Captured::default()));
        let session = self.egress.session(&run);
        let mut store = self.store(self.wasi(&program.entry, &run, &captured), session.clone(), &run, inputs);
        let call = call(&program.entry, &mut store, &run, &captured);
        let ended = tokio::select! {
            ended = timeout(run.limits.timeout, call) => ended.unwrap_or(Err(Stop::TimedOut)),
            () = session.mock_time_expired() => Err(Stop::TimedOut),
        };

        let fuel = run.limits.fuel - store.get_fuel().unwrap_or(0);
        let guest = store.data();
        // The activity is taken first, because dropping the store cancels the requests that are in flight.
        let mut activity = session.take_activity();
        activity.may_have_written |= guest.files.changed_a_volume;
        let denial = guest.last_denial.take();
        let MemoryBudget { used: peak_memory_bytes, refused: memory_refused, .. } = guest.memory;
        let outputs = store.data_mut().files.take_outputs();
        drop(store);

        let redactor = &self.egress.redactor(&run);
        let mut captured = captured.lock();
        let logs = captured.logs(redactor);
        let diagnostics = Diagnostics {
            activity,
            denial,
            memory_refused,
            redactor,
            logs: &logs,
            stdout_overflowed: captured.stdout_overflowed(),
            requested,
            granted: run.limits,
        };
        let result = match ended {
            Ok(output) if output.len() <= limits::OUTPUT_BYTES => Ok(redactor.output(output)),
            Ok(_) => Err(diagnostics.explain(Stop::OutputTooLarge)),
            Err(stop) => Err(diagnostics.explain(stop)),
        };
        Run { result, fuel, peak_memory_bytes, logs, outputs }
    }

    /// Lowers a manifest's limits to the operator's ceilings.
    pub fn cap(&self, requested: RunLimits) -> RunLimits {
        RunLimits {
            fuel: requested.fuel.min(self.options.max_fuel),
            memory_bytes: requested.memory_bytes.min(self.options.max_memory_bytes),
            scratch_bytes: requested.scratch_bytes.min(self.options.max_scratch_bytes),
            // HTTP bodies are buffered in the host's memory.
            http_bytes: requested.http_bytes.min(self.options.max_memory_bytes),
            ..requested
        }
    }

    fn wasi(&self, entry: &EntryPoint, run: &RunContext, captured: &Arc<Mutex<Captured>>) -> WasiCtx {
        let mut builder = WasiCtx::builder();
        builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        builder.max_random_size(MAX_RANDOM_BYTES);
        builder.stderr(OutputSink(captured.clone(), Role::StderrLog));
        match entry {
            EntryPoint::Skill(_) => builder.stdout(OutputSink(captured.clone(), Role::StdoutLog)),
            EntryPoint::Command(_) => builder
                .arg("skill")
                .env("SKILLET_IDEMPOTENCY_KEY", run.idempotency_key)
                .env("SKILLET_ATTEMPT", run.attempt.to_string())
                .stdin(MemoryInputPipe::new(run.arguments.to_owned()))
                .stdout(OutputSink(captured.clone(), Role::Result)),
        };
        if let Some(subject) = run.subject {
            builder.env("SKILLET_SUBJECT", subject);
        }
        for (name, value) in self.egress.secrets(run) {
            builder.env(name.as_str(), value);
        }
        if let Some(time) = run.mocks.and_then(|mocks| mocks.fixed_time) {
            builder.wall_clock(FixedClock(time));
        }
        builder.build()
    }

    fn store(
        &self,
        wasi: WasiCtx,
        session: Arc<Session>,
        run: &RunContext,
        inputs: Option<&Path>,
    ) -> Store<Guest> {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HEADER_BYTES);
        let last_denial = LastDenial::default();
        let guest = Guest {
            files: Files::new(
                self.workspace.clone(),
                self.egress.grants(run),
                run,
                inputs,
                self.options.max_output_bytes,
                last_denial.clone(),
            ),
            outbound: HttpAdapter { session, last_denial: last_denial.clone() },
            memory: MemoryBudget::new(run.limits.memory_bytes),
            wasi,
            http,
            table,
            last_denial,
        };
        let mut store = Store::new(&self.engine, guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_BYTES_PER_HOST_CALL);
        store.set_epoch_deadline(1);
        // Tokio's yield also lets timers fire, which the run's timeout depends on.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }
}

/// A test case's wall clock, which stands still at a time since 1970.
struct FixedClock(Duration);

impl HostWallClock for FixedClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

async fn call(
    entry: &EntryPoint,
    store: &mut Store<Guest>,
    run: &RunContext<'_>,
    captured: &Mutex<Captured>,
) -> Result<Vec<u8>, Stop> {
    store.set_fuel(run.limits.fuel)?;
    match entry {
        EntryPoint::Skill(linked) => {
            let context = Context { idempotency_key: run.idempotency_key.into(), attempt: run.attempt };
            let instance = linked.instantiate_async(&mut *store).await?;
            let returned = instance.skillet_skill_handler().call_run(store, run.arguments, &context).await?;
            returned.map(String::into_bytes).map_err(|failure| Stop::Reported(failure.into()))
        }
        EntryPoint::Command(linked) => {
            let instance = linked.instantiate_async(&mut *store).await?;
            let succeeded = match instance.wasi_cli_run().call_run(store).await {
                Ok(status) => status.is_ok(),
                Err(error) => error.downcast::<I32Exit>()?.0 == 0,
            };
            let stdout = std::mem::take(&mut captured.lock().output);
            if !succeeded {
                return Err(serde_json::from_slice(&stdout).map_or(Stop::Exited, Stop::Reported));
            }
            Ok(stdout)
        }
    }
}
