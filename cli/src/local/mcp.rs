//! A folder of skills behind the MCP server.

use std::{future::ready, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use skillet_author::Library;
use skillet_mcp::{Backend, PAGE_BYTES, Sender};
use skillet_proto::v1::{self, Invocation, ReadResourceRequest, ReadResourceResponse};
use skillet_router::{
    Caller, Calls, Decision, FileContent, LinkedSkill, OutputQuery, ResourcePage, SkillSource, Upload, Wait,
    messages::{invocation, invoke::invoke, routing, wire},
    unknown_skill,
};
use skillet_routing::{Query, SkillSelector};
use skillet_skill::{Confirmations, Plan, Problem, SkillRef, instructions::INSTRUCTIONS_FILE};
use tokio::{
    sync::SetOnce,
    time::{Instant, timeout_at},
};

use super::folder::{CALLER, Folder, call_id};
use crate::args::Mcp;

const CONCURRENT_CALLS: u32 = 8;

#[derive(Clone)]
pub struct McpBackend {
    caller: Arc<Caller>,
    folder: Arc<Folder>,
    calls: Arc<Calls>,
    /// Is set once the model is loaded and the skills are indexed. A host waits only seconds for the handshake, and
    /// the model can take minutes to download, so that happens in the background.
    selector: Arc<SetOnce<SkillSelector>>,
    /// Answers a request for which the model is not ready within `timeout`.
    keyword_selector: Arc<SkillSelector>,
    timeout: Duration,
}

impl McpBackend {
    pub async fn open(root: &Path, flags: &Mcp) -> anyhow::Result<Self> {
        let folder = Arc::new(Folder::new(Library::under(root)?, None));
        let settings = flags.source.routing.clone();
        let cache = flags.source.cache.clone();
        let capabilities = flags.capabilities.open(&cache, &settings.llm, CONCURRENT_CALLS)?;
        let manifests: Vec<_> = folder.library.skills.iter().map(|(_, skill)| skill.clone()).collect();
        let keyword_selector =
            settings.keyword_selector_over(&manifests, "the model is still loading")?.into();
        let selector = Arc::new(SetOnce::new());
        let loading = selector.clone();
        tokio::spawn(async move {
            match settings.selector_over(manifests, &cache).await {
                Ok(loaded) => drop(loading.set(loaded)),
                Err(error) => tracing::warn!("routing by keyword only, because {error:#}"),
            }
        });
        let calls = folder.clone().serve(capabilities, &flags.settings.setting).await?;
        Ok(Self { caller: CALLER.clone(), folder, calls, selector, keyword_selector, timeout: flags.timeout })
    }
}

#[async_trait]
impl Backend for McpBackend {
    fn acting_for(&self, sender: Sender) -> Result<Arc<dyn Backend>, Problem> {
        let caller = CALLER.clone().acting_for(sender.subject.map(Into::into))?;
        Ok(Arc::new(Self { caller, ..self.clone() }))
    }

    async fn admit(&self) -> Result<(), Problem> {
        Ok(())
    }

    async fn names(&self) -> Result<Vec<String>, Problem> {
        Ok(self.folder.library.skills.iter().map(|(_, skill)| skill.name.to_string()).collect())
    }

    /// Reads only manifests, so a skill that is not built yet can be described.
    async fn describe(&self, name: &str, _: &str) -> Result<v1::Skill, Problem> {
        let (folder, manifest) = self.folder.find(name)?;
        let find = |wanted: SkillRef| {
            ready(match self.folder.library.find(&wanted) {
                Ok(Some((_, skill))) => Ok(skill.clone()),
                Ok(None) => Err(unknown_skill(&wanted.to_string(), [])),
                Err(ambiguity) => Err(ambiguity.into()),
            })
        };
        let plan = Plan::link(manifest.clone(), find).await?;
        Ok(v1::Skill {
            effects: plan.effects().as_str().into(),
            confirm: plan.confirm().as_str().into(),
            confirm_conditions: wire::confirm_conditions(&manifest.name, &Confirmations::of(&plan)),
            has_instructions: folder.join(INSTRUCTIONS_FILE).exists(),
            ..wire::skill(manifest)
        })
    }

    async fn read_resource(&self, request: ReadResourceRequest) -> Result<ReadResourceResponse, Problem> {
        let ReadResourceRequest { skill, path, offset, limit, .. } = request;
        let LinkedSkill { pin, plan, .. } = self.folder.resolve(&skill, false, &self.caller, None).await?;
        let blobs = &self.folder.store.blobs;
        ResourcePage::read(blobs, &plan.root, &pin.package, &path, offset, limit)
            .await
            .map(wire::resource_page)
    }

    async fn route(&self, request: v1::RouteRequest) -> Result<v1::RouteResponse, Problem> {
        let deadline = Instant::now() + self.timeout;
        let limit = skillet_router::candidate_limit(request.limit as usize);
        let query = Query {
            text: request.query,
            context: request.context,
            limit,
            deadline: Some(deadline),
            ..Query::default()
        };
        query.check()?;
        let selector = timeout_at(deadline, self.selector.wait()).await.unwrap_or(&self.keyword_selector);
        let mut response = routing::response(selector.route(&query).await?, None, true);
        for candidate in response.candidates.iter_mut().chain(&mut response.other_offered) {
            candidate.skill = self.describe(&candidate.name, "").await.ok();
        }
        Ok(response)
    }

    async fn invoke(&self, request: v1::InvokeRequest) -> Result<Invocation, Problem> {
        invoke(&self.calls, self.caller.clone(), request, None).await.map(explain_confirmation)
    }

    async fn get(&self, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        let record = self.calls.get(&self.caller, &call_id(id), Wait::at_most(wait)).await?;
        Ok(explain_confirmation(invocation::of(record)))
    }

    async fn confirm(&self, id: &str, number: u32, wait: Duration) -> Result<Invocation, Problem> {
        let decision = Decision { number: Some(number), ..Decision::default() };
        let record = self.calls.confirm(&self.caller, &call_id(id), decision, Wait::at_most(wait)).await?;
        Ok(explain_confirmation(invocation::of(record)))
    }

    async fn cancel(&self, id: &str) -> Result<Invocation, Problem> {
        self.calls.cancel(&self.caller, &call_id(id), "").await.map(invocation::of)
    }

    async fn read_output(&self, id: &str, offset: u64) -> Result<v1::ReadOutputResponse, Problem> {
        self.calls.read_output(&self.caller, &call_id(id), offset, PAGE_BYTES).await.map(invocation::page)
    }

    async fn select_output(
        &self,
        id: &str,
        path: &str,
        offset: u64,
    ) -> Result<v1::ReadOutputResponse, Problem> {
        let query = OutputQuery { path, offset, limit: PAGE_BYTES, session_id: None };
        self.calls.select_output(&self.caller, &call_id(id), query).await.map(invocation::selected)
    }

    async fn upload(&self, name: String, content: Bytes) -> Result<v1::File, Problem> {
        let upload = Upload { name: &name, media_type: "", bytes: Some(content.len() as u64) };
        self.calls.upload(&self.caller, upload, stream::iter([Ok(content)]).boxed()).await.map(wire::file)
    }

    async fn download(&self, file_id: &str) -> Result<(v1::File, FileContent), Problem> {
        let (file, content) = self.calls.download(&self.caller, file_id, 0).await?;
        Ok((wire::file(file), content))
    }
}

/// No `skillet confirm` can reach this process, so the model is told what else a confirmation takes.
fn explain_confirmation(mut call: Invocation) -> Invocation {
    if let Some(confirmation) = &mut call.confirmation {
        confirmation.expires_at = None;
        let state = if confirmation.step.is_empty() {
            "Nothing has run yet"
        } else {
            "The call has paused at a step"
        };
        call.summary = format!("{state}. With no router, it needs an MCP client that supports elicitation.");
    }
    call
}
