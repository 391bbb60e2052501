//! What a version must pass to be published.

use std::{collections::BTreeSet, str::FromStr, sync::Arc};

use semver::Version;
use skillet_recall::{Decision, Review, Theft};
use skillet_skill::{Code, FileRef, Manifest, Name, Problem, Retry, text::clip};
use skillet_store::{History, Override, Stored, Trial};

use crate::{
    Router,
    publish::Candidate,
    router::{interrupted, invalid},
};

const MOST_FINDINGS: usize = 100;
/// An event holds these, and must fit one message.
const RECORDED_FINDINGS: usize = 20;
const FINDING_CHARS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gate {
    Component,
    Cases,
    Duplicate,
    Routing,
    Compatibility,
    Change,
    Soak,
    /// Only as an override, and then no gate is run.
    All,
}

const NAMES: [(Gate, &str, &str); 8] = [
    (Gate::Component, "component", "Build it with `skillet build`, and try it with `skillet check`."),
    (Gate::Cases, "cases", "Run `skillet test` to see more."),
    (
        Gate::Duplicate,
        "duplicate",
        "Publish a version of that skill, or say in the description how the two differ.",
    ),
    (Gate::Routing, "routing", "Narrow the description, hints and examples, or add `negative_description`."),
    (Gate::Compatibility, "compatibility", "Raise the major version, or keep to the older schema."),
    (
        Gate::Change,
        "change",
        "Add `change: {why: …, impact: …}` to skill.yaml, or `metadata.change_why` and `change_impact` to a lone SKILL.md.",
    ),
    (Gate::Soak, "soak", "Let it run as the canary for that long."),
    (Gate::All, "all", ""),
];

/// What one gate found.
#[derive(Clone, Debug)]
pub struct Checked {
    pub gate: Gate,
    pub findings: Vec<String>,
    pub note: String,
}

/// The gates that someone has answered for, and why.
#[derive(Default)]
pub(crate) struct Waiver {
    pub gates: BTreeSet<Gate>,
    pub reason: Option<String>,
}

impl Gate {
    pub fn as_str(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn fix(self) -> &'static str {
        NAMES[self as usize].2
    }

    pub(crate) fn found(self, findings: impl IntoIterator<Item = String>, note: String) -> Checked {
        let mut findings: Vec<String> =
            findings.into_iter().map(|finding| clip(&finding, FINDING_CHARS).into()).collect();
        if findings.len() > MOST_FINDINGS {
            let more = findings.split_off(MOST_FINDINGS - 1).len();
            findings.push(format!("and {more} more"));
        }
        Checked { gate: self, findings, note }
    }
}

impl FromStr for Gate {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let found = NAMES.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(gate, ..)| *gate).ok_or_else(|| {
            let fix = format!("Use one of: {}.", NAMES.map(|(_, name, _)| name).join(", "));
            invalid(format!("`{}` is not a gate.", clip(text, 80)), &fix)
        })
    }
}

impl Waiver {
    pub fn new(gates: &[String], reason: Option<String>) -> Result<Self, Problem> {
        let gates = gates.iter().map(|gate| gate.parse()).collect::<Result<BTreeSet<_>, _>>()?;
        if !gates.is_empty() && reason.is_none() {
            return Err(invalid("An override has no reason.", "Say why with --reason. It is recorded."));
        }
        Ok(Self { gates, reason })
    }

    pub fn covers(&self, gate: Gate) -> bool {
        self.gates.contains(&gate) || self.gates.contains(&Gate::All)
    }

    /// What to record of the gates that were passed over, or the refusal.
    pub fn settle(&self, label: &str, checks: &[Checked]) -> Result<Vec<Override>, Problem> {
        let failed = checks.iter().filter(|check| !check.findings.is_empty());
        let (waived, standing): (Vec<_>, Vec<_>) = failed.partition(|check| self.covers(check.gate));
        if standing.is_empty() {
            let record = |check: &Checked| Override {
                gate: check.gate.as_str().into(),
                findings: check.findings.iter().take(RECORDED_FINDINGS).cloned().collect(),
            };
            return Ok(waived.into_iter().map(record).collect());
        }
        let each = |part: &dyn Fn(&Checked) -> String, between| {
            standing.iter().map(|check| part(check)).collect::<Vec<_>>().join(between)
        };
        let causes = each(&|check| format!("{}: {}", check.gate.as_str(), check.findings[0]), "; ");
        let names: Vec<&str> = waived.iter().chain(&standing).map(|check| check.gate.as_str()).collect();
        let (fixes, names) = (each(&|check| check.gate.fix().into(), " "), names.join(","));
        let fix = format!("{fixes} Or go ahead with --override {names} --reason TEXT.");
        Err(Problem::new(Code::GATE_FAILED, format!("{label} was stopped by {causes}."), fix, Retry::Never))
    }
}

