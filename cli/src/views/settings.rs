//! Settings and their changes.

use serde_json::{Value, json};
use skillet_proto::v1::{SetSettingResponse, SettingChange};

use super::format::{array, cells, clock, embedded, listing, optional, time};
use crate::report::Report;

pub fn list(settings: &[SettingChange]) -> Report {
    let rows = settings.iter().map(|it| cells([&it.name, &it.value_json, &clock(it.at), &it.by, &it.reason]));
    let text = listing(["NAME", "VALUE", "SET", "BY", "REASON"], rows);
    let text =
        text.unwrap_or("No settings. Add one with `skillet settings set NAME JSON --reason TEXT`.".into());
    Report::done(json!({"settings": array(settings, change)}), text)
}

pub fn history(changes: &[SettingChange]) -> Report {
    let rows = changes.iter().map(|it| {
        let old = optional(&it.old_value_json).unwrap_or("-");
        cells([&clock(it.at), &it.name, &old, &it.value_json, &it.by, &it.reason])
    });
    let text = listing(["TIME", "NAME", "FROM", "TO", "BY", "REASON"], rows).unwrap_or("No changes.".into());
    Report::done(json!({"changes": array(changes, change)}), text)
}

pub fn set(SetSettingResponse { setting, changed, warning }: SetSettingResponse) -> Report {
    let setting = setting.unwrap_or_default();
    let SettingChange { name, value_json, old_value_json, .. } = &setting;
    let text = match optional(old_value_json) {
        _ if !changed => format!("unchanged  {name} = {value_json}"),
        Some(old) => format!("set  {name} = {value_json}  (was {old})"),
        None => format!("set  {name} = {value_json}"),
    };
    let mut json = change(&setting);
    json["changed"] = changed.into();
    json["warning"] = optional(&warning).into();
    Report::done(json, text).with_stderr(warning)
}

fn change(change: &SettingChange) -> Value {
    json!({
        "name": change.name,
        "value": embedded(&change.value_json),
        "old_value": embedded(&change.old_value_json),
        "revision": change.revision,
        "by": change.by,
        "at": time(change.at),
        "reason": change.reason,
    })
}
