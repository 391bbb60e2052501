//! Loads a skill's statistics within the time that a page can wait. A router reads every retained call to compute
//! them, and someone who needs to roll back a busy skill must not have to wait for that.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use skillet_proto::v1::{StatsRequest, VersionStats};
use tokio::time::timeout;

use crate::visitor::Visitor;

const TIMEOUT: Duration = Duration::from_secs(2);
const RECENT_MINUTES: u64 = 5;

#[derive(Debug, PartialEq)]
pub enum SkillStats {
    All(Vec<VersionStats>),
    Recent(Vec<VersionStats>),
    TooMany,
    /// The visitor may not see the statistics, or the router failed to compute them.
    Refused,
}

impl SkillStats {
    pub async fn load(visitor: &Visitor, skill: &str) -> Self {
        Self::within(TIMEOUT, |since| {
            let request = StatsRequest { skill: skill.into(), since: since.map(Into::into) };
            async move { Some(visitor.send(request).await.ok()?.versions) }
        })
        .await
    }

    async fn within<F: Future<Output = Option<Vec<VersionStats>>>>(
        limit: Duration,
        count_since: impl Fn(Option<SystemTime>) -> F,
    ) -> Self {
        if let Ok(all) = timeout(limit, count_since(None)).await {
            return all.map_or(Self::Refused, Self::All);
        }
        let since = SystemTime::now() - Duration::from_mins(RECENT_MINUTES);
        match timeout(limit, count_since(Some(since))).await {
            Ok(recent) => recent.map_or(Self::Refused, Self::Recent),
            Err(_) => Self::TooMany,
        }
    }

    pub fn versions(&self) -> Option<&[VersionStats]> {
        match self {
            Self::All(versions) | Self::Recent(versions) => Some(versions),
            Self::TooMany | Self::Refused => None,
        }
    }

    pub fn caveat(&self, skill: &str) -> Markup {
        let caveat = match self {
            Self::All(_) => return html! {},
            Self::Refused => return html! { p.muted { "The calls could not be counted just now." } },
            Self::Recent(_) => format!("These figures are of the last {RECENT_MINUTES} minutes only."),
            Self::TooMany => "There are too many calls to count here.".into(),
        };
        html! { p.muted { (caveat) " " code { "skillet stats " (skill) } " counts them all, which takes longer." } }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    /// Simulates a router that never finishes counting more than `max_minutes` of calls.
    async fn load_stats(max_minutes: u64, answer: Option<Vec<VersionStats>>) -> SkillStats {
        SkillStats::within(Duration::ZERO, |since| {
            let span = since.unwrap_or(SystemTime::UNIX_EPOCH).elapsed().unwrap();
            let answer = answer.clone();
            async move { if span.as_secs() / 60 > max_minutes { pending().await } else { answer } }
        })
        .await
    }

    #[tokio::test]
    async fn a_count_that_takes_too_long_gives_way_to_a_shorter_one_and_says_so() {
        let versions = vec![VersionStats::default()];
        for (max_minutes, has_figures, caveat) in
            [(u64::MAX, true, None), (10, true, Some("last 5 minutes")), (1, false, Some("too many calls"))]
        {
            let stats = load_stats(max_minutes, Some(versions.clone())).await;
            assert_eq!(stats.versions(), has_figures.then_some(&versions[..]));
            let shown = stats.caveat("hello").into_string();
            assert!(caveat.map_or(shown.is_empty(), |words| shown.contains(words)), "{shown}");
        }
        assert_eq!(load_stats(u64::MAX, None).await, SkillStats::Refused);
    }
}
