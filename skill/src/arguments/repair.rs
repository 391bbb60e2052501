//! Mends values that have only one sensible reading under their schema.

use std::cmp::Ordering;

use serde_json::{Map, Number, Value};

use super::{Repair, lenient};
use crate::{
    json::{child_path, is_modest},
    limits,
    text::clip,
};

/// Fails with their size when defaults alone would exceed the limit on arguments.
pub(super) fn repair(
    value: &mut Value,
    schema: &Value,
    clamp: bool,
    repairs: &mut Vec<Repair>,
) -> Result<(), usize> {
    Mender { root: schema, clamp, repairs, default_bytes: 0 }.mend(value, &Rules::of([schema], schema), "", 0)
}

/// Every schema that certainly applies to one value.
struct Rules<'s> {
    schemas: Vec<&'s Value>,
    /// Reached through "this or null", the usual spelling of an optional field.
    nullable: bool,
}

impl<'s> Rules<'s> {
    fn of(schemas: impl IntoIterator<Item = &'s Value>, root: &'s Value) -> Self {
        let mut rules = Self { schemas: Vec::new(), nullable: false };
        let mut pending: Vec<&Value> = schemas.into_iter().collect();
        while let Some(schema) = pending.pop() {
            if rules.schemas.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                continue;
            }
            rules.schemas.push(schema);
            pending
                .extend(schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
            pending.extend(schema["allOf"].as_array().into_iter().flatten());
            for branches in ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()) {
                if let [only] =
                    branches.iter().filter(|branch| branch["type"] != "null").collect::<Vec<_>>()[..]
                {
                    rules.nullable |= branches.len() > 1;
                    pending.push(only);
                }
            }
        }
        rules
    }

    fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'s Value> {
        self.schemas.iter().filter_map(move |schema| schema.get(keyword))
    }

    fn first(&self, keyword: &'static str) -> Option<&'s Value> {
        self.all(keyword).next()
    }

    fn names_type(&self, name: &str) -> bool {
        self.first("type").is_some_and(|types| {
            types == name || types.as_array().is_some_and(|list| list.iter().any(|one| one == name))
        })
    }

    fn refuses_null(&self) -> bool {
        let by_type = self.first("type").is_some() && !self.names_type("null");
        let by_enum = self
            .first("enum")
            .and_then(Value::as_array)
            .is_some_and(|options| !options.contains(&Value::Null));
        let by_const = self.first("const").is_some_and(|only| !only.is_null());
        let mut unions = self.all("anyOf").chain(self.all("oneOf")).filter_map(Value::as_array);
        let by_union = unions.any(|branches| {
            branches.iter().all(|branch| branch["type"].as_str().is_some_and(|kind| kind != "null"))
        });
        !self.nullable && (by_type || by_enum || by_const || by_union)
    }
}

struct Mender<'a> {
    root: &'a Value,
    clamp: bool,
    repairs: &'a mut Vec<Repair>,
    default_bytes: usize,
}

impl<'a> Mender<'a> {
    fn mend(&mut self, value: &mut Value, rules: &Rules<'a>, path: &str, depth: usize) -> Result<(), usize> {
        if rules.schemas.is_empty() || depth > limits::ARGUMENT_DEPTH {
            return Ok(());
        }
        if let Some(converted) = convert(value, rules).or_else(|| match_option(value, rules)) {
            self.note(path, format!("read {} as {}", show(value), show(&converted)));
            *value = converted;
        }
        match value {
            Value::Number(number) if self.clamp => {
                for (keyword, beyond) in [("minimum", Ordering::Less), ("maximum", Ordering::Greater)] {
                    if let Some(Value::Number(bound)) = rules.first(keyword)
                        && compare(number, bound) == Some(beyond)
                    {
                        self.note(
                            path,
                            format!("clamped {} to the {keyword}, {bound}", clip(number.as_str(), 40)),
                        );
                        *number = bound.clone();
                    }
                }
            }
            Value::Array(items) => {
                let positional =
                    rules.first("prefixItems").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
                let rest = Rules::of(rules.all("items"), self.root);
                for (index, item) in items.iter_mut().enumerate() {
                    let own = positional.get(index).map(|schema| Rules::of([schema], self.root));
                    self.mend(item, own.as_ref().unwrap_or(&rest), &format!("{path}[{index}]"), depth + 1)?;
                }
            }
            Value::Object(fields) => self.mend_fields(fields, rules, path, depth)?,
            _ => {}
        }
        Ok(())
    }

