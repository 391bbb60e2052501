//! Lays out a guest's `/in`, and stores what it has written under `/out`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use futures::future::try_join_all;
use itertools::Itertools;
use memchr::memmem;
use serde_json::Value;
use skillet_sandbox::Scratch;
use skillet_skill::{Code, Failure, FileId, FileLabel, Problem, Retry, StoredFile, json, limits};

use super::host::{LocalFile, StepContext, disk_failure};

/// Returns the folder for `/in`, if `arguments` name any file. A later map's entries take precedence.
pub(super) async fn inputs(step: &StepContext<'_>, arguments: &[Value]) -> Result<Option<PathBuf>, Failure> {
    let mut places = Vec::new();
    arguments.iter().rev().for_each(|arguments| find_places(arguments, Some(Path::new("")), &mut places));
    if places.is_empty() {
        return Ok(None);
    }
    let ids = places.iter().map(|(id, _)| id).unique().collect_vec();
    if ids.len() > limits::INPUT_FILES || places.len() > 4 * limits::INPUT_FILES {
        let message = format!("A step was given over {} files.", limits::INPUT_FILES);
        return Err(Failure::permanent(Problem::new(
            Code::REQUEST_TOO_LARGE,
            message,
            "Pass fewer.",
            Retry::NewId,
        )));
    }
    let fetched = try_join_all(Vec::from_iter(ids.into_iter().map(|id| step.attempt.fetch_file(id)))).await?;
    let folder = step.attempt.new_path().await?;
    lay_out(&folder, &fetched, &places).map_err(disk_failure)?;
    Ok(Some(folder))
}

/// Stores the files in `folder`, and gives each string of the output that is such a file's path the file's id instead.
pub(super) async fn store_outputs(
    step: &StepContext<'_>,
    folder: Scratch,
    mut output: Vec<u8>,
) -> Result<Vec<u8>, Failure> {
    let entries = fs::read_dir(folder.path()).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    // A fallback skill's result is the call's own, but a step's is not.
    let is_result = step.work.step.is_none()
        && step.work.path.split('/').all(|it| it.is_empty() || it.starts_with("degrade:"));
    for entry in entries.map_err(disk_failure)?.into_iter().sorted_by_key(fs::DirEntry::file_name) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let label = FileLabel::new(&step.redactor()?.text(&name), "").map_err(|problem| {
            Failure::permanent(Problem { code: Code::INVALID_RESULT, retry: Retry::Never, ..problem })
        })?;
        let StoredFile { id, .. } = step.attempt.save_file(label, &entry.path(), is_result).await?;
        output = replaced(&output, &Value::from(format!("/out/{name}")).to_string(), &format!("\"{id}\""));
    }
    Ok(output)
}

/// Lists each id with its path among the arguments. A key that is no plain name of a file gives no path.
fn find_places(value: &Value, path: Option<&Path>, places: &mut Vec<(FileId, Option<PathBuf>)>) {
    places.extend(value.as_str().and_then(FileId::parse).map(|id| (id, path.map(Into::into))));
    let is_plain = |key: &str| {
        !matches!(key, "" | "." | "..") && key.len() <= limits::FILE_NAME_BYTES && !key.contains(['/', '\0'])
    };
    for (key, item) in json::fields(value) {
        find_places(item, path.filter(|_| is_plain(key)).map(|path| path.join(key)).as_deref(), places);
    }
    for (index, item) in json::items(value).enumerate() {
        find_places(item, path.map(|path| path.join(index.to_string())).as_deref(), places);
    }
}

fn lay_out(folder: &Path, files: &[LocalFile], places: &[(FileId, Option<PathBuf>)]) -> io::Result<()> {
    fs::create_dir(folder)?;
    for LocalFile { file, path } in files {
        fs::hard_link(path, folder.join(file.id.to_string()))?;
        fs::write(folder.join(format!("{}.json", file.id)), serde_json::to_vec(file)?)?;
    }
    for (id, place) in places {
        let Some(link) = place.as_ref().map(|place| folder.join(place)) else { continue };
        let linked = link.parent().map_or(Ok(()), fs::create_dir_all);
        match linked.and_then(|()| fs::hard_link(folder.join(id.to_string()), &link)) {
            // The place is taken by an entry with precedence.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotADirectory) => {}
            other => other?,
        }
    }
    Ok(())
}

fn replaced(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut start = 0;
    let ends = memmem::find_iter(text, old).chain([text.len()]);
    ends.map(|end| &text[std::mem::replace(&mut start, end + old.len())..end])
        .collect_vec()
        .join(new.as_bytes())
}
