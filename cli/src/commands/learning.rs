//! `learn`, `learned` and `forget`.

use skillet_proto::v1::{self, learn_example_request::Request};

use crate::{
    args::{Forget, Learn, Learned},
    report::Report,
    views::learned,
};

pub async fn learn(flags: Learn) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = flags.route_id.map(Request::RouteId).or(flags.query.map(Request::Query));
    let request = v1::LearnExampleRequest { skill: flags.name, request };
    Ok(learned::one("Learned", &client.send(request).await?))
}

pub async fn learned(flags: Learned) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = v1::ListLearnedRequest { skill: flags.name.unwrap_or_default(), ..Default::default() };
    Ok(learned::list(&client.list_all(request).await?.examples))
}

pub async fn forget(flags: Forget) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = v1::ForgetExampleRequest { example_id: flags.example_id };
    Ok(learned::one("Forgot", &client.send(request).await?))
}
