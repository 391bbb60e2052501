//! ModernBERT: rotary positions, gated feed-forward layers, and mostly local attention.

use anyhow::ensure;
use rten_simd::SimdUnaryOp;
use rten_vecmath::{Gelu, Silu};
use serde::Deserialize;

use crate::{
    add,
    attention::Attention,
    linear::Linear,
    model::{MAX_TOKENS, Model, Shape, first_tokens},
    norm::Norm,
    weights::{Table, Weights},
};

#[derive(Deserialize)]
pub(crate) struct Config {
    hidden_activation: Activation,
    norm_eps: f32,
    global_attn_every_n_layers: usize,
    global_rope_theta: f32,
    local_rope_theta: f32,
    local_attention: usize,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    Gelu,
    Silu,
}

pub(crate) struct ModernBert {
    words: Table,
    first_norm: Norm,
    layers: Vec<Layer>,
    last_norm: Norm,
    activation: Activation,
    inner: usize,
}

struct Layer {
    /// The first layer has no norm before its attention.
    attention_norm: Option<Norm>,
    qkv: Linear,
    /// For each position, the sine and cosine by which each pair of a head's values is rotated (RoPE).
    rotations: Vec<Vec<(f32, f32)>>,
    attention: Attention,
    attention_output: Linear,
    mlp_norm: Norm,
    mlp_in: Linear,
    mlp_out: Linear,
}

impl ModernBert {
    pub fn load(weights: Weights, shape: &Shape, config: Config) -> anyhow::Result<Self> {
        let (width, inner, heads) = (shape.hidden_size, shape.intermediate_size, shape.num_attention_heads);
        let head_width = width / heads;
        ensure!(head_width.is_multiple_of(2), "the model's heads have an odd width");
        let norm = |name: &str| Norm::load(&weights, name, width, config.norm_eps);
        let layer = |index: usize| {
            let named = |name: &str| format!("layers.{index}.{name}");
            let (theta, window_radius) = match index.is_multiple_of(config.global_attn_every_n_layers) {
                true => (config.global_rope_theta, usize::MAX),
                false => (config.local_rope_theta, config.local_attention / 2),
            };
            let rotations_at = |position: usize| {
                let angle = |pair| position as f32 / theta.powf(2.0 * pair as f32 / head_width as f32);
                (0..head_width / 2).map(|pair| angle(pair).sin_cos()).collect()
            };
            Ok(Layer {
                attention_norm: (index > 0).then(|| norm(&named("attn_norm"))).transpose()?,
                qkv: Linear::load(&weights, &[named("attn.Wqkv")], width, 3 * width)?,
                rotations: (0..MAX_TOKENS).map(rotations_at).collect(),
                attention: Attention { heads, head_width, window_radius },
                attention_output: Linear::load(&weights, &[named("attn.Wo")], width, width)?,
                mlp_norm: norm(&named("mlp_norm"))?,
                mlp_in: Linear::load(&weights, &[named("mlp.Wi")], width, 2 * inner)?,
                mlp_out: Linear::load(&weights, &[named("mlp.Wo")], inner, width)?,
            })
        };
        Ok(Self {
            words: weights.table("embeddings.tok_embeddings.weight", width)?,
            first_norm: norm("embeddings.norm")?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<anyhow::Result<_>>()?,
            last_norm: norm("final_norm")?,
            activation: config.hidden_activation,
            inner,
        })
    }

    fn gate(&self, mut expanded: Vec<f32>) -> Vec<f32> {
        let mut gated = Vec::with_capacity(expanded.len() / 2);
        for token in expanded.chunks_mut(2 * self.inner) {
            let (values, gates) = token.split_at_mut(self.inner);
            match self.activation {
                Activation::Gelu => Gelu {}.map_mut(values),
                Activation::Silu => Silu {}.map_mut(values),
            }
            gated.extend(values.iter().zip(gates).map(|(value, gate)| value * *gate));
        }
        gated
    }
}

impl Layer {
    fn attend(&self, states: &[f32], texts: &[&[u32]]) -> anyhow::Result<Vec<f32>> {
        let Attention { heads, head_width, .. } = self.attention;
        let mut projected = self.qkv.apply(states)?;
        let positions = texts.iter().flat_map(|ids| 0..ids.len());
        for (token, position) in projected.chunks_mut(3 * heads * head_width).zip(positions) {
            let queries_and_keys = token.chunks_mut(head_width).take(2 * heads);
            for (low, high) in queries_and_keys.map(|head| head.split_at_mut(head_width / 2)) {
                for ((low, high), (sin, cos)) in low.iter_mut().zip(high).zip(&self.rotations[position]) {
                    (*low, *high) = (*low * cos - *high * sin, *high * cos + *low * sin);
                }
            }
        }
        self.attention_output.apply(&self.attention.apply(&projected, texts)?)
    }
}

impl Model for ModernBert {
    fn max_tokens(&self) -> usize {
        MAX_TOKENS
    }

    fn forward(&self, texts: &[&[u32]], first_only: bool) -> anyhow::Result<Vec<f32>> {
        let mut states = Vec::new();
        for id in texts.iter().copied().flatten() {
            states.extend(self.words.row(*id as usize)?);
        }
        states = self.first_norm.apply(states);
        for (number, layer) in (1..).zip(&self.layers) {
            let normed = layer.attention_norm.iter().fold(states.clone(), |states, norm| norm.apply(states));
            add(&mut states, &layer.attend(&normed, texts)?);
            if first_only && number == self.layers.len() {
                states = first_tokens(&states, texts);
            }
            let expanded = layer.mlp_in.apply(&layer.mlp_norm.apply(states.clone()))?;
            add(&mut states, &layer.mlp_out.apply(&self.gate(expanded))?);
        }
        Ok(self.last_norm.apply(states))
    }
}
