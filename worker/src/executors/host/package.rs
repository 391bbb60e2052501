//! Packages that are loaded into memory, with their components compiled.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use bytes::Bytes;
use skillet_sandbox::{LoadError, Program, Sandbox};
use skillet_skill::{
    Digest, MANIFEST_FILE, Manifest, PackageRef, Plan, Problem, instructions, template_text,
};

/// An allowance for memory that the files' sizes do not show, such as compiled schemas.
const OVERHEAD_BYTES: usize = 64 << 10;

pub(crate) struct LoadedPackage {
    pub digest: Digest,
    pub manifest: Arc<Manifest>,
    /// Each component by its path, or the reason why the sandbox refuses it.
    pub programs: HashMap<String, Result<Program, Problem>>,
    pub templates: HashMap<String, Arc<str>>,
    /// The files that a skill of instructions returns. Empty for any other skill.
    pub resources: BTreeMap<String, Bytes>,
    /// An estimate of the memory that the package takes.
    pub bytes: usize,
}

/// A plan, with the package of each of its skills.
pub(crate) struct LoadedPlan {
    pub plan: Plan,
    pub packages: Vec<Arc<LoadedPackage>>,
}

impl LoadedPackage {
    /// `read` gives a file of the package. An error comes from this machine or its store, and not from the package.
    pub async fn load<Read: Future<Output = anyhow::Result<Bytes>>>(
        sandbox: &Sandbox,
        manifest: Arc<Manifest>,
        package: &PackageRef,
        read: impl Fn(String) -> Read,
    ) -> anyhow::Result<Self> {
        let mut programs = HashMap::new();
        let mut bytes =
            OVERHEAD_BYTES + package.files.get(MANIFEST_FILE).map_or(0, |file| file.bytes as usize);
        for path in manifest.components() {
            let cached = match package.files.get(path) {
                Some(file) => sandbox.load_cached(file.digest).await,
                None => None,
            };
            let from = if cached.is_some() { "disk" } else { "compiler" };
            metrics::counter!("skillet_component_cache_total", "found" => from).increment(1);
            let program = match cached {
                Some(program) => Ok(program),
                None => match sandbox.compile(read(path.into()).await?).await {
                    Err(LoadError::Refused(problem)) => Err(problem),
                    compiled => Ok(compiled?),
                },
            };
            tracing::debug!(skill = %manifest.name, version = %manifest.version, %from, refused = program.is_err(), "loaded {path}");
            bytes += program.as_ref().map_or(0, Program::resident_bytes);
            programs.insert(path.into(), program);
        }
        let mut templates = HashMap::new();
        for path in manifest.templates() {
            let text = template_text(&read(path.into()).await?).unwrap_or_default();
            bytes += text.len();
            templates.insert(path.into(), text.into());
        }
        let mut resources = BTreeMap::new();
        if manifest.only_instructs() {
            for path in instructions::readable(&manifest, &package.files) {
                let content = read(path.into()).await?;
                bytes += content.len();
                resources.insert(path.into(), content);
            }
        }
        Ok(Self { digest: package.digest(), manifest, programs, templates, resources, bytes })
    }

    /// Why one of the package's components cannot run, if any cannot.
    pub fn refusal(&self) -> Option<&Problem> {
        self.programs.values().find_map(|program| program.as_ref().err())
    }
}

impl LoadedPlan {
    /// # Panics
    /// If the manifest is not one of the plan's.
    pub fn package(&self, skill: &Manifest) -> &Arc<LoadedPackage> {
        let mut named = self.packages.iter().filter(|package| package.manifest.name == skill.name);
        let found = named.find(|package| package.manifest.version == skill.version);
        found.expect("the plan was linked from these packages")
    }
}
