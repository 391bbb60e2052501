//! Decides which calls the load makes, in which order, and when it has made them all.

use anyhow::ensure;
use fastrand::Rng;
use skillet_skill::Effects;

use super::template::{CallTemplate, Filled};

/// The most repeats that are held back. A repeat therefore comes some tens of calls after the first request.
const MAX_HELD_BACK: usize = 64;

/// One call, or a kind of call before its template is filled.
#[derive(Clone, Default)]
pub(crate) struct CallSpec {
    pub skill: String,
    /// `None` for the drill's own skills, which get the call's number and return it.
    pub arguments: Option<String>,
    pub subject: Option<String>,
    /// The name under which the call's effect is counted.
    pub key: Option<String>,
    pub effects: Effects,
    /// Whether the call must pay once at the drill's own upstream, which counts payments by invocation id.
    pub is_irreversible: bool,
    /// Whether the skill acts on the real world, so that the drill must leave its tickets to a person.
    pub has_real_effects: bool,
}

/// One kind of call that the load makes.
pub(crate) struct Source {
    pub spec: CallSpec,
    pub weight: u32,
    /// How often each `n` is asked for.
    pub times: usize,
    pub template: Option<CallTemplate>,
}

pub(crate) struct Schedule {
    /// Each source, with the last `n` that it gave.
    sources: Vec<(Source, usize)>,
    /// How many more calls may be planned, if the scenario sets a total.
    left: Option<usize>,
    /// Repeats that are planned, and not yet sent.
    held_back: Vec<CallSpec>,
    random: Rng,
    /// Part of every request id, so that two drills on one deployment use different ids.
    pub run_id: String,
}

impl Source {
    /// The last `n` that the source may give. A skill with effects gets each row only once.
    fn last_n(&self) -> Option<usize> {
        self.template.as_ref()?.row_count().filter(|_| self.spec.effects != Effects::None)
    }
}

impl Schedule {
    pub fn new(sources: Vec<Source>, total: Option<usize>, seed: u64) -> anyhow::Result<Self> {
        let available: Option<usize> =
            sources.iter().map(|source| Some(source.last_n()? * source.times)).sum();
        if let Some((total, available)) = total.zip(available) {
            ensure!(
                total <= available,
                "`load.total` is {total}, but the `rows` are enough for only {available} calls, since a skill with effects gets each row once"
            );
        }
        let least: usize = sources.iter().map(|source| source.times).sum();
        ensure!(
            total.is_none_or(|total| total >= least),
            "give `load.total` from {least}, to call each skill"
        );
        Ok(Self {
            sources: sources.into_iter().map(|source| (source, 0)).collect(),
            left: total.or(available),
            held_back: Vec::new(),
            random: Rng::with_seed(seed),
            run_id: uuid::Uuid::new_v4().simple().to_string()[..12].to_owned(),
        })
    }

    pub fn specs(&self) -> Vec<CallSpec> {
        self.sources.iter().map(|(source, _)| source.spec.clone()).collect()
    }

    pub fn is_finite(&self) -> bool {
        self.left.is_some()
    }

    /// Returns the next call of one source, and holds its repeats back. A source that does not vary has only one.
    pub fn sample(&mut self, index: usize) -> anyhow::Result<Option<CallSpec>> {
        let (source, n) = &self.sources[index];
        if *n > 0 && !source.template.as_ref().is_some_and(CallTemplate::varies) {
            return Ok(None);
        }
        let mut calls = self.draw(index)?;
        let first = calls.pop();
        self.held_back.extend(calls);
        Ok(first)
    }

    /// Returns calls to send at the same moment, or none once the load is complete. Half of the repeats race with their
    /// first request, and the others come later.
    pub fn next_calls(&mut self) -> anyhow::Result<Vec<CallSpec>> {
        if self.held_back.len() <= self.random.usize(..MAX_HELD_BACK)
            && let Some(index) = self.choose_source()
        {
            let mut calls = self.draw(index)?;
            if !calls.is_empty() {
                let racing = (1..calls.len()).filter(|_| self.random.bool()).count();
                self.held_back.extend(calls.split_off(1 + racing));
                return Ok(calls);
            }
        }
        let index = self.random.choice(0..self.held_back.len());
        Ok(Vec::from_iter(index.map(|index| self.held_back.swap_remove(index))))
    }

