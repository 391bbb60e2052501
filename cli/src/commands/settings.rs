//! `settings`.

use skillet_client::Client;
use skillet_proto::v1;

use super::arguments::json_text;
use crate::{
    args::{SetSetting, SettingCommand, Settings},
    report::Report,
    views,
};

pub async fn settings(client: Client, flags: Settings) -> anyhow::Result<Report> {
    match flags.command.unwrap_or(SettingCommand::List) {
        SettingCommand::List => {
            Ok(views::settings::list(&client.list_all(v1::ListSettingsRequest::default()).await?.settings))
        }
        SettingCommand::History { name } => {
            let request =
                v1::ListSettingChangesRequest { name: name.unwrap_or_default(), ..Default::default() };
            Ok(views::settings::history(&client.list_all(request).await?.changes))
        }
        SettingCommand::Set(flags) => set(&client, flags).await,
    }
}

async fn set(
    client: &Client,
    SetSetting { name, value, reason, change_type }: SetSetting,
) -> anyhow::Result<Report> {
    let value_json = json_text(&value)?;
    // The revision keeps a retry after a lost response from undoing someone else's change.
    let current = client.send(v1::ListSettingsRequest { name: name.clone(), ..Default::default() }).await?;
    let expected_revision = Some(current.settings.first().map_or(0, |setting| setting.revision));
    let request = v1::SetSettingRequest { name, value_json, reason, change_type, expected_revision };
    Ok(views::settings::set(client.send(request).await?))
}
