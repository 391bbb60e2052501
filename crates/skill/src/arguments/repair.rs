//! Mends values that have only one reading under their schema.

use std::{cmp::Ordering, collections::HashMap, ptr};

use serde_json::{Map, Number, Value};

use super::{
    Policy, Repair, Sender,
    names::{Declared, Doubt, Unknown},
    reading::{self, is_blank},
};
use crate::{
    Schema,
    json::child_path,
    limits,
    schema::{Guide, Rules, Shape},
    text::clip,
};

const MAX_UNKNOWN: usize = 8;
/// With one of these keywords, a field that fits its own schema can still make its object invalid.
const ACROSS_FIELDS: [&str; 7] =
    ["oneOf", "not", "if", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"];

/// The defaults alone came to this many bytes, which is over the limit on arguments.
pub(super) struct TooLarge(pub usize);

/// Gives the names that make the call unsafe to run.
pub(super) fn repair(
    value: &mut Value,
    schema: &Schema,
    policy: Policy,
    repairs: &mut Vec<Repair>,
) -> Result<Vec<Unknown>, TooLarge> {
    let guide = Guide::new(schema);
    let mut mender = Mender {
        guide: &guide,
        policy,
        repairs,
        unknown: Vec::new(),
        declared: HashMap::new(),
        open_defaults: Vec::new(),
        default_bytes: 0,
    };
    mender.mend(value, guide.top(), &Place { path: String::new(), depth: 0, in_list: false })?;
    Ok(mender.unknown)
}

struct Place {
    path: String,
    depth: usize,
    in_list: bool,
}

impl Place {
    fn field(&self, name: &str) -> Self {
        Self { path: child_path(&self.path, name), depth: self.depth + 1, in_list: self.in_list }
    }

    fn item(&self, index: usize) -> Self {
        Self { path: format!("{}[{index}]", self.path), depth: self.depth + 1, in_list: true }
    }
}

struct Mender<'a, 's> {
    guide: &'a Guide<'s>,
    policy: Policy,
    repairs: &'a mut Vec<Repair>,
    unknown: Vec<Unknown>,
    /// By the addresses of an object's schemas, since the items of a list share them.
    declared: HashMap<Vec<*const Value>, Declared<'s>>,
    /// The defaults that are being filled in, so that one in a recursive schema does not go on for ever.
    open_defaults: Vec<*const Value>,
    default_bytes: usize,
}

impl<'s> Mender<'_, 's> {
    fn mend(&mut self, value: &mut Value, mut rules: Rules<'s>, at: &Place) -> Result<(), TooLarge> {
        if rules.heads.is_empty() || at.depth > limits::ARGUMENT_DEPTH {
            return Ok(());
        }
        if (value.is_string() || value.is_number())
            && let Some(read) = reading::of(value, &self.guide.shape(&rules.heads))
        {
            self.note(&at.path, format!("read {} as {}", show(value), show(&read)));
            *value = read;
        }
        let mendable = |value: &Value, shape: &Shape| is_blank(value) || reading::of(value, shape).is_some();
        self.guide.decide(&mut rules, value, mendable);
        match value {
            Value::Number(number) => self.clamp(number, &rules, at),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.mend(item, self.guide.item(&rules, index), &at.item(index))?;
                }
            }
            Value::Object(fields) => {
                self.check_names(fields, &rules, at);
                self.mend_fields(fields, &rules, at)?;
                self.fill_defaults(value, &rules, at)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn clamp(&mut self, number: &mut Number, rules: &Rules<'s>, at: &Place) {
        if !self.policy.may_clamp() || rules.first("clamp") != Some(&Value::Bool(true)) {
            return;
        }
        for (keyword, beyond) in [("minimum", Ordering::Less), ("maximum", Ordering::Greater)] {
            for bound in rules.all(keyword).filter_map(Value::as_number) {
                if compare(number, bound) == Some(beyond) {
                    self.note(
                        &at.path,
                        format!("clamped {} to the {keyword}, {bound}", clip(number.as_str(), 40)),
                    );
                    *number = bound.clone();
                }
            }
        }
    }

    fn check_names(&mut self, fields: &Map<String, Value>, rules: &Rules<'s>, at: &Place) {
        let is_in_a_default = !self.open_defaults.is_empty();
        if is_in_a_default
            || self.unknown.len() >= MAX_UNKNOWN
            || fields.keys().all(|name| rules.declares(name))
        {
            return;
        }
        let key = rules.schemas().map(ptr::from_ref).collect();
        let declared = self.declared.entry(key).or_insert_with(|| Declared::new(self.guide, rules));
        for unknown in declared.unknown(fields, &at.path, at.in_list, self.policy) {
            if matches!(unknown.doubt, Doubt::Unrelated(_)) && !self.policy.has_effects() {
                self.note(&unknown.path, "is not in the skill's schema, so it may have no effect".into());
            } else if self.unknown.len() < MAX_UNKNOWN {
                self.unknown.push(unknown);
            }
        }
    }

    fn mend_fields(
        &mut self,
        fields: &mut Map<String, Value>,
        rules: &Rules<'s>,
        at: &Place,
    ) -> Result<(), TooLarge> {
        let mut left_out = Vec::new();
        for (name, field) in fields.iter_mut() {
            let own = self.guide.field(rules, name);
            if own.heads.is_empty() {
                continue;
            }
            let at = at.field(name);
            if is_blank(field) && rules.declares(name) && !self.guide.accepts(&own.heads, field) {
                let takes_null = self.guide.accepts(&own.heads, &Value::Null);
                if takes_null && field.as_str().map(str::trim) == Some("null") {
                    self.note(&at.path, format!("read {} as null", show(field)));
                    *field = Value::Null;
                } else if self.means_left_out(
                    field,
                    &own,
                    takes_null,
                    rules.required().any(|one| one == name),
                ) {
                    self.note(&at.path, format!("read {} as left out", show(field)));
                    left_out.push(name.clone());
                    continue;
                }
            }
            self.mend(field, own, &at)?;
        }
        if !left_out.is_empty() {
            left_out.sort();
            fields.retain(|name, _| left_out.binary_search(name).is_err());
        }
        Ok(())
    }

    /// Whether a blank that its field refuses can only stand for a field that was left out.
    fn means_left_out(&self, blank: &Value, field: &Rules<'s>, takes_null: bool, is_required: bool) -> bool {
        // Strict tool schemas make models send null for what they mean to leave out.
        if blank.is_null() {
            return true;
        }
        // An empty text may also ask to clear what is stored, or come from a variable that was never set.
        let may_clear =
            self.policy.has_effects() && (takes_null || self.guide.shape(&field.heads).wants("string"));
        let may_undo_default = takes_null && field.first("default").is_some_and(|default| !default.is_null());
        self.policy.sender == Sender::Caller && !is_required && !may_clear && !may_undo_default
    }

    fn fill_defaults(&mut self, object: &mut Value, rules: &Rules<'s>, at: &Place) -> Result<(), TooLarge> {
        let is_delicate = || ACROSS_FIELDS.iter().any(|keyword| rules.first(keyword).is_some());
        for name in rules.properties() {
            if object.get(name).is_some() {
                continue;
            }
            let own = self.guide.field(rules, name);
            let Some(default) = own.first("default") else { continue };
            if self.open_defaults.contains(&ptr::from_ref(default))
                || (default.is_null() && !self.guide.accepts(&own.heads, default))
            {
                continue;
            }
            self.default_bytes += name.len() + default.to_string().len();
            if self.default_bytes > limits::ARGUMENT_BYTES {
                return Err(TooLarge(self.default_bytes));
            }
            let (at, noted) = (at.field(name), self.repairs.len());
            self.note(&at.path, format!("filled in the default, {}", show(default)));
            let mut filled = default.clone();
            self.open_defaults.push(default);
            self.mend(&mut filled, own, &at)?;
            self.open_defaults.pop();
            let was_valid = is_delicate() && self.guide.accepts(&rules.heads, object);
            object[name] = filled;
            // A default must not spoil a call, as when the caller chose the other of two exclusive fields.
            if was_valid && !self.guide.accepts(&rules.heads, object) {
                object.as_object_mut().and_then(|fields| fields.shift_remove(name));
                self.repairs.truncate(noted);
            }
        }
        Ok(())
    }

    fn note(&mut self, path: &str, change: String) {
        self.repairs.push(Repair { path: clip(path, 200).into_owned(), change });
    }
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
