//! `token`.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::Context;
use serde_json::json;
use skillet_router::with_token;
use skillet_skill::text::decode;

use crate::{args::Token, report::Report};

pub fn token(Token { name, role, add_to }: Token) -> anyhow::Result<Report> {
    let (token, hash) = skillet_router::new_token()?;
    let entry = with_token("", &name, &role, &token)?;
    let json = json!({"name": name, "roles": role, "token": token, "hash": hash});
    let export = format!("export SKILLET_TOKEN={token}");
    let Some(path) = add_to else {
        // Stdout has only the entry for the callers file, so that it can be redirected into one.
        let stderr = format!(
            "The token of {name}, which is stored nowhere:\n\n  {export}\n\nIts entry for --callers has only its hash. --add-to FILE would put that in."
        );
        return Ok(Report { stderr, ..Report::done(json, entry) });
    };
    let file = path.display();
    let edited = edit(&path, |before| with_token(before, &name, &role, &token));
    edited.with_context(|| format!("cannot add to {file}"))?;
    let stderr =
        format!("{file} has the hash of a new token for {name}. The token itself is stored nowhere.");
    Ok(Report { stderr, ..Report::done(json, export) })
}

/// Edits under a lock, so that commands which run at once keep each other's entries. The file is changed in place,
/// since a container that has it mounted would never see a new file under the same name.
fn edit(path: &Path, change: impl FnOnce(&str) -> anyhow::Result<String>) -> anyhow::Result<()> {
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let mut before = Vec::new();
    file.read_to_end(&mut before)?;
    let after = change(&decode(&before).context("it is not UTF-8 text; save it as UTF-8")?)?;
    Ok(overwrite(&file, before.len(), after.as_bytes())?)
}

/// Extends the file before overwriting it, so that a full disk leaves the old text intact.
fn overwrite(file: &File, old_length: usize, content: &[u8]) -> io::Result<()> {
    let padding = vec![b'\n'; content.len().saturating_sub(old_length)];
    file.write_all_at(&padding, old_length as u64)?;
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}
