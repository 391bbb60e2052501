//! The files that a test case uploads, and those that its run makes.

use bytes::Bytes;
use futures::{TryStreamExt, stream};
use serde_json::{Map, Value};
use skillet_engine::InvocationId;
use skillet_skill::{Problem, StoredFile, arguments::RawArguments, cases::Case};
use skillet_store::{Files, Keep, NewFile, Owner};

/// A file that has grown past this size is left out of what the case observes.
pub(super) const MAX_FILE_BYTES: u64 = 4 << 20;

/// Stores the case's uploads, and returns its arguments with their ids. An argument that the case gives is kept.
pub(super) async fn upload(
    files: &Files,
    owner: Owner<'_>,
    id: &InvocationId,
    case: &Case,
) -> Result<RawArguments, Problem> {
    let (arguments, uploads) = (RawArguments::parse(&case.arguments)?, case.given().uploads);
    if uploads.is_empty() {
        return Ok(arguments);
    }
    let mut arguments = arguments.into_value();
    for (name, given) in uploads {
        let mut ids = Vec::new();
        for (label, content) in given.files {
            let new = NewFile { owner, label, keep: Keep::With(id) };
            ids.push(Value::from(files.put(new, stream::iter([Ok(content)])).await?.id.to_string()));
        }
        if arguments.get(&name).is_none() {
            arguments[name] = if given.is_list { ids.into() } else { ids.pop().unwrap_or_default() };
        }
    }
    RawArguments::parse(&arguments.to_string())
}

/// Returns each file under `out/NAME`: its text, or its size if it is no text.
pub(super) async fn read(files: &Files, made: &[StoredFile]) -> anyhow::Result<Map<String, Value>> {
    let mut contents = Map::new();
    for file in made {
        let text = match files.find(None, &file.id).await?.filter(|_| file.bytes <= MAX_FILE_BYTES) {
            Some(entry) => {
                String::from_utf8(files.read(&entry, 0).try_collect::<Vec<Bytes>>().await?.concat()).ok()
            }
            None => None,
        };
        contents.insert(format!("out/{}", file.name), text.map_or(file.bytes.into(), Value::from));
    }
    Ok(contents)
}