    fn mend_fields(
        &mut self,
        fields: &mut Map<String, Value>,
        rules: &Rules<'a>,
        path: &str,
        depth: usize,
    ) -> Result<(), usize> {
        for (name, _) in rules.all("properties").filter_map(Value::as_object).flatten() {
            let own =
                Rules::of(rules.all("properties").filter_map(|properties| properties.get(name)), self.root);
            let path = child_path(path, name);
            // Strict tool schemas make models send null for what they mean to leave out.
            if fields.get(name).is_some_and(Value::is_null) && own.refuses_null() {
                fields.shift_remove(name);
                self.note(&path, "read null as left out".into());
            }
            match (fields.get_mut(name), own.first("default")) {
                (Some(field), _) => self.mend(field, &own, &path, depth + 1)?,
                (None, Some(default)) if !(default.is_null() && own.refuses_null()) => {
                    self.default_bytes += name.len() + default.to_string().len();
                    if self.default_bytes > limits::ARGUMENT_BYTES {
                        return Err(self.default_bytes);
                    }
                    self.note(&path, format!("filled in the default, {}", show(default)));
                    fields.insert(name.clone(), default.clone());
                }
                (None, _) => {}
            }
        }
        Ok(())
    }

    fn note(&mut self, path: &str, change: String) {
        self.repairs.push(Repair { path: clip(path, 200).into_owned(), change });
    }
}

/// The value as the type that its schema asks for, if it is another type and can mean nothing else.
fn convert(value: &Value, rules: &Rules) -> Option<Value> {
    let wants = |name| rules.names_type(name);
    match value {
        Value::String(text) if !wants("string") && rules.first("type").is_some() => {
            let text = text.trim();
            match text.to_ascii_lowercase().as_str() {
                "true" if wants("boolean") => return Some(true.into()),
                "false" if wants("boolean") => return Some(false.into()),
                "" => return None,
                // One word can only be a list of one; text with a separator could be several.
                word if wants("array")
                    && word.chars().all(|c| c.is_alphabetic() || c == '_')
                    && !["null", "none"].contains(&word) =>
                {
                    return Some(vec![text].into());
                }
                _ => {}
            }
            match lenient::parse(text, &mut Vec::new()).ok()? {
                Value::Number(number) if !is_modest(number.as_str()) => None,
                Value::Number(number) if wants("number") => Some(number.into()),
                Value::Number(number) if wants("integer") => as_integer(&number).map(Value::Number),
                list @ Value::Array(_) if wants("array") => Some(list),
                map @ Value::Object(_) if wants("object") => Some(map),
                _ => None,
            }
        }
        Value::Number(_) if wants("number") => None,
        // 3.0 passes the schema, but not a guest's integer parser.
        Value::Number(number) if wants("integer") => {
            as_integer(number).filter(|integer| integer.as_str() != number.as_str()).map(Value::Number)
        }
        Value::Number(number) if wants("string") => Some(number.as_str().into()),
        _ => None,
    }
}

/// Moves the point by the exponent, on the digits themselves, so that nothing is rounded.
fn as_integer(number: &Number) -> Option<Number> {
    let written = Some(number.as_str()).filter(|written| is_modest(written))?;
    let (mantissa, exponent) = written.split_once(['e', 'E']).unwrap_or((written, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let point = whole.len().saturating_add_signed(exponent.parse().ok()?);
    let digits = format!("{:0<point$}", [whole, fraction].concat());
    let (whole, fraction) = digits.split_at(point);
    let integer = match whole.trim_start_matches('0') {
        "" => "0".into(),
        significant => [sign, significant].concat(),
    };
    fraction.bytes().all(|digit| digit == b'0').then(|| integer.parse().ok())?
}

/// The one option of an `enum` that differs from the value only in letter case or outer spaces.
fn match_option(value: &Value, rules: &Rules) -> Option<Value> {
    let options = rules.first("enum")?.as_array().filter(|options| !options.contains(value))?;
    let typed = value.as_str()?.trim().to_lowercase();
    let mut alike =
        options.iter().filter(|option| option.as_str().is_some_and(|option| option.to_lowercase() == typed));
    alike.next().filter(|_| alike.next().is_none()).cloned()
}

fn compare(a: &Number, b: &Number) -> Option<Ordering> {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}

fn show(value: &Value) -> String {
    clip(&value.to_string(), 40).into_owned()
}
