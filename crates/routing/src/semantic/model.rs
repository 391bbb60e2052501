//! A model on Hugging Face, and where this machine keeps its files.

use std::{
    env,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use hf_hub::{Cache, Repo, RepoType};
use skillet_encoder::{FILES, check_file};

use super::hub::Hub;
use crate::Progress;

pub const DEFAULT_MODEL: &str = "ibm-granite/granite-embedding-97m-multilingual-r2";
/// The revision is pinned so that every router of a fleet ranks alike.
const DEFAULT_REVISION: &str = "d0638e6c9b1f30388df3fd3187951b547c422883";

pub(super) struct Model<'a> {
    /// The repository, as `owner/name`.
    repository: &'a str,
    revision: &'a str,
}

impl<'a> Model<'a> {
    pub fn named(model: &'a str) -> anyhow::Result<Self> {
        let usual_revision = if model == DEFAULT_MODEL { DEFAULT_REVISION } else { "main" };
        let (repository, revision) = model.split_once('@').unwrap_or((model, usual_revision));
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        ensure!(
            [owner, name, revision].into_iter().all(is_name),
            "{model} is neither a folder nor a Hugging Face name such as owner/name"
        );
        Ok(Self { repository, revision })
    }

    /// Returns the folders that hold every file, whether Skillet or one of Hugging Face's clients put them there.
    pub fn cached_copies(&self, models_dir: &Path) -> Vec<PathBuf> {
        let folders = [Some(self.folder_in(models_dir)), self.folder_in_hf_home(), self.hub_snapshot()];
        let has_all = |folder: &PathBuf| FILES.iter().all(|name| folder.join(name).exists());
        folders.into_iter().flatten().filter(has_all).collect()
    }

    /// Downloads the files that are missing or damaged, and returns their folder.
    pub async fn download(&self, models_dir: &Path, progress: &dyn Progress) -> anyhow::Result<PathBuf> {
        let Self { repository, revision } = self;
        let offline = env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        // HF_HOME is often a shared, read-only volume.
        let in_hf_home = self.folder_in_hf_home().filter(|folder| fs::create_dir_all(folder).is_ok());
        let folder = in_hf_home.unwrap_or_else(|| self.folder_in(models_dir));
        let _lock = lock(&folder).await.with_context(|| format!("cannot write to {}", folder.display()))?;
        let hub = Hub::new(&format!("{repository}/resolve/{revision}"), token(), progress)?;
        for name in FILES {
            let path = folder.join(name);
            if check_file(name, &path).is_ok() {
                continue;
            }
            ensure!(!offline, "{name} of {repository} is missing or damaged, and HF_HUB_OFFLINE is set");
            hub.fetch(name, &path)
                .await
                .with_context(|| format!("cannot download {name} of {repository}"))?;
        }
        Ok(folder)
    }

    fn folder_in(&self, root: &Path) -> PathBuf {
        root.join(format!("{}--{}", self.repository.replace('/', "--"), self.revision))
    }

    /// `assets` is where Hugging Face asks other programs to keep their files.
    fn folder_in_hf_home(&self) -> Option<PathBuf> {
        Some(self.folder_in(&path_in("HF_HOME")?.join("assets/skillet/models")))
    }

    fn hub_snapshot(&self) -> Option<PathBuf> {
        let cache = Cache::new(path_in("HF_HUB_CACHE").or_else(|| Some(hf_home()?.join("hub")))?);
        let repository = Repo::with_revision(self.repository.into(), RepoType::Model, self.revision.into());
        let cached = cache.repo(repository);
        // The cache has no reference for a revision that is itself a commit.
        let by_reference = cached.get("config.json").and_then(|file| Some(file.parent()?.to_owned()));
        Some(by_reference.unwrap_or_else(|| cached.pointer_path(self.revision)))
    }
}

/// Lets one process at a time download into `folder`, until the file is dropped.
async fn lock(folder: &Path) -> std::io::Result<File> {
    fs::create_dir_all(folder)?;
    let handle = File::open(folder)?;
    // On a file system with no locks, two processes write the same bytes to the same places.
    while let Err(TryLockError::WouldBlock) = handle.try_lock() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(handle)
}

fn token() -> Option<String> {
    let saved =
        || fs::read_to_string(path_in("HF_TOKEN_PATH").or_else(|| Some(hf_home()?.join("token")))?).ok();
    let token = env::var("HF_TOKEN").ok().or_else(saved)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

fn hf_home() -> Option<PathBuf> {
    let cache = || path_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path_in("HF_HOME").or_else(|| Some(cache()?.join("huggingface")))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable).filter(|path| !path.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}
