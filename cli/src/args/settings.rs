//! The flags of `settings`, and `--setting` for the commands that have a store of their own.

use clap::{Args, Subcommand};
use skillet_skill::{SettingName, SettingValue};

#[derive(Args)]
pub struct Settings {
    #[command(subcommand)]
    pub command: Option<SettingCommand>,
}

#[derive(Subcommand)]
pub enum SettingCommand {
    /// List each setting's value, and who set it. This is the default
    List,
    /// Change a setting, for every call that is accepted from now on
    Set(SetSetting),
    /// Show who changed what, when and why, oldest first
    History {
        /// Only this setting
        name: Option<String>,
    },
}

#[derive(Args)]
pub struct SetSetting {
    /// The name that skills list under `dependencies.settings`
    pub name: String,
    /// The value, such as 50 or '"EUR"'; or @FILE or - to read it from a file or stdin
    #[arg(value_name = "JSON", allow_negative_numbers = true)]
    pub value: String,
    /// Why. It is recorded
    #[arg(long, value_name = "TEXT")]
    pub reason: String,
    /// Allow a value of another type than the current one, such as text in place of a number
    #[arg(long)]
    pub change_type: bool,
}

#[derive(Args)]
pub struct SettingFlags {
    /// With no server, and for `dev`: give a setting this value. Can be repeated
    #[arg(long, value_name = "NAME=JSON", value_parser = name_and_value, help_heading = None)]
    pub setting: Vec<(SettingName, SettingValue)>,
}

fn name_and_value(text: &str) -> Result<(SettingName, SettingValue), String> {
    let (name, value) = text.split_once('=').ok_or("write a name, `=` and JSON, such as REFUND_LIMIT=50")?;
    let name = name.parse().map_err(|rule| format!("for the name, {rule}"))?;
    Ok((name, SettingValue::parse(value).map_err(|why| format!("the value {why}"))?))
}
