//! Writes JSON values as the texts of a path, a query, a header or a form. A value never becomes more than the one
//! parameter that it was given for.

use itertools::Itertools;
use percent_encoding::utf8_percent_encode;
use serde_json::Value;
use skillet_egress::Segment;
use skillet_skill::{
    Code, Digest, Failure, FailureKind, Problem, json,
    manifest::{Encoding, HttpStep},
    text::{NOT_UNRESERVED, clip},
};

use crate::executors::host::LocalFile;

/// A name is repeated for each item of its list, so without these bounds a small argument could make a huge form.
const MAX_NAME_BYTES: usize = 256;
const MAX_FIELDS: usize = 10_000;

/// One `name=value` of a query or a form, or one part of a multipart body.
pub(super) struct Field {
    name: String,
    /// One text, or the items of a delimited list.
    items: Vec<String>,
    delimiter: &'static str,
    is_json: bool,
}

impl Field {
    pub fn text(name: &str, text: &str) -> Self {
        Self { name: name.into(), items: vec![text.into()], delimiter: "", is_json: false }
    }

    /// Writes each of a map's values in the encoding that `step` gives for it. A null is left out.
    pub fn all(map: &Value, step: &HttpStep) -> Result<Vec<Self>, Failure> {
        let mut fields = Vec::new();
        for (name, value) in json::fields(map).filter(|(_, value)| !value.is_null()) {
            let encoding = step.encodings.get(name).copied().unwrap_or_default();
            let becomes_fields =
                encoding == Encoding::Brackets || (encoding == Encoding::Repeat && value.is_array());
            if becomes_fields && !json::is_small(value, &mut MAX_FIELDS.saturating_sub(fields.len())) {
                return Err(unsendable(name, format!("it would make over {MAX_FIELDS} fields")));
            }
            match (encoding, value) {
                _ if name.len() > MAX_NAME_BYTES => return Err(unsendable(name, "its name is too long")),
                (Encoding::Repeat, Value::Array(items)) => {
                    fields.extend(items.iter().map(|it| Self::one(name, it)))
                }
                (Encoding::Repeat, _) => fields.push(Self::one(name, value)),
                (Encoding::Comma, _) => fields.push(Self::delimited(name, value, ",")?),
                (Encoding::Space, _) => fields.push(Self::delimited(name, value, " ")?),
                (Encoding::Pipe, _) => fields.push(Self::delimited(name, value, "|")?),
                (Encoding::Tab, _) => fields.push(Self::delimited(name, value, "\t")?),
                (Encoding::Brackets, _) => bracketed(name, value, &mut fields)?,
                (Encoding::Json, _) => {
                    fields.push(Self { is_json: true, ..Self::text(name, &value.to_string()) })
                }
            }
        }
        Ok(fields)
    }

    /// Joins a list's items, or a map's keys and values. An item that holds the delimiter is refused, since the server
    /// would read it as two.
    pub fn delimited(name: &str, value: &Value, delimiter: &'static str) -> Result<Self, Failure> {
        let items: Vec<String> = match value {
            Value::Array(items) => items.iter().map(text_of).collect(),
            Value::Object(map) => map.iter().flat_map(|(key, item)| [key.clone(), text_of(item)]).collect(),
            _ => return Ok(Self::one(name, value)),
        };
        if let Some(item) = items.iter().find(|item| item.contains(delimiter)) {
            return Err(unsendable(
                name,
                format!("its item {:?} holds the separator {delimiter:?}", clip(item, 80)),
            ));
        }
        Ok(Self { name: name.into(), items, delimiter, is_json: false })
    }

    pub fn plain_value(&self) -> String {
        self.items.join(self.delimiter)
    }

    pub fn encoded_value(&self) -> String {
        // RFC 6570 leaves the comma between items as it is.
        let delimiter = if self.delimiter == "," { ",".into() } else { encode(self.delimiter) };
        self.items.iter().map(|item| encode(item)).join(&delimiter)
    }

    fn one(name: &str, value: &Value) -> Self {
        Self { is_json: value.is_array() || value.is_object(), ..Self::text(name, &text_of(value)) }
    }
}

pub(super) fn url_encoded(fields: &[Field]) -> String {
    fields.iter().map(|field| format!("{}={}", encode(&field.name), field.encoded_value())).join("&")
}

/// Gives the media type and the body. The boundary is a digest of the fields and of the files' ids, so none of them can
/// hold it, and a retry sends the same bytes.
pub(super) fn multipart(fields: &[Field], files: &[(String, LocalFile)]) -> (String, Vec<Segment>) {
    let names = files.iter().map(|(field, local)| format!("&{field}={}{}", local.file.id, local.file.name));
    let boundary = Digest::of([url_encoded(fields)].into_iter().chain(names).join("").as_bytes()).to_string();
    let quoted =
        |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C");
    let opening =
        |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quoted(name));
    let part = |field: &Field| {
        let kind = if field.is_json { "Content-Type: application/json\r\n" } else { "" };
        format!("{}\r\n{kind}\r\n{}\r\n", opening(&field.name), field.plain_value())
    };
    let (mut body, mut text) = (Vec::new(), fields.iter().map(part).join(""));
    for (field, local) in files {
        // A server may take the name for a path.
        let name = quoted(&local.file.name.replace(['/', '\\'], "_"));
        text += &format!(
            "{}; filename=\"{name}\"\r\nContent-Type: {}\r\n\r\n",
            opening(field),
            local.file.media_type
        );
        body.extend([Segment::Bytes(std::mem::replace(&mut text, "\r\n".into()).into()), local.segment()]);
    }
    body.push(Segment::Bytes(format!("{text}--{boundary}--\r\n").into()));
    (format!("multipart/form-data; boundary={boundary}"), body)
}

/// The failure of a value that the request has no way to carry.
pub(super) fn unsendable(name: &str, why: impl std::fmt::Display) -> Failure {
    let (_, fix, retry) = FailureKind::InvalidInput.defaults();
    let message = format!("`{}` cannot be sent, because {why}.", clip(name, 80));
    Failure::new(FailureKind::InvalidInput, Problem::new(Code::PARAM_INVALID, message, fix, retry))
}

fn bracketed(name: &str, value: &Value, fields: &mut Vec<Field>) -> Result<(), Failure> {
    if name.len() > MAX_NAME_BYTES {
        return Err(unsendable(name, format!("its keys are together over {MAX_NAME_BYTES} bytes long")));
    }
    for (index, item) in json::items(value).enumerate() {
        bracketed(&format!("{name}[{index}]"), item, fields)?;
    }
    for (key, item) in json::fields(value) {
        if key.contains(['[', ']']) {
            return Err(unsendable(name, format!("its key {:?} holds a bracket", clip(key, 80))));
        }
        bracketed(&format!("{name}[{key}]"), item, fields)?;
    }
    if !matches!(value, Value::Array(_) | Value::Object(_) | Value::Null) {
        fields.push(Field::one(name, value));
    }
    Ok(())
}

/// A number keeps its digits, since it is never parsed.
pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NOT_UNRESERVED).to_string()
}
