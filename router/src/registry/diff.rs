//! What changed between two versions of a skill.

use std::{collections::BTreeSet, time::Duration};

use semver::Version;
use serde_json::Value;
use similar::TextDiff;
use skillet_isolate::skills as isolated;
use skillet_skill::{FileRef, MANIFEST_FILE, Manifest, Name, Problem, template_text};
use skillet_store::{Asker, Error, Stored};

use crate::{Router, access::SkillScope, registry::gates::predecessor, router::invalid};

const PATCH_TIMEOUT: Duration = Duration::from_millis(200);

pub(crate) struct Diff {
    pub from: Version,
    pub to: Version,
    /// Each path, with its value before and after.
    pub fields: Vec<(String, Option<Value>, Option<Value>)>,
    pub files: Vec<FileChange>,
    pub breaks: Vec<String>,
}

pub(crate) struct FileChange {
    pub path: String,
    pub before: Option<FileRef>,
    pub after: Option<FileRef>,
    pub patch: String,
}

impl Router {
    pub(crate) async fn diff(
        &self,
        name: &Name,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Diff, Problem> {
        let history = self.catalogue.registry.history(name);
        let named = async |version: Option<&str>| match version {
            Some(version) => self
                .catalogue
                .resolve(&format!("{name}@{version}"), &Asker::default(), &SkillScope::All)
                .await
                .map(Some),
            None => Ok(None),
        };
        let to = named(to).await?.or(history.canary().or(history.live()).cloned());
        let earlier = to.as_ref().and_then(|to| {
            let was_live =
                history.once_live.last().filter(|_| history.live.as_ref() == Some(&to.pin.version));
            was_live
                .and_then(|version| history.versions.get(version))
                .or(predecessor(&history, &to.pin.version))
                .cloned()
        });
        let Some((from, to)) = named(from).await?.or(earlier).zip(to) else {
            return Err(invalid(
                format!("`{name}` has no earlier version to compare with."),
                "Name two versions.",
            ));
        };
        let (old, new) = (self.catalogue.manifest(&from).await?, self.catalogue.manifest(&to).await?);
        let mut fields = Vec::new();
        compare("", Some(&self.written(&from).await?), Some(&self.written(&to).await?), &mut fields);
        fields.retain(|(path, ..)| path != "version");

        let (before, after, mut files) = (&from.pin.package.files, &to.pin.package.files, Vec::new());
        for path in
            before.keys().chain(after.keys()).filter(|path| *path != MANIFEST_FILE).collect::<BTreeSet<_>>()
        {
            let mut change = FileChange {
                path: path.clone(),
                before: before.get(path).copied(),
                after: after.get(path).copied(),
                patch: String::new(),
            };
            if change.before == change.after {
                continue;
            }
            if [&old, &new].iter().all(|skill| !skill.components().contains(path.as_str())) {
                let (before, after) = (self.text(change.before).await?, self.text(change.after).await?);
                change.patch = TextDiff::configure()
                    .timeout(PATCH_TIMEOUT)
                    .diff_lines(&before, &after)
                    .unified_diff()
                    .to_string();
            }
            files.push(change);
        }
        Ok(Diff {
            from: old.version.clone(),
            to: new.version.clone(),
            fields,
            files,
            breaks: isolated::breaks(&new, &old).await?,
        })
    }

    async fn written(&self, stored: &Stored) -> Result<Value, Problem> {
        Ok(Manifest::keys(&self.store.blobs.get_file(&stored.pin.package, MANIFEST_FILE).await?)?.into())
    }

    async fn text(&self, file: Option<FileRef>) -> Result<String, Error> {
        let Some(file) = file else { return Ok(String::new()) };
        Ok(template_text(&self.store.blobs.get(file).await?).unwrap_or_default())
    }
}

fn compare(
    path: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    found: &mut Vec<(String, Option<Value>, Option<Value>)>,
) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                let inner = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&inner, old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            // So that one item more does not show all after it as changed.
            let same_end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
            let (old, new) = (&old[..old.len() - same_end], &new[..new.len() - same_end]);
            for index in 0..old.len().max(new.len()) {
                compare(&format!("{path}[{index}]"), old.get(index), new.get(index), found);
            }
        }
        _ => found.push((path.into(), before.cloned(), after.cloned())),
    }
}
