//! Reads the skills that a command routes among.

use std::path::Path;

use skillet_author::folders::{Manifests, skill_folder};
use skillet_skill::Manifest;

/// Reads manifests from skill folders with `load`, or from a JSON Lines file, which is enough for routing.
pub fn read(path: &Path, load: fn(&Path) -> Manifests) -> anyhow::Result<Vec<Manifest>> {
    let listing = path.join("skills.jsonl");
    let path = if listing.is_file() { &listing } else { path };
    if skill_folder(path).is_dir() {
        return Ok(load(path)?.into_iter().map(|(_, skill)| skill).collect());
    }
    Ok(skillet_routing::eval::skills(&path.display().to_string(), &crate::text_file::read(path)?)?)
}
