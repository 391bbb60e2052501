//! Says where a value breaks its schema.
//!
//! The validator's own errors hold those of every branch of every union, which takes exponential time and memory
//! on a recursive schema, and names no field. So this asks it only whether a part is valid, and follows one branch.

use serde_json::Value;

use super::{Guide, Rules, Violation, parts::Reach, violation::show};
use crate::json::child_path;

const MAX_ALTERNATIVES_SHOWN: usize = 6;

/// It stops once it has `wanted` violations, but may give a few more.
pub(super) fn violations<'s>(
    guide: &Guide<'s>,
    rules: &Rules<'s>,
    value: &Value,
    path: &str,
    wanted: usize,
) -> Vec<Violation> {
    let mut search = Search { guide, wanted, found: Vec::new() };
    search.explain(rules.clone(), value, &|| path.into());
    search.found
}

struct Search<'a, 's> {
    guide: &'a Guide<'s>,
    wanted: usize,
    found: Vec<Violation>,
}

impl<'s> Search<'_, 's> {
    fn explain(&mut self, mut rules: Rules<'s>, value: &Value, path: &dyn Fn() -> String) {
        let guide = self.guide;
        if self.found.len() >= self.wanted || guide.accepts(&rules.heads, value) {
            return;
        }
        let (path, before) = (path(), self.found.len());
        for schema in rules.schemas().filter(|schema| schema.get("if").is_some()).collect::<Vec<_>>() {
            let taken = if guide.accepts(&[&schema["if"]], value) { "then" } else { "else" };
            schema.get(taken).into_iter().for_each(|branch| guide.include(&mut rules, branch));
        }
        let mut in_union = false;
        while let Some(branches) = rules.unions.pop() {
            if branches.iter().all(|branch| !guide.accepts(&[branch], value)) {
                in_union = true;
                match self.likeliest(branches, value, &path) {
                    Ok(branch) => guide.include(&mut rules, branch),
                    Err(violation) => self.found.push(violation),
                }
            }
        }
        for violation in self.own_violations(&rules, value, &path) {
            if self.found[before..].iter().all(|known| known.message != violation.message) {
                self.found.push(violation);
            }
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            self.explain(guide.field(&rules, name), field, &|| child_path(&path, name));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.explain(guide.item(&rules, index), item, &|| format!("{path}[{index}]"));
        }
        // What is left is a keyword that this search does not follow, such as `not` or `contains`.
        if self.found.len() == before {
            let mut validators = rules.heads.iter().filter_map(|head| guide.schema.part(head, Reach::Whole));
            let first =
                validators.find_map(|whole| Some(Violation::at(&path, &whole.validate(value).err()?)));
            self.found.extend(first);
        }
        self.found[before..].iter_mut().for_each(|violation| violation.in_union |= in_union);
    }

    fn own_violations(&self, rules: &Rules<'s>, value: &Value, path: &str) -> Vec<Violation> {
        let mut found = Vec::new();
        for validator in
            rules.schemas().filter_map(|schema| self.guide.schema.part(schema, Reach::OwnKeywords))
        {
            let room = self.wanted.saturating_sub(found.len());
            found.extend(validator.iter_errors(value).take(room).map(|error| Violation::at(path, &error)));
        }
        found
    }

    /// The branch to follow, or else what each of those that are as likely would need.
    fn likeliest(&self, branches: &'s [Value], value: &Value, path: &str) -> Result<&'s Value, Violation> {
        let guide = self.guide;
        let mut left = guide.of_its_type(branches, value);
        if let (Value::Object(fields), [_, _, ..]) = (value, &left[..]) {
            let tags: Vec<Vec<_>> =
                left.iter().map(|branch| guide.other_tags(branch, fields).collect()).collect();
            let is_wrong_for_all =
                |name: &&str| tags.iter().all(|wrong| wrong.iter().any(|(tag, _)| tag == name));
            if let Some(name) = tags[0].iter().map(|(name, _)| *name).find(is_wrong_for_all) {
                let shapes = tags.iter().flatten().filter(|(tag, _)| *tag == name);
                let mut options: Vec<Value> =
                    shapes.flat_map(|(_, shape)| shape.options().cloned()).collect();
                options.dedup();
                let what = format!("{} is not one of {}", show(&fields[name]), Value::from(options));
                return Err(Violation::saying(&child_path(path, name), &what));
            }
            // A branch's own tag counts for most, then the fields that it knows.
            let likeness = |branch: &Rules<'s>| {
                let is_tag =
                    |name: &str| guide.shape(&guide.field(branch, name).heads).options().take(2).count() == 1;
                let fits_tags = !guide.other_tags(branch, fields).any(|(name, _)| is_tag(name));
                (fits_tags, guide.names(branch).into_iter().filter(|name| fields.contains_key(*name)).count())
            };
            let best = left.iter().map(likeness).max();
            left.retain(|branch| Some(likeness(branch)) == best);
        }
        if left.is_empty() {
            left = branches.iter().map(|branch| guide.rules([branch])).collect();
        }
        let mut needs = Vec::new();
        for branch in left.iter().take(MAX_ALTERNATIVES_SHOWN) {
            match self.own_violations(branch, value, path).into_iter().next() {
                Some(first) if left.len() > 1 => {
                    needs.push(first.message.replacen(&format!("`{path}`: "), "", 1))
                }
                _ => return Ok(branch.heads[0]),
            }
        }
        needs.dedup();
        Err(Violation::saying(path, &format!("no alternative fits: {}", needs.join(", or "))))
    }
}
