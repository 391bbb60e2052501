//! Turns texts into vectors, with the built-in encoder or an embeddings endpoint.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    time::Duration,
};

use anyhow::Context;
use sha2::{Digest as _, Sha256};
use skillet_encoder::{Encoder, FILES, normalise};
use skillet_llm::{Endpoint, Purpose};
use skillet_skill::Digest;
use tokio::runtime::Handle;

use super::model::Model;
use crate::Progress;

/// Endpoints refuse a text over their model's limit, which is often 512 tokens.
const ENDPOINT_CHARS: usize = 480;
/// The encoder reads only the start of a text, and would tokenise all of it first.
const ENCODER_CHARS: usize = 2000;

pub struct Embedder {
    /// A digest of the model's files or, for an endpoint, of the model's name.
    pub(super) identity: Digest,
    source: Source,
}

enum Source {
    Encoder(Box<Encoder>),
    Endpoint(Box<Endpoint>, Handle),
}

impl Embedder {
    /// Loads `model`, which is a folder, or a Hugging Face repository as `owner/name` or `owner/name@revision`.
    /// `models_dir` is Skillet's own cache of downloaded models.
    pub async fn built_in(model: &str, models_dir: &Path, progress: &dyn Progress) -> anyhow::Result<Self> {
        if Path::new(model).is_dir() {
            return Self::load(Path::new(model)).await;
        }
        let model = Model::named(model)?;
        for folder in model.cached_copies(models_dir) {
            // A copy that was cut short does not load, and the download replaces its damaged files.
            if let Ok(embedder) = Self::load(&folder).await {
                return Ok(embedder);
            }
        }
        Self::load(&model.download(models_dir, progress).await?).await
    }

    async fn load(folder: &Path) -> anyhow::Result<Self> {
        let (hashed, folder) = (folder.to_owned(), folder.to_owned());
        let identity = tokio::task::spawn_blocking(move || digest_of_files(&hashed));
        let encoder = tokio::task::spawn_blocking(move || Encoder::load(&folder)).await??;
        Ok(Self { identity: identity.await??, source: Source::Encoder(encoder.into()) })
    }

    pub fn endpoint(endpoint: Endpoint) -> Self {
        let identity = Digest::of(endpoint.model().as_bytes());
        Self { identity, source: Source::Endpoint(endpoint.into(), Handle::current()) }
    }

    /// Whether the model's vocabulary has this word. Returns `None` for an endpoint, whose vocabulary is unknown.
    pub(crate) fn knows(&self, word: &str) -> Option<bool> {
        match &self.source {
            Source::Encoder(encoder) => Some(encoder.knows(word) || encoder.knows(&word.to_lowercase())),
            Source::Endpoint(..) => None,
        }
    }

    /// Returns a unit vector for each text. `timeout` applies to each request to an endpoint.
    pub(super) fn embed(
        &self,
        texts: &[&str],
        timeout: Duration,
        purpose: Purpose,
    ) -> anyhow::Result<Vec<Vec<f32>>> {
        let starts = |chars| texts.iter().map(|text| start_of(text, chars)).collect::<Vec<_>>();
        match &self.source {
            Source::Encoder(encoder) => encoder.encode(&starts(ENCODER_CHARS)).context("the model failed"),
            Source::Endpoint(endpoint, runtime) => {
                let embedded = runtime.block_on(endpoint.embed(&starts(ENDPOINT_CHARS), timeout, purpose));
                let mut vectors = embedded.context("the embeddings endpoint failed")?;
                vectors.iter_mut().for_each(|vector| normalise(vector));
                Ok(vectors)
            }
        }
    }
}

fn start_of(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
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
