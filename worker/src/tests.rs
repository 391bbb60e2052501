//! The policy of whole workers, on the memory store and a paused clock. Each skill has one step, which the mock
//! executor runs as the call's arguments say.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use bytes::Bytes;
use futures::StreamExt;
use serde_json::{Value, json};
use skillet_engine::{Call, Claim, DeliveryAction, InvocationId, MAX_CRASHES, Phase, Pin, Record, Target};
use skillet_skill::{Code, Confirm, Effects, FileRef, Grant, JsonText, Name, Package, State};
use skillet_store::{Cause, Created, Entry, Store};
use tempfile::TempDir;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{BreakerOptions, Capabilities, Options, Worker, limits::GuestThreads};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
const RETRY: &str = "fallback: [{type: retry, max_attempts: 3, backoff_seconds: 10}]";

struct Pool {
    store: Store,
    cache: TempDir,
}

struct RunningWorker {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

fn pool_name() -> Name {
    "default".parse().unwrap()
}

impl Pool {
    fn new() -> Self {
        Self { store: Store::in_memory(), cache: tempfile::tempdir().unwrap() }
    }

    async fn worker(&self, slots: u32, granted: &[Grant]) -> RunningWorker {
        let sandbox = skillet_sandbox::Options {
            slots,
            cache_dir: self.cache.path().into(),
            compiler: "unused".into(),
            compile_timeout: Duration::ZERO,
            max_fuel: 0,
            max_memory_bytes: 0,
            max_scratch_bytes: 0,
            max_output_bytes: 0,
            grants: Default::default(),
        };
        let mut capabilities = Capabilities::new(sandbox, Default::default(), None).unwrap();
        capabilities.granted.extend(granted.iter().cloned());
        let options = Options {
            pool: pool_name(),
            drain_timeout: DRAIN_TIMEOUT,
            skill_concurrency: (slots * 3 / 4).max(1),
            skill_cache_bytes: 1 << 20,
            queue_only: true,
            fast_path_timeout: Duration::ZERO,
            lease_delay: Duration::from_millis(100),
            breaker: BreakerOptions { failures: 2, pause: Duration::from_secs(600) },
            keyring: Default::default(),
            allow_faults: false,
            standalone: false,
        };
        let worker = Worker::on_threads(self.store.clone(), capabilities, options, GuestThreads::current());
        let stop = CancellationToken::new();
        RunningWorker { task: tokio::spawn(worker.await.unwrap().run(stop.clone())), stop }
    }

    /// Stores a skill's package. `rest` is added to its manifest.
    async fn skill(&self, name: &str, rest: &str) -> Pin {
        let steps = "execution: {steps: [{name: mock, type: render_template, config: {template: a.md}}]}";
        let manifest = format!("name: {name}\nversion: 1.0.0\ndescription: d\n{steps}\n{rest}");
        let files = [("skill.yaml".to_owned(), Bytes::from(manifest)), ("a.md".to_owned(), Bytes::from("a"))];
        let package = Package::from_files(files.into()).unwrap();
        for content in package.files().values() {
            self.store.blobs.put_file(FileRef::of(content), content).await.unwrap();
        }
        Pin {
            name: package.manifest.name.clone(),
            version: package.manifest.version.clone(),
            pool: pool_name(),
            effects: Effects::None,
            confirm: Confirm::None,
            package: package.reference(),
        }
    }

    /// Stores a call and queues its job, as a router does.
    async fn call(&self, pin: &Pin, arguments: Value) -> Entry {
        let request_id = uuid::Uuid::new_v4().simple().to_string();
        let target = Target::Skill(pin.name.to_string());
        let now = self.store.now();
        let call = Call {
            id: InvocationId::of("ann", &request_id),
            caller: "ann".into(),
            acceptance: request_id.clone(),
            request_id,
            session_id: None,
            once: Default::default(),
            subject: None,
            settings: Default::default(),
            conditions: Default::default(),
            fingerprint: target.fingerprint(""),
            target,
            route_id: None,
            pin: pin.clone(),
            skills: BTreeMap::new(),
            arguments: JsonText::new(&arguments),
            repairs: Vec::new(),
            accepted_at: now,
            deadline: now + Duration::from_secs(3600),
            retention_seconds: 86_400,
            trace: BTreeMap::new(),
        };
        let Ok(Created::New(entry)) = self.store.ledger.create(Record::accept(call)).await else {
            panic!("the call was not stored")
        };
        self.store.queue.publish(&entry).await.unwrap();
        entry
    }

    async fn read(&self, call: &Entry) -> Entry {
        self.store.ledger.get(&call.record.call.id).await.unwrap().unwrap()
    }

    async fn wait_for(&self, call: &Entry, wanted: impl Fn(&Record) -> bool) -> Record {
        until(async || Some(self.read(call).await.record).filter(&wanted)).await
    }

