//! `list` and `show`.

use skillet_proto::v1;

use crate::{
    args::{List, Show},
    report::Report,
    views,
};

pub async fn list(flags: List) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = v1::ListSkillsRequest { domain: flags.domain.unwrap_or_default(), ..Default::default() };
    Ok(views::skills::list(&client.list_all(request).await?.skills))
}

pub async fn show(flags: Show) -> anyhow::Result<Report> {
    let client = flags.server.connect().await?;
    let request = v1::DescribeRequest {
        skill: flags.name,
        include_serving: true,
        session_id: flags.session.unwrap_or_default(),
    };
    Ok(views::skills::show(client.send(request).await?))
}