    /// Chooses by weight among the sources that have calls left.
    fn choose_source(&mut self) -> Option<usize> {
        let weight = |(source, n): &(Source, usize)| match source.last_n() == Some(*n) {
            true => 0,
            false => source.weight as usize,
        };
        let drawn = self.random.choice(0..self.sources.iter().map(weight).sum::<usize>())?;
        let mut sum = 0;
        self.sources.iter().position(|source| {
            sum += weight(source);
            sum > drawn
        })
    }

    /// Plans every request for a source's next `n`, as far as the total allows.
    fn draw(&mut self, index: usize) -> anyhow::Result<Vec<CallSpec>> {
        let (source, n) = &mut self.sources[index];
        let count = source.times.min(self.left.unwrap_or(usize::MAX));
        if count == 0 || source.last_n() == Some(*n) {
            return Ok(Vec::new());
        }
        *n += 1;
        self.left = self.left.map(|left| left - count);
        let mut call = source.spec.clone();
        if let Some(template) = &source.template {
            let Filled { arguments, subject, key } = template.fill(*n, &self.run_id, &mut self.random)?;
            call = CallSpec { arguments: Some(arguments), subject, key, ..call };
        }
        Ok(vec![call; count])
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use skillet_skill::text::from_yaml;

    use super::*;

    fn source(fields: &str, times: usize, effects: Effects) -> Source {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("rows.jsonl"), "{\"id\": 1}\n{\"id\": 2}\n{\"id\": 3}").unwrap();
        let sample = from_yaml(&format!("{{skill: pay, {fields}}}")).unwrap();
        let template = CallTemplate::new(sample, folder.path()).ok();
        Source { spec: CallSpec { effects, ..CallSpec::default() }, weight: 1, times, template }
    }

    /// Returns the groups of calls of a whole load, after its sample.
    fn run(source: Source, total: Option<usize>) -> Vec<Vec<CallSpec>> {
        let mut schedule = Schedule::new(vec![source], total, 1).unwrap();
        let sample = Vec::from_iter(schedule.sample(0).unwrap());
        let rest = std::iter::repeat_with(|| schedule.next_calls().unwrap());
        [sample].into_iter().chain(rest.take_while(|calls| !calls.is_empty())).collect()
    }

    #[test]
    fn a_total_is_exact_and_each_key_is_asked_for_alike_both_at_once_and_later() {
        let fields = "arguments: {amount: '{{ random }}'}, key: '{{ n }}'";
        let groups = run(source(fields, 2, Effects::Irreversible), Some(2000));
        let racing = groups.iter().filter(|calls| calls.len() == 2).count();
        assert!((400..600).contains(&racing), "{racing}");
        let counts = groups.concat().into_iter().counts_by(|call| (call.key, call.arguments));
        assert_eq!((counts.len(), counts.into_values().all_equal_value().ok()), (1000, Some(2)));
        assert_eq!(run(source(fields, 3, Effects::Irreversible), Some(10)).concat().len(), 10);
    }

    #[test]
    fn a_skill_with_effects_gets_each_row_once_and_another_gets_them_again() {
        let rows = |effects| source("rows: rows.jsonl, key: '{{ row.id }}'", 1, effects);
        let keys =
            |groups: Vec<Vec<CallSpec>>| groups.concat().into_iter().filter_map(|call| call.key).join("");
        assert_eq!(keys(run(rows(Effects::Idempotent), None)), "123");
        assert_eq!(keys(run(rows(Effects::None), Some(5))), "12312");
        assert!(Schedule::new(vec![rows(Effects::Idempotent)], Some(4), 1).is_err());
    }
}
