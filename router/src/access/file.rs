//! Parses the file of callers. No error quotes a token, in case one was pasted in place of its hash.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use governor::{Quota, RateLimiter};
use serde::{Deserialize, Deserializer};
use skillet_skill::{Digest, Name, limits, template_text, text::from_yaml};

use super::{Caller, Role, SYSTEM_CALLER, SkillScope};

const FORMAT: u32 = 1;
pub(super) const HASH_PREFIX: &str = "sha256:";

/// Each caller, by the hash of each of its tokens.
pub(super) type CallersByToken = HashMap<Digest, Arc<Caller>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: Option<u32>,
    callers: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    roles: BTreeSet<Role>,
    tokens: Vec<String>,
    #[serde(default, deserialize_with = "empty_if_null")]
    skills: Option<Vec<String>>,
    #[serde(default, deserialize_with = "empty_if_null")]
    domains: Option<Vec<String>>,
    #[serde(default, deserialize_with = "empty_if_null")]
    pools: Option<Vec<Name>>,
    rate_limit: Option<RateLimit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RateLimit {
    per_second: f64,
    burst: Option<NonZeroU32>,
}

/// Reads a key with no value as an empty list, so that removing a list's last item allows nothing and not everything.
fn empty_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    items: D,
) -> Result<Option<Vec<T>>, D::Error> {
    Ok(Some(Option::deserialize(items)?.unwrap_or_default()))
}

pub(super) fn parse(content: &[u8]) -> anyhow::Result<CallersByToken> {
    let text = template_text(content).context("it is not text; save it as UTF-8")?;
    let File { format, callers } = from_yaml(&text)
        .map_err(|why| anyhow!("{why}. `skillet token NAME --add-to FILE` writes such a file"))?;
    ensure!(format.is_none_or(|format| format == FORMAT), "this Skillet reads `format: {FORMAT}`");
    ensure!(!callers.is_empty(), "it names no caller. `skillet token` prints one");
    let mut by_token = CallersByToken::new();
    for (name, entry) in callers {
        let (hashes, caller) = entry.into_caller(&name).with_context(|| format!("the caller `{name}`"))?;
        for hash in hashes {
            if let Some(other) = by_token.insert(hash, caller.clone()).filter(|other| other.name != name) {
                bail!("`{}` and `{name}` have the same token. Give each its own", other.name);
            }
        }
    }
    Ok(by_token)
}

/// Returns the `known` callers whose token hash still appears, outside comments, in a file that cannot be parsed.
/// A mistake elsewhere in the file then neither undoes a revocation nor locks everyone out.
pub(super) fn still_listed(known: &CallersByToken, content: &[u8]) -> CallersByToken {
    let text = template_text(content).unwrap_or_else(|| String::from_utf8_lossy(content).into());
    let words =
        text.lines().flat_map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')));
    let hashes = words.flat_map(|word| word.split(HASH_PREFIX).skip(1)).filter_map(|rest| {
        Digest::try_from(rest.split(|c: char| !c.is_ascii_hexdigit()).next()?.to_owned()).ok()
    });
    hashes.filter_map(|hash| Some((hash, known.get(&hash)?.clone()))).collect()
}

impl Entry {
    fn into_caller(self, name: &str) -> anyhow::Result<(Vec<Digest>, Arc<Caller>)> {
        let Self { roles, tokens, skills, domains, pools, rate_limit } = self;
        ensure!(
            (1..=limits::ID_BYTES).contains(&name.len())
                && !name.contains(char::is_control)
                && name != SYSTEM_CALLER,
            "give it a name of 1 to {} bytes, on one line, other than `{SYSTEM_CALLER}`",
            limits::ID_BYTES
        );
        ensure!(!roles.is_empty(), "it has no role; use agent, publisher, approver or operator");
        let hash = |text: &String| Digest::try_from(text.trim().strip_prefix(HASH_PREFIX)?.to_owned()).ok();
        let hashes = tokens.iter().map(hash).collect::<Option<_>>().with_context(|| {
            format!("write each of its `tokens` as `{HASH_PREFIX}` and the token's hash, as `skillet token` prints it")
        })?;
        let is_a_pattern = |skill: &&String| {
            *skill == "*" || skill.strip_suffix('*').unwrap_or(skill).parse::<Name>().is_ok()
        };
        if let Some(skill) = skills.iter().flatten().find(|skill| !is_a_pattern(skill)) {
            bail!("`{skill}` is not a skill's name, or the start of one and then `*`");
        }
        let scope = match (skills, domains) {
            (None, None) => SkillScope::All,
            (skills, domains) => SkillScope::Only {
                skills: skills.unwrap_or_default(),
                domains: domains.iter().flatten().map(|domain| domain.trim().to_lowercase()).collect(),
            },
        };
        let rate_limiter = rate_limit.map(|rate| rate.quota().map(RateLimiter::direct)).transpose()?;
        let pools = pools.map(BTreeSet::from_iter);
        Ok((
            hashes,
            Caller { name: name.into(), subject: None, is_listed: true, roles, scope, pools, rate_limiter }
                .into(),
        ))
    }
}

