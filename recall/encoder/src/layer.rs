//! One transformer layer. States are row-major, one row for each token.

use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};

use crate::{Config, add, weights::Weights};

pub(crate) struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

impl Layer {
    pub fn load(weights: &Weights, prefix: &str, config: &Config) -> anyhow::Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let linear =
            |name: &str, inputs, outputs| Linear::load(weights, &format!("{prefix}.{name}"), inputs, outputs);
        Ok(Self {
            heads: config.num_attention_heads,
            query: linear("attention.self.query", width, width)?,
            key: linear("attention.self.key", width, width)?,
            value: linear("attention.self.value", width, width)?,
            mix: linear("attention.output.dense", width, width)?,
            attention_norm: Norm::load(weights, &format!("{prefix}.attention.output.LayerNorm"), config)?,
            expand: linear("intermediate.dense", width, inner)?,
            contract: linear("output.dense", inner, width)?,
            output_norm: Norm::load(weights, &format!("{prefix}.output.LayerNorm"), config)?,
        })
    }

    pub fn forward(&self, states: &[f32]) -> anyhow::Result<Vec<f32>> {
        let gemm = GemmExecutor::new();
        let mut attended = self.mix.apply(&gemm, &self.attend(&gemm, states)?)?;
        add(&mut attended, states);
        self.attention_norm.apply(&mut attended);

        let mut expanded = self.expand.apply(&gemm, &attended)?;
        Gelu {}.map_mut(&mut expanded);
        let mut output = self.contract.apply(&gemm, &expanded)?;
        add(&mut output, &attended);
        self.output_norm.apply(&mut output);
        Ok(output)
    }

    fn attend(&self, gemm: &GemmExecutor, states: &[f32]) -> anyhow::Result<Vec<f32>> {
        let width = self.query.inputs;
        let (tokens, head_width) = (states.len() / width, width / self.heads);
        let projected =
            [self.query.apply(gemm, states)?, self.key.apply(gemm, states)?, self.value.apply(gemm, states)?];
        let [queries, keys, values] = projected
            .each_ref()
            .map(|all| NdTensorView::from_data([tokens, self.heads, head_width], all.as_slice()));

        let mut context = vec![0.0; states.len()];
        let (mut scores, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * head_width]);
        for head in 0..self.heads {
            let [query, key, value] = [queries, keys, values].map(|all| all.slice((.., head, ..)));
            let scaled = GemmOptions { alpha: (head_width as f32).sqrt().recip(), ..Default::default() };
            gemm.gemm(
                &mut scores,
                GemmInputA::Unpacked(query),
                GemmInputB::Unpacked(key.transposed()),
                scaled,
            )?;
            for row in scores.chunks_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            let shares = NdTensorView::from_data([tokens, tokens], scores.as_slice());
            gemm.gemm(
                &mut mixed,
                GemmInputA::Unpacked(shares),
                GemmInputB::Unpacked(value),
                Default::default(),
            )?;
            for (token, part) in context.chunks_mut(width).zip(mixed.chunks(head_width)) {
                token[head * head_width..][..head_width].copy_from_slice(part);
            }
        }
        Ok(context)
    }
}

struct Linear {
    inputs: usize,
    weight: PackedBMatrix<f32>,
    bias: Vec<f32>,
}

impl Linear {
    fn load(weights: &Weights, prefix: &str, inputs: usize, outputs: usize) -> anyhow::Result<Self> {
        let weight = weights.matrix(&format!("{prefix}.weight"), outputs, inputs)?;
        let weight = NdTensorView::from_data([outputs, inputs], weight.as_slice());
        let weight = GemmExecutor::<f32, f32, f32>::new().prepack_b(weight.transposed());
        Ok(Self { inputs, weight, bias: weights.matrix(&format!("{prefix}.bias"), 1, outputs)? })
    }

    fn apply(&self, gemm: &GemmExecutor, states: &[f32]) -> anyhow::Result<Vec<f32>> {
        let tokens = states.len() / self.inputs;
        let mut output = vec![0.0; tokens * self.bias.len()];
        let input = GemmInputA::Unpacked(NdTensorView::from_data([tokens, self.inputs], states));
        let options = GemmOptions { bias: Some(BiasVector::Row(&self.bias)), ..Default::default() };
        gemm.gemm(&mut output, input, GemmInputB::Packed(&self.weight), options)?;
        Ok(output)
    }
}

pub(crate) struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(weights: &Weights, prefix: &str, config: &Config) -> anyhow::Result<Self> {
        let vector = |name| weights.matrix(&format!("{prefix}.{name}"), 1, config.hidden_size);
        Ok(Self { scale: vector("weight")?, bias: vector("bias")?, epsilon: config.layer_norm_eps })
    }

    pub fn apply(&self, states: &mut [f32]) {
        let width = self.scale.len();
        for token in states.chunks_mut(width) {
            let mean = Sum::new(token).dispatch() / width as f32;
            let variance = SumSquareSub::new(token, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(token, options).dispatch();
        }
    }
}
