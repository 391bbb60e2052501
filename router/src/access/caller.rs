//! An authenticated caller, with its roles and the skills and pools that it may use.

use std::{collections::BTreeSet, sync::Arc};

use governor::DefaultDirectRateLimiter;
use serde::Deserialize;
use skillet_registry::Requester;
use skillet_skill::{Code, Name, Problem, Retry, subject};

/// The caller of every request to a router that has no file of callers.
pub const ANONYMOUS: &str = "anonymous";
/// The name under which a router records its own changes, such as an automatic rollback. No token can have it.
pub(crate) const SYSTEM_CALLER: &str = "skillet";

pub struct Caller {
    pub name: String,
    /// The end user for whom the caller acts in this request. See [`Self::acting_for`].
    pub subject: Option<String>,
    pub scope: SkillScope,
    /// Whether a file of callers gave the name. Otherwise everyone shares the name, and it identifies nobody.
    pub(crate) is_listed: bool,
    pub(super) roles: BTreeSet<Role>,
    /// The pools that the caller may publish to, or `None` for all. Publishing to a pool gives use of its grants.
    pub(super) pools: Option<BTreeSet<Name>>,
    pub(super) rate_limiter: Option<DefaultDirectRateLimiter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Agent,
    Publisher,
    /// Answers what waits for a person, and does nothing else.
    Approver,
    /// An operator also has every other role.
    Operator,
}

/// The skills that a caller can see. To that caller, no other skill exists.
#[derive(Clone)]
pub enum SkillScope {
    All,
    /// A name that ends in `*` matches by prefix. Domains are in lower case.
    Only {
        skills: Vec<String>,
        domains: Vec<String>,
    },
}

impl Caller {
    /// Makes an operator with every skill and pool, and no rate limit.
    pub fn unrestricted(name: &str) -> Self {
        let roles = [Role::Operator].into();
        Self {
            name: name.into(),
            subject: None,
            scope: SkillScope::All,
            is_listed: false,
            roles,
            pools: None,
            rate_limiter: None,
        }
    }

    /// The caller of a request that names this subject. It acts as that end user, and so is an agent at most, whatever
    /// roles its token has.
    pub fn acting_for(self: Arc<Self>, subject: Option<String>) -> Result<Arc<Self>, Problem> {
        let Some(subject) = subject else { return Ok(self) };
        subject::check(&subject)?;
        Ok(Arc::new(Self {
            name: self.name.clone(),
            subject: Some(subject),
            scope: self.scope.clone(),
            is_listed: self.is_listed,
            roles: self.has_role(Role::Agent).then_some(Role::Agent).into_iter().collect(),
            pools: Some(BTreeSet::new()),
            // The request has been counted by the time that its subject is read.
            rate_limiter: None,
        }))
    }

    pub(crate) fn requester(&self, session_id: Option<String>) -> Requester {
        Requester { caller: self.name.clone(), session_id }
    }

    pub(crate) fn has_role(&self, role: Role) -> bool {
        self.roles.contains(&role) || self.roles.contains(&Role::Operator)
    }

    /// Whether this request has the same caller, and the same subject or lack of one.
    pub(crate) fn is(&self, owner: &str, subject: Option<&str>) -> bool {
        owner == self.name && subject == self.subject.as_deref()
    }

    /// A request may read the calls of its own caller and subject, and an operator everyone's. The same holds for
    /// whatever else keeps a user's words. A call's skill must also be in scope.
    pub(crate) fn may_read_calls_of(&self, owner: &str, subject: Option<&str>) -> bool {
        self.is(owner, subject) || self.has_role(Role::Operator)
    }

    /// `action` completes the refusal "The caller may not …".
    pub(crate) fn require_role(&self, any_of: &[Role], action: &str) -> Result<(), Problem> {
        if any_of.iter().any(|role| self.has_role(*role)) {
            return Ok(());
        }
        if self.subject.is_some() {
            return Err(
                self.denied(action, "A request with a subject acts as that end user, and never as staff.")
            );
        }
        let roles: Vec<String> = any_of.iter().map(|role| format!("{role:?}").to_lowercase()).collect();
        Err(self.denied(action, &format!("That needs the role {}.", roles.join(" or "))))
    }

    pub(crate) fn require_pool(&self, pool: &Name) -> Result<(), Problem> {
        if self.pools.as_ref().is_none_or(|pools| pools.contains(pool)) {
            return Ok(());
        }
        Err(self.denied(&format!("publish or release in the pool `{pool}`"), "It is not among its `pools`."))
    }

    pub(crate) fn denied(&self, action: &str, why: &str) -> Problem {
        let message = format!("The caller `{}` may not {action}. {why}", self.name);
        Problem::new(Code::PERMISSION_DENIED, message, "Use another token, or ask an operator.", Retry::Never)
    }
}

impl SkillScope {
    pub(crate) fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }

    pub(crate) fn covers(&self, skill: &str, domain: Option<&str>) -> bool {
        let Self::Only { skills, domains } = self else { return true };
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => skill.starts_with(prefix),
            None => pattern == skill,
        };
        skills.iter().any(matches) || domain.is_some_and(|domain| domains.contains(&domain.to_lowercase()))
    }
}