impl RateLimit {
    fn quota(&self) -> anyhow::Result<Quota> {
        let period =
            (0.001..=1e6).contains(&self.per_second).then(|| Duration::from_secs_f64(1.0 / self.per_second));
        let quota = period.and_then(Quota::with_period).context("give `per_second` from 0.001 to 1000000")?;
        let burst = self.burst.or(NonZeroU32::new(self.per_second.ceil() as u32));
        Ok(quota.allow_burst(burst.unwrap_or(NonZeroU32::MIN)))
    }
}

/// Makes a caller from the keys of its entry, such as `roles: [agent], skills: [pay]`.
#[cfg(test)]
pub(crate) fn test_caller(name: &str, keys: &str) -> Arc<Caller> {
    from_yaml::<Entry>(&format!("{{tokens: [], {keys}}}")).unwrap().into_caller(name).unwrap().1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(rest: &str) -> String {
        format!(
            "callers:\n  客服:\n    roles: [agent]\n    tokens: [sha256:{}]\n    {rest}\n",
            Digest::of(b"secret")
        )
    }

    fn covers(text: &str) -> [bool; 3] {
        let scope = &parse(text.as_bytes()).unwrap()[&Digest::of(b"secret")].scope;
        [("weather_query", "Weather"), ("text_redact", "text"), ("pay", "money")]
            .map(|(skill, domain)| scope.covers(skill, Some(domain)))
    }

    #[test]
    fn a_list_allows_what_it_names_and_an_empty_one_nothing() {
        assert_eq!(covers(&file("")), [true; 3]);
        let narrow = file("skills: [text_*]\n    domains: [WEATHER]");
        assert_eq!(covers(&narrow), [true, true, false]);
        assert_eq!(covers(&format!("\u{feff}{}", narrow.replace('\n', "\r\n"))), [true, true, false]);
        for empty in ["skills: []", "skills:", "domains: null", "skills: [text]"] {
            assert_eq!(covers(&file(empty)), [false; 3], "{empty}");
        }
    }

    #[test]
    fn a_broken_file_keeps_a_token_only_while_its_hash_is_listed() {
        let known = parse(file("").as_bytes()).unwrap();
        let broken = file("skills: [");
        assert_eq!(still_listed(&known, broken.as_bytes()).len(), 1);
        assert!(still_listed(&known, broken.replace("tokens:", "# tokens:").as_bytes()).is_empty());
    }

    #[test]
    fn a_mistake_is_named_and_no_token_is_quoted() {
        let twice = file("") + &file("").replace("callers:\n  客服", "  other");
        for (text, words) in [
            (file("skill: [pay]"), "line 5"),
            (file("skills: ['*_query']"), "`*_query` is not"),
            (file("rate_limit: {per_second: 0}"), "per_second"),
            (file("").replace("agent", "admin"), "operator"),
            (file("").replace("sha256:", "skl_secret"), "the token's hash"),
            (file("").replace("客服", "skillet"), "other than"),
            (format!("format: 2\n{}", file("")), "format: 1"),
            (twice, "the same token"),
            (String::new(), "skillet token"),
        ] {
            let error = format!("{:#}", parse(text.as_bytes()).err().unwrap());
            assert!(error.contains(words) && !error.contains("skl_secret"), "{error}");
        }
    }
}
