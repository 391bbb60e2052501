//! Files that people write: UTF-8, or UTF-16 with a byte order mark.

use std::{fs, path::Path};

use anyhow::{Context, anyhow};
pub use skillet_skill::text::decode;

pub fn read(path: &Path) -> anyhow::Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    decode(&bytes).map(Into::into).map_err(|why| anyhow!("{} {why}; save it as UTF-8", path.display()))
}
