//! A gRPC client for tests, and builders for its requests.

use std::{sync::LazyLock, time::Duration};

use skillet_client::Client;
use tokio::runtime::Runtime;
use tonic::{Status, transport::Channel};
use tonic_types::StatusExt;

use super::{
    Output, State, TIMEOUT, Value, guests, skillet, until,
    v1::{self, registry_client::RegistryClient, skills_client::SkillsClient},
};

/// A client of one router.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub channel: Channel,
    pub token: String,
}

/// A request that waits for its result.
pub fn call(skill: &str, request_id: &str, arguments: impl ToString) -> v1::InvokeRequest {
    v1::InvokeRequest {
        target: Some(v1::invoke_request::Target::Skill(skill.into())),
        arguments_json: arguments.to_string(),
        request_id: request_id.into(),
        wait: TIMEOUT.try_into().ok(),
        ..Default::default()
    }
}

pub fn by_query(query: &str, request_id: &str, arguments: Value) -> v1::InvokeRequest {
    v1::InvokeRequest {
        target: Some(v1::invoke_request::Target::Query(query.into())),
        ..call("", request_id, arguments)
    }
}

pub fn ungated() -> v1::PublishOptions {
    v1::PublishOptions { overrides: vec!["all".into()], reason: "a test".into(), ..Default::default() }
}

/// The problem code in a gRPC error.
pub fn code(status: &Status) -> String {
    status.get_details_error_info().map(|info| info.reason).unwrap_or_default()
}

pub trait InvocationExt {
    fn output(&self) -> Value;
    fn problem(&self) -> &v1::Problem;
}

impl InvocationExt for v1::Invocation {
    #[track_caller]
    fn output(&self) -> Value {
        assert_eq!(self.state(), State::Succeeded, "{self:?}");
        serde_json::from_str(&self.output_json).unwrap()
    }

    #[track_caller]
    fn problem(&self) -> &v1::Problem {
        self.problem.as_ref().unwrap_or_else(|| panic!("no problem in {self:?}"))
    }
}

impl Api {
    pub async fn connect(url: &str) -> Self {
        // Connections get a runtime of their own, because a test can block its thread for a long time, and a
        // router drops a client that does not answer pings.
        static CONNECTIONS: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
        let endpoint = Channel::from_shared(url.to_owned()).unwrap();
        let channel = CONNECTIONS.spawn(async move { endpoint.connect().await }).await.unwrap().unwrap();
        Self { url: url.into(), token: String::new(), channel }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    pub fn connection(&self) -> Client {
        Client::over(&self.url, self.channel.clone()).with_token(&self.token)
    }

    pub fn skills(&self) -> SkillsClient<Client> {
        SkillsClient::new(self.connection())
    }

    pub fn cli(&self, arguments: &[&str]) -> Output {
        Output::of(skillet(arguments).env("SKILLET_SERVER", &self.url).env("SKILLET_TOKEN", &self.token))
    }

    pub fn registry(&self) -> RegistryClient<Client> {
        RegistryClient::new(self.connection())
    }

    /// Publishes straight to live and skips the gates, which have tests of their own.
    pub fn force_publish(&self, folder: &str) -> Output {
        self.cli(&["publish", "--json", folder, "--promote", "--override", "all", "--reason", "a test"])
    }

    pub fn publish_dir(&self, skill_dir: &guests::SkillDir) {
        self.force_publish(skill_dir.root()).json(0);
    }

    pub async fn try_publish(&self, manifest: &str, component: &[u8]) -> Result<v1::PublishResponse, Status> {
        self.publish_as(manifest, component, v1::PublishOptions { promote: true, ..ungated() }).await
    }

    pub async fn publish_as(
        &self,
        manifest: &str,
        component: &[u8],
        options: v1::PublishOptions,
    ) -> Result<v1::PublishResponse, Status> {
        let files = [("skill.yaml", manifest.as_bytes()), ("skill.wasm", component)];
        let pieces = files.iter().flat_map(|(path, content)| {
            content.chunks(1 << 20).map(|data| v1::PublishRequest {
                path: path.to_string(),
                data: data.to_vec().into(),
                options: Some(options.clone()),
            })
        });
        let pieces = futures::stream::iter(pieces.collect::<Vec<_>>());
        Ok(self.registry().publish(pieces).await?.into_inner())
    }

    /// Publishes the probe guest under `name`, with `extra` lines in its manifest.
    pub async fn publish_probe(&self, name: &str, extra: &str) {
        let manifest = guests::manifest(name, "1.0.0", extra);
        until("a skill is published", async || {
            unless_unavailable(self.try_publish(&manifest, guests::probe()).await)
        })
        .await;
    }

    pub async fn try_invoke(&self, request: v1::InvokeRequest) -> Result<v1::Invocation, Status> {
        Ok(self.skills().invoke(request).await?.into_inner())
    }

    /// Sends the same request again after an outage, as a caller should.
    pub async fn invoke(&self, request: v1::InvokeRequest) -> v1::Invocation {
        until("a call is answered", async || unless_unavailable(self.try_invoke(request.clone()).await)).await
    }

    /// Returns once the call is accepted.
    pub async fn submit(&self, request: v1::InvokeRequest) -> v1::Invocation {
        let accepted = self.invoke(v1::InvokeRequest { wait: Some(Default::default()), ..request }).await;
        assert_ne!(accepted.state(), State::Rejected, "{accepted:?}");
        accepted
    }

    pub async fn get(&self, request_id: &str, wait: Duration) -> Result<v1::Invocation, Status> {
        let id = Some(v1::get_invocation_request::Id::RequestId(request_id.into()));
        Ok(self
            .skills()
            .get_invocation(v1::GetInvocationRequest { id, wait: wait.try_into().ok(), ..Default::default() })
            .await?
            .into_inner())
    }

    /// Waits for a call's result. It only reads, so the call gets no help from its caller.
    pub async fn result(&self, request_id: &str) -> v1::Invocation {
        until("a call ends", async || {
            unless_unavailable(self.get(request_id, TIMEOUT).await).filter(|call| call.finished_at.is_some())
        })
        .await
    }

    pub async fn wait_until_running(&self, request_id: &str) {
        self.wait_until(request_id, State::Running).await;
    }

    /// Waits until the call is in this state, and returns the call.
    pub async fn wait_until(&self, request_id: &str, state: State) -> v1::Invocation {
        until(&format!("{request_id} is {state:?}"), async || {
            let call = unless_unavailable(self.get(request_id, Duration::ZERO).await)?;
            assert!(call.state() == state || call.finished_at.is_none(), "{call:?}");
            (call.state() == state).then_some(call)
        })
        .await
    }

    pub async fn cancel(&self, request_id: &str) -> v1::Invocation {
        let id = Some(v1::cancel_request::Id::RequestId(request_id.into()));
        self.skills().cancel(v1::CancelRequest { id, ..Default::default() }).await.unwrap().into_inner()
    }

    pub async fn route(&self, query: &str) -> v1::RouteResponse {
        self.skills()
            .route(v1::RouteRequest { query: query.into(), include_skills: true, ..Default::default() })
            .await
            .unwrap()
            .into_inner()
    }
}

/// Returns `None` during an outage. Any other error fails the test.
fn unless_unavailable<T>(answer: Result<T, Status>) -> Option<T> {
    answer.inspect_err(|status| assert_eq!(code(status), "UNAVAILABLE", "{status:?}")).ok()
}
