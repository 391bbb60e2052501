//! A folder of skills, in place of the registry, and the call service and worker that run its skills.

use std::{
    collections::{BTreeMap, HashMap},
    future::ready,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use skillet_author::{Library, folders::Located};
use skillet_engine::{InvocationId, Pin};
use skillet_router::{
    ANONYMOUS, CallOptions, Caller, Calls, Choice, LinkedSkill, Safeguards, SettingsService, SkillSource,
    internal_skill, unknown_skill,
};
use skillet_routing::{Query, SkillSelector};
use skillet_skill::{
    Code, Confirm, Manifest, Name, Package, Plan, Problem, Retry, SettingName, SettingValue, SkillRef,
    arguments::RawArguments,
};
use skillet_store::{Keyring, Store};
use skillet_worker::{BreakerOptions, Capabilities, Worker};
use tokio_util::sync::CancellationToken;

const SKILL_CACHE_BYTES: u64 = 512 << 20;
const LEASE_DELAY: Duration = Duration::from_millis(100);

/// The only caller, who may do everything.
pub static CALLER: LazyLock<Arc<Caller>> = LazyLock::new(|| Caller::unrestricted(ANONYMOUS).into());

/// The manifests are read at the start. A skill's other files are read, and put in the store, at its first call.
pub struct Folder {
    pub library: Library,
    pub(super) store: Store,
    /// The one pool that has a worker here, whichever pool a manifest names.
    pool: Name,
    selector: Option<SkillSelector>,
    /// The skills whose files are in the store, by the name under which they were called.
    stored: Mutex<HashMap<String, LinkedSkill>>,
}

impl Folder {
    /// Without a `selector`, skills can be called only by name.
    pub fn new(library: Library, selector: Option<SkillSelector>) -> Self {
        let pool = Name::default_pool();
        Self { library, store: Store::in_memory(), pool, selector, stored: Mutex::default() }
    }

    /// Starts the call service and its worker, which run until the process ends.
    pub async fn serve(
        self: Arc<Self>,
        capabilities: Capabilities,
        settings: &[(SettingName, SettingValue)],
    ) -> anyhow::Result<Arc<Calls>> {
        SettingsService(&self.store).preset(&CALLER.name, settings).await?;
        let never = CancellationToken::new();
        // The store ends with this process, so its key can too.
        let keyring = Keyring::parse(&Keyring::generate()?)?;
        let options = skillet_worker::Options {
            keyring: keyring.clone(),
            pool: self.pool.clone(),
            standalone: true,
            // There are no other callers to protect, so no skill is limited and no circuit breaker opens.
            skill_concurrency: u32::MAX,
            breaker: BreakerOptions { failures: u32::MAX, pause: Duration::ZERO },
            skill_cache_bytes: SKILL_CACHE_BYTES,
            drain_timeout: Duration::ZERO,
            queue_only: true,
            fast_path_timeout: Duration::ZERO,
            lease_delay: LEASE_DELAY,
            allow_faults: false,
        };
        tokio::spawn(Worker::new(self.store.clone(), capabilities, options).await?.run(never.clone()));
        let options = CallOptions { keyring, ..CallOptions::standalone() };
        Ok(Calls::start(self.store.clone(), self, options, never).await?)
    }

    /// Finds the skill that a caller means by `NAME` or `NAME@VERSION`.
    pub fn find(&self, wanted: &str) -> Result<&Located, Problem> {
        let is_wanted = |skill: &Manifest| {
            wanted == skill.name.as_str() || wanted == format!("{}@{}", skill.name, skill.version)
        };
        match self.library.skills.iter().find(|(_, skill)| is_wanted(skill)) {
            None => {
                Err(unknown_skill(wanted, self.library.skills.iter().map(|(_, skill)| skill.name.as_str())))
            }
            Some((_, skill)) if skill.internal => Err(internal_skill(&skill.name)),
            Some(found) => Ok(found),
        }
    }

    /// Makes `package` the skill that `name` resolves to, even if it is internal or is not in the folder.
    pub async fn add(&self, name: &str, package: Package) -> Result<LinkedSkill, Problem> {
        let Linked { plan, packages, called } = link(package, &self.library).await?;
        for (folder, skill) in called {
            tracing::info!("{name} calls {}@{}, from {}", skill.name, skill.version, folder.display());
        }
        let mut skills = BTreeMap::new();
        for reference in plan.members().flat_map(|member| member.references()) {
            let callee = plan.skill(reference);
            if !plan.root.is(reference) && !skills.contains_key(reference) {
                skills.insert(reference.clone(), self.store_files(callee, &plan, &packages).await?);
            }
        }
        let pin = self.store_files(&plan.root, &plan, &packages).await?;
        let own = Safeguards::of(&plan);
        let safeguards = Safeguards { confirmations: own.confirmations.all_by_the_caller(), ..own };
        let linked = LinkedSkill { pin, plan, skills, safeguards };
        self.stored.lock().insert(name.into(), linked.clone());
        Ok(linked)
    }

    async fn store_files(&self, skill: &Manifest, plan: &Plan, packages: &[Package]) -> Result<Pin, Problem> {
        let is_it = |it: &&Package| it.manifest.name == skill.name && it.manifest.version == skill.version;
        let package = packages.iter().find(is_it).expect("the plan was linked from these packages");
        let reference = package.reference();
        for (path, content) in package.files() {
            self.store.blobs.put_file(reference.files[path], content).await?;
        }
        Ok(Pin {
            name: skill.name.clone(),
            version: skill.version.clone(),
            pool: self.pool.clone(),
            effects: plan.effects_of(skill),
            // Whoever runs the command is its operator too.
            confirm: plan.confirm().min(Confirm::Caller),
            package: reference,
        })
    }
}

#[async_trait]
impl SkillSource for Folder {
    async fn resolve(
        &self,
        wanted: &str,
        _: bool,
        _: &Caller,
        _: Option<&str>,
    ) -> Result<LinkedSkill, Problem> {
        if let Some(linked) = self.stored.lock().get(wanted) {
            return Ok(linked.clone());
        }
        // A failure is not remembered, since the author may build the skill before the next call.
        let (folder, _) = self.find(wanted)?;
        self.add(wanted, Package::load(folder).map_err(|faults| faults.to_problem())?).await
    }

    async fn choose(
        &self,
        query: Query,
        _: &Caller,
        _: Option<&str>,
        arguments: Option<&mut RawArguments>,
    ) -> Result<Choice, Problem> {
        let selector = self.selector.as_ref().ok_or_else(|| unknown_skill("", []))?;
        Ok(Choice { route_id: None, routed: selector.route_call(&query, arguments).await? })
    }
}

pub fn call_id(request_id: &str) -> InvocationId {
    InvocationId::of(&CALLER.name, request_id)
}

/// A skill's plan, and the package of each skill in the plan.
pub struct Linked {
    pub plan: Plan,
    pub packages: Vec<Package>,
    /// Where each called skill was found.
    pub called: Vec<Located>,
}

pub async fn link(package: Package, library: &Library) -> Result<Linked, Problem> {
    let root = package.manifest.clone();
    let mut packages = vec![package];
    let mut called: Vec<Located> = Vec::new();
    let mut find = |wanted: SkillRef| {
        let (folder, _) = library.find(&wanted)?.ok_or_else(|| {
            let message = format!("`{}` calls `{wanted}`, which was not found.", root.name);
            let fix = "Correct the name, or give --skills a folder that holds it.";
            Problem::new(Code::SKILL_NOT_FOUND, message, fix, Retry::SameId)
        })?;
        let package = Package::load(folder).map_err(|faults| faults.to_problem())?;
        let manifest = package.manifest.clone();
        packages.push(package);
        if called.iter().all(|(known, _)| known != folder) {
            called.push((folder.clone(), manifest.clone()));
        }
        Ok::<_, Problem>(manifest)
    };
    let plan = Plan::link(root.clone(), |wanted| ready(find(wanted))).await?;
    plan.check()?;
    called.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(Linked { plan, packages, called })
}
