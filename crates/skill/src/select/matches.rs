//! Finds the values that a path matches, and says what is there if it matches none.

use std::borrow::Cow;

use itertools::Itertools;
use serde_json::Value;
use serde_json_path::{JsonPath, PathElement};

use super::{
    comparable::Comparable,
    path::{Path, written},
    patterns,
};
use crate::{
    Code, Problem, Retry, json,
    text::{clip, nearest},
};

const LISTED_KEYS: usize = 40;
const KEY_CHARS: usize = 60;
const PATH_CHARS: usize = 200;

pub(super) struct Match<'a> {
    pub value: Cow<'a, Value>,
    pub location: Vec<PathElement<'a>>,
}

pub(super) fn find<'a>(root: &'a Value, path: &Path) -> Result<Vec<Match<'a>>, Problem> {
    let standard = path.standard();
    let query = parse(&standard)?;
    let stand_in = Comparable::of(root, &standard);
    let nodes = match &stand_in {
        Some(stand_in) => parse(&stand_in.path)?.query_located(&stand_in.root),
        None => query.query_located(root),
    };
    patterns::forget();
    let found = nodes.into_iter().filter_map(|node| follow(root, node.location().iter()));
    Ok(if path.picks_fields() { by_map(found) } else { found.collect() })
}

/// Describes the value at which the path stopped matching.
pub(super) fn explain_none(root: &Value, path: &Path) -> String {
    let reached = path.ancestors().find_map(|ancestor| find(root, &ancestor).ok()?.into_iter().next());
    let Match { value, location } =
        reached.unwrap_or(Match { value: Cow::Borrowed(root), location: Vec::new() });
    let place = match written(&location).as_str() {
        "" => "The output".into(),
        place => format!("`{}`", clip(place, PATH_CHARS)),
    };
    let path = path.to_string();
    let mut what = describe(&value, &path);
    what.extend(json::items(&value).next().map(|first| format!("; the first is {}", describe(first, &path))));
    // A filter never matches a text against a number, and APIs often send amounts and ids as texts.
    let fields = json::items(&value).take(1).flat_map(json::fields);
    let compared = fields.filter(|(key, _)| path.contains(&format!("@.{key}"))).take(3);
    what.extend(
        compared.map(|(key, field)| format!("; its `{}` is {}", clip(key, KEY_CHARS), json::kind(field))),
    );
    format!("Nothing matches `{}`. {place} is {what}.", clip(&path, PATH_CHARS))
}

fn parse(standard: &str) -> Result<JsonPath, Problem> {
    JsonPath::parse(standard).map_err(|error| {
        let message = format!("`{}` is not a JSONPath: {error}.", clip(standard, PATH_CHARS));
        let fix = "Write a path such as items[0].name, items[20:40], items[*].id, items[*]['id','name'], items[?@.state=='open'] or headers['x.y'].";
        Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
    })
}

/// The location may be one in a copy of `root`, whose numbers are not the real ones.
fn follow<'a, 'b>(root: &'a Value, steps: impl Iterator<Item = &'b PathElement<'b>>) -> Option<Match<'a>> {
    let mut value = root;
    let mut location = Vec::new();
    for step in steps {
        let (element, child) = match *step {
            PathElement::Name(key) => {
                let (key, child) = value.as_object()?.get_key_value(key)?;
                (PathElement::Name(key), child)
            }
            PathElement::Index(index) => (PathElement::Index(index), value.get(index)?),
        };
        location.push(element);
        value = child;
    }
    Some(Match { value: Cow::Borrowed(value), location })
}

/// Keeps the fields of each map together. In the standard's flat list, one absent field would shift all the others.
fn by_map<'a>(fields: impl Iterator<Item = Match<'a>>) -> Vec<Match<'a>> {
    let mut maps: Vec<Match> = Vec::new();
    for Match { value, mut location } in fields {
        let Some(PathElement::Name(key)) = location.pop() else { continue };
        match maps.last_mut().filter(|map| map.location == location) {
            Some(map) => map.value.to_mut()[key] = value.into_owned(),
            None => maps
                .push(Match { value: Cow::Owned(Value::from_iter([(key, value.into_owned())])), location }),
        }
    }
    maps
}

/// Keys that are like a word of `path` come first, since a map may have too many to list.
fn describe(value: &Value, path: &str) -> String {
    match value {
        Value::Object(map) if map.is_empty() => "an empty map".into(),
        Value::Object(map) => {
            let last_word = path.rsplit(|it: char| ".[]'\"".contains(it)).find(|word| !word.is_empty());
            let near = last_word.filter(|_| map.len() > LISTED_KEYS).map(|it| nearest(it, json::keys(value)));
            let keys = near.into_iter().flatten().chain(json::keys(value)).unique().take(LISTED_KEYS);
            let listed = keys.map(|key| format!("`{}`", clip(key, KEY_CHARS))).join(", ");
            match map.len().saturating_sub(LISTED_KEYS) {
                0 => format!("a map with the keys {listed}"),
                more => format!("a map with the keys {listed} and {more} more"),
            }
        }
        Value::Array(items) => format!("a list of {} items", items.len()),
        Value::String(text) => format!("a text of {} characters", text.chars().count()),
        other => format!("`{other}`"),
    }
}
