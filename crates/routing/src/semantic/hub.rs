//! Downloads one file from Hugging Face or a mirror, resuming where an earlier attempt or process stopped.
//!
//! The downloaders of the `hf-hub` crate are not used. Release 0.5 needs the `ETag` and `X-Repo-Commit` headers on a
//! ranged GET, and so fails behind a mirror that sends them only on HEAD. It also has no timeouts. Release 1.0 does
//! not resume, and always builds Xet and aws-lc.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use reqwest::{
    Client, StatusCode, Url,
    header::{CONTENT_RANGE, ETAG, RANGE},
};
use skillet_encoder::check_file;
use skillet_llm::http;

use crate::Progress;

/// The limit on consecutive attempts that bring no new bytes.
const MAX_ATTEMPTS: u32 = 4;
/// The limit is lower for connecting, so that a machine with no network soon falls back to keyword routing.
const MAX_CONNECT_ATTEMPTS: u32 = 2;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(1))
    .without_max_times();
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);

/// One revision of one repository.
pub(super) struct Hub<'a> {
    client: Client,
    /// The URL under which the revision's files are served.
    url: String,
    token: Option<String>,
    progress: &'a dyn Progress,
}

#[derive(Debug, thiserror::Error)]
enum DownloadError {
    /// The status, with any wait that the server asked for.
    #[error("the server answered {0}")]
    Refused(StatusCode, Option<Duration>),
    #[error("the file has changed on the server")]
    Changed,
    #[error("the server sent a damaged file")]
    Damaged(#[source] anyhow::Error),
    #[error(transparent)]
    Network(#[from] reqwest::Error),
    #[error(transparent)]
    Disk(#[from] std::io::Error),
}

/// The paths of an unfinished download: the bytes so far, and the ETag of the file that they came from.
struct PartialFile {
    data: PathBuf,
    tag: PathBuf,
}

impl<'a> Hub<'a> {
    /// `path` is the revision's path on the server.
    pub fn new(path: &str, token: Option<String>, progress: &'a dyn Progress) -> anyhow::Result<Self> {
        let endpoint = env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        let endpoint = endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
        let client = http::client_for(&Url::parse(endpoint).context("HF_ENDPOINT is not a URL")?)
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(120))
            .build()?;
        Ok(Self { client, url: format!("{endpoint}/{path}"), token, progress })
    }

    /// The file appears at `path` only when it is whole.
    pub async fn fetch(&self, name: &str, path: &Path) -> anyhow::Result<()> {
        fs::create_dir_all(path.parent().context("the model's folder has no name")?)?;
        let partial =
            PartialFile { data: path.with_added_extension("part"), tag: path.with_added_extension("etag") };
        let mut failures = 0;
        let mut furthest = partial.len();
        let download = (|| self.resume(name, &partial)).retry(BACKOFF).adjust(|error, delay| {
            failures = if partial.len() > furthest { 1 } else { failures + 1 };
            furthest = furthest.max(partial.len());
            match error {
                _ if failures >= error.max_attempts() => None,
                DownloadError::Refused(_, Some(wait)) => (*wait <= MAX_RETRY_AFTER).then_some(*wait),
                _ => delay,
            }
        });
        download.await?;
        fs::rename(&partial.data, path)?;
        partial.discard();
        Ok(())
    }

    async fn resume(&self, name: &str, partial: &PartialFile) -> Result<(), DownloadError> {
        let mut offset = partial.len();
        let request = self.client.get(format!("{}/{name}", self.url));
        let mut request = self.token.iter().fold(request, |request, token| request.bearer_auth(token));
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        let mut response = request.send().await?;
        let status = response.status();
        if !status.is_success() && status != StatusCode::RANGE_NOT_SATISFIABLE {
            return Err(DownloadError::Refused(status, http::retry_after(response.headers())));
        }
        let header = |name| response.headers().get(name).map_or(&[][..], |value| value.as_bytes());
        if status == StatusCode::OK {
            offset = 0;
            partial.discard();
            fs::write(&partial.tag, header(ETAG))?;
        } else if !header(CONTENT_RANGE).starts_with(format!("bytes {offset}-").as_bytes())
            || fs::read(&partial.tag).unwrap_or_default() != header(ETAG)
        {
            partial.discard();
            return Err(DownloadError::Changed);
        }
        let total = response.content_length().map(|rest| offset.saturating_add(rest));
        let file = File::options().write(true).create(true).truncate(false).open(&partial.data)?;
        while let Some(chunk) = response.chunk().await? {
            file.write_all_at(&chunk, offset)?;
            offset += chunk.len() as u64;
            self.progress.downloading(name, offset, total);
        }
        file.sync_all()?;
        // A proxy can answer with a page of its own, or end a response early as if it were whole.
        check_file(name, &partial.data).inspect_err(|_| partial.discard()).map_err(DownloadError::Damaged)
    }
}

impl DownloadError {
    fn max_attempts(&self) -> u32 {
        match self {
            Self::Disk(_) => 1,
            Self::Refused(status, _) if !matches!(status.as_u16(), 408 | 429 | 500..600) => 1,
            Self::Network(error) if error.is_connect() => MAX_CONNECT_ATTEMPTS,
            _ => MAX_ATTEMPTS,
        }
    }
}

impl PartialFile {
    fn len(&self) -> u64 {
        fs::metadata(&self.data).map_or(0, |metadata| metadata.len())
    }

    fn discard(&self) {
        let _ = fs::remove_file(&self.data);
        let _ = fs::remove_file(&self.tag);
    }
}
