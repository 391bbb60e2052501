//! `add`.

use skillet_import::{Source, import, openapi};

use crate::{
    args::{Add, Target},
    report::Report,
    views,
};

pub async fn add(command: Add) -> anyhow::Result<Report> {
    match command {
        Add::Openapi(flags) => {
            let document = openapi::Document::load(&flags.spec).await?;
            write(
                openapi::read(&document, flags.base_url.as_deref(), &(&flags.target).into())?,
                &flags.target,
            )
        }
    }
}

fn write(source: impl Source, target: &Target) -> anyhow::Result<Report> {
    Ok(views::imports::outcome(&import(&source, &target.into())?, &target.out))
}
