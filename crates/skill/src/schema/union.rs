//! Tells which branch of an `anyOf` or `oneOf` a value is meant for, without trying branches within branches.

use serde_json::{Map, Value};

use super::{Guide, Rules, Shape};

impl<'s> Guide<'s> {
    /// Adds to `rules` the branch of each union that `value` can only be meant for. `mendable` says whether a
    /// field's value, which a shape refuses, could be repaired to fit it.
    pub fn decide(&self, rules: &mut Rules<'s>, value: &Value, mendable: impl Fn(&Value, &Shape) -> bool) {
        while let Some(branches) = rules.unions.pop() {
            let mut left = self.of_its_type(branches, value);
            if let (Value::Object(fields), [_, _, ..]) = (value, &left[..]) {
                let is_wrong = |(name, shape): (&str, Shape)| !mendable(&fields[name], &shape);
                left.retain(|branch| !self.other_tags(branch, fields).any(is_wrong));
                if left.len() > 1 {
                    left.retain(|branch| self.has_required(branch, fields));
                }
            }
            if left.len() > 1 {
                left.retain(|branch| self.accepts(&branch.heads, value));
            }
            if let [only] = &left[..] {
                self.include(rules, only.heads[0]);
            }
        }
    }

    pub(super) fn of_its_type(&self, branches: &'s [Value], value: &Value) -> Vec<Rules<'s>> {
        let fitting = branches.iter().filter(|branch| self.shape(&[branch]).admits(value));
        fitting.map(|branch| self.rules([branch])).collect()
    }

    /// The fields for which `branch` lists options, such as `kind: {const: dog}`, and which have another value.
    pub(super) fn other_tags<'a>(
        &'a self,
        branch: &'a Rules<'s>,
        fields: &'a Map<String, Value>,
    ) -> impl Iterator<Item = (&'s str, Shape<'s>)> + 'a {
        branch.properties().filter_map(|name| {
            let value = fields.get(name)?;
            let shape = self.shape(&self.field(branch, name).heads);
            (shape.takes_only_options() && !shape.admits(value)).then_some((name.as_str(), shape))
        })
    }

    fn has_required(&self, branch: &Rules<'s>, fields: &Map<String, Value>) -> bool {
        branch
            .required()
            .all(|name| fields.contains_key(name) || self.field(branch, name).first("default").is_some())
    }
}
