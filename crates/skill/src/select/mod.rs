//! Selects a part of an output by a JSONPath (RFC 9535), and gives a bounded page of that part.
//!
//! Nothing here limits time or memory: a router selects in a child process.

mod comparable;
mod matches;
mod page;
mod path;
mod patterns;
#[cfg(test)]
mod tests;

use matches::Match;
pub use page::Selection;
use path::Path;

use crate::{Code, Problem, Retry, embedded, output};

/// Skips `offset` items, keys or characters of what `path` selects in the JSON `whole`, and returns about `budget`
/// bytes of the rest.
///
/// A path of only names and indexes gives the value there. Any other path gives the list of its matches.
pub fn select(whole: &str, path: &str, offset: u64, budget: usize) -> Result<Selection, Problem> {
    let path = Path::new(path);
    let mut root = output::parse(whole.as_bytes())?;
    embedded::expand(&mut root);
    let found = matches::find(&root, &path)?;
    let request = page::Request { path: &path.to_string(), offset, budget };
    match (path.is_singular(), &found[..]) {
        (true, []) => {
            let fix = "Select by one of those, or by `$` to see the start of the whole output.";
            Err(Problem::new(Code::PATH_NOT_FOUND, matches::explain_none(&root, &path), fix, Retry::SameId))
        }
        (true, [Match { value, location }, ..]) => request.page_of_value(value, &path::written(location)),
        (false, _) => {
            let note = found.is_empty().then(|| matches::explain_none(&root, &path));
            let items = found.iter().map(|found| &*found.value);
            let page = request.page_of_list(items, |index| path::written(&found[index].location))?;
            Ok(Selection { note, ..page })
        }
    }
}
