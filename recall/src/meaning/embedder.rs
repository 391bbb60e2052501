//! What turns texts into vectors: the built-in encoder, or an endpoint.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use sha2::{Digest as _, Sha256};
use skillet_encoder::{Encoder, FILES, normalise};
use skillet_llm::Endpoint;
use skillet_skill::Digest;
use tokio::runtime::Handle;

use super::hub;
use crate::Progress;

pub const DEFAULT_MODEL: &str = "ibm-granite/granite-embedding-97m-multilingual-r2";
/// Pinned, so that every router of a fleet ranks alike.
const DEFAULT_REVISION: &str = "d0638e6c9b1f30388df3fd3187951b547c422883";

const TEXTS_PER_REQUEST: usize = 32;
/// Endpoints refuse a text over their model's limit, which is often 512 tokens.
const ENDPOINT_CHARS: usize = 480;
/// The encoder reads only the start of a text, and would tokenise all of it first.
const ENCODER_CHARS: usize = 2000;

pub struct Embedder {
    /// Differs between models, as far as that can be told without asking them.
    pub(super) identity: Digest,
    source: Source,
}

enum Source {
    Encoder(Box<Encoder>),
    Endpoint(Endpoint, Handle),
}

impl Embedder {
    /// `model` is a folder, or a Hugging Face repository as `owner/name` or `owner/name@revision`,
    /// which is downloaded into `models_dir`.
    pub async fn built_in(model: &str, models_dir: &Path, progress: &dyn Progress) -> anyhow::Result<Self> {
        let folder = locate(model, models_dir, progress).await?;
        let hashed = folder.clone();
        let identity = tokio::task::spawn_blocking(move || digest_of_files(&hashed));
        let encoder = tokio::task::spawn_blocking(move || Encoder::load(&folder)).await??;
        Ok(Self { identity: identity.await??, source: Source::Encoder(encoder.into()) })
    }

    pub fn endpoint(endpoint: Endpoint) -> Self {
        Self {
            identity: Digest::of(endpoint.model().as_bytes()),
            source: Source::Endpoint(endpoint, Handle::current()),
        }
    }

    /// `None` if the model's vocabulary is not at hand.
    pub(crate) fn knows(&self, word: &str) -> Option<bool> {
        match &self.source {
            Source::Encoder(encoder) => Some(encoder.knows(word) || encoder.knows(&word.to_lowercase())),
            Source::Endpoint(..) => None,
        }
    }

    /// A vector of length 1 for each text. `patience` is for one request to an endpoint.
    pub(super) fn embed(&self, texts: &[&str], patience: Duration) -> anyhow::Result<Vec<Vec<f32>>> {
        let starts = |chars| -> Vec<&str> {
            texts
                .iter()
                .map(|text| text.char_indices().nth(chars).map_or(*text, |(end, _)| &text[..end]))
                .collect()
        };
        match &self.source {
            Source::Encoder(encoder) => encoder.encode(&starts(ENCODER_CHARS)).context("the model failed"),
            Source::Endpoint(endpoint, runtime) => {
                let mut vectors = Vec::new();
                for batch in starts(ENDPOINT_CHARS).chunks(TEXTS_PER_REQUEST) {
                    let embedded = runtime.block_on(endpoint.embed(batch, patience));
                    vectors.extend(embedded.context("the embeddings endpoint failed")?);
                }
                vectors.iter_mut().for_each(|vector| normalise(vector));
                Ok(vectors)
            }
        }
    }
}

fn digest_of_files(folder: &Path) -> anyhow::Result<Digest> {
    let mut hasher = Sha256::new();
    for name in FILES {
        let mut file = BufReader::with_capacity(1 << 18, File::open(folder.join(name))?);
        while let piece @ [_, ..] = file.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            file.consume(length);
        }
    }
    Ok(Digest::of(&hasher.finalize()))
}

async fn locate(model: &str, models_dir: &Path, progress: &dyn Progress) -> anyhow::Result<PathBuf> {
    if fs::metadata(model).is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(model.into());
    }
    let (repository, revision) = model
        .split_once('@')
        .unwrap_or((model, if model == DEFAULT_MODEL { DEFAULT_REVISION } else { "main" }));
    let parts: Vec<&str> = repository.split('/').chain([revision]).collect();
    let is_name = |part: &&str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    ensure!(
        parts.len() == 3 && parts.iter().all(is_name),
        "{model} is neither a folder nor a Hugging Face name such as owner/name"
    );
    let folder = models_dir.join(parts.join("--"));
    hub::download(repository, revision, &folder, progress).await?;
    Ok(folder)
}
