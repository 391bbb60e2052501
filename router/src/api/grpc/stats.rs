//! Figures on use, as `skillet.v1` messages.

use skillet_proto::v1;
use skillet_store::Mirror;

use super::wire::{duration, timestamp};
use crate::reports::stats::{Stats, Tally};

const MOST_OVERLAPS: usize = 100;

pub(super) fn response(Stats { versions, unused, overlaps }: Stats, registry: &Mirror) -> v1::StatsResponse {
    let versions = versions.into_iter().map(|(skill, counted)| {
        let history = registry.history(&skill.name);
        let role = match &history.canary {
            _ if history.live == skill.version => "live",
            Some(canary) if Some(&canary.version) == skill.version.as_ref() => "canary",
            _ => "",
        };
        v1::VersionStats {
            skill: skill.name.to_string(),
            version: skill.version.map(|version| version.to_string()).unwrap_or_default(),
            role: role.into(),
            calls: Some(tally(counted.calls)),
            steps: counted
                .steps
                .into_iter()
                .map(|(path, calls)| v1::StepStats { path, calls: Some(tally(calls)) })
                .collect(),
        }
    });
    let unused = unused
        .into_iter()
        .map(|(name, at)| v1::UnusedSkill { skill: name.to_string(), published_at: Some(timestamp(at)) });
    let pairs = overlaps.iter().flatten().take(MOST_OVERLAPS).map(|pair| v1::Overlap {
        skill: pair.skills[0].to_string(),
        other: pair.skills[1].to_string(),
        likeness: pair.likeness,
    });
    let note =
        if overlaps.is_none() { "There are too many skills to compare each pair. Name one." } else { "" };
    v1::StatsResponse {
        versions: versions.collect(),
        unused: unused.collect(),
        overlaps: pairs.collect(),
        overlaps_note: note.into(),
    }
}

fn tally(mut tally: Tally) -> v1::Tally {
    let [p50, p95, p99] = [50, 95, 99].map(|percent| tally.percentile(percent).and_then(duration));
    let success_rate = tally.success_rate();
    let mut causes: Vec<_> =
        tally.causes.into_iter().map(|(code, count)| v1::Cause { code, count }).collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.count));
    v1::Tally {
        total: tally.total,
        succeeded: tally.succeeded,
        degraded: tally.degraded,
        failed: tally.failed,
        success_rate,
        p50,
        p95,
        p99,
        causes,
    }
}