    async fn running(&self, call: &Entry) -> Record {
        self.wait_for(call, |record| matches!(record.phase, Phase::Running(_))).await
    }

    async fn finished(&self, call: &Entry) -> Record {
        self.wait_for(call, |record| record.outcome().is_some()).await
    }

    async fn queue_is_empty(&self) {
        until(async || (self.store.queue.backlog(&pool_name()).await.unwrap() == Some(0)).then_some(()))
            .await;
    }

    /// Acts as a worker that claims the call at its next delivery, and then dies.
    async fn crash_on(&self, call: &Entry) {
        let jobs = self.store.queue.jobs(&pool_name()).await.unwrap();
        let message = until(async || pin!(jobs.pull(1).await.unwrap()).next().await).await.unwrap();
        let delivery = message.job().unwrap().delivery;
        let claim = Claim { owner: format!("crashed/{}", delivery.count), delivery };
        let Entry { record, revision } = self.read(call).await;
        let DeliveryAction::Claim(claimed) = record.on_delivery(&claim, self.store.now()) else {
            panic!("the call cannot be claimed")
        };
        self.store.ledger.replace(revision, claimed).await.unwrap().unwrap();
    }

    async fn only_dead_letter(&self) -> skillet_store::DeadLetter {
        assert_eq!(self.store.dead_letters.count().await.unwrap(), 1);
        self.store.dead_letters.next(0).await.unwrap().unwrap().1.unwrap()
    }
}

/// Polls for ten minutes of the paused clock.
async fn until<T>(check: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(found) = check().await {
            return found;
        }
        sleep(Duration::from_millis(100)).await;
    }
    panic!("the condition never held")
}

/// A record's state, attempts and crashes.
fn history(record: &Record) -> (State, u32, u32) {
    (record.summary().state, record.attempts, record.crashes)
}

#[tokio::test(start_paused = true)]
async fn a_long_call_keeps_its_claim_against_another_worker_and_a_duplicate_job() {
    let pool = Pool::new();
    let _workers = [pool.worker(4, &[]).await, pool.worker(4, &[]).await];
    let call = pool.call(&pool.skill("slow", "").await, json!({"seconds": 60})).await;
    pool.running(&call).await;
    pool.store.queue.publish_a_copy(&call).await.unwrap();
    assert_eq!(history(&pool.finished(&call).await), (State::Succeeded, 1, 0));
    pool.queue_is_empty().await;
}

