//! `dev`: a router and a worker in one process, over a `nats-server` of its own.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use futures::future::OptionFuture;
use itertools::Itertools;
use serde_json::json;
use skillet_author::{Library, folders};
use skillet_router::{ANONYMOUS, Router, ServerOptions, SettingsService, Submission};
use skillet_store::{Keyring, Store};
use skillet_worker::Worker;
use tokio_util::sync::CancellationToken;

use super::{
    nats::{NatsServer, TOKEN_FILE},
    private,
    reload::{Watcher, submission},
    serve::stop_on_signal,
};
use crate::{
    args::Dev,
    credentials::read_keyring,
    files,
    progress::ProgressBars,
    report::{Printer, Report},
};

/// The file in the data folder with the key that encrypts end users' tokens, which an additional worker needs.
const KEY_FILE: &str = "credential.key";

pub async fn dev(flags: Dev, printer: &Printer) -> anyhow::Result<Report> {
    let stop = stop_on_signal()?;
    let watching = OptionFuture::from(flags.skills.as_deref().map(Watcher::new));
    let Some(watcher) = stop.run_until_cancelled(watching).await else { return Ok(Report::stopped()) };
    let packages = flags.skills.as_deref().map(packages).transpose()?.unwrap_or_default();
    let server = flags.listen.open().await?;
    let _lock = lock(&flags.data)?;
    let key_file = key_file(&flags)?;
    let mut nats = NatsServer::start(&flags.data).await?;
    let connection = nats.options();
    let serve = async {
        let probes = flags.telemetry.probes().await?;
        let mut report = ready(&server, &connection.servers, &flags.data, &packages)?;
        report.json["metrics"] = probes.metrics.clone().into();
        report.json["credential_key_file"] = key_file.display().to_string().into();
        let started = stop
            .run_until_cancelled(start(
                &flags,
                packages,
                &connection,
                &key_file,
                server.console_origin(),
                &stop,
            ))
            .await;
        let Some((router, worker, store)) = started.transpose()? else { return Ok(()) };
        let readiness = probes.start(store, None, stop.clone());
        if probes.metrics.is_some() {
            router.start_gauges();
        }
        printer.print(report);
        let serving = async {
            let _stop_the_worker_too = stop.drop_guard_ref();
            skillet_router::serve(router.clone(), server, readiness).await
        };
        let reloading = stop.run_until_cancelled(OptionFuture::from(watcher.map(|it| it.run(&router))));
        let (served, (), _) = tokio::join!(serving, worker.run(stop.clone()), reloading);
        router.close().await;
        served
    };
    let served = tokio::select! {
        served = serve => served,
        lost = nats.supervise() => Err(lost),
    };
    nats.stop().await;
    served.map(|()| Report::stopped())
}

/// Starts the router, publishes `packages`, and prepares the worker.
async fn start(
    flags: &Dev,
    packages: Vec<Submission>,
    connection: &skillet_store::Options,
    key_file: &Path,
    console_origin: Option<String>,
    stop: &CancellationToken,
) -> anyhow::Result<(Arc<Router>, Worker, Store)> {
    let store = Store::connect(connection, "skillet dev").await?;
    let index = flags.data.join("index");
    private::own_folder(&index)?;
    if flags.restored {
        let calls = skillet_router::mark_restored(&store).await?.len();
        tracing::info!("{calls} calls wait for a person after the restore; see `skillet tickets`");
    }
    let capabilities = flags.worker.capabilities(&flags.cache, &flags.routing.llm)?;
    let keyring = read_keyring(key_file)?;
    let options = flags.router.options(&flags.drills, keyring.clone(), console_origin)?;
    SettingsService(&store).preset(ANONYMOUS, &flags.settings.setting).await?;
    let bars = Arc::new(ProgressBars::default());
    let selector = flags.routing.selector(&flags.cache, flags.qdrant.place(index), &bars).await?;
    let router = Router::start(store.clone(), selector, options, bars, stop.clone()).await?;
    for submission in packages {
        let skill = submission.package.manifest.clone();
        router.registry.reload(ANONYMOUS, submission).await?;
        if skill.pool != flags.worker.pool {
            let token = format!("SKILLET_NATS_TOKEN=$(cat {})", flags.data.join(TOKEN_FILE).display());
            let mut worker = format!("skillet worker --nats {} --pool {}", connection.servers, skill.pool);
            if !skill.credentials.is_empty() {
                worker += &format!(" --credential-key-file {}", key_file.display());
            }
            tracing::warn!("{} runs in another pool. Start `{token} {worker}`", skill.name);
        }
    }
    let worker =
        Worker::new(store.clone(), capabilities, flags.worker.options(&flags.drills, keyring)).await?;
    Ok((router, worker, store))
}

/// Unless a flag names a key, one is made at the first start. It is kept, because waiting calls outlast a restart.
fn key_file(flags: &Dev) -> anyhow::Result<PathBuf> {
    if let Some(given) = &flags.key.credential_key_file {
        return Ok(given.clone());
    }
    let path = flags.data.join(KEY_FILE);
    let mut file = private::own_file(&path).with_context(|| files::cannot_write(&path))?;
    if file.metadata()?.len() == 0 {
        file.write_all(format!("{}\n", Keyring::generate()?).as_bytes())?;
        file.sync_all()?;
    }
    Ok(path)
}

fn packages(root: &Path) -> anyhow::Result<Vec<Submission>> {
    let found = folders::callees_first(Library::under(root)?.skills)
        .into_iter()
        .map(|(folder, _)| folder)
        .collect_vec();
    Ok(folders::load_usable(&found, submission)?.into_iter().map(|(_, package)| package).collect())
}

/// Locks the data folder, because two servers on one JetStream folder would corrupt it.
fn lock(data: &Path) -> anyhow::Result<File> {
    let opened = private::create_folder(data).and_then(|()| private::own_file(&data.join("lock")));
    let data = data.display();
    let file = opened.with_context(|| format!("cannot write to {data}; set --data to another folder"))?;
    file.try_lock()
        .with_context(|| format!("another `skillet dev` is using {data}; stop it, or set --data"))?;
    Ok(file)
}

fn ready(server: &ServerOptions, nats: &str, data: &Path, packages: &[Submission]) -> anyhow::Result<Report> {
    let url = server.url()?;
    let token_file = data.join(TOKEN_FILE).display().to_string();
    let data = data.display().to_string();
    let skills = packages.iter().map(|it| &it.package.manifest.name).sorted().collect_vec();
    let mut text = format!("Skillet is ready at {url}. Ctrl-C stops it.\n  data    {data}");
    text += &format!("\n  nats    {nats}, with the token in {token_file}");
    if !skills.is_empty() {
        text += &format!("\n  skills  {}", skills.iter().join(", "));
    }
    text += &format!("\n  http    {url}/v1/skills\n  mcp     {url}/mcp");
    if server.pages.is_some() {
        text += &format!("\n  console {url}/console");
    }
    let json = json!({"state": "ready", "server": url, "nats": nats, "nats_token_file": token_file, "data": data, "skills": skills});
    Ok(Report::done(json, text))
}
