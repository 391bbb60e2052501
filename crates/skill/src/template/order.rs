//! Equality and order in templates. Numbers compare by their exact value, and only values of one type have an order.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bigdecimal::BigDecimal;
use minijinja::{
    Error, ErrorKind, State, UndefinedBehavior, Value,
    value::{Enumerator, Kwargs, Object, ObjectRepr, ValueKind},
};

use super::{
    built_in::invalid,
    data::at_path,
    number::{Exact, kind},
};

/// A value in a form that compares exactly.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Absent,
    Null,
    Number(BigDecimal),
    Text(String),
    List(Vec<Key>),
    Map(BTreeMap<Key, Key>),
    Other(String),
}

impl Key {
    fn of(value: &Value, case_sensitive: bool) -> Self {
        let items = || value.try_iter().into_iter().flatten();
        let inner = |value: &Value| Self::of(value, case_sensitive);
        match value.kind() {
            ValueKind::Undefined => Self::Absent,
            ValueKind::None => Self::Null,
            ValueKind::String if case_sensitive => Self::Text(value.to_string()),
            ValueKind::String => Self::Text(value.to_string().to_lowercase()),
            ValueKind::Seq | ValueKind::Iterable => Self::List(items().map(|item| inner(&item)).collect()),
            ValueKind::Map => Self::Map(
                items().map(|key| (inner(&key), inner(&value.get_item(&key).unwrap_or_default()))).collect(),
            ),
            _ => Exact::of(value)
                .map_or_else(|| Self::Other(value.to_string()), |number| Self::Number(number.value)),
        }
    }
}

pub(super) fn equal(state: &State, left: &Value, right: &Value) -> Result<bool, Error> {
    require_defined(state, left, right)?;
    // Comparing a long list with null must not copy the list.
    if left.is_none() || right.is_none() {
        return Ok(left.is_none() && right.is_none());
    }
    Ok(Key::of(left, true) == Key::of(right, true))
}

pub(super) fn compare(left: &Value, right: &Value) -> Result<Ordering, Error> {
    check_order(left, right)?;
    Ok(Key::of(left, true).cmp(&Key::of(right, true)))
}

pub(super) fn is_in(state: &State, item: &Value, container: &Value) -> Result<bool, Error> {
    match container.kind() {
        ValueKind::Seq | ValueKind::Iterable if !item.is_undefined() => {
            let wanted = Key::of(item, true);
            Ok(container.try_iter()?.any(|other| Key::of(&other, true) == wanted))
        }
        ValueKind::Map if !item.is_undefined() => Ok(container
            .get_item(item)
            .is_ok_and(|found| !found.is_undefined() && found.kind() != ValueKind::Invalid)),
        // An absent value would count as the empty text, which is in every text.
        ValueKind::String if is_missing(item) => {
            Err(invalid(format!("{} cannot be looked for in a text", kind(item))))
        }
        _ => require_defined(state, item, container)
            .and_then(|()| minijinja::tests::is_in(state, item, container)),
    }
}

/// In the strict environment, an absent value cannot be compared.
fn require_defined(state: &State, left: &Value, right: &Value) -> Result<(), Error> {
    let is_strict = matches!(state.undefined_behavior(), UndefinedBehavior::Strict);
    if is_strict && (left.is_undefined() || right.is_undefined()) {
        return Err(ErrorKind::UndefinedError.into());
    }
    Ok(())
}

fn check_order(left: &Value, right: &Value) -> Result<(), Error> {
    let (one, other) = (kind(left), kind(right));
    let fix = match left.kind() {
        ValueKind::Seq | ValueKind::Iterable if one == other => {
            // Lists are ordered by the first items that differ.
            let mut pairs = left.try_iter()?.zip(right.try_iter()?);
            let first = pairs.find(|(a, b)| Key::of(a, true) != Key::of(b, true));
            return first.map_or(Ok(()), |(a, b)| check_order(&a, &b));
        }
        _ if one == other && (left.as_str().is_some() || Exact::of(left).is_some()) => return Ok(()),
        _ if is_missing(left) || is_missing(right) => "test for it first, or give it a value with `default`",
        _ => "convert one with `int`, `float` or `string`",
    };
    Err(invalid(format!("{one} cannot be ordered against {other}; {fix}")))
}

