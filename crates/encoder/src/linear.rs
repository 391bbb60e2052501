//! A linear layer in 8-bit integers. The kernels are chosen at run time: AVX2 or AVX-512 VNNI on
//! x86-64, and NEON, dot product or i8mm on Arm.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, PackedBMatrix};
use rten_simd::{Isa, SimdOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{MinMax, Quantize};

use crate::weights::Weights;

/// The kernels take unsigned inputs, so zero is stored as this value.
const ZERO_POINT: u8 = 128;
const HADAMARD_SIZE: usize = 16;

pub(crate) struct Linear {
    inputs: usize,
    weight: PackedBMatrix<i8>,
    /// The quantisation scale of each output.
    scales: Vec<f32>,
    /// What an input of zeros adds to each output, because of [`ZERO_POINT`].
    offsets: Vec<i32>,
    bias: Vec<f32>,
}

impl Linear {
    /// Loads the named layers as one layer, whose output is their outputs concatenated.
    pub fn load(weights: &Weights, names: &[String], inputs: usize, outputs: usize) -> anyhow::Result<Self> {
        let (mut matrix, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            matrix.extend(weights.matrix(&format!("{name}.weight"), outputs, inputs)?);
            bias.extend(weights.bias(name, outputs)?);
        }
        Ok(Self::new(matrix, bias))
    }

    fn new(mut matrix: Vec<f32>, bias: Vec<f32>) -> Self {
        let (outputs, inputs) = (bias.len(), matrix.len() / bias.len());
        let gemm = GemmExecutor::<u8, i8, i32>::new();
        // Without VNNI, x86 adds pairs of products in 16 bits, which only 7-bit weights cannot overflow.
        let max = if gemm.may_saturate() { 63.0 } else { 127.0 };
        let (mut scales, mut offsets, mut integers) = (Vec::new(), Vec::new(), Vec::<i8>::new());
        for row in matrix.chunks_mut(inputs) {
            let gain = hadamard(row);
            let step = max_magnitude(row) / max;
            integers.extend(row.iter().map(|value| (value / step).round() as i8));
            let sum: i32 = integers[integers.len() - inputs..].iter().copied().map(i32::from).sum();
            offsets.push(sum * i32::from(ZERO_POINT));
            scales.push(step / gain);
        }
        let weight = gemm.prepack_b(NdTensorView::from_data([outputs, inputs], &integers[..]).transposed());
        Self { inputs, weight, scales, offsets, bias }
    }

    pub fn apply(&self, states: &[f32]) -> anyhow::Result<Vec<f32>> {
        Apply { layer: self, states }.dispatch()
    }
}

/// The forward pass as a `SimdOp`, so that its plain loops are compiled once for each set of vector instructions.
struct Apply<'a> {
    layer: &'a Linear,
    states: &'a [f32],
}

impl SimdOp for Apply<'_> {
    type Output = anyhow::Result<Vec<f32>>;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> Self::Output {
        let Self { layer, states } = self;
        let (tokens, outputs) = (states.len() / layer.inputs, layer.bias.len());
        let (mut integers, mut steps) = (Vec::with_capacity(states.len()), Vec::with_capacity(tokens));
        let (mut row, mut scratch) = (vec![0.0; layer.inputs], Box::new_uninit_slice(layer.inputs));
        for token in states.chunks(layer.inputs) {
            row.copy_from_slice(token);
            hadamard(&mut row);
            let step = max_magnitude(&row) / 127.0;
            integers.extend_from_slice(Quantize::new(&row, &mut scratch, step.recip(), ZERO_POINT).eval(isa));
            steps.push(step);
        }

        let mut sums = Vec::with_capacity(tokens * outputs);
        let sums = GemmExecutor::<u8, i8, i32>::new().gemm_uninit(
            &mut sums.spare_capacity_mut()[..tokens * outputs],
            GemmInputA::Unpacked(NdTensorView::from_data([tokens, layer.inputs], &integers[..])),
            GemmInputB::Packed(&layer.weight),
            Default::default(),
        )?;
        let mut output = vec![0.0; sums.len()];
        let (scales, offsets, bias) = (&layer.scales[..outputs], &layer.offsets[..outputs], &layer.bias[..]);
        for ((output, sums), step) in
            output.chunks_exact_mut(outputs).zip(sums.chunks_exact(outputs)).zip(steps)
        {
            for at in 0..outputs {
                output[at] = sums[at].wrapping_sub(offsets[at]) as f32 * step * scales[at] + bias[at];
            }
        }
        Ok(output)
    }
}

/// Applies a Hadamard transform, which spreads a row's outliers so that quantisation keeps the other values precise.
/// Applied to both weights and inputs, it only multiplies their product by the factor that it returns.
#[inline(always)]
fn hadamard(row: &mut [f32]) -> f32 {
    let (mut span, mut parts) = (row.len(), 1);
    while parts < HADAMARD_SIZE && span.is_multiple_of(2) {
        for block in row.chunks_exact_mut(span) {
            let (low, high) = block.split_at_mut(span / 2);
            for (low, high) in low.iter_mut().zip(high) {
                (*low, *high) = (*low + *high, *low - *high);
            }
        }
        (span, parts) = (span / 2, parts * 2);
    }
    parts as f32
}

fn max_magnitude(row: &[f32]) -> f32 {
    let (min, max) = MinMax::new(row).dispatch();
    max.max(-min).max(1e-20)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dot;

    #[test]
    fn integers_agree_with_floats_at_any_shape_and_beside_an_outlier() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut values = |count| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<f32>>();
        for (tokens, inputs, outputs) in [(1, 384, 64), (7, 384, 100), (19, 1536, 33), (3, 50, 17)] {
            let (matrix, bias, mut states) =
                (values(inputs * outputs), values(outputs), values(tokens * inputs));
            states[5] = 40.0;
            let got = Linear::new(matrix.clone(), bias.clone()).apply(&states).unwrap();
            let exact = states.chunks(inputs).flat_map(|token| {
                matrix.chunks(inputs).zip(&bias).map(|(weights, bias)| dot(token, weights) + bias)
            });
            let exact: Vec<f32> = exact.collect();
            let error: Vec<f32> = got.iter().zip(&exact).map(|(got, exact)| got - exact).collect();
            let relative = (dot(&error, &error) / dot(&exact, &exact)).sqrt();
            assert!(relative < 0.025, "{tokens}x{inputs}x{outputs}: {relative}");
        }
    }
}
