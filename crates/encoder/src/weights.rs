//! Reads tensors from a safetensors file. The token embeddings are most of the file, so each is read only when its
//! token occurs.

use std::{fs::File, os::unix::fs::FileExt, path::Path, sync::Arc};

use anyhow::{Context, bail, ensure};
use half::{bf16, f16};
use safetensors::{
    Dtype,
    tensor::{Metadata, TensorInfo},
};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(crate) struct Weights {
    file: Arc<File>,
    data_start: usize,
    metadata: Metadata,
}

/// A tensor in the file, viewed as rows of equal width.
pub(crate) struct Table {
    file: Arc<File>,
    start: usize,
    rows: usize,
    width: usize,
    dtype: Dtype,
}

impl Weights {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        ensure!(u64::from_le_bytes(length) <= MAX_HEADER_BYTES, "it is not in the safetensors format");
        let mut header = vec![0; u64::from_le_bytes(length) as usize];
        file.read_exact_at(&mut header, length.len() as u64)?;
        let metadata: Metadata = serde_json::from_slice(&header)?;
        let data_start = length.len() + header.len();
        let end = data_start.saturating_add(metadata.data_len());
        ensure!(file.metadata()?.len() >= end as u64, "it is cut short");
        Ok(Self { file: file.into(), data_start, metadata })
    }

    pub fn table(&self, name: &str, width: usize) -> anyhow::Result<Table> {
        let TensorInfo { shape, dtype, data_offsets } =
            self.info(name).with_context(|| format!("the model has no tensor {name}"))?;
        let fits = width > 0 && shape.last() == Some(&width);
        ensure!(fits, "the tensor {name} has the shape {shape:?}, unlike config.json");
        let rows = shape.iter().product::<usize>() / width;
        let start = self.data_start + data_offsets.0;
        Ok(Table { file: self.file.clone(), start, rows, width, dtype: *dtype })
    }

    pub fn matrix(&self, name: &str, rows: usize, width: usize) -> anyhow::Result<Vec<f32>> {
        let table = self.table(name, width)?;
        ensure!(table.rows == rows, "the tensor {name} has {} rows, unlike config.json", table.rows);
        table.floats(0, rows * width)
    }

    /// Returns zeros if the layer has no bias.
    pub fn bias(&self, layer: &str, width: usize) -> anyhow::Result<Vec<f32>> {
        let name = format!("{layer}.bias");
        if self.info(&name).is_some() { self.matrix(&name, 1, width) } else { Ok(vec![0.0; width]) }
    }

    fn info(&self, name: &str) -> Option<&TensorInfo> {
        let prefixes = ["", "bert.", "roberta.", "model."];
        prefixes.iter().find_map(|prefix| self.metadata.info(&format!("{prefix}{name}")))
    }
}

impl Table {
    pub fn row(&self, index: usize) -> anyhow::Result<Vec<f32>> {
        ensure!(index < self.rows, "the model has no row {index}; its tokenizer may belong to another model");
        self.floats(index * self.width, self.width)
    }

    fn floats(&self, skip: usize, count: usize) -> anyhow::Result<Vec<f32>> {
        let size = self.dtype.bitsize() / 8;
        let mut bytes = vec![0; count * size];
        self.file.read_exact_at(&mut bytes, (self.start + skip * size) as u64)?;
        Ok(match self.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|raw| f32::from_le_bytes(*raw)).collect(),
            Dtype::F16 => bytes.as_chunks().0.iter().map(|raw| f16::from_le_bytes(*raw).to_f32()).collect(),
            Dtype::BF16 => bytes.as_chunks().0.iter().map(|raw| bf16::from_le_bytes(*raw).to_f32()).collect(),
            other => bail!("the model's weights are {other}, but only F32, F16 and BF16 are supported"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_read_and_a_damaged_file_is_refused() {
        let header = br#"{"words": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]}}"#;
        let whole =
            [&(header.len() as u64).to_le_bytes()[..], header, &1f32.to_le_bytes(), &2f32.to_le_bytes()]
                .concat();
        let open = |bytes: &[u8]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            Weights::open(file.path()).map_err(|error| error.to_string())
        };
        let weights = open(&whole).unwrap();
        assert_eq!(weights.table("words", 1).unwrap().row(1).unwrap(), [2.0]);
        assert_eq!(open(&whole[..whole.len() - 1]).err().unwrap(), "it is cut short");
        assert_eq!(open(b"version of an LFS pointer").err().unwrap(), "it is not in the safetensors format");
    }
}
