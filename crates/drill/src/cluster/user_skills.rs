//! A user's own skills on the drill's cluster.

use anyhow::{Context, bail};
use itertools::Itertools;
use serde_json::{Map, Value};
use skillet_client::PackageUpload;
use skillet_proto::v1;
use skillet_skill::Package;

use super::skills::past_the_gates;
use crate::deployment::Deployment;

pub struct UserSkills {
    /// Each skill comes after those that it calls.
    pub packages: Vec<Package>,
    /// The `SKILLET_*` variables that give the workers their grants.
    pub variables: Vec<(String, String)>,
}

impl UserSkills {
    pub(super) fn pools(&self) -> Vec<String> {
        self.packages.iter().map(|package| package.manifest.pool.to_string()).unique().collect()
    }

    pub(super) async fn install(
        &self,
        deployment: &Deployment,
        settings: &Map<String, Value>,
    ) -> anyhow::Result<()> {
        for (name, value) in settings {
            let request = v1::SetSettingRequest {
                name: name.clone(),
                value_json: value.to_string(),
                reason: "a drill".into(),
                ..Default::default()
            };
            deployment
                .send(request)
                .await
                .with_context(|| format!("cannot set `{name}` of `cluster.settings`"))?;
        }
        for package in &self.packages {
            let refused = || format!("cannot publish `{}`", package.manifest.name);
            let upload = PackageUpload::new(package.files().clone(), past_the_gates());
            if let Some(problem) = deployment.send(upload).await.with_context(refused)?.problem {
                bail!("{}: {problem}", refused());
            }
        }
        Ok(())
    }
}
