//! What a version must pass to be published.

use std::{collections::BTreeSet, str::FromStr, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use semver::Version;
use skillet_isolate::skills as isolated;
use skillet_skill::{Code, FileRef, Manifest, Problem, Retry, text::clip};
use skillet_store::{History, Override, PackageCheck, Stored};

use crate::{
    Router, access::SkillScope, registry::publish::Candidate, registry::review::Field, router::invalid,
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
    Composition,
    /// Only as an override, and then no gate is run.
    All,
}

const NAMES: [(Gate, &str, &str); 9] = [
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
    (
        Gate::Composition,
        "composition",
        "Change the calling skill first, or have it name the version that it needs.",
    ),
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

impl Checked {
    /// Joins what the same gate found before.
    pub(crate) fn add_to(self, checks: &mut Vec<Checked>) {
        match checks.iter_mut().find(|check| check.gate == self.gate) {
            Some(earlier) => {
                let is_new = |finding: &String| !earlier.findings.contains(finding);
                let added: Vec<String> = self.findings.into_iter().filter(is_new).collect();
                earlier.findings.extend(added);
                earlier.findings.truncate(MOST_FINDINGS);
            }
            None => checks.push(self),
        }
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
    /// Every gate but the soak and the composition, which depend on the moment of release.
    pub(crate) async fn check_gates(
        &self,
        candidate: &Candidate,
        history: &History,
        reach: &SkillScope,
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
        let field = Field { golden: self.golden_cases().await?, rivals: None };
        let (by_a_worker, by_routing) = tokio::try_join!(
            self.try_on_a_worker(candidate, reach),
            self.try_in_routing(live, manifest, field, reach)
        )?;
        let is_later = history.versions.keys().any(|version| *version != manifest.version);
        let notes = manifest
            .change
            .as_ref()
            .map_or([None; 2], |change| [change.why.as_ref(), change.impact.as_ref()]);
        let lacking = ["why", "impact"].into_iter().zip(notes).filter(|(_, note)| is_later && note.is_none());
        let on_paper = [
            match before {
                Some(before) => compatibility(manifest, &before).await?,
                None => Gate::Compatibility.found([], String::new()),
            },
            Gate::Change.found(
                lacking.map(|(key, _)| format!("a later version needs `change.{key}`")),
                String::new(),
            ),
        ];
        Ok([by_a_worker, by_routing, on_paper].concat())
    }

    async fn try_on_a_worker(
        &self,
        candidate: &Candidate,
        reach: &SkillScope,
    ) -> Result<[Checked; 2], Problem> {
        let Candidate { package, pin, cases, skills, .. } = candidate;
        if package.manifest.components().is_empty() && cases.is_none() {
            return Ok([Gate::Component, Gate::Cases].map(|gate| gate.found([], "it has none".into())));
        }
        for (file, content) in candidate.files() {
            self.store.blobs.put_for_check(file, content).await?;
        }
        let trial = PackageCheck::new(pin.clone(), cases.as_deref().map(FileRef::of), skills.clone());
        let not_run = |why: &str| {
            Gate::Cases.found(cases.iter().map(|_| format!("they were not run: {why}")), String::new())
        };
        // The skills that it calls may call others, and a failure can name any of them.
        let called: Vec<_> = skills.keys().map(|reference| reference.name.clone()).collect();
        let masked = |findings: Vec<String>| -> Vec<String> {
            findings.iter().map(|finding| self.catalogue.masked(finding, &called, reach)).collect()
        };
        Ok(match self.store.package_checks.hold(&trial).await? {
            Err(why) => [
                Gate::Component.found(
                    [format!("no worker checked it: {why}. Start one, and publish again")],
                    String::new(),
                ),
                not_run(&why),
            ],
            Ok(verdict) if !verdict.components.is_empty() => [
                Gate::Component.found(masked(verdict.components), String::new()),
                not_run("a component cannot run"),
            ],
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
                    Gate::Cases.found(masked(verdict.failed_cases), note),
                ]
            }
        })
    }
}

/// The version whose callers would move to `version`: the live one, or for a backport the one below it.
pub(crate) fn predecessor<'a>(history: &'a History, version: &Version) -> Option<&'a Arc<Stored>> {
    let below = || history.versions.range(..version).next_back().map(|(_, stored)| stored);
    history.live().filter(|live| live.pin.version < *version).or_else(below)
}

/// Only a new major version may break the callers of `before`.
pub(crate) async fn compatibility(
    manifest: &Arc<Manifest>,
    before: &Arc<Manifest>,
) -> Result<Checked, Problem> {
    let is_promised = before.version.major == manifest.version.major;
    let breaks = if is_promised { isolated::breaks(manifest, before).await? } else { Vec::new() };
    let findings = breaks.into_iter().map(|what| format!("against {}, {what}", before.version));
    Ok(Gate::Compatibility.found(findings, String::new()))
}

/// A version that rollbacks would return to has had its soak.
pub(crate) fn soak(history: &History, version: &Version, least: Duration) -> Checked {
    let canary = history.canary.as_ref().filter(|canary| canary.version == *version);
    let soaked = canary
        .and_then(|canary| Timestamp::now().duration_since(canary.since).try_into().ok())
        .unwrap_or(Duration::ZERO);
    let shown = |time: Duration| SignedDuration::from_secs(time.as_secs() as i64);
    let too_soon = soaked < least && !history.once_live.contains(version);
    let finding = || match canary {
        Some(_) => {
            format!("it has been the canary for {:#}, and the minimum is {:#}", shown(soaked), shown(least))
        }
        None => format!("it is not the canary, and must first be that for {:#}", shown(least)),
    };
    Gate::Soak.found(too_soon.then(finding), String::new())
}
