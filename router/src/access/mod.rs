//! Who a request is from, and what that caller may do.

mod edit;
mod file;
pub(crate) mod reloading;
mod sessions;
pub(crate) mod tls;

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
pub use edit::with_token;
use governor::{DefaultDirectRateLimiter, clock::Clock};
use serde::Deserialize;
pub(crate) use sessions::Sessions;
use skillet_skill::{Code, Digest, Name, Problem, Retry};
use skillet_store::Asker;

use crate::access::reloading::Reloading;

/// The caller of every request where there is no file of callers.
pub const ANONYMOUS: &str = "anonymous";
const HASH_PREFIX: &str = "sha256:";

pub struct Access(Known);

enum Known {
    Nobody(Arc<Caller>),
    /// By the hash of each token.
    Callers(Reloading<HashMap<Digest, Arc<Caller>>>),
}

pub(crate) struct Caller {
    pub name: String,
    roles: BTreeSet<Role>,
    pub reach: SkillScope,
    /// Where it may publish. A pool's grants go to whoever can publish to it.
    pools: Option<BTreeSet<Name>>,
    limiter: Option<DefaultDirectRateLimiter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Agent,
    Publisher,
    /// Has the others too.
    Operator,
}

/// The skills that exist for a caller.
#[derive(Default)]
pub(crate) enum SkillScope {
    #[default]
    All,
    /// A name that ends in `*` stands for all that start so. Domains are in lower case.
    Only { skills: Vec<String>, domains: Vec<String> },
}

impl Access {
    /// Everyone is [`ANONYMOUS`], and may do everything.
    pub fn open() -> Self {
        Self(Known::Nobody(Caller::unbounded(ANONYMOUS).into()))
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.0, Known::Nobody(_))
    }

    pub fn from_file(path: PathBuf) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let parse = move |contents: &[Vec<u8>]| file::parse(&contents[0]).with_context(|| name.clone());
        let salvage = |good: &Arc<_>, contents: &[Vec<u8>]| Arc::new(file::still_listed(good, &contents[0]));
        Ok(Self(Known::Callers(Reloading::salvaging("callers", vec![path], parse, salvage)?)))
    }

    /// `authorization` is the value of that header.
    pub(crate) fn caller(&self, authorization: Option<&str>) -> Result<Arc<Caller>, Problem> {
        if let Known::Nobody(anonymous) = &self.0 {
            return Ok(anonymous.clone());
        }
        let token = authorization.and_then(|value| value.split_once(' '));
        let (_, token) = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
            refused(
                "The request has no token.",
                "Send the header `authorization: Bearer TOKEN`; on the command line, set SKILLET_TOKEN or --token.",
            )
        })?;
        // What is compared is a hash, so the time that it takes tells nothing of a token.
        self.holder(Digest::of(token.trim().as_bytes()))
    }

    /// The name of each caller that has a token.
    pub(crate) fn names(&self) -> BTreeSet<String> {
        match &self.0 {
            Known::Nobody(anonymous) => [anonymous.name.clone()].into(),
            Known::Callers(callers) => callers.get().values().map(|caller| caller.name.clone()).collect(),
        }
    }

    /// The caller whose token has this hash.
    pub(crate) fn holder(&self, token: Digest) -> Result<Arc<Caller>, Problem> {
        let caller = match &self.0 {
            Known::Nobody(anonymous) => Some(anonymous.clone()),
            Known::Callers(callers) => callers.get().get(&token).cloned(),
        };
        caller
            .ok_or_else(|| refused("The token is unknown, or was revoked.", "Ask an operator for a new one."))
    }
}

fn refused(message: &str, fix: &str) -> Problem {
    Problem::new(Code::UNAUTHENTICATED, message, fix, Retry::Never)
}

/// A token, and what stands for it in the file of callers. It is random, so a fast hash is enough.
pub fn new_token() -> anyhow::Result<(String, String)> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)
        .map_err(|error| anyhow::anyhow!("the system gave no randomness: {error}"))?;
    let token = format!("skl_{}", URL_SAFE_NO_PAD.encode(secret));
    let hash = format!("{HASH_PREFIX}{}", Digest::of(token.as_bytes()));
    Ok((token, hash))
}

impl Caller {
    pub fn unbounded(name: &str) -> Self {
        Self {
            name: name.into(),
            roles: [Role::Operator].into(),
            reach: SkillScope::All,
            pools: None,
            limiter: None,
        }
    }

    pub fn asker(&self, session_id: Option<String>) -> Asker {
        Asker { caller: self.name.clone(), session_id }
    }

    pub fn is(&self, role: Role) -> bool {
        self.roles.contains(&role) || self.roles.contains(&Role::Operator)
    }

    /// `what` completes "may not".
    pub fn need(&self, any_of: &[Role], what: &str) -> Result<(), Problem> {
        if any_of.iter().any(|role| self.is(*role)) {
            return Ok(());
        }
        let roles: Vec<String> = any_of.iter().map(|role| format!("{role:?}").to_lowercase()).collect();
        Err(self.denied(what, &format!("That needs the role {}.", roles.join(" or "))))
    }

    pub fn need_all_skills(&self, what: &str) -> Result<(), Problem> {
        match self.reach {
            SkillScope::All => Ok(()),
            SkillScope::Only { .. } => {
                Err(self.denied(what, "That needs a caller with no `skills` and `domains`."))
            }
        }
    }

    pub fn need_pool(&self, pool: &Name) -> Result<(), Problem> {
        match self.pools.as_ref().is_none_or(|pools| pools.contains(pool)) {
            true => Ok(()),
            false => Err(self
                .denied(&format!("publish or release in the pool `{pool}`"), "It is not among its `pools`.")),
        }
    }

    pub fn denied(&self, what: &str, why: &str) -> Problem {
        let message = format!("The caller `{}` may not {what}. {why}", self.name);
        Problem::new(Code::PERMISSION_DENIED, message, "Use another token, or ask an operator.", Retry::Never)
    }

    /// Counts one request against its rate. A refusal comes with how long to wait.
    pub fn spend(&self) -> Result<(), (Problem, Duration)> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        limiter.check().map_err(|refusal| {
            let wait = refusal.wait_time_from(limiter.clock().now());
            let message = format!(
                "The caller `{}` is over its rate limit, and this request was not looked at.",
                self.name
            );
            let fix = format!("Wait {} ms, and send the same request again.", wait.as_millis() + 1);
            (Problem::new(Code::RATE_LIMITED, message, fix, Retry::SameId), wait)
        })
    }
}

impl SkillScope {
    pub fn covers(&self, skill: &str, domain: Option<&str>) -> bool {
        let Self::Only { skills, domains } = self else { return true };
        skills
            .iter()
            .any(|wanted| wanted.strip_suffix('*').map_or(wanted == skill, |start| skill.starts_with(start)))
            || domain.is_some_and(|domain| domains.contains(&domain.to_lowercase()))
    }
}
