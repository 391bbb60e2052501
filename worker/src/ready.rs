//! Packages that are ready to run, alone and as the plan of one call.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use bytes::Bytes;
use skillet_sandbox::{LoadError, Program, Sandbox};
use skillet_skill::{
    Digest, MANIFEST_FILE, Manifest, PackageRef, Plan, Problem, instructions, template_text,
};

/// An allowance for what no file's size tells, such as compiled schemas.
const OVERHEAD_BYTES: usize = 64 << 10;

pub(crate) struct Ready {
    pub digest: Digest,
    pub manifest: Arc<Manifest>,
    /// By path. One that was refused fails only the work that needs it.
    pub programs: HashMap<String, Result<Program, Problem>>,
    pub templates: HashMap<String, Arc<str>>,
    /// Only of a skill that answers with them.
    pub resources: BTreeMap<String, Bytes>,
    pub bytes: usize,
}

pub(crate) struct Prepared {
    pub plan: Plan,
    pub packages: Vec<Arc<Ready>>,
}

impl Ready {
    /// An error is this machine's own, or its store's.
    pub async fn load<Read: Future<Output = anyhow::Result<Bytes>>>(
        sandbox: &Sandbox,
        manifest: Arc<Manifest>,
        package: &PackageRef,
        read: impl Fn(String) -> Read,
    ) -> anyhow::Result<Self> {
        let (mut programs, mut templates) = (HashMap::new(), HashMap::new());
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

    pub fn refusal(&self) -> Option<&Problem> {
        self.programs.values().find_map(|program| program.as_ref().err())
    }
}

impl Prepared {
    /// # Panics
    /// If the manifest is not one of the plan's.
    pub fn package(&self, skill: &Manifest) -> &Arc<Ready> {
        let is_it = |ready: &&Arc<Ready>| {
            ready.manifest.name == skill.name && ready.manifest.version == skill.version
        };
        self.packages.iter().find(is_it).expect("the plan was linked from these packages")
    }
}