#[tokio::test(start_paused = true)]
async fn the_call_of_a_dead_worker_is_taken_over_and_the_crash_is_counted() {
    let pool = Pool::new();
    let call = pool.call(&pool.skill("plain", "").await, json!({})).await;
    pool.crash_on(&call).await;
    let _worker = pool.worker(4, &[]).await;
    assert_eq!(history(&pool.finished(&call).await), (State::Succeeded, 2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_keeps_crashing_workers_fails_and_becomes_a_dead_letter() {
    let pool = Pool::new();
    let call = pool.call(&pool.skill("poison", "").await, json!({})).await;
    for _ in 0..MAX_CRASHES {
        pool.crash_on(&call).await;
    }
    let _worker = pool.worker(4, &[]).await;
    assert_eq!(pool.finished(&call).await.summary().cause, Some(Code::WORKER_LOST));
    pool.queue_is_empty().await;
    assert!(matches!(pool.only_dead_letter().await.cause, Cause::KillsWorkers));
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_job_becomes_a_dead_letter_that_names_its_call() {
    let pool = Pool::new();
    let call = pool.call(&pool.skill("plain", "").await, json!({})).await;
    pool.store.queue.publish_garbled(&call.record, "a test").await.unwrap();
    let _worker = pool.worker(4, &[]).await;
    pool.queue_is_empty().await;
    let letter = pool.only_dead_letter().await;
    assert!(matches!(letter.cause, Cause::Corrupt));
    assert_eq!(letter.invocation.as_ref(), Some(&call.record.call.id));
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_out_its_pause_in_the_queue_and_holds_no_slot() {
    let pool = Pool::new();
    let _worker = pool.worker(1, &[]).await;
    let flaky = pool.call(&pool.skill("flaky", RETRY).await, json!({"failures": 1})).await;
    let due = pool.wait_for(&flaky, |record| record.not_before.is_some()).await.not_before.unwrap();

    pool.finished(&pool.call(&pool.skill("plain", "").await, json!({})).await).await;
    assert_eq!(history(&pool.read(&flaky).await.record), (State::Queued, 1, 0));
    let retried = pool.finished(&flaky).await;
    assert_eq!(history(&retried), (State::Succeeded, 2, 0));
    assert!(retried.progress.steps[0].started_at >= due);
}

#[tokio::test(start_paused = true)]
async fn an_open_circuit_fails_a_call_without_running_it() {
    let pool = Pool::new();
    let _worker = pool.worker(4, &[]).await;
    let skill = pool.skill("down", "").await;
    let mut causes = Vec::new();
    for failures in [1, 1, 0] {
        let call = pool.call(&skill, json!({"failures": failures})).await;
        causes.push(pool.finished(&call).await.summary().cause);
    }
    assert_eq!(causes, [Code::SKILL_UNAVAILABLE, Code::SKILL_UNAVAILABLE, Code::CIRCUIT_OPEN].map(Some));
}

#[tokio::test(start_paused = true)]
async fn a_backlog_takes_only_its_share_of_the_slots_and_is_handed_back_uncounted() {
    let pool = Pool::new();
    let slow = pool.skill("slow", "").await;
    let mut backlog = Vec::new();
    for _ in 0..6 {
        backlog.push(pool.call(&slow, json!({"seconds": 30})).await);
    }
    let quick = pool.call(&pool.skill("quick", "").await, json!({})).await;
    let _worker = pool.worker(4, &[]).await;

    pool.finished(&quick).await;
    let mut running = 0;
    for call in &backlog {
        running += u32::from(pool.read(call).await.record.summary().state == State::Running);
    }
    assert_eq!(running, 3);
    for call in &backlog {
        assert_eq!(history(&pool.finished(call).await), (State::Succeeded, 1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_lacks_a_grant_leaves_the_job_to_a_peer_that_has_it() {
    let pool = Pool::new();
    let secret = Grant::Secret("KEY".parse().unwrap());
    let _granted = pool.worker(1, &[secret]).await;
    let busy = pool.call(&pool.skill("slow", "").await, json!({"seconds": 30})).await;
    pool.running(&busy).await;
    let _lacking = pool.worker(4, &[]).await;
    let call = pool.call(&pool.skill("secret", "dependencies: {secrets: [KEY]}").await, json!({})).await;
    assert_eq!(history(&pool.finished(&call).await), (State::Succeeded, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_running_call_frees_its_slot() {
    let pool = Pool::new();
    let _worker = pool.worker(1, &[]).await;
    let skill = pool.skill("slow", "").await;
    let endless = pool.call(&skill, json!({"seconds": 100_000})).await;
    pool.running(&endless).await;
    let signature =
        skillet_engine::Signature { by: "ann".into(), at: pool.store.now(), reason: String::new() };
    let cancel = |record: &Record| record.cancel(signature.clone());
    pool.store.ledger.update(pool.read(&endless).await, cancel).await.unwrap();

    assert_eq!(history(&pool.finished(&pool.call(&skill, json!({})).await).await), (State::Succeeded, 1, 0));
    assert_eq!(pool.read(&endless).await.record.summary().state, State::Cancelled);
    pool.queue_is_empty().await;
}

#[tokio::test(start_paused = true)]
async fn a_drain_finishes_short_calls_and_hands_back_long_ones_without_counting_a_crash() {
    let pool = Pool::new();
    let leaving = pool.worker(4, &[]).await;
    let skill = pool.skill("slow", "").await;
    let short = pool.call(&skill, json!({"seconds": DRAIN_TIMEOUT.as_secs() / 2})).await;
    let long = pool.call(&skill, json!({"seconds": DRAIN_TIMEOUT.as_secs() * 2})).await;
    pool.running(&short).await;
    pool.running(&long).await;

    leaving.stop.cancel();
    let late = pool.call(&skill, json!({})).await;
    leaving.task.await.unwrap();
    assert_eq!(history(&pool.read(&short).await.record), (State::Succeeded, 1, 0));
    assert_eq!(history(&pool.read(&long).await.record), (State::Queued, 1, 0));
    assert_eq!(history(&pool.read(&late).await.record), (State::Queued, 0, 0));
    assert_eq!(pool.store.workers.of_pool(&pool_name()).await.unwrap(), []);

    let _next = pool.worker(4, &[]).await;
    assert_eq!(history(&pool.finished(&long).await), (State::Succeeded, 2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_saturated_skill_keeps_its_whole_share_busy() {
    let pool = Pool::new();
    let _worker = pool.worker(32, &[]).await;
    let skill = pool.skill("busy", "").await;
    let start = Instant::now();
    let callers = (0..160).map(async |_| {
        let mut calls = 0;
        while start.elapsed() < Duration::from_secs(3) {
            let call = pool.call(&skill, json!({"seconds": 0.1})).await;
            let mut wakeups = pool.store.ledger.listen(&call.record.call.acceptance).await;
            while pool.read(&call).await.record.outcome().is_none() {
                wakeups.next().await;
            }
            calls += 1;
        }
        calls
    });
    let calls: u32 = futures::future::join_all(callers).await.into_iter().sum();
    // On the paused clock, the skill's 24 slots allow exactly 240 calls a second.
    let rate = f64::from(calls) / start.elapsed().as_secs_f64();
    assert!(rate > 230.0, "{rate}");
}
