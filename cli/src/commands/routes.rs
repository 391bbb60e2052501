//! `route`, `explain`, `learn`, `learned` and `forget`, against a router.

use skillet_client::Client;
use skillet_proto::v1::{self, learn_example_request::Request};

use crate::{args, report::Report, views};

pub async fn route(flags: args::Route) -> anyhow::Result<Report> {
    let client = flags.source.server.connect().await?;
    let request = v1::RouteRequest {
        query: flags.query,
        limit: flags.limit,
        include_skills: false,
        session_id: flags.session.unwrap_or_default(),
        context: flags.scope.context(),
        domains: flags.scope.domains,
        explain: flags.explain,
        expect: flags.expect.unwrap_or_default(),
        extract_arguments: flags.extract,
        tools: None,
        subject: flags.subject.subject,
    };
    Ok(views::routing::report(&client.send(request).await?))
}

pub async fn explain(client: Client, flags: args::Explain) -> anyhow::Result<Report> {
    let request = v1::GetRouteRequest {
        route_id: flags.route_id,
        explain: true,
        expect: flags.expect.unwrap_or_default(),
        subject: flags.subject.subject,
    };
    Ok(views::routing::stored(client.send(request).await?))
}

pub async fn learn(client: Client, flags: args::Learn) -> anyhow::Result<Report> {
    let request = flags.route_id.map(Request::RouteId).or(flags.query.map(Request::Query));
    let request = v1::LearnExampleRequest { skill: flags.name, request, subject: flags.subject.subject };
    Ok(views::routing::example("Learned", &client.send(request).await?))
}

pub async fn learned(client: Client, flags: args::Learned) -> anyhow::Result<Report> {
    let request = v1::ListLearnedRequest {
        skill: flags.name.unwrap_or_default(),
        subject: flags.subject.subject,
        ..Default::default()
    };
    Ok(views::routing::examples(&client.list_all(request).await?.examples))
}

pub async fn forget(client: Client, flags: args::Forget) -> anyhow::Result<Report> {
    let request = v1::ForgetExampleRequest { example_id: flags.example_id, subject: flags.subject.subject };
    Ok(views::routing::example("Forgot", &client.send(request).await?))
}
