//! A registry in memory for unit tests. It applies every change with no gates and no access checks.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use semver::Version;
use skillet_engine::Pin;
use skillet_skill::{
    Confirm, Digest, Effects, FileRef, MANIFEST_FILE, Manifest, Name, PackageRef, Problem, SkillRef,
};

use crate::{
    Action, Actor, Audience, Change, ChangeOutcome, Event, History, PublishedVersion, ReadError, Release,
    ReleaseCommand, Requester, Rollout, Snapshot, Source,
};

#[derive(Default)]
pub struct TestRegistry {
    pub snapshot: Snapshot,
    manifests: HashMap<FileRef, String>,
    events: u64,
}

impl TestRegistry {
    pub fn with_live(skills: &[&str]) -> Self {
        let mut registry = Self::default();
        skills.iter().for_each(|skill| registry.publish(skill, ""));
        registry
    }

    /// Publishes `name@version` as the live version. `extra` is more YAML for its manifest.
    pub fn publish(&mut self, skill: &str, extra: &str) {
        let event = self.draft(skill, extra, &Rollout::Live);
        self.append(event);
    }

    pub fn publish_canary(&mut self, skill: &str, extra: &str) {
        let event = self.draft(skill, extra, &Rollout::Canary(Audience::default()));
        self.append(event);
    }

    /// Stores a version's manifest, and returns the event that would publish it.
    pub fn draft(&mut self, skill: &str, extra: &str, rollout: &Rollout) -> Event {
        let pin = pin(skill);
        let mut yaml = format!("name: {}\nversion: {}\ndescription: test\n{extra}\n", pin.name, pin.version);
        if !extra.contains("execution:") {
            yaml += "execution: {steps: [{name: say, type: render_template, config: {template: say.txt}}]}";
        }
        let confirm = if extra.contains("confirm: operator") { Confirm::Operator } else { Confirm::None };
        self.manifests.insert(pin.package.files[MANIFEST_FILE], yaml);
        let history = self.history(&pin.name);
        let release = Release {
            pin: Pin { confirm, ..pin },
            live: false,
            canary: None,
            cases: None,
            commit: None,
            why: None,
            impact: None,
            adapted_callers: Vec::new(),
            overrides: Vec::new(),
        };
        self.actor().event(Change::Published(rollout.assign_role(&history, release).into()))
    }

    pub fn run(&mut self, command: ReleaseCommand) -> Result<ChangeOutcome, Problem> {
        let history = self.history(&command.target.name);
        let outcome = command.decide(&history, command.version_in(&history).as_ref(), self.actor())?;
        if let ChangeOutcome::Changed(event) = &outcome {
            self.append(Event::clone(event));
        }
        Ok(outcome)
    }

    pub fn of(&self, skill: &str) -> Arc<History> {
        self.history(&reference(skill).name)
    }

    pub fn version(&self, skill: &str) -> Arc<PublishedVersion> {
        self.of(skill).resolve(reference(skill).version.as_ref(), &Requester::default()).unwrap().clone()
    }

    /// Returns the numbers of the live version and of the canary.
    pub fn serving(&self, skill: &str) -> Vec<String> {
        self.of(skill).serving().map(|serving| serving.pin.version.to_string()).collect()
    }

    /// Dates each event one second after the one before.
    fn actor(&self) -> Actor<'static> {
        let at = Timestamp::from_second(self.events as i64).unwrap();
        Actor { name: "ann", is_operator: false, at, reason: None }
    }

    pub fn append(&mut self, event: Event) {
        self.events += 1;
        self.snapshot.apply(self.events, event);
    }
}

impl Source for TestRegistry {
    fn history(&self, skill: &Name) -> Arc<History> {
        self.snapshot.history(Some(skill))
    }

    fn histories(&self) -> Vec<Arc<History>> {
        self.snapshot.skills.values().cloned().collect()
    }

    async fn read_manifest(&self, package: &PackageRef) -> Result<Manifest, ReadError> {
        Ok(Manifest::parse(self.manifests[&package.files[MANIFEST_FILE]].as_bytes()).unwrap())
    }
}

pub fn reference(text: &str) -> SkillRef {
    text.parse().unwrap()
}

pub fn version(text: &str) -> Version {
    text.parse().unwrap()
}

pub fn pin(skill: &str) -> Pin {
    let SkillRef { name, version } = reference(skill);
    Pin {
        name,
        version: version.unwrap(),
        pool: Name::default_pool(),
        effects: Effects::None,
        confirm: Confirm::None,
        package: PackageRef { files: [(MANIFEST_FILE.into(), FileRef::of(skill.as_bytes()))].into() },
    }
}

pub fn command(action: Action, target: &str) -> ReleaseCommand {
    ReleaseCommand {
        target: reference(target),
        action,
        request_id: None,
        fingerprint: Digest::of(target.as_bytes()),
        expected_role: None,
        expected_revision: None,
    }
}

/// Returns the YAML of a skill whose one step calls `skill`.
pub fn calling(skill: &str) -> String {
    format!("execution: {{steps: [{{name: it, type: skill, config: {{skill: {skill}}}}}]}}")
}