fn is_missing(value: &Value) -> bool {
    value.is_undefined() || value.is_none()
}

/// An item, with the value that it is ordered by.
struct Ranked {
    key: Key,
    by: Value,
    item: Value,
}

/// Sorts the items. The sort is stable, even in reverse.
fn ranked(
    items: &Value,
    by: impl Fn(&Value) -> Value,
    named: &Kwargs,
    reverse: bool,
) -> Result<Vec<Ranked>, Error> {
    let case_sensitive = flag(named, "case_sensitive")?;
    named.assert_all_used()?;
    let rank = |item| {
        let by = by(&item);
        Ranked { key: Key::of(&by, case_sensitive), by, item }
    };
    let mut ranked: Vec<Ranked> = items.try_iter()?.map(rank).collect();
    ranked.sort_by(|a, b| if reverse { b.key.cmp(&a.key) } else { a.key.cmp(&b.key) });
    // Keys sort by type first, so values of different types end up as neighbours.
    ranked.windows(2).try_for_each(|pair| check_order(&pair[0].by, &pair[1].by))?;
    Ok(ranked)
}

/// Reads the argument `attribute`, which may list several paths.
fn by_attribute(named: &Kwargs) -> Result<impl Fn(&Value) -> Value, Error> {
    let attribute = named.get::<Option<Value>>("attribute")?.map(|paths| paths.to_string());
    Ok(move |item: &Value| match &attribute {
        None => item.clone(),
        Some(path) if !path.contains(',') => at_path(item, path),
        Some(paths) => paths.split(',').map(|path| at_path(item, path.trim())).collect(),
    })
}

fn flag(named: &Kwargs, name: &str) -> Result<bool, Error> {
    Ok(named.get::<Option<bool>>(name)?.unwrap_or(false))
}

pub(super) fn sort(items: &Value, named: Kwargs) -> Result<Value, Error> {
    let ranked = ranked(items, by_attribute(&named)?, &named, flag(&named, "reverse")?)?;
    Ok(ranked.into_iter().map(|ranked| ranked.item).collect())
}

pub(super) fn extreme(items: &Value, named: &Kwargs, largest: bool) -> Result<Value, Error> {
    let ranked = ranked(items, by_attribute(named)?, named, largest)?;
    Ok(ranked.into_iter().next().map(|ranked| ranked.item).unwrap_or_default())
}

pub(super) fn dictsort(map: &Value, named: Kwargs) -> Result<Value, Error> {
    let part = match named.get::<Option<&str>>("by")?.unwrap_or("key") {
        "key" => "0",
        "value" => "1",
        _ => return Err(invalid("`by` must be key or value")),
    };
    let pairs = minijinja::filters::items(map)?;
    let ranked = ranked(&pairs, |pair| at_path(pair, part), &named, flag(&named, "reverse")?)?;
    Ok(ranked.into_iter().map(|ranked| ranked.item).collect())
}

pub(super) fn unique(items: &Value, named: Kwargs) -> Result<Value, Error> {
    let by = by_attribute(&named)?;
    let case_sensitive = flag(&named, "case_sensitive")?;
    named.assert_all_used()?;
    let mut seen = BTreeSet::new();
    Ok(items.try_iter()?.filter(|item| seen.insert(Key::of(&by(item), case_sensitive))).collect())
}

pub(super) fn groupby(items: &Value, attribute: Option<&str>, named: Kwargs) -> Result<Value, Error> {
    let path = attribute.map_or_else(|| named.get("attribute"), Ok)?;
    let default = named.get::<Option<Value>>("default")?;
    let by = |item: &Value| match (at_path(item, path), &default) {
        (value, Some(default)) if is_missing(&value) => default.clone(),
        (value, _) => value,
    };
    let ranked = ranked(items, by, &named, false)?;
    let group =
        |run: &[Ranked]| Group([run[0].by.clone(), run.iter().map(|ranked| ranked.item.clone()).collect()]);
    Ok(ranked.chunk_by(|a, b| a.key == b.key).map(group).map(Value::from_object).collect())
}

/// A pair whose parts also have the names that Jinja2 gives them.
#[derive(Debug)]
struct Group([Value; 2]);

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let named = ["grouper", "list"].iter().position(|name| key.as_str() == Some(name));
        self.0.get(named.or(key.as_usize())?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(2)
    }
}
