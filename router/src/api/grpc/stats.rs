//! Converts statistics to `skillet.v1` messages.

use std::cmp::Reverse;

use skillet_proto::v1;

use crate::api::messages::wire::{duration, text, timestamp};
use crate::reports::{Stats, Tally};

pub(super) fn response(Stats { versions, unused, overlaps }: Stats) -> v1::StatsResponse {
    let step = |(path, calls)| v1::StepStats { path, calls: Some(tally(calls)) };
    let versions = versions.into_iter().map(|(skill, stats)| v1::VersionStats {
        skill: skill.name.to_string(),
        version: text(skill.version),
        role: text(stats.role),
        calls: Some(tally(stats.calls)),
        steps: stats.steps.into_iter().map(step).collect(),
    });
    let unused = unused
        .into_iter()
        .map(|(name, at)| v1::UnusedSkill { skill: name.to_string(), published_at: Some(timestamp(at)) });
    let pairs = overlaps.iter().flatten().map(|pair| v1::Overlap {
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
    let Tally { total, succeeded, degraded, failed, causes, .. } = tally;
    let mut causes: Vec<_> = causes.into_iter().map(|(code, count)| v1::Cause { code, count }).collect();
    causes.sort_by_key(|cause| Reverse(cause.count));
    v1::Tally { total, succeeded, degraded, failed, success_rate, p50, p95, p99, causes }
}