impl Router {
    /// Every gate but the soak, which depends on the moment of release.
    pub(crate) async fn check_gates(
        &self,
        candidate: &Candidate,
        history: &History,
    ) -> Result<Vec<Checked>, Problem> {
        let manifest = &candidate.package.manifest;
        let before = match predecessor(history, &manifest.version) {
            Some(stored) => Some(self.catalogue.manifest(stored).await?),
            None => None,
        };
        let live = match history.live() {
            Some(stored) => Some(self.catalogue.manifest(stored).await?),
            None => None,
        };
        let (by_a_worker, by_routing) =
            tokio::try_join!(self.try_on_a_worker(candidate), self.try_in_routing(live, manifest))?;
        let breaks = before
            .filter(|before| before.version.major == manifest.version.major)
            .into_iter()
            .flat_map(|before| {
                manifest
                    .breaks_callers_of(&before)
                    .into_iter()
                    .map(move |what| format!("against {}, {what}", before.version))
            });
        let is_later = history.versions.keys().any(|version| *version != manifest.version);
        let notes = manifest
            .change
            .as_ref()
            .map_or([None; 2], |change| [change.why.as_ref(), change.impact.as_ref()]);
        let lacking = ["why", "impact"].into_iter().zip(notes).filter(|(_, note)| is_later && note.is_none());
        let on_paper = [
            Gate::Compatibility.found(breaks, String::new()),
            Gate::Change.found(
                lacking.map(|(key, _)| format!("a later version needs `change.{key}`")),
                String::new(),
            ),
        ];
        Ok([by_a_worker, by_routing, on_paper].concat())
    }

    async fn try_on_a_worker(&self, candidate: &Candidate) -> Result<[Checked; 2], Problem> {
        let Candidate { package, pin, cases, skills, .. } = candidate;
        if package.manifest.components().is_empty() && cases.is_none() {
            return Ok([Gate::Component, Gate::Cases].map(|gate| gate.found([], "it has none".into())));
        }
        for (file, content) in candidate.files() {
            self.store.blobs.put_on_trial(file, content).await?;
        }
        let trial = Trial::new(pin.clone(), cases.as_deref().map(FileRef::of), skills.clone());
        let not_run = |why: &str| {
            Gate::Cases.found(cases.iter().map(|_| format!("they were not run: {why}")), String::new())
        };
        Ok(match self.store.trials.hold(&trial).await? {
            Err(why) => [
                Gate::Component.found(
                    [format!("no worker checked it: {why}. Start one, and publish again")],
                    String::new(),
                ),
                not_run(&why),
            ],
            Ok(verdict) if !verdict.components.is_empty() => {
                [Gate::Component.found(verdict.components, String::new()), not_run("a component cannot run")]
            }
            Ok(verdict) => {
                let skipped = if verdict.skipped > 0 {
                    format!(", and {} marked `real` were not run", verdict.skipped)
                } else {
                    String::new()
                };
                let note = if cases.is_some() {
                    format!("{} passed{skipped}", verdict.passed)
                } else {
                    "it has none".into()
                };
                [
                    Gate::Component.found([], "compiled and linked by a worker".into()),
                    Gate::Cases.found(verdict.failed_cases, note),
                ]
            }
        })
    }

    async fn try_in_routing(
        &self,
        live: Option<Arc<Manifest>>,
        newcomer: &Arc<Manifest>,
    ) -> Result<[Checked; 2], Problem> {
        let (golden, recall, after) =
            (self.golden_cases().await?, self.chooser.recall.clone(), newcomer.clone());
        let _turn = self.surveys.acquire().await;
        let Review { twins, thefts, replayed, keyword_only_reason } =
            tokio::task::spawn_blocking(move || recall.review(live, after, &golden))
                .await
                .map_err(interrupted)?;
        let twins = twins.iter().map(|twin| {
            format!("it is a near-duplicate of `{}` (likeness {:.2})", twin.skills[1], twin.likeness)
        });
        let how =
            keyword_only_reason.map(|why| format!(", by keyword only, because {why}")).unwrap_or_default();
        Ok([
            Gate::Duplicate.found(twins, String::new()),
            Gate::Routing.found(
                thefts.iter().map(|theft| told(theft, &newcomer.name)),
                format!("{replayed} requests replayed{how}"),
            ),
        ])
    }
}

/// The version whose callers would move to `version`: the live one, or for a backport the one below it.
pub(crate) fn predecessor<'a>(history: &'a History, version: &Version) -> Option<&'a Arc<Stored>> {
    let below = || history.versions.range(..version).next_back().map(|(_, stored)| stored);
    history.live().filter(|live| live.pin.version < *version).or_else(below)
}

fn told(theft: &Theft, newcomer: &Name) -> String {
    let owners: Vec<String> = theft.expect.iter().map(|name| format!("`{name}`")).collect();
    let (query, owners) = (clip(&theft.query, 200), owners.join(" and "));
    let source = if theft.is_golden { "golden set" } else { "example" };
    match theft.first.as_ref() {
        _ if theft.expect.is_empty() => format!("it would take “{query}” ({source}), which no skill should"),
        _ if theft.expect.contains(newcomer) => format!("it would lose its own “{query}” ({source})"),
        Some(first) if first == newcomer || theft.decision == Decision::Several => {
            format!("it would take “{query}” ({source}) from {owners}")
        }
        _ => format!("it would tie with {owners} for “{query}” ({source})"),
    }
}
