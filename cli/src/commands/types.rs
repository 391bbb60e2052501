//! `types`, which prints typed signatures of skills.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use skillet_author::Library;
use skillet_client::Client;
use skillet_proto::v1;
use skillet_router::messages::wire;
use skillet_skill::Problem;
use skillet_tools::signatures::Signatures;

use crate::{
    args::{TypeLanguage, Types},
    report::Report,
};

const CONCURRENT_DESCRIBES: usize = 16;

pub async fn types(flags: Types) -> anyhow::Result<Report> {
    let mut skills = match &flags.skills {
        Some(root) => Library::under(root)?.skills.iter().map(|(_, skill)| wire::skill(skill)).collect(),
        None => published(&flags.server.connect().await?).await?,
    };
    let is_wanted =
        |skill: &v1::Skill| flags.domain.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(&skill.domain));
    skills.retain(|skill| !skill.internal && is_wanted(skill));
    skills.sort_by(|one, other| one.name.cmp(&other.name));
    let signatures = Signatures::of(&skills);
    let code = match flags.lang {
        TypeLanguage::Ts => signatures.typescript(),
        TypeLanguage::Python => signatures.python(),
    };
    let names: Vec<&str> = skills.iter().map(|skill| &*skill.name).collect();
    let report = Report::done(json!({"skills": names, "code": code}), code);
    Ok(if names.is_empty() { report.with_stderr("No skills, or none that you may use.") } else { report })
}

async fn published(client: &Client) -> Result<Vec<v1::Skill>, Problem> {
    let listed = client.list_all(v1::ListSkillsRequest::default()).await?.skills;
    let callable = listed.into_iter().filter(|skill| !skill.disabled && !skill.internal);
    let described = stream::iter(callable)
        .map(|skill| client.send(v1::DescribeRequest { skill: skill.name, ..Default::default() }));
    described.buffered(CONCURRENT_DESCRIBES).map_ok(|it| it.skill.unwrap_or_default()).try_collect().await
}
