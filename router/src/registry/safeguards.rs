//! What holds for a call whichever version it reaches, so that naming a version lifts nothing that the live one has.

use std::{collections::HashSet, sync::Arc};

use skillet_skill::{Confirm, Manifest, Plan, Problem, SkillRef};
use skillet_store::{Asker, Error, Stored};

use crate::{access::SkillScope, internal_skill, registry::catalogue::Catalogue};

impl Catalogue {
    /// The manifest of a version that an agent may use directly. `is_named` says that it asked for this version.
    pub async fn open_to_agents(&self, stored: &Stored, is_named: bool) -> Result<Arc<Manifest>, Problem> {
        let (name, version) = (&stored.pin.name, &stored.pin.version);
        let history = self.registry.history(name);
        history.check_enabled(version)?;
        if is_named {
            history
                .check_not_rolled_back(&SkillRef { name: name.clone(), version: Some(version.clone()) })?;
        }
        let manifest = self.manifest(stored).await?;
        if self.is_internal(&manifest).await? { Err(internal_skill(name)) } else { Ok(manifest) }
    }

    pub async fn is_internal(&self, skill: &Manifest) -> Result<bool, Error> {
        match self.other_live_version(skill) {
            Some(live) if !skill.internal => Ok(self.manifest(&live).await?.internal),
            _ => Ok(skill.internal),
        }
    }

    /// Refuses a plan with a step or degrade that names a rolled-back version, or whose skill's history is in doubt.
    pub fn check_members(&self, plan: &Plan) -> Result<(), Problem> {
        for reference in plan.members().flat_map(|member| member.references()) {
            let history = self.registry.history(&reference.name);
            history.check_readable()?;
            history.check_not_rolled_back(reference).map_err(|refusal| Problem {
                fix: format!("Use another skill, or tell the author of `{}`.", plan.root.name),
                ..refusal
                    .saying(format!("`{}` calls a version of a skill that was rolled back.", plan.root.name))
            })?;
        }
        Ok(())
    }

    /// The strictest confirmation of the plan's skills, of their live versions, and of all that those call.
    pub async fn confirm(&self, plan: &Plan) -> Result<Confirm, Problem> {
        let others = |plan: &Plan| -> Vec<_> {
            plan.members().filter_map(|member| self.other_live_version(member)).collect()
        };
        let (mut strictest, mut pending) = (plan.confirm(), others(plan));
        let mut seen = HashSet::new();
        while let Some(live) = pending.pop() {
            if !seen.insert(live.pin.name.clone()) {
                continue;
            }
            strictest = strictest.max(live.pin.confirm);
            // Boxed, since few calls come here and each would carry the room for it.
            match Box::pin(self.plan(self.manifest(&live).await?, &Asker::default(), &SkillScope::All)).await
            {
                Ok((plan, _)) => {
                    strictest = strictest.max(plan.confirm());
                    pending.extend(others(&plan));
                }
                // A live version that cannot be linked has only what it inherited at its publish.
                Err(problem) if problem.code == skillet_skill::Code::PACKAGE_INVALID => {}
                Err(outage) => return Err(outage),
            }
        }
        Ok(strictest)
    }

    fn other_live_version(&self, skill: &Manifest) -> Option<Arc<Stored>> {
        self.registry.history(&skill.name).live().filter(|live| live.pin.version != skill.version).cloned()
    }
}
