//! `learn`, `learned` and `forget`.

use skillet_proto::v1::{self, learn_example_request::Request};

use crate::{
    args::{Forget, Learn, Learned},
    client::Client,
    report::Report,
    views::learned,
};

pub async fn learn(flags: Learn) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request = flags.route_id.map(Request::RouteId).or(flags.query.map(Request::Query));
    let request = v1::LearnExampleRequest { skill: flags.name, request };
    Ok(learned::one(
        "Learned",
        &client.ask(async || client.skills().learn_example(request.clone()).await).await?,
    ))
}

pub async fn learned(flags: Learned) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let mut request =
        v1::ListLearnedRequest { skill: flags.name.unwrap_or_default(), page_token: String::new() };
    let mut examples = Vec::new();
    loop {
        let page = client.ask(async || client.skills().list_learned(request.clone()).await).await?;
        examples.extend(page.examples);
        if page.next_page_token.is_empty() {
            return Ok(learned::list(&examples));
        }
        request.page_token = page.next_page_token;
    }
}

pub async fn forget(flags: Forget) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request = v1::ForgetExampleRequest { example_id: flags.example_id };
    Ok(learned::one(
        "Forgot",
        &client.ask(async || client.skills().forget_example(request.clone()).await).await?,
    ))
}
