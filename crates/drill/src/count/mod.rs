//! The scenario's `check`: a command or a skill of the user's, which counts effects in the user's own ledger.
//!
//! Either gives one JSON value: a list with a key for each effect, or an object with the count of each key.

mod command;
mod tally;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use command::CommandLine;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use skillet_proto::v1::{self, invoke_request::Target};
use skillet_skill::template::Scope;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    duration::time,
    load::{Load, fill},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CheckSpec {
    command: Option<CommandLine>,
    pub skill: Option<String>,
    arguments: Option<Map<String, Value>>,
    /// How long the ledger may take to show an effect.
    #[serde(default, deserialize_with = "time")]
    after: Option<Duration>,
    #[serde(default, deserialize_with = "time")]
    timeout: Option<Duration>,
}

/// Runs a scenario's check.
pub(crate) struct EffectCounter<'a> {
    spec: &'a CheckSpec,
    folder: &'a Path,
    /// The keys that had effects before the drill had asked for them.
    earlier: BTreeSet<String>,
}

impl CheckSpec {
    pub fn validate(&self) -> anyhow::Result<()> {
        ensure!(
            self.command.is_some() != self.skill.is_some(),
            "give `check` either a `command` or a `skill`"
        );
        ensure!(self.arguments.is_none() || self.skill.is_some(), "`check.arguments` is for a `skill`");
        Ok(())
    }
}

impl<'a> EffectCounter<'a> {
    /// Tries the check on the first calls, so that a check that cannot see effects fails now, and not after the drill.
    pub async fn start(spec: &'a CheckSpec, folder: &'a Path, load: &Load) -> anyhow::Result<Self> {
        let mut counter = Self { spec, folder, earlier: BTreeSet::new() };
        let asked = keys(load);
        let counts = counter.run(load, &asked).await.context("the check failed")?;
        let succeeded = load.log.read(|calls| {
            let succeeded = calls.iter().filter(|call| call.has_succeeded());
            Vec::from_iter(succeeded.filter_map(|call| call.key.clone()))
        });
        for key in succeeded {
            match counts.get(&key).copied().unwrap_or(0) {
                0 => bail!(
                    "the call with the key `{key}` succeeded, but the check sees no effect under that key{}. Make `key` and the check name an effect alike, or give a slow ledger time with `check.after`",
                    counts
                        .keys()
                        .next()
                        .map(|other| format!(", only under others such as `{other}`"))
                        .unwrap_or_default()
                ),
                1 => {}
                count => bail!(
                    "with no fault, the check counts {count} effects under the key `{key}`. If an earlier drill caused some, empty the ledger, or put `{{{{ run }}}}` into the arguments and the key"
                ),
            }
        }
        counter.earlier = counts.into_keys().filter(|key| !asked.contains(key)).collect();
        Ok(counter)
    }

    /// Returns the number of effects under each of the load's keys that has any.
    pub async fn count(&self, load: &Load) -> anyhow::Result<BTreeMap<String, u32>> {
        let asked = keys(load);
        if let Some(key) = asked.intersection(&self.earlier).next() {
            bail!("the key `{key}` had an effect before the drill; empty the ledger, or use `{{{{ run }}}}`");
        }
        let mut counts = self.run(load, &asked).await?;
        // A real ledger also holds other people's work.
        counts.retain(|key, _| asked.contains(key));
        Ok(counts)
    }

    async fn run(&self, load: &Load, keys: &BTreeSet<String>) -> anyhow::Result<BTreeMap<String, u32>> {
        let CheckSpec { command, skill, after, .. } = self.spec;
        sleep(after.unwrap_or_default()).await;
        let limit = self.spec.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let output = async {
            match command {
                Some(command) => command.run(self.folder, &json!({"run": load.run_id, "keys": keys})).await,
                None => self.call(load, skill.clone().unwrap_or_default(), keys, limit).await,
            }
        };
        let late = || format!("it did not finish within {limit:?}; `check.timeout` sets that time");
        tally::parse(&timeout(limit, output).await.ok().with_context(late)??)
    }

    async fn call(
        &self,
        load: &Load,
        skill: String,
        keys: &BTreeSet<String>,
        limit: Duration,
    ) -> anyhow::Result<String> {
        let scope = Scope::default().with("run", json!(load.run_id).into()).with("keys", json!(keys).into());
        let arguments = self.spec.arguments.clone().unwrap_or_default().into();
        let arguments = fill(&arguments, &scope, &mut fastrand::Rng::new()).context("its `arguments`")?;
        let request = v1::InvokeRequest {
            target: Some(Target::Skill(skill.clone())),
            request_id: format!("drill-{}-check-{}", load.run_id, uuid::Uuid::new_v4().simple()),
            arguments_json: arguments.to_string(),
            deadline: limit.try_into().ok(),
            ..Default::default()
        };
        let router = load.deployment.router(0);
        let deadline = Instant::now() + limit;
        let mut call = router.wait(router.invoke(request, deadline).await?, deadline, |_| {}).await?;
        // A degraded output comes from another skill, which may not have looked at the ledger.
        if call.state() != v1::State::Succeeded {
            let cause = call.problem.as_ref().map(|problem| format!(": {problem}")).unwrap_or_default();
            bail!("the call of `{skill}` is {}{cause}", call.state().label());
        }
        router.read_whole_output(&mut call).await?;
        Ok(call.output_json)
    }
}

fn keys(load: &Load) -> BTreeSet<String> {
    load.log.read(|calls| calls.iter().filter_map(|call| call.key.clone()).collect())
}
