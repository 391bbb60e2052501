//! Converts JSON to MiniJinja's values and back. It copies only what a template reads, and loses no digits.

use std::sync::Arc;

use itertools::Itertools;
use minijinja::{
    Error, Value as Jinja,
    value::{Enumerator, Object, ObjectRepr, ValueKind},
};
use serde_json::{Number, Value};

use super::{built_in::invalid, number};
use crate::text::nearest;

/// A reference to a list or a map inside `root`.
#[derive(Clone, Debug)]
struct JsonRef {
    root: Arc<Value>,
    path: Vec<Jinja>,
}

pub(super) fn expose(root: Arc<Value>) -> Jinja {
    JsonRef { root, path: Vec::new() }.expose().unwrap_or_default()
}

pub(super) fn to_json(value: &Jinja) -> Result<Value, Error> {
    if let Some(whole) = value.downcast_object_ref::<JsonRef>().and_then(JsonRef::value) {
        return Ok(whole.clone());
    }
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        _ if number::is_number(value) => {
            value.to_string().parse::<Number>().map_err(|_| invalid("JSON cannot hold this number"))?.into()
        }
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|item| to_json(&item)).try_collect()?,
        ValueKind::Map => {
            let field = |key: Jinja| Ok::<_, Error>((key.to_string(), to_json(&value.get_item(&key)?)?));
            value.try_iter()?.map(field).try_collect()?
        }
        _ => value.to_string().into(),
    })
}

/// The value at a path such as `address.lines.0`, as filters take it in `attribute`.
pub(super) fn at_path(value: &Jinja, path: &str) -> Jinja {
    path.split('.').fold(value.clone(), |parent, key| {
        let key = key.parse::<usize>().map_or_else(|_| key.into(), Jinja::from);
        parent.get_item(&key).unwrap_or_default()
    })
}

/// Fails if `path` names a column that one of the `rows` lacks. Filters would treat such a column as an absent value.
pub(super) fn check_column(rows: &Jinja, path: &str) -> Result<(), Error> {
    let column = Jinja::from(path.split('.').next().unwrap_or_default());
    let unknown = |row: Jinja| {
        let field = row.downcast_object_ref::<JsonRef>()?.child(&column);
        field.value().is_none().then(|| field.unknown_column())?
    };
    rows.try_iter()?.find_map(unknown).map_or(Ok(()), Err)
}

impl JsonRef {
    fn value(&self) -> Option<&Value> {
        self.at(&self.path)
    }

    fn child(&self, key: &Jinja) -> Self {
        let mut child = self.clone();
        child.path.push(number::as_index(key));
        child
    }

    /// A query's result lists its columns, so a name that is not among them is a mistake and not an absent value.
    fn unknown_column(&self) -> Option<Error> {
        let [result @ .., rows, _, column] = &self.path[..] else { return None };
        let is_of_a_query =
            |result: &&Value| rows.as_str() == Some("rows") && result.get("rows_affected").is_some();
        let columns = self.at(result).filter(is_of_a_query)?["columns"].as_array()?;
        let near = nearest(column.as_str()?, columns.iter().filter_map(Value::as_str));
        let hint = near.first().map(|near| format!(", but it has `{near}`")).unwrap_or_default();
        Some(invalid(format!("the query has no such column{hint}")))
    }

    fn at(&self, path: &[Jinja]) -> Option<&Value> {
        path.iter().try_fold(&*self.root, |parent, key| match parent {
            Value::Array(items) => items.get(key.as_usize()?),
            _ => parent.get(key.as_str()?),
        })
    }

    fn expose(self) -> Option<Jinja> {
        let Some(value) = self.value() else { return self.unknown_column().map(Jinja::from) };
        Some(match value {
            Value::Null => Jinja::from(()),
            Value::Bool(flag) => Jinja::from(*flag),
            Value::String(text) => Jinja::from(text.as_str()),
            Value::Number(number) => number::written(number.as_str()),
            Value::Array(_) | Value::Object(_) => Jinja::from_object(self),
        })
    }
}

impl Object for JsonRef {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value().is_some_and(Value::is_array) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        self.child(key).expose()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.value() {
            Some(Value::Array(items)) => Enumerator::Seq(items.len()),
            Some(Value::Object(map)) => Enumerator::Values(map.keys().map(Jinja::from).collect()),
            _ => Enumerator::Empty,
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        let value = self.value()?;
        value.as_array().map(Vec::len).or(value.as_object().map(serde_json::Map::len))
    }
}
