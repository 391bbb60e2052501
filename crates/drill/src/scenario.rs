//! A drill's scenario: its YAML format, and the checks on it.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use skillet_proto::v1::FaultType;
use skillet_skill::text::from_yaml;

use crate::{count::CheckSpec, duration::time, load::SampleCall};

const FORMAT: u32 = 1;
const BUILT_IN: [(&str, &str); 3] = [
    ("short", include_str!("../scenarios/short.yaml")),
    ("long", include_str!("../scenarios/long.yaml")),
    ("neighbours", include_str!("../scenarios/neighbours.yaml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    format: Option<u32>,
    /// Decides the order of faults, their targets and each call. It cannot make the timing repeat.
    #[serde(default)]
    pub seed: u64,
    #[serde(default, deserialize_with = "default_if_empty")]
    pub(crate) cluster: Option<ClusterSpec>,
    #[serde(default)]
    pub(crate) load: LoadSpec,
    pub(crate) rounds: Option<u32>,
    pub(crate) faults: Vec<FaultSpec>,
    #[serde(default)]
    pub(crate) finally: Vec<FaultSpec>,
    /// How long a call may take after its fault before it counts as lost.
    #[serde(rename = "patience", default, deserialize_with = "time")]
    timeout: Option<Duration>,
    /// The factor by which a process's memory may grow over the drill.
    pub(crate) memory_growth: Option<f64>,
    pub(crate) check: Option<CheckSpec>,
    /// The folder of the scenario's file. Its paths are relative to this, and its check runs here.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ClusterSpec {
    /// The number of workers in each pool.
    pub workers: usize,
    /// Folders of the user's skills, which take the place of the drill's own.
    #[serde(deserialize_with = "one_or_more")]
    pub skills: Vec<PathBuf>,
    pub settings: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LoadSpec {
    pub concurrency: usize,
    pub per_second: f64,
    /// Rounds continue until this many calls were accepted.
    pub at_least: usize,
    /// Rounds continue for this long.
    #[serde(rename = "for", deserialize_with = "time")]
    pub duration: Option<Duration>,
    /// Exactly this many calls are sent, and rounds continue until they have been.
    pub total: Option<usize>,
    pub allow_effects: bool,
    pub calls: Vec<SampleCall>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FaultSpec {
    #[serde(rename = "type")]
    pub kind: FaultKind,
    #[serde(rename = "for", default, deserialize_with = "time")]
    pub duration: Option<Duration>,
    pub skill: Option<String>,
    pub pool: Option<String>,
    /// Whose calls the fault hits: by default the drill's own, and with `*` everyone's.
    pub caller: Option<String>,
    pub share: Option<f64>,
    pub attempts: Option<u32>,
    #[serde(default, deserialize_with = "time")]
    pub delay: Option<Duration>,
    pub status: Option<u32>,
    /// For `drop_reply`: whether it hits reads as well as writes.
    #[serde(default)]
    pub reads: bool,
    /// For `fill_queue`: the load, in multiples of what the workers can serve.
    pub times: Option<f64>,
    #[serde(default)]
    pub expect: Vec<Fallback>,
    #[serde(default, deserialize_with = "time")]
    pub resumes_within: Option<Duration>,
    #[serde(default, deserialize_with = "time")]
    pub recovers_within: Option<Duration>,
    /// For `fill_queue`: the limit on the 99th percentile of a refusal's latency.
    #[serde(default, deserialize_with = "time")]
    pub refuses_within: Option<Duration>,
    /// For a neighbour's load: the limit on the latency of each of the drill's own calls meanwhile.
    #[serde(default, deserialize_with = "time")]
    pub answers_within: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum FaultKind {
    DelayJob,
    DuplicateJob,
    DropJob,
    CorruptJob,
    LoseAck,
    UpstreamError,
    UpstreamTimeout,
    SlowSkill,
    MissingGrant,
    DropReply,
    KillWorker,
    PauseWorker,
    KillRouter,
    PauseRouter,
    KillLeader,
    PauseLeader,
    CutConnections,
    FillQueue,
    Release,
    RestartAll,
    CostlySchema,
    CostlyTemplate,
    EndlessQuery,
    CostlyOutput,
    SkillBacklog,
    CallerMistakes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fallback {
    Retry,
    Degrade,
    Ticket,
    Notification,
}

impl Default for ClusterSpec {
    fn default() -> Self {
        Self { workers: 3, skills: Vec::new(), settings: Map::new() }
    }
}

impl Default for LoadSpec {
    fn default() -> Self {
        Self {
            concurrency: 16,
            per_second: 10.0,
            at_least: 0,
            duration: None,
            total: None,
            allow_effects: false,
            calls: Vec::new(),
        }
    }
}

impl Scenario {
    pub fn built_in(name: &str) -> Option<&'static str> {
        BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let scenario: Self = from_yaml(text).map_err(|why| anyhow!(why))?;
        let Self { format, cluster, load, rounds, faults, finally, memory_growth, .. } = &scenario;
        ensure!(format.is_none_or(|format| format == FORMAT), "this Skillet reads `format: {FORMAT}`");
        ensure!(!faults.is_empty() && *rounds != Some(0), "it has no fault; list one under `faults`");
        let LoadSpec { concurrency, per_second, calls, .. } = load;
        ensure!((1..=1024).contains(concurrency), "give `load.concurrency` from 1 to 1024");
        ensure!((0.1..=1e5).contains(per_second), "give `load.per_second` from 0.1 to 100000");
        ensure!(calls.iter().all(|call| call.weight != Some(0)), "give each call a `weight` of 1 or more");
        let is_few = |call: &SampleCall| call.times.is_none_or(|times| (1..=100).contains(&times));
        ensure!(calls.iter().all(is_few), "give each call's `times` from 1 to 100");
        let has_a_minimum = load.at_least > 0 || load.duration.is_some();
        ensure!(
            load.total.is_none() || !has_a_minimum,
            "`load.total` is exact; leave `at_least` and `for` out"
        );
        if let Some(ClusterSpec { workers, skills, settings }) = cluster {
            ensure!((2..=16).contains(workers), "give `cluster.workers` from 2 to 16");
            ensure!(
                calls.is_empty() == skills.is_empty(),
                "to drill your skills on a `cluster`, give both `cluster.skills` and `load.calls`; for the drill's own, neither"
            );
            ensure!(settings.is_empty() || !skills.is_empty(), "`cluster.settings` needs `cluster.skills`");
        } else {
            ensure!(!calls.is_empty(), "list your skills under `load.calls`, or add `cluster: {{}}`");
            ensure!(memory_growth.is_none(), "`memory_growth` needs a `cluster`");
        }
        if let Some(check) = &scenario.check {
            check.validate()?;
            ensure!(
                calls.iter().any(|call| call.key.is_some()),
                "a `check` counts effects by key; give a call in `load.calls` a `key`, such as \"{{{{ input.order_id }}}}\""
            );
        }
        for (list, faults) in [("faults", faults), ("finally", finally)] {
            for (index, fault) in faults.iter().enumerate() {
                let place = || format!("`{list}[{index}]`, {}", fault.kind);
                fault.check(cluster.is_some(), !calls.is_empty()).with_context(place)?;
            }
        }
        Ok(scenario)
    }

    pub fn has_a_cluster(&self) -> bool {
        self.cluster.is_some()
    }

    /// Returns the folders of the skills that the scenario's cluster is to run.
    pub fn skill_folders(&self) -> Vec<PathBuf> {
        self.cluster.iter().flat_map(|cluster| &cluster.skills).map(|path| self.folder.join(path)).collect()
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(120))
    }
}

impl FaultSpec {
    /// Every fault is checked before the drill starts, because a drill can take a long time to reach its last fault.
    fn check(&self, has_a_cluster: bool, has_user_skills: bool) -> anyhow::Result<()> {
        let Self { kind, duration, share, attempts, delay, status, times, .. } = *self;
        let is_injected = kind.api_type().is_some();
        ensure!(is_injected || has_a_cluster, "only a drill with `cluster` can do that");
        let needs_own_skills =
            matches!(kind, FaultKind::FillQueue | FaultKind::Release) || kind >= FaultKind::CostlySchema;
        ensure!(
            !(needs_own_skills && has_user_skills),
            "it needs the drill's own skills, not `cluster.skills`"
        );
        ensure!(!self.reads || kind == FaultKind::DropReply, "`reads` is for drop_reply");
        let has_a_target = self.skill.is_some() || self.pool.is_some();
        let is_scoped = has_a_target || self.caller.is_some() || share.is_some() || attempts.is_some();
        ensure!(is_injected || !is_scoped, "it takes no skill, pool, caller, share or attempts");
        let is_for_everyone = self.caller.as_deref() == Some("*");
        ensure!(!is_for_everyone || has_a_target, "for every caller, it needs a `skill` or a `pool`");
        let is_timed = matches!(kind, FaultKind::DelayJob | FaultKind::SlowSkill);
        ensure!(delay.is_some() == is_timed, "delay_job and slow_skill need a `delay`, and others take none");
        let fits = |status| kind == FaultKind::UpstreamError && (400..600).contains(&status);
        ensure!(status.is_none_or(fits), "`status` is for upstream_error, from 400 to 599");
        let fills_the_queue = kind == FaultKind::FillQueue;
        let fits = |times| fills_the_queue && (2.0..=100.0).contains(&times);
        ensure!(times.is_none_or(fits), "`times` is for fill_queue, from 2 to 100");
        ensure!(share.is_none_or(|share| share > 0.0 && share <= 1.0), "give `share` above 0 and up to 1");
        ensure!(self.refuses_within.is_none() || fills_the_queue, "`refuses_within` is for fill_queue");
        ensure!(
            self.answers_within.is_none() || kind >= FaultKind::CostlySchema,
            "`answers_within` is for a neighbour's load, such as costly_schema"
        );
        ensure!(attempts != Some(0), "give `attempts` from 1");
        let longest = duration.max(delay).unwrap_or_default();
        ensure!(longest.as_secs() <= 3000, "`for` and `delay` can be up to 50m");
        Ok(())
    }
}

impl FaultKind {
    /// Returns the type for the `Faults` API, or `None` for a fault that the drill causes in its own cluster.
    pub fn api_type(self) -> Option<FaultType> {
        FaultType::from_str_name(&format!("FAULT_TYPE_{self}").to_uppercase())
    }
}

impl Fallback {
    pub const ALL: [Self; 4] = [Self::Retry, Self::Degrade, Self::Ticket, Self::Notification];
}

fn one_or_more<'de, D: Deserializer<'de>>(paths: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Value::deserialize(paths)?;
    let paths = if paths.is_array() { paths } else { vec![paths].into() };
    serde_json::from_value(paths).map_err(serde::de::Error::custom)
}

/// A bare `cluster:` means the default cluster. Read as absent, it would aim the drill at a real deployment.
fn default_if_empty<'de, D: Deserializer<'de>>(size: D) -> Result<Option<ClusterSpec>, D::Error> {
    Ok(Some(Option::deserialize(size)?.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_scenarios_have_every_fault() {
        for (name, text) in BUILT_IN {
            let scenario = Scenario::parse(text).unwrap();
            let kinds: std::collections::BTreeSet<_> =
                scenario.faults.iter().chain(&scenario.finally).map(|fault| fault.kind.to_string()).collect();
            let (all, without_a_neighbour) =
                (FaultKind::CallerMistakes as usize + 1, FaultKind::CostlySchema as usize);
            let wanted = if name == "neighbours" { all - without_a_neighbour } else { without_a_neighbour };
            assert_eq!(kinds.len(), wanted, "{name}");
        }
    }

    #[test]
    fn a_mistake_is_refused_before_anything_runs() {
        let on_a_deployment =
            |fault: &str| format!("load: {{calls: [{{skill: a}}]}}\nfaults:\n  - {fault}\n");
        assert_eq!(
            Scenario::parse(&on_a_deployment("{type: drop_job, for: 2}")).unwrap().faults[0].duration,
            Some(Duration::from_secs(2))
        );
        assert!(Scenario::parse("cluster:\nfaults: [{type: kill_worker}]").unwrap().has_a_cluster());
        for (fault, words) in [
            ("{type: kill_worker}", "`cluster`"),
            ("{type: drop_jobs}", "`drop_job`,"),
            ("{type: drop_job, fro: 2s}", "line 3"),
            ("{type: drop_job, for: soon}", "write a time"),
            ("{type: drop_job, share: 50}", "`share`"),
            ("{type: drop_job, caller: '*'}", "`skill` or a `pool`"),
            ("{type: slow_skill}", "`delay`"),
            ("{type: drop_job, reads: true}", "`reads`"),
            ("{type: drop_job}\ncheck: {command: count}", "a `key`"),
            ("{type: drop_job}\ncheck: {command: count, skill: count}", "either"),
            ("{type: drop_job}\ncluster: {}", "`cluster.skills`"),
            ("{type: release}\ncluster: {skills: .}", "the drill's own skills"),
        ] {
            let error = format!("{:#}", Scenario::parse(&on_a_deployment(fault)).err().unwrap());
            assert!(error.contains(words), "{error}");
        }
    }
}
