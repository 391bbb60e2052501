//! Downloads one file from Hugging Face or a mirror, resuming where an earlier attempt or process stopped.
//!
//! The `hf-hub` crate is not used. Its 1.0 release always builds Xet and aws-lc and does not resume downloads, and
//! earlier releases bring a second HTTP client.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow};
use backon::{ExponentialBuilder, Retryable};
use reqwest::{
    Client, StatusCode, Url,
    header::{CONTENT_RANGE, ETAG, RANGE},
};
use skillet_llm::http;

use crate::Progress;

/// The limit on consecutive attempts that bring no new bytes.
const MAX_ATTEMPTS: u32 = 4;
/// The limit is lower for connecting, so that a machine with no network soon falls back to keyword routing.
const MAX_CONNECT_ATTEMPTS: u32 = 2;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);

pub(super) struct Hub {
    client: Client,
    endpoint: String,
    token: Option<String>,
}

enum DownloadError {
    /// A failure worth retrying, with any wait that the server asked for.
    Transient(anyhow::Error, Option<Duration>),
    Unreachable(anyhow::Error),
    Permanent(anyhow::Error),
}

/// The paths of an unfinished download: the bytes so far, and the ETag of the file that they came from.
struct PartialFile {
    data: PathBuf,
    tag: PathBuf,
}

impl Hub {
    pub fn new(token: Option<String>) -> anyhow::Result<Self> {
        let endpoint = env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        let endpoint = endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
        let client = http::client_for(&Url::parse(endpoint).context("HF_ENDPOINT is not a URL")?)
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(120))
            .build()?;
        Ok(Self { client, endpoint: endpoint.into(), token })
    }

    /// The file appears at `path` only when it is whole.
    pub async fn fetch(
        &self,
        from: &str,
        name: &str,
        path: &Path,
        progress: &dyn Progress,
    ) -> anyhow::Result<()> {
        fs::create_dir_all(path.parent().context("the model's folder has no name")?)?;
        let url = format!("{}/{from}/{name}", self.endpoint);
        let partial =
            PartialFile { data: path.with_added_extension("part"), tag: path.with_added_extension("etag") };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_max_delay(MAX_DELAY)
            .without_max_times();
        let mut failures = 0;
        let mut furthest = partial.len();
        let download =
            (|| self.resume(&url, name, &partial, progress)).retry(backoff).adjust(|error, delay| {
                failures = if partial.len() > furthest { 1 } else { failures + 1 };
                furthest = furthest.max(partial.len());
                match error {
                    DownloadError::Transient(_, retry_after) if failures < MAX_ATTEMPTS => {
                        retry_after.or(delay).filter(|delay| *delay <= MAX_RETRY_AFTER)
                    }
                    DownloadError::Unreachable(_) if failures < MAX_CONNECT_ATTEMPTS => delay,
                    _ => None,
                }
            });
        if let Err(
            DownloadError::Transient(error, _)
            | DownloadError::Unreachable(error)
            | DownloadError::Permanent(error),
        ) = download.await
        {
            return Err(error);
        }
        fs::rename(&partial.data, path)?;
        partial.discard();
        Ok(())
    }

    async fn resume(
        &self,
        url: &str,
        name: &str,
        partial: &PartialFile,
        progress: &dyn Progress,
    ) -> Result<(), DownloadError> {
        let mut offset = partial.len();
        let mut request =
            self.token.iter().fold(self.client.get(url), |request, token| request.bearer_auth(token));
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        let mut response = request.send().await?;
        let status = response.status();
        if !status.is_success() && status != StatusCode::RANGE_NOT_SATISFIABLE {
            let error = anyhow!("the server answered {status}");
            return Err(if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
                DownloadError::Transient(error, http::retry_after(response.headers()))
            } else {
                DownloadError::Permanent(error)
            });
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
            return Err(DownloadError::Transient(anyhow!("the file has changed on the server"), None));
        }
        let total = response.content_length().map(|rest| offset.saturating_add(rest));
        let file = File::options().write(true).create(true).truncate(false).open(&partial.data)?;
        while let Some(chunk) = response.chunk().await? {
            file.write_all_at(&chunk, offset)?;
            offset += chunk.len() as u64;
            progress.downloading(name, offset, total);
        }
        file.sync_all()?;
        // A proxy can answer with a page of its own, or end a response early as if it were whole.
        skillet_encoder::check_file(name, &partial.data).map_err(|error| {
            partial.discard();
            DownloadError::Transient(error.context("the server sent a damaged file"), None)
        })
    }
}

impl PartialFile {
    fn len(&self) -> u64 {
        fs::metadata(&self.data).map_or(0, |metadata| metadata.len())
    }

    fn discard(&self) {
        for path in [&self.data, &self.tag] {
            let _ = fs::remove_file(path);
        }
    }
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() { Self::Unreachable(error.into()) } else { Self::Transient(error.into(), None) }
    }
}

impl From<std::io::Error> for DownloadError {
    fn from(error: std::io::Error) -> Self {
        Self::Permanent(error.into())
    }
}
