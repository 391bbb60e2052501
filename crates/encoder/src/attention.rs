//! Multi-head self-attention within each text of a batch.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::SimdOp;
use rten_tensor::{Matrix, NdTensorView};
use rten_vecmath::Softmax;

pub(crate) struct Attention {
    pub heads: usize,
    pub head_width: usize,
    /// How many tokens on each side a token attends to.
    pub window_radius: usize,
}

impl Attention {
    /// Each row of `projected` holds a token's queries, keys and values.
    pub fn apply(&self, projected: &[f32], texts: &[&[u32]]) -> anyhow::Result<Vec<f32>> {
        let Self { heads, head_width, window_radius } = *self;
        let width = heads * head_width;
        let gemm = GemmExecutor::<f32, f32, f32>::new();
        let multiply = |product: &mut [f32], a: Matrix<f32>, b: Matrix<f32>, alpha| {
            let options = GemmOptions { alpha, ..Default::default() };
            gemm.gemm(product, GemmInputA::Unpacked(a), GemmInputB::Unpacked(b), options)
        };
        let mut context = vec![0.0; projected.len() / 3];
        let mut start = 0;
        for tokens in texts.iter().map(|ids| ids.len()) {
            let text = &projected[start * 3 * width..][..tokens * 3 * width];
            let text = NdTensorView::from_data([tokens, 3, heads, head_width], text);
            let (mut scores, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * head_width]);
            for head in 0..heads {
                let [query, key, value] = [0, 1, 2].map(|part: usize| text.slice((.., part, head, ..)));
                multiply(&mut scores, query, key.transposed(), (head_width as f32).sqrt().recip())?;
                for (token, row) in scores.chunks_mut(tokens).enumerate() {
                    let window = token.saturating_sub(window_radius)
                        ..token.saturating_add(window_radius).min(tokens - 1) + 1;
                    row[..window.start].fill(0.0);
                    row[window.end..].fill(0.0);
                    Softmax::new_mut(&mut row[window]).dispatch();
                }
                let probabilities = NdTensorView::from_data([tokens, tokens], scores.as_slice());
                multiply(&mut mixed, probabilities, value, 1.0)?;
                let rows = context[start * width..].chunks_mut(width);
                for (token, part) in rows.zip(mixed.chunks(head_width)) {
                    token[head * head_width..][..head_width].copy_from_slice(part);
                }
            }
            start += tokens;
        }
        Ok(context)
    }
}
