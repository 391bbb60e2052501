//! One run in Skillet's sandbox, against a fresh store, an instantiation and a call in plain wasmtime.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use skillet_sandbox::{Options, Program, RunContext, Sandbox};
use skillet_skill::{Effects, Manifest, RunLimits};
use wasmtime::{
    Config, Enabled, Engine, PoolingAllocationConfig, Store,
    component::{Component, Linker, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::{
    figures::{Figures, median},
    load::{PAYLOAD_BYTES, SharedTarget, Target, arguments, check, interleave},
    setup::Setup,
};

mod world {
    wasmtime::component::bindgen!({ path: "../skills-wasm/wit", world: "skill" });
}

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let (guest, cache) = (setup.guest("bench")?, tempfile::tempdir_in(&setup.scratch)?);
    let limits =
        Manifest::parse(b"{name: echo, version: 1.0.0, description: Returns its arguments.}")?.limits;
    let sandbox = Sandbox::new(Options {
        slots: 48,
        cache_dir: cache.path().into(),
        compiler: setup.skillet.clone(),
        compile_timeout: std::time::Duration::from_secs(60),
        max_fuel: limits.fuel,
        max_memory_bytes: limits.memory_bytes,
        max_scratch_bytes: limits.scratch_bytes,
        max_output_bytes: 0,
        grants: Default::default(),
    })?;
    let bare: SharedTarget = Arc::new(Bare::new(&guest, limits.fuel)?);
    let ours: SharedTarget = Arc::new(Ours { program: sandbox.compile(guest).await?, sandbox, limits });
    let [ours, bare] = interleave(setup, [&ours, &bare], 1, |sample| sample.p50() * 1e3).await?;
    figures.record("bare_wasmtime_us", median(&bare));
    figures.record("sandbox_us", median(&ours));
    figures.record_ratio("sandbox_vs_bare", &ours, &bare);
    Ok(())
}

struct Ours {
    sandbox: Sandbox,
    program: Program,
    limits: RunLimits,
}

#[async_trait]
impl Target for Ours {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        let sent = arguments(number, PAYLOAD_BYTES);
        let input = RunContext {
            arguments: &sent,
            idempotency_key: &number.to_string(),
            attempt: 1,
            subject: None,
            limits: self.limits,
            needs: &BTreeSet::new(),
            effects: Effects::None,
            mocks: None,
            outage: None,
            lease: None,
            write_log: None,
            other_keys: None,
            request_log: None,
            step: "",
        };
        check(
            &self.sandbox.run(&self.program, input, None).await.result.map_err(|failure| failure.problem)?,
            &sent,
        )
    }
}

/// Plain wasmtime with the pooling allocator, resident memory and fuel, called synchronously.
struct Bare {
    linked: world::SkillPre<Host>,
    fuel: u64,
}

struct Host(WasiCtx, ResourceTable);

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

impl Bare {
    fn new(guest: &[u8], fuel: u64) -> anyhow::Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.linear_memory_keep_resident(1 << 20).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
        let engine = Engine::new(Config::new().consume_fuel(true).allocation_strategy(pool))?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        let linked = world::SkillPre::new(linker.instantiate_pre(&Component::from_binary(&engine, guest)?)?)?;
        Ok(Self { linked, fuel })
    }
}

#[async_trait]
impl Target for Bare {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        use world::exports::skillet::skill::handler::Context;
        let sent = arguments(number, PAYLOAD_BYTES);
        let mut store =
            Store::new(self.linked.engine(), Host(WasiCtx::builder().build(), ResourceTable::new()));
        store.set_fuel(self.fuel)?;
        let context = Context { idempotency_key: number.to_string(), attempt: 1 };
        let instance = self.linked.instantiate(&mut store)?;
        check(instance.skillet_skill_handler().call_run(&mut store, &sent, &context)??.as_bytes(), &sent)
    }
}
