//! Tells which branch of an `anyOf` or `oneOf` a value is meant for, without trying branches within branches.

use serde_json::{Map, Value};

use super::{Resolver, Rules, Shape};

impl<'s> Resolver<'s> {
    /// Adds to `rules` the branch of each union that `value` must be meant for, where only one branch is possible.
    /// `is_repairable` says whether a field's value could be repaired to fit a shape that refuses it.
    pub fn decide(
        &self,
        rules: &mut Rules<'s>,
        value: &Value,
        is_repairable: impl Fn(&Value, &Shape) -> bool,
    ) {
        while let Some(branches) = rules.unions.pop() {
            let mut left = self.branches_admitting(branches, value);
            if let (Value::Object(fields), [_, _, ..]) = (value, &left[..]) {
                let is_wrong = |(name, shape): (&str, Shape)| !is_repairable(&fields[name], &shape);
                left.retain(|branch| !self.mismatched_tags(branch, fields).any(is_wrong));
                if left.len() > 1 {
                    left.retain(|branch| self.has_required(branch, fields));
                }
            }
            if left.len() > 1 {
                left.retain(|branch| self.accepts(&branch.direct, value));
            }
            if let [only] = &left[..] {
                self.include(rules, only.direct[0]);
            }
        }
    }

    pub(super) fn branches_admitting(&self, branches: &'s [Value], value: &Value) -> Vec<Rules<'s>> {
        let fitting = branches.iter().filter(|branch| self.shape(&[branch]).admits(value));
        fitting.map(|branch| self.rules([branch])).collect()
    }

    /// Finds the fields whose value is not among the options that `branch` lists for them, as in `kind: {const: dog}`.
    pub(super) fn mismatched_tags<'a>(
        &'a self,
        branch: &'a Rules<'s>,
        fields: &'a Map<String, Value>,
    ) -> impl Iterator<Item = (&'s str, Shape<'s>)> + 'a {
        branch.properties().filter_map(|name| {
            let value = fields.get(name)?;
            let shape = self.field_shape(branch, name);
            (shape.takes_only_options() && !shape.admits(value)).then_some((name.as_str(), shape))
        })
    }

    pub(super) fn field_shape(&self, object: &Rules<'s>, name: &str) -> Shape<'s> {
        self.shape(&self.field(object, name).direct)
    }

    fn has_required(&self, branch: &Rules<'s>, fields: &Map<String, Value>) -> bool {
        let has_default = |name| self.field(branch, name).first("default").is_some();
        branch.required().all(|name| fields.contains_key(name) || has_default(name))
    }
}
