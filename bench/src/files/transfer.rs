//! An upload and a download over HTTP, against a plain server that keeps the file on the same disk.

use std::{path::PathBuf, time::Instant};

use anyhow::{Context, ensure};
use axum::{body::Body, extract::State, routing::post};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use reqwest::RequestBuilder;
use skillet_drill::Process;
use tokio::{fs::File, io::AsyncWriteExt, net::TcpListener};
use tokio_util::{io::ReaderStream, task::AbortOnDropHandle};

use crate::{
    figures::{Figures, median},
    setup::Setup,
    stack::Stack,
};

const PIECE_BYTES: usize = 256 << 10;

pub async fn measure(setup: &Setup, stack: &Stack, figures: &mut Figures) -> anyhow::Result<()> {
    let folder = tempfile::tempdir_in(&setup.scratch)?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let plain = format!("http://{}/", listener.local_addr()?);
    let routes =
        axum::Router::new().route("/", post(store).get(serve)).with_state(folder.path().join("file"));
    let _server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
    let client = reqwest::Client::builder().no_proxy().build()?;
    let ours = |path: &str| format!("{}/v1/files{path}", stack.url);
    for megabytes in [20, 200] {
        let mut rates: [Vec<f64>; 4] = Default::default();
        for _ in 0..setup.rounds {
            let content = Bytes::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(1_000_000));
            let pieces = || {
                stream::repeat(content.clone())
                    .take(megabytes)
                    .map(|data| Ok::<_, std::io::Error>(Frame::data(data)))
            };
            let upload = |url: &str| {
                client
                    .post(url)
                    .bearer_auth(&stack.token)
                    .body(reqwest::Body::wrap(StreamBody::new(pieces())))
            };
            let download = |url: &str| client.get(url).bearer_auth(&stack.token);
            let (our_upload, _, stored) = timed(upload(&ours(""))).await?;
            let id = serde_json::from_slice::<serde_json::Value>(&stored)?["id"].as_str().map(String::from);
            let (our_download, ours_read, _) =
                timed(download(&ours(&format!("/{}", id.context("no id")?)))).await?;
            let (their_upload, ..) = timed(upload(&plain)).await?;
            let (their_download, theirs_read, _) = timed(download(&plain)).await?;
            ensure!(
                [ours_read, theirs_read] == [megabytes * content.len(); 2],
                "a download has the wrong size"
            );
            let seconds = [our_upload, their_upload, our_download, their_download];
            rates.iter_mut().zip(seconds).for_each(|(rates, seconds)| rates.push(megabytes as f64 / seconds));
        }
        for (name, [ours, theirs]) in ["upload", "download"].into_iter().zip(rates.as_chunks::<2>().0) {
            figures.record(format!("{name}_{megabytes}mb_mb_per_second"), median(ours));
            figures.record_ratio(format!("{name}_{megabytes}mb_vs_plain_http"), ours, theirs);
        }
        figures.record(format!("router_peak_mb_after_{megabytes}mb"), peak_megabytes(&stack.router)?);
    }
    Ok(())
}

/// Returns the seconds until the response's end, its size, and its first piece.
async fn timed(request: RequestBuilder) -> anyhow::Result<(f64, usize, Bytes)> {
    let start = Instant::now();
    let mut response = request.send().await?.error_for_status()?;
    let first = response.chunk().await?.unwrap_or_default();
    let mut bytes = first.len();
    while let Some(piece) = response.chunk().await? {
        bytes += piece.len();
    }
    Ok((start.elapsed().as_secs_f64(), bytes, first))
}

/// Like Skillet, this answers only once the file is on the disk.
async fn store(State(path): State<PathBuf>, body: Body) -> Result<(), String> {
    let write = async {
        let (mut file, mut content) = (File::create(path).await?, body.into_data_stream());
        while let Some(piece) = content.try_next().await? {
            file.write_all(&piece).await?;
        }
        anyhow::Ok(file.sync_all().await?)
    };
    write.await.map_err(|error| error.to_string())
}

async fn serve(State(path): State<PathBuf>) -> Result<Body, String> {
    let file = File::open(path).await.map_err(|error| error.to_string())?;
    Ok(Body::from_stream(ReaderStream::with_capacity(file, PIECE_BYTES)))
}

fn peak_megabytes(process: &Process) -> anyhow::Result<f64> {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", process.id().context("the process has ended")?))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
