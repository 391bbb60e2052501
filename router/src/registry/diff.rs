//! Compares two versions of a skill: their manifests field by field, and their other files.

use std::{collections::BTreeSet, time::Duration};

use semver::Version;
use serde_json::Value;
use similar::TextDiff;
use skillet_isolate::skills as isolated;
use skillet_registry::{PublishedVersion, Requester, Source};
use skillet_skill::{FileRef, MANIFEST_FILE, Manifest, Problem, template_text};
use skillet_store::Error;

use super::Catalogue;
use crate::{access::SkillScope, problems::invalid};

const PATCH_TIMEOUT: Duration = Duration::from_millis(200);

pub(crate) struct Diff {
    pub from: Version,
    pub to: Version,
    pub fields: Vec<FieldChange>,
    pub files: Vec<FileChange>,
    /// How the newer version would break callers of the older one.
    pub breaks: Vec<String>,
}

pub(crate) struct FieldChange {
    pub path: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub(crate) struct FileChange {
    pub path: String,
    pub before: Option<FileRef>,
    pub after: Option<FileRef>,
    /// A unified diff. It is empty for a component.
    pub patch: String,
}

impl Catalogue {
    /// `to` defaults to the version that `skill` names, or else the canary, or else the live version.
    /// `from` defaults to the version that `to` replaced or would replace.
    pub async fn diff(
        &self,
        scope: &SkillScope,
        skill: &str,
        from: Option<String>,
        to: Option<String>,
    ) -> Result<Diff, Problem> {
        self.catch_up().await?;
        let skill = self.canonical(skill, scope).await?;
        let name = &skill.name;
        let history = self.history(name);
        let named = async |version: Option<String>| {
            let Some(version) = version else { return Ok(None) };
            self.resolve(&format!("{name}@{version}"), &Requester::default(), scope).await.map(Some)
        };
        let to = named(to.or(skill.version.as_ref().map(Version::to_string))).await?;
        let to = to.or(history.canary().or(history.live()).cloned());
        let replaced = to.as_ref().and_then(|to| {
            let is_live = history.live.as_ref() == Some(&to.pin.version);
            let was_live = history.previously_live.last().filter(|_| is_live);
            was_live.and_then(|it| history.versions.get(it)).or(history.predecessor(&to.pin.version)).cloned()
        });
        let Some((from, to)) = named(from).await?.or(replaced).zip(to) else {
            let message = format!("`{name}` has no earlier version to compare with.");
            return Err(invalid(message, "Name two versions."));
        };
        self.compare_versions(&from, &to).await
    }

    async fn compare_versions(
        &self,
        from: &PublishedVersion,
        to: &PublishedVersion,
    ) -> Result<Diff, Problem> {
        let old = self.manifest(from).await?;
        let new = self.manifest(to).await?;
        let mut fields = Vec::new();
        compare("", Some(&self.raw_manifest(from).await?), Some(&self.raw_manifest(to).await?), &mut fields);
        fields.retain(|field| field.path != "version");

        let old_files = &from.pin.package.files;
        let new_files = &to.pin.package.files;
        let mut files = Vec::new();
        for path in BTreeSet::from_iter(old_files.keys().chain(new_files.keys())) {
            let before = old_files.get(path).copied();
            let after = new_files.get(path).copied();
            if before == after || path == MANIFEST_FILE {
                continue;
            }
            let is_component = [&old, &new].iter().any(|skill| skill.components().contains(path.as_str()));
            let patch = if is_component { String::new() } else { self.patch(before, after).await? };
            files.push(FileChange { path: path.clone(), before, after, patch });
        }
        let breaks = isolated::breaking_changes(&new, &old).await?;
        Ok(Diff { from: old.version.clone(), to: new.version.clone(), fields, files, breaks })
    }

    /// Returns the manifest's keys as they are written, with no defaults filled in.
    async fn raw_manifest(&self, version: &PublishedVersion) -> Result<Value, Problem> {
        Ok(Manifest::keys(&self.store.blobs.get_file(&version.pin.package, MANIFEST_FILE).await?)?.into())
    }

    async fn patch(&self, before: Option<FileRef>, after: Option<FileRef>) -> Result<String, Error> {
        let before = self.text(before).await?;
        let after = self.text(after).await?;
        let diff = TextDiff::configure().timeout(PATCH_TIMEOUT).diff_lines(&before, &after);
        Ok(diff.unified_diff().to_string())
    }

    /// A file that is absent or is not text counts as empty.
    async fn text(&self, file: Option<FileRef>) -> Result<String, Error> {
        let Some(file) = file else { return Ok(String::new()) };
        Ok(template_text(&self.store.blobs.get(file).await?).unwrap_or_default())
    }
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<FieldChange>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                let inner = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&inner, old.get(key), new.get(key), changes);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            // The common suffix is dropped, so that one inserted item does not show every later item as changed.
            let suffix = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
            let [old, new] = [old, new].map(|items| &items[..items.len() - suffix]);
            for index in 0..old.len().max(new.len()) {
                compare(&format!("{path}[{index}]"), old.get(index), new.get(index), changes);
            }
        }
        _ => changes.push(FieldChange { path: path.into(), before: before.cloned(), after: after.cloned() }),
    }
}
