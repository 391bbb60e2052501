//! Reads the skills that a command routes among.

use std::path::Path;

pub use skillet_author::folders::*;
use skillet_skill::Manifest;

/// Reads manifests from skill folders with `read`, or from a JSON Lines file, which is enough for routing.
pub fn catalogue(path: &Path, read: fn(&Path) -> Manifests) -> anyhow::Result<Vec<Manifest>> {
    let listing = path.join("skills.jsonl");
    let path = if listing.is_file() { &listing } else { path };
    if skill_folder(path).is_dir() {
        return Ok(read(path)?.into_iter().map(|(_, skill)| skill).collect());
    }
    Ok(skillet_routing::eval::skills(&path.display().to_string(), &crate::text_file::read(path)?)?)
}
