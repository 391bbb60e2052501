//! A skill's figures, in the time that a page can wait. To count them a router reads every retained call,
//! and whoever wants to roll back a busy skill must not wait for that.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use skillet_proto::v1::{StatsRequest, VersionStats};
use tokio::time::timeout;

use crate::visitor::Visitor;

const TIMEOUT: Duration = Duration::from_secs(2);
const RECENT_MINUTES: u64 = 5;

#[derive(Debug, PartialEq)]
pub enum Counted {
    All(Vec<VersionStats>),
    Recent(Vec<VersionStats>),
    TooMany,
    /// The visitor may not see them, or the router could not count.
    Refused,
}

impl Counted {
    pub async fn of(visitor: &Visitor, skill: &str) -> Self {
        Self::within(TIMEOUT, |since| {
            let mut registry = visitor.registry();
            let request = StatsRequest { skill: skill.into(), since: since.map(Into::into) };
            async move { Some(registry.stats(request).await.ok()?.into_inner().versions) }
        })
        .await
    }

    async fn within<Answer: Future<Output = Option<Vec<VersionStats>>>>(
        patience: Duration,
        count_since: impl Fn(Option<SystemTime>) -> Answer,
    ) -> Self {
        if let Ok(all) = timeout(patience, count_since(None)).await {
            return all.map_or(Self::Refused, Self::All);
        }
        let since = SystemTime::now() - Duration::from_mins(RECENT_MINUTES);
        match timeout(patience, count_since(Some(since))).await {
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
        let lack = match self {
            Self::All(_) => return html! {},
            Self::Refused => return html! { p.muted { "The calls could not be counted just now." } },
            Self::Recent(_) => format!("These figures are of the last {RECENT_MINUTES} minutes only."),
            Self::TooMany => "There are too many calls to count here.".into(),
        };
        html! { p.muted { (lack) " " code { "skillet stats " (skill) } " counts them all, which takes longer." } }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    /// From a router that never finishes a count of more than so many minutes.
    async fn counted(most_minutes: u64, answer: Option<Vec<VersionStats>>) -> Counted {
        Counted::within(Duration::ZERO, |since| {
            let span = since.unwrap_or(SystemTime::UNIX_EPOCH).elapsed().unwrap();
            let answer = answer.clone();
            async move { if span.as_secs() / 60 > most_minutes { pending().await } else { answer } }
        })
        .await
    }

    #[tokio::test]
    async fn a_count_that_takes_too_long_gives_way_to_a_shorter_one_and_says_so() {
        let versions = vec![VersionStats::default()];
        for (most_minutes, has_figures, caveat) in
            [(u64::MAX, true, None), (10, true, Some("last 5 minutes")), (1, false, Some("too many calls"))]
        {
            let counted = counted(most_minutes, Some(versions.clone())).await;
            assert_eq!(counted.versions(), has_figures.then_some(&versions[..]));
            let shown = counted.caveat("hello").into_string();
            assert!(caveat.map_or(shown.is_empty(), |words| shown.contains(words)), "{shown}");
        }
        assert_eq!(counted(u64::MAX, None).await, Counted::Refused);
    }
}
