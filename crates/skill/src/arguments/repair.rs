//! Repairs the values that have only one reading under their schema.

use std::{cmp::Ordering, collections::HashMap, ptr};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use super::{
    coerce::{coerce, is_blank, may_be_rounded},
    names::{DeclaredNames, Suspicion, UnknownName},
    policy::{Policy, Sender},
    refusal::check_size,
};
use crate::{
    Code, Problem, Retry, Schema,
    json::{self, child_path},
    limits,
    schema::{Resolver, Rules, Shape},
    text::clip,
};

const MAX_UNKNOWN: usize = 8;
/// With one of these keywords, a field that is valid under its own schema can still make its object invalid.
const ACROSS_FIELDS: [&str; 7] =
    ["oneOf", "not", "if", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"];

/// One change made to the caller's arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    /// A path such as `filters.days`. It is empty for the arguments as a whole.
    pub path: String,
    pub change: String,
}

/// Repairs `value` in place, and gives the undeclared names that make the call unsafe to run.
pub(super) fn repair(
    value: &mut Value,
    schema: &Schema,
    policy: Policy,
    repairs: &mut Vec<Repair>,
) -> Result<Vec<UnknownName>, Problem> {
    let resolver = Resolver::new(schema);
    let mut repairer = Repairer {
        resolver: &resolver,
        policy,
        repairs,
        unknown: Vec::new(),
        declared: HashMap::new(),
        open_defaults: Vec::new(),
        default_bytes: 0,
    };
    repairer.repair(value, resolver.top(), &Location::default())?;
    Ok(repairer.unknown)
}

#[derive(Default)]
struct Location {
    path: String,
    depth: usize,
    in_list: bool,
}

impl Location {
    fn field(&self, name: &str) -> Self {
        Self { path: child_path(&self.path, name), depth: self.depth + 1, in_list: self.in_list }
    }

    fn item(&self, index: usize) -> Self {
        Self { path: format!("{}[{index}]", self.path), depth: self.depth + 1, in_list: true }
    }
}

struct Repairer<'a, 's> {
    resolver: &'a Resolver<'s>,
    policy: Policy,
    repairs: &'a mut Vec<Repair>,
    unknown: Vec<UnknownName>,
    /// A cache, keyed by the addresses of an object's schemas, since the items of a list share them.
    declared: HashMap<Vec<*const Value>, DeclaredNames<'s>>,
    /// The defaults that are being filled in, so that a default in a recursive schema is not expanded for ever.
    open_defaults: Vec<*const Value>,
    default_bytes: usize,
}

