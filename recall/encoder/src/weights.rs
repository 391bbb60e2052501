//! Tensors in a safetensors file. The file is mapped, so only the rows of words that occur are read.

use std::{fs::File, path::Path};

use anyhow::{Context, bail, ensure};
use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::{
    Dtype, SafeTensors,
    tensor::{Metadata, TensorInfo},
};

pub(crate) struct Weights {
    file: Mmap,
    data_start: usize,
    metadata: Metadata,
}

/// Where a tensor lies, seen as rows of one width.
pub(crate) struct Table {
    start: usize,
    rows: usize,
    width: usize,
    dtype: Dtype,
}

impl Weights {
    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        // SAFETY: a model's file is not rewritten in place; downloads replace it by renaming.
        let file = unsafe { Mmap::map(&File::open(path)?)? };
        let (header_bytes, metadata) = SafeTensors::read_metadata(&file)?;
        Ok(Self { file, data_start: size_of::<u64>() + header_bytes, metadata })
    }

    pub fn table(&self, name: &str, width: usize) -> anyhow::Result<Table> {
        let info = self.info(name).with_context(|| format!("the model has no tensor {name}"))?;
        ensure!(
            width > 0 && info.shape.last() == Some(&width),
            "the tensor {name} has the shape {:?}, unlike config.json",
            info.shape
        );
        let rows = info.shape.iter().product::<usize>() / width;
        Ok(Table { start: self.data_start + info.data_offsets.0, rows, width, dtype: info.dtype })
    }

    pub fn row(&self, table: &Table, index: usize) -> anyhow::Result<Vec<f32>> {
        ensure!(
            index < table.rows,
            "the model has no row {index}; its tokenizer may belong to another model"
        );
        self.floats(table, index * table.width, table.width)
    }

    pub fn matrix(&self, name: &str, rows: usize, width: usize) -> anyhow::Result<Vec<f32>> {
        let table = self.table(name, width)?;
        ensure!(table.rows == rows, "the tensor {name} has {} rows, unlike config.json", table.rows);
        self.floats(&table, 0, rows * width)
    }

    /// Zeros if the layer has none.
    pub fn bias(&self, layer: &str, width: usize) -> anyhow::Result<Vec<f32>> {
        let name = format!("{layer}.bias");
        if self.info(&name).is_some() { self.matrix(&name, 1, width) } else { Ok(vec![0.0; width]) }
    }

    fn info(&self, name: &str) -> Option<&TensorInfo> {
        ["", "bert.", "roberta.", "model."]
            .iter()
            .find_map(|prefix| self.metadata.info(&format!("{prefix}{name}")))
    }

    fn floats(&self, table: &Table, skip: usize, count: usize) -> anyhow::Result<Vec<f32>> {
        let size = table.dtype.bitsize() / 8;
        let bytes = &self.file[table.start + skip * size..][..count * size];
        Ok(match table.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|raw| f32::from_le_bytes(*raw)).collect(),
            Dtype::F16 => bytes.as_chunks().0.iter().map(|raw| f16::from_le_bytes(*raw).to_f32()).collect(),
            Dtype::BF16 => bytes.as_chunks().0.iter().map(|raw| bf16::from_le_bytes(*raw).to_f32()).collect(),
            other => bail!("the model's weights are {other}, but only F32, F16 and BF16 are supported"),
        })
    }
}
