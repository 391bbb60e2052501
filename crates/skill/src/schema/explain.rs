//! Says where a value breaks its schema.
//!
//! The validator's own errors include those of every branch of every union. On a recursive schema that takes
//! exponential time and memory, and it names no field. This module therefore asks the validator only whether a part is
//! valid, and follows one branch.

use itertools::Itertools;
use serde_json::Value;

use super::{Resolver, Rules, Schema, Violation, compiled::Extent};
use crate::json::{self, child_path};

const MAX_VIOLATIONS: usize = 8;
const MAX_ALTERNATIVES_SHOWN: usize = 6;

impl Schema {
    /// The first violation at or under the field `name` of `object`.
    pub(crate) fn violation_in(&self, object: &Value, name: &str) -> Option<Violation> {
        let resolver = Resolver::new(self);
        self.violation_of(&resolver.field(&resolver.top(), name), object.get(name)?, name)
    }

    /// The first way in which `value`, which a message calls `path`, breaks some of this schema's rules.
    pub(crate) fn violation_of(&self, rules: &Rules, value: &Value, path: &str) -> Option<Violation> {
        self.compiled().ok()?;
        Resolver::new(self).search(rules.clone(), value, path, 1).into_iter().next()
    }

    /// The first few violations, and whether there are more.
    pub(crate) fn violations(&self, value: &Value) -> Result<(Vec<Violation>, bool), &str> {
        if self.compiled()?.is_valid(value) {
            return Ok((Vec::new(), false));
        }
        let resolver = Resolver::new(self);
        let mut found = resolver.search(resolver.top(), value, "", MAX_VIOLATIONS + 1);
        let more = found.len() > MAX_VIOLATIONS;
        found.truncate(MAX_VIOLATIONS);
        if found.is_empty() {
            found.push(Violation::saying("", "it does not fit the schema"));
        }
        Ok((found, more))
    }
}

impl<'s> Resolver<'s> {
    /// The search stops once it has `wanted` violations, but may give a few more.
    fn search(&self, rules: Rules<'s>, value: &Value, path: &str, wanted: usize) -> Vec<Violation> {
        let mut search = Search { resolver: self, wanted, found: Vec::new() };
        search.explain(rules, value, &|| path.into());
        search.found
    }
}

struct Search<'a, 's> {
    resolver: &'a Resolver<'s>,
    wanted: usize,
    found: Vec<Violation>,
}

impl<'s> Search<'_, 's> {
    fn explain(&mut self, mut rules: Rules<'s>, value: &Value, path: &dyn Fn() -> String) {
        let resolver = self.resolver;
        if self.found.len() >= self.wanted || resolver.accepts(&rules.direct, value) {
            return;
        }
        let path = path();
        let before = self.found.len();
        for schema in rules.schemas().filter(|schema| schema.get("if").is_some()).collect::<Vec<_>>() {
            let taken = if resolver.accepts(&[&schema["if"]], value) { "then" } else { "else" };
            schema.get(taken).into_iter().for_each(|branch| resolver.include(&mut rules, branch));
        }
        let mut in_union = false;
        while let Some(branches) = rules.unions.pop() {
            if branches.iter().all(|branch| !resolver.accepts(&[branch], value)) {
                in_union = true;
                match self.likeliest(branches, value, &path) {
                    Ok(branch) => resolver.include(&mut rules, branch),
                    Err(violation) => self.found.push(violation),
                }
            }
        }
        for violation in self.own_violations(&rules, value, &path) {
            if self.found[before..].iter().all(|known| known.message != violation.message) {
                self.found.push(violation);
            }
        }
        for (name, field) in json::fields(value) {
            self.explain(resolver.field(&rules, name), field, &|| child_path(&path, name));
        }
        for (index, item) in json::items(value).enumerate() {
            self.explain(resolver.item(&rules, index), item, &|| format!("{path}[{index}]"));
        }
        // If nothing was found, the cause is a keyword that this search does not follow, such as `not` or `contains`.
        if self.found.len() == before {
            self.found.extend(rules.direct.iter().find_map(|schema| {
                let validator = resolver.schema.validator_of(schema, Extent::Whole)?;
                Some(Violation::at(&path, &validator.validate(value).err()?))
            }));
        }
        self.found[before..].iter_mut().for_each(|violation| violation.in_union |= in_union);
    }

    fn own_violations(&self, rules: &Rules<'s>, value: &Value, path: &str) -> Vec<Violation> {
        let mut found = Vec::new();
        let own = |schema| self.resolver.schema.validator_of(schema, Extent::OwnKeywords);
        for validator in rules.schemas().filter_map(own) {
            let room = self.wanted.saturating_sub(found.len());
            found.extend(validator.iter_errors(value).take(room).map(|error| Violation::at(path, &error)));
        }
        found
    }

    /// Gives the branch that the value was most likely meant for. If several are equally likely, the violation says
    /// what each would need.
    fn likeliest(&self, branches: &'s [Value], value: &Value, path: &str) -> Result<&'s Value, Violation> {
        let resolver = self.resolver;
        let mut left = resolver.branches_admitting(branches, value);
        if let (Value::Object(fields), [_, _, ..]) = (value, &left[..]) {
            let tags: Vec<Vec<_>> =
                left.iter().map(|branch| resolver.mismatched_tags(branch, fields).collect()).collect();
            let is_wrong_for_all =
                |name: &&str| tags.iter().all(|wrong| wrong.iter().any(|(tag, _)| tag == name));
            if let Some(name) = tags[0].iter().map(|(name, _)| *name).find(is_wrong_for_all) {
                let shapes = tags.iter().flatten().filter(|(tag, _)| *tag == name);
                let options: Value = shapes.flat_map(|(_, shape)| shape.options()).dedup().cloned().collect();
                let what = format!("{} is not one of {options}", json::show(&fields[name], 60));
                return Err(Violation::saying(&child_path(path, name), &what));
            }
            // A matching tag counts for most, and then the number of the value's fields that the branch declares.
            let likeness = |branch: &Rules<'s>| {
                let is_tag = |name| resolver.field_shape(branch, name).options().take(2).count() == 1;
                let fits_tags = !resolver.mismatched_tags(branch, fields).any(|(name, _)| is_tag(name));
                let declared = resolver.names(branch).into_iter().filter(|name| fields.contains_key(*name));
                (fits_tags, declared.count())
            };
            left = left.into_iter().max_set_by_key(likeness);
        }
        if left.is_empty() {
            left = branches.iter().map(|branch| resolver.rules([branch])).collect();
        }
        let mut needs = Vec::new();
        for branch in left.iter().take(MAX_ALTERNATIVES_SHOWN) {
            let first = self.own_violations(branch, value, path).into_iter().next();
            let Some(first) = first.filter(|_| left.len() > 1) else { return Ok(branch.direct[0]) };
            needs.push(first.message.replacen(&format!("`{path}`: "), "", 1));
        }
        needs.dedup();
        Err(Violation::saying(path, &format!("no alternative fits: {}", needs.join(", or "))))
    }
}
