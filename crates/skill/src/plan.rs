//! A skill together with every skill that it calls or degrades to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Map, Value};

use crate::{
    Confirm, Effects, Fault, Grant, Manifest, SkillRef, limits,
    manifest::{Action, CalledOutputs, Execution, Step},
    schema::is_closed,
};

/// Has no cycle, no unknown skill, and no more steps than the limit.
#[derive(Clone, Debug)]
pub struct Plan {
    pub root: Arc<Manifest>,
    /// By the way that a manifest names them.
    skills: BTreeMap<SkillRef, Arc<Manifest>>,
}

impl Plan {
    /// `find` is asked once for each skill that is named. A name of the root's own means the root.
    pub async fn link<E: From<Fault>, Found: Future<Output = Result<Arc<Manifest>, E>>>(
        root: Arc<Manifest>,
        mut find: impl FnMut(SkillRef) -> Found,
    ) -> Result<Self, E> {
        let mut plan = Self { root, skills: BTreeMap::new() };
        let mut pending: Vec<SkillRef> = plan.root.references().cloned().collect();
        while let Some(wanted) = pending.pop() {
            if plan.skills.contains_key(&wanted) {
                continue;
            }
            if plan.skills.len() > limits::STEPS {
                return Err(too_many_steps().into());
            }
            let found = if plan.root.is(&wanted) { plan.root.clone() } else { find(wanted.clone()).await? };
            pending.extend(found.references().cloned());
            plan.skills.insert(wanted, found);
        }
        plan.measure(&plan.root, &mut Vec::new(), 1, &mut 0)?;
        Ok(plan)
    }

    /// # Panics
    /// If no manifest of this plan names it.
    pub fn skill(&self, reference: &SkillRef) -> &Arc<Manifest> {
        &self.skills[reference]
    }

    /// The root, and every skill that it calls or degrades to.
    pub fn members(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        [&self.root].into_iter().chain(self.skills.values())
    }

    pub fn effects(&self) -> Effects {
        self.effects_of(&self.root, true)
    }

    /// What one step of a member can do: as it is declared, or as the skill that it calls is, whichever is more.
    pub fn effects_of_step(&self, step: &Step) -> Effects {
        let called = step.skill().map(|skill| self.effects_of(self.skill(skill), true));
        step.effects.max(called).unwrap_or_default()
    }

    pub fn confirm(&self) -> Confirm {
        self.skills.values().map(|skill| skill.confirm).fold(self.root.confirm, Confirm::max)
    }

    /// Whether a run can neither change nor reach anything outside its sandbox.
    pub fn is_pure(&self) -> bool {
        self.members().all(|skill| skill.effects == Effects::None && skill.needs.is_empty())
    }

    /// What a worker needs for the call to succeed. What only a degrade target needs is left out.
    pub fn needs(&self) -> BTreeSet<Grant> {
        let (mut needs, mut pending) = (BTreeSet::new(), vec![&self.root]);
        while let Some(skill) = pending.pop() {
            needs.extend(skill.required_needs().cloned());
            pending.extend(
                skill.steps().into_iter().filter_map(Step::skill).map(|reference| self.skill(reference)),
            );
        }
        needs
    }

    pub fn called_outputs(&self) -> CalledOutputs {
        let schema = |skill: &Manifest| Some(skill.output_schema.as_ref()?.as_value().clone());
        self.root.references().filter_map(|name| Some((name.clone(), schema(self.skill(name))?))).collect()
    }

    /// What an author must mend before publishing. A later release of another skill can bring these
    /// back, and the call is then still safe to run.
    pub fn check(&self) -> Result<(), Fault> {
        if self.root.ladder.retry.is_some() && self.effects_of(&self.root, false) == Effects::Irreversible {
            return Err(Fault::in_field(
                "fallback",
                "a step calls an irreversible skill, which cannot be retried",
                "Remove the retry.",
            ));
        }
        for step in self.root.steps() {
            if let Action::Skill { skill, arguments: Value::Object(given) } = &step.action {
                check_names(given, self.skill(skill)).map_err(|why| {
                    Fault::in_field(
                        &format!("{}.config.arguments", step.field),
                        why,
                        format!("See `skillet show {skill}`."),
                    )
                })?;
            }
            let Some((reference, declared)) = step.skill().zip(step.effects) else { continue };
            let actual = self.effects_of(self.skill(reference), true);
            if actual > declared {
                let message =
                    format!("is `{}`, but `{reference}` is `{}`", declared.as_str(), actual.as_str());
                return Err(Fault::in_field(
                    &format!("{}.effects", step.field),
                    message,
                    "Remove it: the step inherits its skill's.",
                ));
            }
        }
        Ok(())
    }

    fn effects_of(&self, skill: &Manifest, with_degrades: bool) -> Effects {
        let called = skill.steps().into_iter().filter_map(Step::skill);
        let targets = skill.ladder.degrades.iter().filter(|_| with_degrades).map(|rung| &rung.action);
        called
            .chain(targets)
            .map(|other| self.effects_of(self.skill(other), true))
            .fold(skill.effects, Effects::max)
    }

    /// `callers` is the chain that led here, and `count` the steps so far.
    fn measure(
        &self,
        skill: &Manifest,
        callers: &mut Vec<String>,
        depth: usize,
        count: &mut usize,
    ) -> Result<(), Fault> {
        let label = format!("{}@{}", skill.name, skill.version);
        let cycle = callers.contains(&label);
        callers.push(label);
        if cycle {
            let message = format!("skills call each other in a cycle: {}", callers.join(" → "));
            return Err(Fault::in_field("execution", message, "Remove one of these steps or degrades."));
        }
        let top = match &skill.execution {
            Execution::Steps { steps, .. } => &steps[..],
            Execution::Component { .. } | Execution::Instructions => &[],
        };
        // A degrade is one more step.
        let mut pending: Vec<(usize, Option<&SkillRef>, Vec<&Step>)> =
            skill.ladder.degrades.iter().map(|rung| (depth, Some(&rung.action), Vec::new())).collect();
        pending.extend(top.iter().map(|step| (depth, step.skill(), step.children())));
        while let Some((depth, called, children)) = pending.pop() {
            *count += 1;
            if *count > limits::STEPS || depth > limits::STEP_DEPTH {
                return Err(too_many_steps());
            }
            called.map(|other| self.measure(self.skill(other), callers, depth + 1, count)).transpose()?;
            pending.extend(children.into_iter().map(|step| (depth + 1, step.skill(), step.children())));
        }
        callers.pop();
        Ok(())
    }
}

/// The values are known only when the step runs.
fn check_names(given: &Map<String, Value>, skill: &Manifest) -> Result<(), String> {
    let (schema, name) = (skill.input_schema.as_value(), &skill.name);
    if let Some(stray) = given.keys().find(|key| is_closed(schema) && schema["properties"].get(key).is_none())
    {
        return Err(format!("`{name}` takes no argument `{stray}`"));
    }
    let lacks = |key: &&str| {
        !given.contains_key(*key)
            && ["default", "$ref"].iter().all(|source| schema["properties"][key].get(source).is_none())
    };
    skill
        .required_parameters()
        .find(lacks)
        .map_or(Ok(()), |key| Err(format!("`{name}` needs the argument `{key}`")))
}

fn too_many_steps() -> Fault {
    let message = format!(
        "with the skills that it calls, it is past the limit of {} steps, {} deep",
        limits::STEPS,
        limits::STEP_DEPTH
    );
    Fault::in_field("execution", message, "Do more in each step.")
}
