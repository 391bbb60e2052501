//! Skills and their versions.

use serde::Serialize;
use skillet_proto::v1;
use utoipa::ToSchema;

use crate::values::{Json, Time, duration, each, given, time};

#[derive(Serialize, ToSchema)]
struct SkillSummary {
    name: String,
    version: String,
    domain: String,
    description: String,
    negative_description: Option<String>,
    author: Option<String>,
    /// One of none, idempotent and irreversible, counting the skills that this one calls.
    effects: String,
    /// Who must confirm every call: none, caller or operator.
    confirm: String,
    /// The template of the business key under which the skill does its work only once.
    once: Option<String>,
    confirm_conditions: Vec<ConfirmCondition>,
    /// The names of the end user's tokens that each call must pass.
    credentials: Vec<String>,
    settings: Vec<String>,
    /// True if only other skills can call this one.
    internal: bool,
    pool: String,
    /// True if the skill has a SKILL.md.
    has_instructions: bool,
}

#[derive(Serialize, ToSchema)]
struct ConfirmCondition {
    by: String,
    when: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct SkillList {
    skills: Vec<ListedSkill>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_page_token: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ListedSkill {
    #[serde(flatten)]
    summary: SkillSummary,
    disabled: bool,
    canary_version: Option<String>,
}

/// One version of a skill.
#[derive(Serialize, ToSchema)]
pub(crate) struct Skill {
    #[serde(flatten)]
    summary: SkillSummary,
    input_schema: Json,
    output_schema: Json,
    examples: Vec<Example>,
    limits: Limits,
}

#[derive(Serialize, ToSchema)]
struct Example {
    input: String,
    arguments: Json,
    generated: bool,
}

/// What one attempt may use.
#[derive(Serialize, ToSchema)]
struct Limits {
    fuel: u64,
    memory_bytes: u64,
    timeout_seconds: f64,
}

#[derive(Serialize, ToSchema)]
pub struct SkillDetails {
    #[serde(flatten)]
    skill: Skill,
    /// True if each call must name its end user.
    needs_subject: bool,
    versions: Vec<Version>,
    serving: Option<Serving>,
}

/// A published version.
#[derive(Serialize, ToSchema)]
pub struct Version {
    version: String,
    digest: String,
    published_at: Option<Time>,
    live: bool,
    canary: Option<Audience>,
    disabled: bool,
    rolled_back: bool,
}

#[derive(Serialize, ToSchema)]
struct Audience {
    percent: f64,
    callers: Vec<String>,
}

/// Whether a call would find a worker now.
#[derive(Serialize, ToSchema)]
struct Serving {
    can_serve: bool,
    workers: u32,
    able_workers: u32,
    needed_grants: Vec<String>,
    missing_grants: Vec<String>,
}

impl From<v1::Skill> for SkillSummary {
    fn from(skill: v1::Skill) -> Self {
        let condition = |it: v1::ConfirmCondition| ConfirmCondition { by: it.by, when: given(it.when) };
        Self {
            name: skill.name,
            version: skill.version,
            domain: skill.domain,
            description: skill.description,
            negative_description: given(skill.negative_description),
            author: given(skill.author),
            effects: skill.effects,
            confirm: skill.confirm,
            once: given(skill.once),
            confirm_conditions: skill.confirm_conditions.into_iter().map(condition).collect(),
            credentials: skill.credentials,
            settings: skill.settings,
            internal: skill.internal,
            pool: skill.pool,
            has_instructions: skill.has_instructions,
        }
    }
}

impl From<v1::ListSkillsResponse> for SkillList {
    fn from(page: v1::ListSkillsResponse) -> Self {
        let listed = |skill: v1::Skill| ListedSkill {
            disabled: skill.disabled,
            canary_version: given(skill.canary_version.clone()),
            summary: skill.into(),
        };
        Self {
            skills: page.skills.into_iter().map(listed).collect(),
            next_page_token: given(page.next_page_token),
        }
    }
}

impl From<v1::Skill> for Skill {
    fn from(mut skill: v1::Skill) -> Self {
        use std::mem::take;
        let v1::Limits { fuel, memory_bytes, timeout } = skill.limits.unwrap_or_default();
        let example = |it: v1::Example| Example {
            input: it.input,
            arguments: Json::of(it.arguments_json),
            generated: it.generated,
        };
        Self {
            input_schema: Json::of(take(&mut skill.input_schema_json)),
            output_schema: Json::of(take(&mut skill.output_schema_json)),
            examples: take(&mut skill.examples).into_iter().map(example).collect(),
            limits: Limits { fuel, memory_bytes, timeout_seconds: duration(timeout).as_secs_f64() },
            summary: skill.into(),
        }
    }
}

impl From<v1::DescribeResponse> for SkillDetails {
    fn from(described: v1::DescribeResponse) -> Self {
        let skill = described.skill.unwrap_or_default();
        Self {
            needs_subject: skill.needs_subject,
            skill: skill.into(),
            versions: each(described.versions),
            serving: described.serving.map(|serving| Serving {
                can_serve: serving.able_workers > 0,
                workers: serving.workers,
                able_workers: serving.able_workers,
                needed_grants: serving.needed_grants,
                missing_grants: serving.missing_grants,
            }),
        }
    }
}

impl From<v1::Version> for Version {
    fn from(version: v1::Version) -> Self {
        Self {
            version: version.version,
            digest: version.digest,
            published_at: time(version.published_at),
            live: version.live,
            canary: version.canary.map(|it| Audience { percent: it.percent, callers: it.callers }),
            disabled: version.disabled,
            rolled_back: version.rolled_back,
        }
    }
}
