//! A sentence encoder for BERT and XLM-RoBERTa models in the sentence-transformers layout.
//!
//! It is a crate of its own so that it can be optimised in builds that optimise little else.

mod layer;
mod weights;

use std::{fs, path::Path};

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use tokenizers::{Tokenizer, TruncationParams};

use crate::{
    layer::{Layer, Norm},
    weights::{Table, Weights},
};

/// What a model's folder must hold.
pub const FILES: [&str; 4] = ["config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors"];

/// A request or a description says what it is about well within this.
const MAX_TOKENS: usize = 128;

pub struct Encoder {
    tokenizer: Tokenizer,
    words: Table,
    positions: Table,
    first_position: usize,
    token_type: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
    mean_pooling: bool,
    weights: Weights,
}

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
    pad_token_id: Option<usize>,
}

#[derive(Deserialize)]
struct Pooling {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

impl Encoder {
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let [config, pooling, tokenizer, weights] = FILES.map(|name| folder.join(name));
        let config: Config = read_json(&config)?;
        let pooling: Pooling = read_json(&pooling)?;
        let first_position = match config.model_type.as_str() {
            "bert" => 0,
            "xlm-roberta" | "roberta" => config.pad_token_id.unwrap_or(1) + 1,
            other => {
                bail!("the model is of type {other}, but only bert, roberta and xlm-roberta are supported")
            }
        };
        ensure!(
            config.hidden_act == "gelu",
            "the model's activation is {}, but only gelu is supported",
            config.hidden_act
        );
        ensure!(
            config.hidden_size > 0 && config.hidden_size.is_multiple_of(config.num_attention_heads),
            "the model's width does not divide among its heads"
        );
        ensure!(
            pooling.pooling_mode_cls_token != pooling.pooling_mode_mean_tokens,
            "only CLS and mean pooling are supported"
        );

        let mut tokenizer = Tokenizer::from_file(&tokenizer)
            .map_err(|error| anyhow!("cannot read {}: {error}", tokenizer.display()))?;
        let max_length = MAX_TOKENS.min(config.max_position_embeddings.saturating_sub(first_position));
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length, ..Default::default() }))
            .map_err(|error| anyhow!(error))?;

        let weights =
            Weights::open(&weights).with_context(|| format!("cannot read {}", weights.display()))?;
        let table =
            |name: &str| weights.table(&format!("embeddings.{name}_embeddings.weight"), config.hidden_size);
        let layers = (0..config.num_hidden_layers)
            .map(|index| Layer::load(&weights, &format!("encoder.layer.{index}"), &config));
        Ok(Self {
            tokenizer,
            words: table("word")?,
            positions: table("position")?,
            first_position,
            token_type: weights.row(&table("token_type")?, 0)?,
            norm: Norm::load(&weights, "embeddings.LayerNorm", &config)?,
            layers: layers.collect::<anyhow::Result<_>>()?,
            mean_pooling: pooling.pooling_mode_mean_tokens,
            weights,
        })
    }

    pub fn width(&self) -> usize {
        self.token_type.len()
    }

    /// A vector of length 1.
    pub fn encode(&self, text: &str) -> anyhow::Result<Vec<f32>> {
        let encoding = self.tokenizer.encode_fast(text, true).map_err(|error| anyhow!(error))?;
        ensure!(!encoding.is_empty(), "the tokenizer gave no tokens");
        let mut states = Vec::with_capacity(encoding.len() * self.width());
        for (index, id) in encoding.get_ids().iter().enumerate() {
            let word = self.weights.row(&self.words, *id as usize)?;
            let position = self.weights.row(&self.positions, self.first_position + index)?;
            states.extend(
                word.iter()
                    .zip(position)
                    .zip(&self.token_type)
                    .map(|((word, position), kind)| word + position + kind),
            );
        }
        self.norm.apply(&mut states);
        for layer in &self.layers {
            states = layer.forward(&states)?;
        }

        let pooled_tokens = if self.mean_pooling { encoding.len() } else { 1 };
        let mut vector = vec![0.0; self.width()];
        for token in states.chunks(self.width()).take(pooled_tokens) {
            add(&mut vector, token);
        }
        normalise(&mut vector);
        Ok(vector)
    }
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

pub fn add(sum: &mut [f32], other: &[f32]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
}

pub fn normalise(vector: &mut [f32]) {
    let length = dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
}

fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}
