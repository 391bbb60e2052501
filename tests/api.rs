//! The gRPC API itself: reflection, health, waiting and paging.

use std::time::Duration;

use futures::StreamExt;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use crate::support::*;

#[tokio::test]
async fn reflection_lists_the_services_and_health_follows_nats() {
    let mut stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let list = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let mut answers = ServerReflectionClient::new(api.channel.clone())
        .server_reflection_info(futures::stream::iter([list]))
        .await
        .unwrap();
    let listed = format!("{:?}", answers.get_mut().next().await);
    assert!(
        ["skillet.v1.Skills", "skillet.v1.Registry", "grpc.health.v1.Health"]
            .iter()
            .all(|name| listed.contains(name)),
        "{listed}"
    );

    let becomes = async |wanted: ServingStatus| {
        let check = async || {
            HealthClient::new(api.channel.clone())
                .check(HealthCheckRequest { service: "skillet.v1.Skills".into() })
                .await
        };
        until("health changes", async || (check().await.unwrap().get_ref().status() == wanted).then_some(()))
            .await;
    };
    becomes(ServingStatus::Serving).await;
    stack.nats[0].kill();
    becomes(ServingStatus::NotServing).await;
    stack.restart_nats(0).await;
    becomes(ServingStatus::Serving).await;
}

#[tokio::test]
async fn a_wait_that_runs_out_returns_the_calls_current_state() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "").await;
    let brief = v1::InvokeRequest {
        wait: Duration::from_millis(100).try_into().ok(),
        ..call("probe", "brief", "{}")
    };
    assert_eq!(api.invoke(brief).await.state(), State::Queued);

    let mut hurried = tonic::Request::new(call("probe", "hurried", "{}"));
    hurried.set_timeout(Duration::from_secs(4));
    assert_eq!(api.skills().invoke(hurried).await.unwrap().get_ref().state(), State::Queued);
    let untargeted = api.invoke(v1::InvokeRequest::default()).await;
    assert_eq!(
        (untargeted.state(), untargeted.problem().code.as_str()),
        (State::Rejected, "REQUEST_INVALID")
    );
}

#[tokio::test]
async fn a_large_output_comes_back_shortened_and_whole_in_pages() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("probe", "result_summarizer: '{{ output.rows | length }} rows'").await;
    let page = async |id: &str, offset, limit| {
        let id = Some(v1::read_output_request::Id::RequestId(id.into()));
        api.skills()
            .read_output(v1::ReadOutputRequest { id, offset, limit, ..Default::default() })
            .await
            .map(tonic::Response::into_inner)
    };

    for (id, rows, limit) in [("large", 150_000, 100_003), ("small", 3, 1)] {
        let answer = api.invoke(call("probe", id, json!({"action": "rows", "amount": rows}))).await;
        let whole = json!({"rows": vec!["行数据"; rows]}).to_string();
        assert_eq!(answer.summary, format!("{rows} rows"));
        let cut = v1::Cut { path: "rows".into(), shown: 500, total: rows as u64 };
        assert_eq!(
            answer.shortened,
            (id == "large").then(|| v1::Shortened { total_bytes: whole.len() as u64, cuts: vec![cut] })
        );

        let (mut joined, mut next) = (String::new(), Some(0));
        while let Some(offset) = next {
            let page = page(id, offset, limit).await.unwrap();
            (joined, next) = (joined + &page.text, page.next_offset);
        }
        assert!(joined == whole);
        for offset in [11, u64::MAX] {
            assert_eq!(code(&page(id, offset, 0).await.unwrap_err()), "REQUEST_INVALID");
        }
    }
    assert_eq!(
        api.cli(&["get", "large", "--full", "--json"]).json(0)["output"]["rows"].as_array().unwrap().len(),
        150_000
    );
    api.invoke(call("probe", "failed", json!({"action": "panic"}))).await;
    assert_eq!(code(&page("failed", 0, 0).await.unwrap_err()), "NO_OUTPUT");
}

#[tokio::test]
async fn the_largest_arguments_and_answer_fit_in_one_record() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;
    let padded = |bytes: usize| {
        let head = r#"{"action":"rows","amount":21800,"pad":""#;
        format!("{head}{}\"}}", "x".repeat(bytes - head.len() - 2))
    };
    let answer = api.invoke(call("probe", "most", padded(512 << 10))).await;
    assert!(answer.shortened.is_none() && answer.output_json.len() > 255 << 10, "{:?}", answer.problem);
    assert_eq!(
        api.invoke(call("probe", "more", padded((512 << 10) + 1))).await.problem().code,
        "REQUEST_TOO_LARGE"
    );
    let spaced_out = call(&format!("probe{}", " ".repeat(1_040_000)), "name", "{}");
    assert_eq!(api.invoke(spaced_out).await.problem().code, "REQUEST_TOO_LARGE");
    let query = v1::RouteRequest { query: "x".repeat((16 << 10) + 1), ..Default::default() };
    assert_eq!(code(&api.skills().route(query).await.unwrap_err()), "REQUEST_TOO_LARGE");
}

#[tokio::test]
async fn skills_are_listed_in_pages() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    for (name, domain) in [("c", "odd"), ("a", "odd"), ("b", "even"), ("e", "odd")] {
        api.publish_probe(name, &format!("domain: {domain}")).await;
    }
    let page = async |page_token: String| {
        let request = v1::ListSkillsRequest { domain: "odd".into(), page_size: 2, page_token };
        let page = v1::registry_client::RegistryClient::new(api.channel.clone())
            .list_skills(request)
            .await
            .unwrap()
            .into_inner();
        (page.skills.into_iter().map(|skill| skill.name).collect::<String>(), page.next_page_token)
    };
    let (names, token) = page(String::new()).await;
    assert_eq!((names.as_str(), page(token).await), ("ac", ("e".into(), String::new())));
}
