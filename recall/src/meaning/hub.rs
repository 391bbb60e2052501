//! Fetches a model's files from Hugging Face, once.

use std::{env, fs, io::Write, path::Path, time::Duration};

use anyhow::{Context, ensure};

use crate::Progress;

/// Honours `HF_ENDPOINT`, `HF_TOKEN` and `HF_HUB_OFFLINE`, as Hugging Face's own clients do.
pub(crate) async fn download(
    repository: &str,
    revision: &str,
    folder: &Path,
    progress: &dyn Progress,
) -> anyhow::Result<()> {
    for name in skillet_encoder::FILES.into_iter().filter(|name| !folder.join(name).exists()) {
        let offline = env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        ensure!(!offline, "{repository} is not downloaded, and HF_HUB_OFFLINE is set");
        let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{repository}/resolve/{revision}/{name}", endpoint.trim_end_matches('/'));
        fetch(&url, name, &folder.join(name), progress)
            .await
            .with_context(|| format!("cannot download {name} of {repository}"))?;
    }
    Ok(())
}

/// The file appears under its name only when it is whole.
async fn fetch(url: &str, name: &str, path: &Path, progress: &dyn Progress) -> anyhow::Result<()> {
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(120))
        .build()?;
    let request =
        env::var("HF_TOKEN").into_iter().fold(client.get(url), |request, token| request.bearer_auth(token));
    let mut response = request.send().await?.error_for_status()?;
    let total = response.content_length();

    let folder = path.parent().context("the model's folder has no name")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let mut bytes = 0;
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        bytes += chunk.len() as u64;
        progress.downloading(name, bytes, total);
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
