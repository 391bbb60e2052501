//! The files that calls take and give.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Code, Digest, Problem, Retry, json, limits,
    text::{clip, size},
};

/// The `format` of a text that names a file.
pub(crate) const FORMAT: &str = "file";
const PREFIX: &str = "file_";
const HEX_DIGITS: usize = 40;
pub const ANY_BYTES: &str = "application/octet-stream";

/// Names a file by its content, so a request that uploads the same file again is the same request. Knowing an id gives
/// no access: each owner has only the files that it uploaded, or that its calls made.
#[derive(Clone, Debug, derive_more::Display, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FileId(String);

/// Records store this, so its serde names are a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredFile {
    pub id: FileId,
    /// Text from whoever made the file, which must never be used as a path.
    pub name: String,
    pub bytes: u64,
    pub media_type: String,
}

/// What is said about a file before its content is known.
#[derive(Clone, Debug)]
pub struct FileLabel {
    name: String,
    media_type: String,
}

impl FileId {
    pub fn of(content: Digest) -> Self {
        Self(format!("{PREFIX}{}", &content.to_string()[..HEX_DIGITS]))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(PREFIX)?;
        let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        (digits.len() == HEX_DIGITS && digits.bytes().all(is_hex)).then(|| Self(text.into()))
    }

    /// Finds the strings of a JSON text that are ids, without parsing it. Every call's data passes through here.
    pub fn all_in(json: &str) -> impl Iterator<Item = Self> {
        static OPENING: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"file_"));
        OPENING.find_iter(json.as_bytes()).filter_map(|quote| {
            let string = json.get(quote + 1..quote + 2 + PREFIX.len() + HEX_DIGITS)?;
            Self::parse(string.strip_suffix('"')?)
        })
    }
}

impl TryFrom<String> for FileId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a file's id")
    }
}

impl FileLabel {
    /// Without a `media_type` that says something, the name's extension gives one.
    pub fn new(name: &str, media_type: &str) -> Result<Self, Problem> {
        let refuse = |why: String, fix| Err(Problem::new(Code::REQUEST_INVALID, why, fix, Retry::SameId));
        if name.len() > limits::FILE_NAME_BYTES || name.contains(char::is_control) {
            let why = format!("{:?} cannot be a file's name.", clip(name, 80));
            return refuse(why, "Use one line of up to 255 bytes.");
        }
        let media_type = match media_type.trim() {
            "" | ANY_BYTES => mime_guess::from_path(name).first_raw().unwrap_or(ANY_BYTES),
            given if is_media_type(given) => given,
            other => {
                return refuse(
                    format!("{:?} is not a media type.", clip(other, 80)),
                    "Use one such as text/csv.",
                );
            }
        };
        Ok(Self { name: if name.is_empty() { "file" } else { name }.into(), media_type: media_type.into() })
    }

    pub fn of_content(self, content: Digest, bytes: u64) -> StoredFile {
        StoredFile { id: FileId::of(content), name: self.name, bytes, media_type: self.media_type }
    }
}

fn is_media_type(text: &str) -> bool {
    text.len() <= limits::MEDIA_TYPE_BYTES && text.is_ascii() && text.parse::<mime_guess::Mime>().is_ok()
}

/// Whether any part of a schema has `format: file`. Only a skill with such a part is given files.
pub fn mentions_files(schema: &Value) -> bool {
    let mut parts = json::fields(schema).map(|(_, part)| part).chain(json::items(schema));
    schema["format"] == FORMAT || parts.any(mentions_files)
}

pub fn file_not_found(id: &str) -> Problem {
    let message = format!(
        "There is no file `{}`. It has expired, or was uploaded by another caller or for another subject.",
        clip(id, 80)
    );
    Problem::new(
        Code::FILE_NOT_FOUND,
        message,
        "Upload it again, and pass the id that you get.",
        Retry::SameId,
    )
}

pub fn file_too_large(limit: u64) -> Problem {
    let message = format!("The file is over the limit of {}.", size(limit));
    Problem::new(
        Code::REQUEST_TOO_LARGE,
        message,
        "Split it, or have an operator raise the limit.",
        Retry::SameId,
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_whole_string_is_an_id() {
        let id = FileId::of(Digest::of(b"a"));
        let text =
            json!([id, {"k": format!("{id}0"), "see": format!("see \"{id}\""), "file_": "文件"}]).to_string();
        assert_eq!(Vec::from_iter(FileId::all_in(&text)), [id]);
    }

    #[test]
    fn a_name_stays_text_and_gives_the_media_type() {
        let file = FileLabel::new("../对账单.CSV", "").unwrap().of_content(Digest::of(b""), 0);
        assert_eq!((&*file.name, &*file.media_type), ("../对账单.CSV", "text/csv"));
        assert!(FileLabel::new("a\r\nb", "").is_err() && FileLabel::new("a", "csv\r\nx: y").is_err());
    }
}
