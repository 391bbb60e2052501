//! The `Settings` service.

use skillet_proto::v1::{self, settings_server::Settings};
use skillet_skill::{Problem, SettingName, SettingValue, text::clip};
use skillet_store::SettingChange;
use tonic::Request;

use super::{
    guard::open,
    status::{Reply, from_problem, reply},
};
use crate::api::messages::wire::{self, given};
use crate::{
    Router,
    paging::PageRequest,
    problems::invalid,
    settings::{SetRequest, SettingsService, warn_if_unread},
};

#[tonic::async_trait]
impl Settings for Router {
    async fn list_settings(
        &self,
        request: Request<v1::ListSettingsRequest>,
    ) -> Reply<v1::ListSettingsResponse> {
        let (_, v1::ListSettingsRequest { page_token, name }) = open(request)?;
        let only = given(name).map(setting_name).transpose().map_err(from_problem)?;
        let page = SettingsService(&self.store).list(only, &page_token).await;
        reply(page.map(|page| v1::ListSettingsResponse {
            settings: page.items.into_iter().map(change).collect(),
            next_page_token: page.next_token,
        }))
    }

    async fn set_setting(&self, request: Request<v1::SetSettingRequest>) -> Reply<v1::SetSettingResponse> {
        let (caller, request) = open(request)?;
        let request = set_request(request).map_err(from_problem)?;
        let outcome = SettingsService(&self.store).set(&caller.name, request).await.map_err(from_problem)?;
        if outcome.has_changed {
            tracing::info!(setting = %outcome.latest.name, by = caller.name, "a setting was changed");
        }
        // The change is stored, so an outage now only costs the warning.
        let listed = self.registry.catalogue.listed_settings().await.ok();
        reply(Ok(v1::SetSettingResponse {
            warning: wire::text(listed.and_then(|listed| warn_if_unread(&outcome.latest.name, &listed))),
            setting: Some(change(outcome.latest)),
            changed: outcome.has_changed,
        }))
    }

    async fn list_setting_changes(
        &self,
        request: Request<v1::ListSettingChangesRequest>,
    ) -> Reply<v1::ListSettingChangesResponse> {
        let (_, v1::ListSettingChangesRequest { name, page_token }) = open(request)?;
        let only = given(name).map(setting_name).transpose().map_err(from_problem)?;
        let page = PageRequest { size: 0, token: page_token };
        let page = SettingsService(&self.store).history(only.as_ref(), &page).await;
        reply(page.map(|page| v1::ListSettingChangesResponse {
            changes: page.items.into_iter().map(change).collect(),
            next_page_token: page.next_token,
        }))
    }
}

fn set_request(request: v1::SetSettingRequest) -> Result<SetRequest, Problem> {
    let v1::SetSettingRequest { name, value_json, reason, change_type, expected_revision } = request;
    let unusable = |why| invalid(format!("The value {why}."), "Correct it. Nothing was changed.");
    let value = SettingValue::parse(&value_json).map_err(unusable)?;
    Ok(SetRequest {
        name: setting_name(name)?,
        value,
        reason,
        may_change_type: change_type,
        expected_revision,
    })
}

fn setting_name(text: String) -> Result<SettingName, Problem> {
    let refusal = |rule| {
        invalid(format!("`{}` cannot name a setting.", clip(&text, 80)), format!("For a name, {rule}."))
    };
    text.parse::<SettingName>().map_err(refusal)
}

fn change(change: SettingChange) -> v1::SettingChange {
    v1::SettingChange {
        name: change.name.to_string(),
        revision: change.revision,
        old_value_json: wire::text(change.old.as_ref().map(SettingValue::as_str)),
        value_json: change.new.as_str().into(),
        by: change.by,
        at: Some(wire::timestamp(change.at)),
        reason: change.reason,
    }
}
