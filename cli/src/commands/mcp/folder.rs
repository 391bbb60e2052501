//! A folder of skills behind the MCP server, run in this process.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use skillet_isolate::skills as isolated;
use skillet_mcp::{Asker, Backend};
use skillet_proto::v1::{self, Invocation, invoke_request::Target};
use skillet_router::{
    grpc::{invocation, routing, wire},
    unknown_skill,
};
use skillet_routing::Query;
use skillet_skill::{
    Code, Package, Plan, Problem, SkillRef,
    arguments::Sent,
    instructions::{self, INSTRUCTIONS_FILE},
};
use skillet_worker::Tools;
use tokio::time::{Instant, timeout_at};

use super::{
    calls::{Calls, RUNNING_AT_ONCE},
    finder::Finder,
    linked::Linked,
};
use crate::{
    args::Mcp,
    commands::local,
    folders::{self, Located},
};

pub struct Folder {
    skills: Vec<Located>,
    finder: Finder,
    tools: Arc<Tools>,
    /// By folder. A skill is compiled at its first call.
    linked: Mutex<HashMap<Box<Path>, Arc<Linked>>>,
    calls: Calls,
}

impl Folder {
    pub fn open(root: &Path, flags: &Mcp) -> anyhow::Result<Self> {
        let (skills, place) = (local::load(root)?, &flags.place);
        let manifests = skills.iter().map(|(_, skill)| skill.clone()).collect();
        Ok(Self {
            tools: flags.tools.open(&place.cache, &place.routing.llm, RUNNING_AT_ONCE)?.into(),
            finder: Finder::start(manifests, place, flags.timeout)?,
            linked: Mutex::default(),
            skills,
            calls: Calls::new(),
        })
    }

    async fn link(&self, folder: &Path) -> Result<Arc<Linked>, Problem> {
        if let Some(linked) = self.linked.lock().get(folder) {
            return Ok(linked.clone());
        }
        let package = Package::load(folder).map_err(|faults| faults.to_problem())?;
        let (plan, packages) = local::link(package, &self.skills).await?;
        let linked = Linked::new(plan, packages, self.tools.clone());
        Ok(self.linked.lock().entry(folder.into()).or_insert(linked.into()).clone())
    }

    async fn accept(&self, request: &v1::InvokeRequest) -> Result<Invocation, Problem> {
        let Some(Target::Skill(wanted)) = &request.target else {
            return Err(unknown_skill("", []));
        };
        let answer_by =
            Instant::now() + request.wait.and_then(|wait| wait.try_into().ok()).unwrap_or(Duration::ZERO);
        let sent = Sent::parse(&request.arguments_json)?;
        let folder = &local::offered(&self.skills, wanted)?.0;
        let skill = self.link(folder).await?;
        // If compiling takes longer, the call is accepted and queued behind it.
        if let Ok(Err(problem)) = timeout_at(answer_by, skill.clone().compiled()).await {
            // Its author may rebuild it, so the next call reads the folder again.
            self.linked.lock().remove(folder.as_path());
            return Err(problem);
        }
        let (canonical, plan) = (sent.canonical(), &skill.plan);
        let arguments = isolated::fit(plan.root.name.as_str(), sent, &plan.root, plan.effects()).await?;
        let (call, replayed) = self.calls.accept(&request.request_id, skill, canonical, arguments)?;
        let wait = answer_by.saturating_duration_since(Instant::now());
        Ok(Invocation { replayed, ..call.result(wait).await })
    }

    /// With the effects and confirmation that it inherits.
    async fn described(&self, name: &str) -> Result<v1::Skill, Problem> {
        let (folder, manifest) = local::offered(&self.skills, name)?;
        let find = |wanted: SkillRef| {
            let found = folders::find(&self.skills, &wanted).map(|(_, skill)| skill.clone());
            std::future::ready(found.ok_or_else(|| unknown_skill(&wanted.to_string(), [])))
        };
        let plan = Plan::link(manifest.clone(), find).await?;
        let (effects, confirm) = (plan.effects().as_str().into(), plan.confirm().as_str().into());
        Ok(v1::Skill {
            effects,
            confirm,
            has_instructions: folder.join(INSTRUCTIONS_FILE).exists(),
            ..wire::skill(manifest)
        })
    }
}

#[async_trait]
impl Backend for Folder {
    async fn admit(&self, _: &Asker) -> Result<(), Problem> {
        Ok(())
    }

    async fn names(&self, _: &Asker) -> Result<Vec<String>, Problem> {
        Ok(self.skills.iter().map(|(_, skill)| skill.name.to_string()).collect())
    }

    async fn describe(&self, _: &Asker, skill: &str) -> Result<v1::Skill, Problem> {
        self.described(skill).await
    }

    async fn read_resource(
        &self,
        _: &Asker,
        request: v1::ReadResourceRequest,
    ) -> Result<v1::ReadResourceResponse, Problem> {
        let package = Package::load(&local::offered(&self.skills, &request.skill)?.0)
            .map_err(|faults| faults.to_problem())?;
        let readable = instructions::readable(&package.manifest, package.files());
        let path = instructions::find(&readable, &request.path)?;
        let content = &package.files()[path];
        let start = content.len().min(request.offset as usize);
        let end = content.len().min(start + request.limit as usize);
        let others = readable.iter().filter(|other| path == INSTRUCTIONS_FILE && **other != path);
        Ok(v1::ReadResourceResponse {
            data: content.slice(start..end),
            next_offset: (end < content.len()).then_some(end as u64),
            total_bytes: content.len() as u64,
            resources: others.map(ToString::to_string).collect(),
            version: package.manifest.version.to_string(),
        })
    }

    async fn route(&self, _: &Asker, request: v1::RouteRequest) -> Result<v1::RouteResponse, Problem> {
        let limit = if request.limit == 0 { local::CANDIDATES } else { request.limit.min(50) as usize };
        let query = Query { text: request.query, limit, ..Query::default() };
        query.check()?;
        let mut routed = routing::response(self.finder.route(query).await?, None, false);
        for candidate in &mut routed.candidates {
            candidate.skill = self.described(&candidate.name).await.ok();
        }
        Ok(routed)
    }

    async fn invoke(&self, _: &Asker, request: v1::InvokeRequest) -> Result<Invocation, Problem> {
        match self.accept(&request).await {
            Err(problem) if problem.code != Code::REQUEST_ID_CONFLICT => {
                Ok(invocation::rejected(request.request_id, problem))
            }
            other => other,
        }
    }

    async fn get(&self, _: &Asker, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        Ok(self.calls.find(id)?.result(wait).await)
    }

    async fn confirm(&self, _: &Asker, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        let call = self.calls.find(id)?;
        call.start();
        Ok(call.result(wait).await)
    }

    async fn cancel(&self, _: &Asker, id: &str) -> Result<Invocation, Problem> {
        let call = self.calls.find(id)?;
        call.cancel();
        Ok(call.result(Duration::ZERO).await)
    }

    async fn read_output(&self, _: &Asker, id: &str, offset: u64) -> Result<v1::ReadOutputResponse, Problem> {
        self.calls.find(id)?.page(offset)
    }
}
