//! Rewrites the schemas of other tools as an `input_schema` that passes `check` and is small enough to show a model.
//!
//! A rule that is unclear or cannot be kept is dropped: the server still checks it, whereas a wrong rule would refuse
//! calls that the server takes.

mod assertions;
mod convert;
mod describe;
mod parts;
#[cfg(test)]
mod tests;

pub(crate) use convert::UPLOADED;
use convert::{Converter, Detail, Place};
pub(crate) use parts::{Field, Parts, flag, resolve};
use serde_json::{Map, Value};
use skillet_skill::text::clip;

/// This is about 6,000 tokens.
const MAX_BYTES: usize = 24 << 10;
const ALL: usize = usize::MAX;
/// A schema that is too large first loses its deeper descriptions, and then its deeper rules.
const DETAILS: [(usize, usize); 10] =
    [(ALL, ALL), (3, ALL), (2, ALL), (1, ALL), (1, 7), (1, 5), (1, 4), (1, 3), (1, 2), (1, 1)];

/// A schema, and notes on what it lost.
type Normalised = Result<(Value, Vec<String>), String>;

/// The schema of arguments that are these fields and no others. References point into `root`.
pub(crate) fn of_fields<'a>(root: &'a Value, fields: &[Field<'a>]) -> Normalised {
    fit(root, |converter| {
        let mut schema = converter.fields(fields, Place::default());
        schema.insert("additionalProperties".into(), false.into());
        schema
    })
}

/// The schema of arguments that a whole JSON Schema describes.
pub(crate) fn of_object(root: &Value) -> Normalised {
    fit(root, |converter| converter.build(&Parts::of(root, &[root]), Place::default()))
}

fn fit<'a>(root: &'a Value, top: impl Fn(&mut Converter<'a>) -> Map<String, Value>) -> Normalised {
    for (described, checked) in DETAILS {
        let Some((schema, unresolved)) = Converter::run(root, Detail { described, checked }, &top) else {
            continue;
        };
        if checked > 1 && schema.to_string().len() > MAX_BYTES {
            continue;
        }
        let unresolved = unresolved.into_iter().take(5).map(|target| {
            format!("`{}` is not in the document, so any value is accepted in its place", clip(target, 120))
        });
        let cut = (checked != ALL).then(|| {
            format!("its schema is too large for a model, so only the server checks below level {checked}")
        });
        return Ok((schema, unresolved.chain(cut).collect()));
    }
    Err("its schema is too large".into())
}