impl<'s> Repairer<'_, 's> {
    fn repair(&mut self, value: &mut Value, mut rules: Rules<'s>, at: &Location) -> Result<(), Problem> {
        if rules.direct.is_empty() || at.depth > limits::ARGUMENT_DEPTH {
            return Ok(());
        }
        if (value.is_string() || value.is_number())
            && let Some(read) = coerce(value, &self.resolver.shape(&rules.direct))
        {
            if may_be_rounded(value, &read) {
                let message = format!(
                    "`{}` is {}, which may be a long integer that lost its last digits.",
                    at.path,
                    show(value)
                );
                return Err(Problem::new(
                    Code::PARAM_INVALID,
                    message,
                    "Write out all its digits.",
                    Retry::SameId,
                ));
            }
            self.note(&at.path, format!("read {} as {}", show(value), show(&read)));
            *value = read;
        }
        let is_repairable = |value: &Value, shape: &Shape| is_blank(value) || coerce(value, shape).is_some();
        self.resolver.decide(&mut rules, value, is_repairable);
        match value {
            Value::Number(number) => self.clamp(number, &rules, at),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.repair(item, self.resolver.item(&rules, index), &at.item(index))?;
                }
            }
            Value::Object(fields) => {
                self.check_names(fields, &rules, at);
                self.repair_fields(fields, &rules, at)?;
                self.fill_defaults(value, &rules, at)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn clamp(&mut self, number: &mut Number, rules: &Rules<'s>, at: &Location) {
        if !self.policy.may_clamp() || rules.first("clamp") != Some(&Value::Bool(true)) {
            return;
        }
        for (keyword, beyond) in [("minimum", Ordering::Less), ("maximum", Ordering::Greater)] {
            for bound in rules.all(keyword).filter_map(Value::as_number) {
                if compare(number, bound) == Some(beyond) {
                    let change = format!("clamped {} to the {keyword}, {bound}", clip(number.as_str(), 40));
                    self.note(&at.path, change);
                    *number = bound.clone();
                }
            }
        }
    }

    fn check_names(&mut self, fields: &Map<String, Value>, rules: &Rules<'s>, at: &Location) {
        let is_in_a_default = !self.open_defaults.is_empty();
        let has_enough = self.unknown.len() >= MAX_UNKNOWN;
        if is_in_a_default || has_enough || fields.keys().all(|name| rules.declares(name)) {
            return;
        }
        let key = rules.schemas().map(ptr::from_ref).collect();
        let declared = self.declared.entry(key).or_insert_with(|| DeclaredNames::new(self.resolver, rules));
        for unknown in declared.unknown(fields, &at.path, at.in_list, self.policy) {
            if matches!(unknown.suspicion, Suspicion::Unrelated(_)) && !self.policy.has_effects() {
                self.note(&unknown.path, "is not in the skill's schema, so it may have no effect".into());
            } else if self.unknown.len() < MAX_UNKNOWN {
                self.unknown.push(unknown);
            }
        }
    }

    fn repair_fields(
        &mut self,
        fields: &mut Map<String, Value>,
        rules: &Rules<'s>,
        at: &Location,
    ) -> Result<(), Problem> {
        let mut left_out = Vec::new();
        for (name, field) in fields.iter_mut() {
            let own = self.resolver.field(rules, name);
            if own.direct.is_empty() {
                continue;
            }
            let at = at.field(name);
            if is_blank(field) && rules.declares(name) && !self.resolver.accepts(&own.direct, field) {
                let takes_null = self.resolver.accepts(&own.direct, &Value::Null);
                let is_required = rules.required().any(|required| required == name);
                if takes_null && field.as_str().map(str::trim) == Some("null") {
                    self.note(&at.path, format!("read {} as null", show(field)));
                    *field = Value::Null;
                } else if self.means_left_out(field, &own, takes_null, is_required) {
                    self.note(&at.path, format!("read {} as left out", show(field)));
                    left_out.push(name.clone());
                    continue;
                }
            }
            self.repair(field, own, &at)?;
        }
        if !left_out.is_empty() {
            left_out.sort();
            fields.retain(|name, _| left_out.binary_search(name).is_err());
        }
        Ok(())
    }

    /// Whether a blank value, which the field refuses, can only mean that the field was left out.
    fn means_left_out(&self, blank: &Value, field: &Rules<'s>, takes_null: bool, is_required: bool) -> bool {
        // Strict tool schemas make models send null for what they mean to leave out.
        if blank.is_null() {
            return true;
        }
        // An empty text may also ask to clear what is stored, or come from a variable that was never set.
        let may_clear =
            self.policy.has_effects() && (takes_null || self.resolver.shape(&field.direct).wants("string"));
        let may_undo_default = takes_null && field.first("default").is_some_and(|default| !default.is_null());
        self.policy.sender == Sender::Caller && !is_required && !may_clear && !may_undo_default
    }

    fn fill_defaults(&mut self, object: &mut Value, rules: &Rules<'s>, at: &Location) -> Result<(), Problem> {
        let has_cross_field_rules = || ACROSS_FIELDS.iter().any(|keyword| rules.first(keyword).is_some());
        for name in rules.properties() {
            if object.get(name).is_some() {
                continue;
            }
            let own = self.resolver.field(rules, name);
            let Some(default) = own.first("default") else { continue };
            if self.open_defaults.contains(&ptr::from_ref(default))
                || (default.is_null() && !self.resolver.accepts(&own.direct, default))
            {
                continue;
            }
            self.default_bytes += name.len() + default.to_string().len();
            check_size(self.default_bytes, limits::ARGUMENT_BYTES)?;
            let (at, noted) = (at.field(name), self.repairs.len());
            self.note(&at.path, format!("filled in the default, {}", show(default)));
            let mut filled = default.clone();
            self.open_defaults.push(default);
            self.repair(&mut filled, own, &at)?;
            self.open_defaults.pop();
            let was_valid = has_cross_field_rules() && self.resolver.accepts(&rules.direct, object);
            object[name] = filled;
            // A default must not make a valid call invalid, as when the caller chose the other of two exclusive
            // fields.
            if was_valid && !self.resolver.accepts(&rules.direct, object) {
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
    json::show(value, 40)
}
