//! `dev`: a router and a worker in one process, over a `nats-server` of its own.

use std::{fs::File, path::Path, sync::Arc};

use anyhow::Context;
use serde_json::json;
use skillet_author::folders;
use skillet_router::{ANONYMOUS, Router, Submission, grpc};
use skillet_skill::Name;
use skillet_store::Store;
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
    progress::ProgressBars,
    report::{Printer, Report},
};

pub async fn dev(flags: Dev, printer: &Printer) -> anyhow::Result<Report> {
    let stop = stop_on_signal()?;
    let watching = futures::future::OptionFuture::from(flags.skills.as_deref().map(Watcher::new));
    let Some(watcher) = stop.run_until_cancelled(watching).await else { return Ok(Report::stopped()) };
    let packages = flags.skills.as_deref().map(packages).transpose()?.unwrap_or_default();
    let server = flags.listen.open().await?;
    let _lock = lock(&flags.data)?;
    let mut nats = NatsServer::start(&flags.data).await?;
    let connection = nats.options();
    let served = tokio::select! {
        served = serve(&flags, packages, watcher, server, connection, stop, printer) => served,
        lost = nats.supervise() => Err(lost),
    };
    nats.stop().await;
    served.map(|()| Report::stopped())
}

async fn serve(
    flags: &Dev,
    packages: Vec<Submission>,
    watcher: Option<Watcher>,
    server: grpc::ServerOptions,
    connection: skillet_store::Options,
    stop: CancellationToken,
    printer: &Printer,
) -> anyhow::Result<()> {
    let probes = flags.telemetry.probes().await?;
    let nats = &connection.servers;
    let start = async {
        let store = Store::connect(&connection, "skillet dev").await?;
        private::own_folder(&flags.data.join("index"))?;
        if flags.restored {
            let calls = skillet_router::mark_restored(&store).await?;
            tracing::info!(
                "{} calls wait for a person after the restore; see `skillet tickets`",
                calls.len()
            );
        }
        let (capabilities, options) = (
            flags.worker.capabilities(&flags.cache, &flags.routing.llm)?,
            flags.router.options(&flags.drills)?,
        );
        let bars = Arc::new(ProgressBars::default());
        let selector =
            flags.routing.selector(&flags.cache, flags.qdrant.place(flags.data.join("index")), &bars).await?;
        let router = Router::start(store.clone(), selector, options, bars, stop.clone()).await?;
        let mut names = Vec::new();
        for submission in packages {
            let skill = submission.package.manifest.clone();
            router.registry.reload(ANONYMOUS, submission).await?;
            if skill.pool != flags.worker.pool {
                tracing::warn!(
                    "{} runs in another pool. Start `SKILLET_NATS_TOKEN=$(cat {}) skillet worker --nats {nats} --pool {}`",
                    skill.name,
                    flags.data.join(TOKEN_FILE).display(),
                    skill.pool
                );
            }
            names.push(skill.name.clone());
        }
        names.sort();
        anyhow::Ok((
            router,
            Worker::new(store.clone(), capabilities, flags.worker.options(&flags.drills)).await?,
            store,
            names,
        ))
    };
    let Some((router, worker, store, names)) = stop.run_until_cancelled(start).await.transpose()? else {
        return Ok(());
    };
    let readiness = probes.start(store, None, stop.clone());
    if probes.metrics.is_some() {
        router.start_gauges();
    }
    let mut report = ready(&server.url()?, nats, &flags.data, &names);
    if server.pages.is_some() {
        report.text += &format!("\n  console {}/console", server.url()?);
    }
    report.json["metrics"] = probes.metrics.into();
    printer.print(report);
    let serving = async {
        let _stop_the_worker_too = stop.drop_guard_ref();
        grpc::serve(router.clone(), server, readiness).await
    };
    let reloading = futures::future::OptionFuture::from(watcher.map(|watcher| watcher.run(&router)));
    let (served, (), _) =
        tokio::join!(serving, worker.run(stop.clone()), stop.run_until_cancelled(reloading));
    router.close().await;
    served
}

fn packages(root: &Path) -> anyhow::Result<Vec<Submission>> {
    let found = folders::usable(root)?.into_iter().map(|(folder, manifest)| (folder, manifest.into()));
    let found: Vec<_> =
        folders::callees_first(found.collect()).into_iter().map(|(folder, _)| folder).collect();
    Ok(folders::load_usable(&found, submission)?.into_iter().map(|(_, package)| package).collect())
}

/// Locks the data folder, because two servers on one JetStream folder would corrupt it.
fn lock(data: &Path) -> anyhow::Result<File> {
    let open = || private::create_folder(data).and_then(|()| private::own_file(&data.join("lock")));
    let file = open()
        .with_context(|| format!("cannot write to {}; set --data to another folder", data.display()))?;
    file.try_lock().with_context(|| {
        format!("another `skillet dev` is using {}; stop it, or set --data", data.display())
    })?;
    Ok(file)
}

fn ready(server: &str, nats: &str, data: &Path, skills: &[Name]) -> Report {
    let token_file = data.join(TOKEN_FILE).display().to_string();
    let data = data.display().to_string();
    let mut text = format!(
        "Skillet is ready at {server}. Ctrl-C stops it.\n  data    {data}\n  nats    {nats}, with the token in {token_file}"
    );
    if !skills.is_empty() {
        text += &format!("\n  skills  {}", skills.iter().map(Name::as_str).collect::<Vec<_>>().join(", "));
    }
    Report::done(
        json!({"state": "ready", "server": server, "nats": nats, "nats_token_file": token_file, "data": data, "skills": skills}),
        text,
    )
}
