//! The record that an import leaves in each folder, by which the next import finds the skill and the author's edits.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillet_skill::{Name, text::decode};
use walkdir::WalkDir;

use crate::{
    naming::slug,
    source::{Api, Operation, Target},
};

pub(super) const RECORD_FILE: &str = ".imported.json";
pub(crate) const FORMAT: u32 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub format: u32,
    pub api: Api,
    pub prefix: String,
    pub name: Name,
    pub operation: Operation,
    pub effects_basis: String,
    /// The manifest as it was generated, without the author's edits.
    pub manifest: Map<String, Value>,
}

pub(crate) struct Stored {
    pub folder: PathBuf,
    pub record: Record,
}

/// What earlier imports wrote to a target.
pub(crate) struct Earlier {
    /// The skills of the API that is being imported.
    pub own: Vec<Stored>,
    /// The names of other APIs' skills.
    pub other_names: HashSet<Name>,
    pub prefix: String,
}

impl Earlier {
    /// An API is known by its title. The title may be reworded, as for a new version, if most operations stay.
    pub fn find(target: &Target, api: &Api, operations: &[Operation]) -> anyhow::Result<Self> {
        let stored = read_all(&target.out)?;
        let prefix = target.prefix.as_ref().map(|prefix| prefix.as_str().trim_end_matches('_'));
        let import_of =
            |it: &Stored| (it.record.prefix.clone(), it.record.api.title.clone(), it.record.api.kind.clone());
        let current: HashSet<_> = operations.iter().map(|it| (&it.source, &it.operation_id)).collect();
        let is_current = |it: &Operation| current.contains(&(&it.source, &it.operation_id));
        let imports = stored.iter().into_group_map_by(|it| import_of(it)).into_iter();
        let likely = imports.filter_map(|(import, skills)| {
            let (its_prefix, title, kind) = &import;
            let shared = skills.iter().filter(|it| is_current(&it.record.operation)).count();
            let is_retitled =
                kind == "openapi" && slug(title) == slug(&api.title) && 2 * shared > skills.len();
            let fits = *kind == api.kind && prefix.is_none_or(|prefix| prefix == its_prefix);
            let has_title = *title == api.title;
            (fits && (has_title || is_retitled)).then_some(((!has_title, usize::MAX - shared), import))
        });
        let chosen = likely.min().map(|(_, import)| import);
        let (own, others): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|it| Some(import_of(it)) == chosen);
        Ok(Self {
            own,
            other_names: others.into_iter().map(|it| it.record.name).collect(),
            prefix: chosen.map_or_else(|| prefix.unwrap_or_default().into(), |(prefix, ..)| prefix),
        })
    }

    pub fn api(&self) -> Option<&Api> {
        self.own.first().map(|stored| &stored.record.api)
    }

    /// Gives each operation's skill, if it has one, and then the skills whose operation is gone. An operation is
    /// still the same after a change of its id, or of its method and path.
    pub fn pair_with(&self, operations: &[Operation]) -> (Vec<Option<&Stored>>, Vec<&Stored>) {
        type Key = fn(&Operation) -> Option<String>;
        let keys: [Key; 3] = [
            |it| Some(format!("{:?} {}", it.operation_id, it.source)),
            // Generators renumber their ids, so the method and the path count for more.
            |it| Some(it.without_parameter_names()),
            |it| it.operation_id.clone(),
        ];
        let mut pairs = vec![None; operations.len()];
        let mut paired: HashSet<&Name> = HashSet::new();
        for key in keys {
            let mut waiting: HashMap<String, VecDeque<&Stored>> = HashMap::new();
            // A copy of a folder has the same record, and belongs to the author.
            let originals = self.own.iter().unique_by(|it| &it.record.name);
            for stored in originals.filter(|it| !paired.contains(&it.record.name)) {
                key(&stored.record.operation)
                    .into_iter()
                    .for_each(|key| waiting.entry(key).or_default().push_back(stored));
            }
            for (pair, operation) in pairs.iter_mut().zip(operations).filter(|(pair, _)| pair.is_none()) {
                *pair = key(operation).and_then(|key| waiting.get_mut(&key)?.pop_front());
                paired.extend(pair.map(|stored: &Stored| &stored.record.name));
            }
        }
        (pairs, self.own.iter().filter(|it| !paired.contains(&it.record.name)).collect())
    }
}

/// Reads the records under `out`, also of folders that were renamed or grouped. Those still in their place come first.
fn read_all(out: &Path) -> anyhow::Result<Vec<Stored>> {
    let entries = WalkDir::new(out).min_depth(1).max_depth(3).sort_by_file_name().into_iter().flatten();
    let folders =
        entries.map(walkdir::DirEntry::into_path).filter(|folder| folder.join(RECORD_FILE).is_file());
    let mut all: Vec<Stored> = folders.map(read).try_collect()?;
    all.sort_by_key(|stored| stored.folder != out.join(stored.record.name.as_str()));
    Ok(all)
}

fn read(folder: PathBuf) -> anyhow::Result<Stored> {
    let path = folder.join(RECORD_FILE);
    let parse = || {
        let record: Record = serde_json::from_str(&decode(&fs_err::read(&path)?)?)?;
        ensure!(record.format <= FORMAT, "a newer Skillet wrote it");
        Ok(record)
    };
    let fix = || format!("cannot read {}. Restore it, or delete it to leave that skill out", path.display());
    Ok(Stored { record: parse().with_context(fix)?, folder })
}
