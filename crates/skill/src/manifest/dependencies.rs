//! The key `dependencies`: the grants that a skill asks of its worker, the credentials that it asks of its caller, and
//! the settings that it reads.

use std::collections::BTreeSet;

use strum::{IntoStaticStr, VariantArray};

use crate::{
    Grant, Name, SettingName, limits,
    yaml::{Fields, Invalid, invalid, name, parse_item, variant_of, words},
};

#[derive(Default)]
pub(super) struct Dependencies {
    pub all: BTreeSet<Grant>,
    pub optional: BTreeSet<Grant>,
    pub credentials: BTreeSet<Name>,
    pub subject: Option<SubjectNeed>,
    pub settings: BTreeSet<SettingName>,
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum SubjectNeed {
    Required,
    Optional,
}

pub(super) fn read(fields: &mut Fields) -> Dependencies {
    let read = |section: &mut Fields| {
        let mut required = origins_and_secrets(section);
        required.extend(grants(section, "volumes", "The names of the folders that the skill opens.", volume));
        let database = |word: &str| name().parse(word.into()).map(Grant::Database);
        let about = "The names of the databases that its steps query.";
        required.extend(grants(section, "databases", about, database));
        let server = |word: &str| name().parse(word.into()).map(Grant::Mcp);
        required.extend(grants(section, "mcp", "The names of the MCP servers that its steps call.", server));
        let about = "What the skill uses if a worker grants it, and otherwise runs without.";
        let optional =
            &section.section("optional", about, origins_and_secrets).unwrap_or_default() - &required;
        let about =
            "Whether a call must name its end user. By default it must if a template reads `call.subject`.";
        let subject = section.optional("subject", variant_of(SubjectNeed::VARIANTS).about(about));
        Dependencies {
            all: &required | &optional,
            optional,
            credentials: credentials(section),
            subject,
            settings: settings(section),
        }
    };
    fields.section("dependencies", "What a worker must grant to the skill.", read).unwrap_or_default()
}

fn origins_and_secrets(section: &mut Fields) -> BTreeSet<Grant> {
    let about = "The origins that the skill sends requests to, such as `https://api.example.com`.";
    let origins = grants(section, "http", about, |word| parse_item(word).map(Grant::Http));
    let about = "The names of the secrets that the skill reads, such as `API_KEY`.";
    &origins | &grants(section, "secrets", about, |word| parse_item(word).map(Grant::Secret))
}

fn credentials(section: &mut Fields) -> BTreeSet<Name> {
    let about = "The names of the end user's tokens that each call must pass, such as `user`.";
    let names = words().about(about).and_then(|words| {
        if words.len() > limits::CREDENTIALS {
            return invalid(format!("has more than {}", limits::CREDENTIALS), "Keep fewer.");
        }
        words.into_iter().map(|word| name().parse(word.into())).collect()
    });
    section.optional("credentials", names).unwrap_or_default()
}

fn settings(section: &mut Fields) -> BTreeSet<SettingName> {
    let about = "The operator's settings that the skill's templates read, such as `REFUND_LIMIT`.";
    let names = words().about(about).and_then(|words| {
        if words.len() > limits::LISTED_SETTINGS {
            return invalid(format!("has more than {}", limits::LISTED_SETTINGS), "Keep fewer.");
        }
        words.iter().map(|word| parse_item(word)).collect()
    });
    section.optional("settings", names).unwrap_or_default()
}

fn grants(
    section: &mut Fields,
    key: &'static str,
    about: &str,
    parse: fn(&str) -> Result<Grant, Invalid>,
) -> BTreeSet<Grant> {
    let parser = words().about(about).and_then(move |words| words.iter().map(|word| parse(word)).collect());
    section.optional(key, parser).unwrap_or_default()
}

fn volume(word: &str) -> Result<Grant, Invalid> {
    let name = name().parse(word.into())?;
    if name.as_str() == "tmp" {
        return invalid("`tmp` is every run's own scratch folder", "Remove it, or rename the volume.");
    }
    Ok(Grant::Volume(name))
}
