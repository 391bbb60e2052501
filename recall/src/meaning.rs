//! Recall by meaning: the model, and the vector index that was built with it.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use skillet_encoder::{Encoder, add, dot, normalise};
use skillet_skill::{Digest, Manifest};
use uuid::Uuid;

use crate::{
    Progress, hub,
    terms::chinese_share,
    vectors::{self, Point, VectorIndex},
};

pub const DEFAULT_MODEL: &str = "ibm-granite/granite-embedding-107m-multilingual";
/// Pinned, so that every router of a fleet ranks alike.
const DEFAULT_REVISION: &str = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5";

/// Requests with nothing in common, first English and then Chinese. A model finds any two requests somewhat
/// alike, and more so in one language; these measure by how much.
const UNRELATED: [&str; 12] = [
    "Water the tomato plants on the balcony",
    "What is the square root of a prime?",
    "Find a cheap hotel near the harbour",
    "Explain why the empire fell",
    "Can you help me choose a birthday present",
    "Tell me how long to boil an egg",
    "这幅画是谁画的",
    "帮我把窗帘拉开一点",
    "怎么给小狗洗澡",
    "附近哪里可以修自行车",
    "请解释一下光合作用",
    "我想学习打乒乓球",
];

#[derive(Clone, Debug)]
pub struct ModelOptions {
    /// A folder, or a Hugging Face repository as `owner/name` or `owner/name@revision`.
    pub model: String,
    /// Where downloaded models go.
    pub models_dir: PathBuf,
    /// Where the embedded index goes. It can be deleted at any time while Skillet is stopped.
    pub index_dir: PathBuf,
}

pub struct Meaning {
    encoder: Encoder,
    pub(crate) index: Box<dyn VectorIndex>,
    probes: Vec<Vec<f32>>,
}

/// A request as the model sees it.
pub(crate) struct Sense {
    pub vector: Vec<f32>,
    pub chinese_share: f32,
    /// Its cosine with an English and with a Chinese text that have nothing to do with it.
    floors: [f32; 2],
}

impl Sense {
    /// A cosine on a scale that suits any model: about 0 for an unrelated text, 1 for the same text.
    pub fn likeness(&self, cosine: f32, chinese_share: f32) -> f32 {
        let [english, chinese] = self.floors;
        let floor = english + chinese_share * (chinese - english);
        ((cosine - floor) / (1.0 - floor).max(f32::EPSILON)).clamp(0.0, 1.0)
    }
}

/// What is kept in memory of one skill's vectors.
pub(crate) struct Embedded {
    pub centroid: Vec<f32>,
    pub chinese_share: f32,
    pub points: Vec<Uuid>,
    /// Of the text that says what the skill is not for.
    pub negative: Option<Vec<f32>>,
}

impl Meaning {
    pub async fn load(options: &ModelOptions, progress: &dyn Progress) -> anyhow::Result<Self> {
        vectors::ensure_built_in()?;
        let folder = locate(options, progress).await?;
        let index_dir = options.index_dir.clone();
        tokio::task::spawn_blocking(move || Self::open(&folder, &index_dir)).await?
    }

    fn open(folder: &Path, index_dir: &Path) -> anyhow::Result<Self> {
        let encoder = Encoder::load(folder)?;
        let probes = UNRELATED.iter().map(|text| encoder.encode(text)).collect::<anyhow::Result<Vec<_>>>()?;
        // A model is known by what it computes, so other weights never meet an old index.
        let identity =
            Digest::of_fields(probes.iter().flatten().map(|value| value.to_le_bytes())).to_string();
        let index = vectors::open(&index_dir.join(&identity[..16]), encoder.width())
            .context("cannot open the vector index")?;
        Ok(Self { encoder, index, probes })
    }

    pub(crate) fn sense(&self, query: &str) -> anyhow::Result<Sense> {
        let vector = self.encoder.encode(query)?;
        let floor = |probes: &[Vec<f32>]| {
            probes.iter().map(|probe| dot(&vector, probe)).sum::<f32>() / probes.len() as f32
        };
        let (english, chinese) = self.probes.split_at(UNRELATED.len() / 2);
        Ok(Sense { floors: [floor(english), floor(chinese)], chinese_share: chinese_share(query), vector })
    }

    /// Puts a skill's texts in the index, encoding only those that it does not hold.
    pub(crate) fn embed(&self, skill: &Manifest) -> anyhow::Result<Embedded> {
        let about = format!("{}: {}", skill.name.as_str().replace(['_', '-'], " "), skill.description);
        let mut seen = HashSet::new();
        let texts = std::iter::once(&about).chain(skill.examples.iter().map(|example| &example.input));
        let texts: Vec<(Uuid, &String)> =
            texts.filter(|text| seen.insert(*text)).map(|text| (point_id(skill, text), text)).collect();
        let points: Vec<Uuid> = texts.iter().map(|(id, _)| *id).collect();

        let chinese_share =
            texts.iter().map(|(_, text)| chinese_share(text)).sum::<f32>() / texts.len() as f32;

        let held = self.index.fetch(&points)?;
        let mut centroid = vec![0.0; self.encoder.width()];
        let mut new = Vec::new();
        for (id, text) in texts {
            if let Some(vector) = held.get(&id) {
                add(&mut centroid, vector);
            } else {
                let vector = self.encoder.encode(text)?;
                add(&mut centroid, &vector);
                new.push(Point { id, skill: skill.name.to_string(), domain: skill.domain.clone(), vector });
            }
        }
        self.index.upsert(new)?;
        normalise(&mut centroid);
        let negative =
            skill.negative_description.as_deref().map(|text| self.encoder.encode(text)).transpose()?;
        Ok(Embedded { centroid, chinese_share, points, negative })
    }
}

fn point_id(skill: &Manifest, text: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{}\n{}\n{text}", skill.name, skill.domain).as_bytes())
}

async fn locate(options: &ModelOptions, progress: &dyn Progress) -> anyhow::Result<PathBuf> {
    let model = options.model.as_str();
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
    let folder = options.models_dir.join(parts.join("--"));
    hub::download(repository, revision, &folder, progress).await?;
    Ok(folder)
}
