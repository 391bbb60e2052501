//! `new` and `schema`.

use std::fs;

use anyhow::ensure;
use itertools::Itertools;
use serde_json::json;
use skillet_author::starter;
use skillet_skill::{MANIFEST_FILE, Manifest};

use crate::{args, files, report::Report};

pub fn new(flags: args::New) -> anyhow::Result<Report> {
    let folder = flags.dir.unwrap_or_default().join(flags.name.as_str());
    let shown = folder.display().to_string();
    let is_free = !folder.exists() || fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_free, "{shown} is there already. Choose another name, or set --dir");
    let is_a_crate_name = !flags.name.as_str().starts_with(|c: char| c.is_ascii_digit());
    ensure!(
        is_a_crate_name || flags.lang != starter::Language::Rust,
        "Cargo takes no name that starts with a digit. Choose another, and then change `name` in skill.yaml"
    );
    let sample = starter::files(&flags.name, flags.lang);
    let mut arguments = None;
    for (path, text) in &sample {
        if *path == MANIFEST_FILE {
            arguments =
                Manifest::parse(text.as_bytes())?.examples.into_iter().find_map(|example| example.arguments);
        }
        files::write(&folder.join(path), text)?;
    }
    let paths: Vec<&str> = sample.iter().map(|(path, _)| *path).collect();
    let visible = paths.iter().filter(|path| !path.starts_with('.')).join(", ");
    let text = format!(
        "Made {shown}, a working sample: {visible}\n\nIn that folder:\n  skillet build\n  skillet test\n  skillet run . --args '{}'\n  skillet publish    # to a router, such as that of `skillet dev`",
        arguments.unwrap_or_default()
    );
    Ok(Report::done(json!({"name": flags.name, "folder": shown, "files": paths}), text))
}

pub fn schema() -> Report {
    let schema = skillet_skill::manifest::json_schema();
    let text = format!("{schema:#}");
    Report::done(schema, text)
}
