//! The settings service: lists and changes settings, pins them for a call, and exports and imports their history.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use skillet_registry::parse_reason;
use skillet_skill::{
    Code, Name, Problem, Retry, SettingName, SettingValue, Settings,
    text::{clip, nearest},
};
use skillet_store::{SettingChange, Store};

use crate::{
    paging::{Page, PageRequest},
    problems::invalid,
};

/// A page of the largest changes stays under the 4 MiB that gRPC clients accept.
const PAGE_SIZE: usize = 100;
const MAX_APPEND_ATTEMPTS: usize = 50;

pub struct SettingsService<'a>(pub &'a Store);

pub(crate) struct SetRequest {
    pub name: SettingName,
    pub value: SettingValue,
    pub reason: String,
    pub may_change_type: bool,
    pub expected_revision: Option<u64>,
}

pub(crate) struct SetOutcome {
    pub latest: SettingChange,
    pub has_changed: bool,
}

impl SettingsService<'_> {
    /// Stores the values of `--setting`, for a command that has a store of its own.
    pub async fn preset(&self, by: &str, values: &[(SettingName, SettingValue)]) -> Result<(), Problem> {
        for (name, value) in values.iter().cloned() {
            let reason = "It was given with --setting.".into();
            self.set(by, SetRequest { name, value, reason, may_change_type: true, expected_revision: None })
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn set(&self, by: &str, request: SetRequest) -> Result<SetOutcome, Problem> {
        let no_reason = || invalid("The change has no reason.", "Say why with --reason. It is recorded.");
        let reason = parse_reason(&request.reason)?.ok_or_else(no_reason)?;
        for _ in 0..MAX_APPEND_ATTEMPTS {
            let (current, position) =
                self.0.settings.latest(&request.name).await?.map(|it| (it.change, it.position)).unzip();
            if let Some(latest) = current.clone().filter(|current| current.new == request.value) {
                return Ok(SetOutcome { latest, has_changed: false });
            }
            request.check_against(current.as_ref())?;
            let (name, value) = (request.name.clone(), request.value.clone());
            let latest =
                SettingChange::after(current.as_ref(), name, value, by, self.0.now(), reason.clone());
            if self.0.settings.append(&latest, position.unwrap_or(0)).await? {
                return Ok(SetOutcome { latest, has_changed: true });
            }
        }
        Err(lost_a_race())
    }

    /// Lists the latest change of each setting, by name.
    pub(crate) async fn list(
        &self,
        only: Option<SettingName>,
        after: &str,
    ) -> Result<Page<SettingChange>, Problem> {
        let names = match only {
            Some(name) => vec![name],
            None => self.0.settings.names().await?,
        };
        let names =
            names.into_iter().filter(|name| name.as_str() > after).sorted().take(PAGE_SIZE).collect_vec();
        let next_token = names.get(PAGE_SIZE - 1).map(ToString::to_string).unwrap_or_default();
        let items = self.0.settings.latest_of(names).await?.into_iter().flatten().collect();
        Ok(Page { items, next_token })
    }

    /// Lists changes, the oldest first.
    pub(crate) async fn history(
        &self,
        only: Option<&SettingName>,
        page: &PageRequest,
    ) -> Result<Page<SettingChange>, Problem> {
        let stored = self.0.settings.changes(only, page.after()?, PAGE_SIZE).await?;
        let next_token = stored.get(PAGE_SIZE - 1).map(|last| last.position.to_string()).unwrap_or_default();
        Ok(Page { items: stored.into_iter().map(|it| it.change).collect(), next_token })
    }

    /// Reads the current values for a new call of `skill`, which is refused if one is missing.
    pub(crate) async fn pin(&self, skill: &Name, names: BTreeSet<&SettingName>) -> Result<Settings, Problem> {
        if names.is_empty() {
            return Ok(Settings::new());
        }
        // Boxed, so that the future of every call does not carry the room for the reads.
        let values = Box::pin(self.values(&names)).await?;
        let missing = names.into_iter().find(|name| !values.contains_key(*name));
        missing.map_or(Ok(values), |name| Err(name.missing(skill)))
    }

    /// The current values of those of the settings that have one.
    pub(crate) async fn values(&self, names: &BTreeSet<&SettingName>) -> Result<Settings, Problem> {
        let names = names.iter().copied().cloned().collect_vec();
        let latest = self.0.settings.latest_of(names).await?;
        Ok(latest.into_iter().flatten().map(|change| (change.name, change.new)).collect())
    }

    pub(crate) async fn export(&self) -> Result<Vec<SettingChange>, Problem> {
        Ok(self.0.settings.changes(None, 0, usize::MAX).await?.into_iter().map(|it| it.change).collect())
    }

    /// Returns the exported changes that are missing here. Each setting's history here must be a prefix of its history
    /// in the export, or the other way round.
    pub(crate) async fn not_yet_imported(
        &self,
        exported: &[SettingChange],
    ) -> Result<Vec<SettingChange>, Problem> {
        let here = if exported.is_empty() { Vec::new() } else { self.export().await? };
        let here: BTreeMap<_, _> =
            here.iter().map(|change| ((&change.name, change.revision), change)).collect();
        let mut missing = Vec::new();
        for change in exported {
            match here.get(&(&change.name, change.revision)) {
                None => missing.push(change.clone()),
                Some(own) if *own == change => {}
                Some(_) => return Err(has_diverged(&change.name)),
            }
        }
        Ok(missing)
    }

    /// Appends the exported changes that are missing here, and returns how many those were.
    pub(crate) async fn import(&self, exported: &[SettingChange]) -> Result<usize, Problem> {
        let missing = self.not_yet_imported(exported).await?;
        for change in &missing {
            let current = self.0.settings.latest(&change.name).await?;
            let (revision, position) = current.map_or((0, 0), |it| (it.change.revision, it.position));
            if change.revision != revision + 1 {
                return Err(has_diverged(&change.name));
            }
            if !self.0.settings.append(change, position).await? {
                return Err(lost_a_race());
            }
        }
        Ok(missing.len())
    }
}

impl SetRequest {
    fn check_against(&self, current: Option<&SettingChange>) -> Result<(), Problem> {
        let name = &self.name;
        if self.expected_revision.is_some_and(|expected| expected != current.map_or(0, |it| it.revision)) {
            let fix =
                format!("Read `skillet settings history {name}`, and set it again if that is still right.");
            return Err(Problem::new(
                Code::VERSION_CONFLICT,
                format!("{name} has just been changed."),
                fix,
                Retry::Never,
            ));
        }
        let Some(old) = current.map(|current| &current.new).filter(|_| !self.may_change_type) else {
            return Ok(());
        };
        if old.kind() == self.value.kind() {
            return Ok(());
        }
        let shown = |value: &SettingValue| format!("{}, {}", value.kind(), clip(value.as_str(), 60));
        let message = format!("{name} is {}, but the new value is {}.", shown(old), shown(&self.value));
        Err(invalid(
            message,
            "Check its quotes. If the skills that read it are ready for that type, add --change-type.",
        ))
    }
}

/// Warns of a setting that is not among those that skills list.
pub(crate) fn warn_if_unread(name: &SettingName, listed: &BTreeSet<SettingName>) -> Option<String> {
    let hint = match nearest(name.as_str(), listed.iter().map(SettingName::as_str)).as_slice() {
        [] => String::new(),
        near => format!(" Did you mean {}?", near.join(" or ")),
    };
    (!listed.contains(name)).then(|| format!("No live skill reads {name}.{hint}"))
}

fn has_diverged(name: &SettingName) -> Problem {
    let message = format!("The setting {name} has another history here than in the export.");
    Problem::new(Code::IMPORT_REFUSED, message, "Import into a fresh cluster.", Retry::Never)
}

fn lost_a_race() -> Problem {
    let message = "Another change to the setting came first, so this one was not stored.";
    Problem::new(Code::UNAVAILABLE, message, "Send the same request again.", Retry::SameId)
}
