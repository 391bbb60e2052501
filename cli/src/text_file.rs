//! Files that people write: UTF-8, or UTF-16 with a byte order mark.

use std::{fs, path::Path};

use anyhow::Context;

pub fn read(path: &Path) -> anyhow::Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    decode(&bytes).with_context(|| format!("{} is not UTF-8 text; save it as UTF-8", path.display()))
}

pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    (!damaged).then(|| text.into_owned())
}
