//! `list` and `show`.

use skillet_proto::v1;

use crate::{
    args::{List, Show},
    client::Client,
    report::Report,
    views,
};

pub async fn list(flags: List) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let domain = flags.domain.unwrap_or_default();
    let (skills, _) = client
        .pages(u32::MAX, async |page_size, page_token| {
            let page = client
                .registry()
                .list_skills(v1::ListSkillsRequest { domain: domain.clone(), page_size, page_token })
                .await?;
            Ok(page.map(|page| (page.skills, page.next_page_token)))
        })
        .await?;
    Ok(views::skills::list(&skills))
}

pub async fn show(flags: Show) -> anyhow::Result<Report> {
    let client = Client::connect(&flags.server).await?;
    let request = v1::DescribeRequest {
        skill: flags.name,
        include_serving: true,
        session_id: flags.session.unwrap_or_default(),
    };
    Ok(views::skills::show(client.ask(async || client.skills().describe(request.clone()).await).await?))
}
