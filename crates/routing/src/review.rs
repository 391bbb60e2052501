//! What offering a version would do to routing, found without offering it to anyone.

use std::{collections::HashSet, sync::Arc};

use skillet_encoder::dot;
use skillet_skill::{Manifest, Name};

use crate::{
    Decision, Overlap, Query, Recall, Routing,
    catalogue::{Offered, StandIns},
    eval::Case,
    overlap::{DUPLICATE, Yardstick, in_common},
};

/// Examples are replayed from the nearest skill outwards, until so many in a row were safe.
const SAFE_IN_A_ROW: usize = 100;

#[derive(Default)]
pub struct Review {
    pub duplicates: Vec<Overlap>,
    pub regressions: Vec<RoutingRegression>,
    pub replayed: usize,
    pub keyword_only_reason: Option<String>,
}

/// A request that routing would serve worse because of the newcomer.
pub struct RoutingRegression {
    pub query: String,
    pub is_golden: bool,
    /// Empty if no skill should fit.
    pub expect: Vec<Name>,
    pub decision: Decision,
    pub first: Option<Name>,
}

struct Replay<'a> {
    recall: &'a Recall,
    newcomer: &'a Name,
    before: StandIns,
    after: StandIns,
    review: Review,
}

impl Recall {
    /// `before` is the version that `after` would replace. What was wrong with that one is not held against this.
    /// With `rivals`, only the descriptions and examples of those skills are looked at.
    pub fn review(
        &self,
        before: Option<Arc<Manifest>>,
        after: Arc<Manifest>,
        golden: &[Case],
        rivals: Option<&HashSet<Name>>,
    ) -> Review {
        let (before, after) = (before.map(|skill| self.profile(skill)), self.profile(after));
        if after.manifest.internal
            || !after.manifest.routable
            || before.as_ref().is_some_and(|before| before.routes_like(&after))
        {
            return Review::default();
        }
        let meaning = self.meaning.as_ref().ok().and_then(|meaning| Some((meaning, meaning.space().ok()?)));
        let stand_in = |profile| {
            let plain = self.catalogue.read().stand_in(Arc::new(profile));
            let embedded =
                meaning.as_ref().and_then(|(meaning, space)| plain.clone().embedded(meaning, space).ok());
            embedded.unwrap_or(Offered { vectors: None, ..plain })
        };
        let (before, after) = (before.map(stand_in), stand_in(after));
        let newcomer = &after.profile.manifest.name;
        let mut others = self.open_skills();
        others.retain(|other| other.profile.manifest.name != *newcomer);
        others.retain(|other| rivals.is_none_or(|rivals| rivals.contains(&other.profile.manifest.name)));

        let yardstick = |skill| Yardstick::new(skill, meaning.as_ref().map(|(_, space)| &**space));
        let (old, new) =
            (before.as_ref().filter(|before| before.is_open()).map(yardstick), yardstick(&after));
        let was_a_twin = |other| old.as_ref().is_some_and(|old| old.is_a_copy_of(other));
        let duplicates = others.iter().filter(|other| new.is_a_copy_of(other) && !was_a_twin(other));
        let duplicates = duplicates.filter_map(|other| new.overlap(other, DUPLICATE));
        let mut replay = Replay {
            recall: self,
            newcomer,
            review: Review { duplicates: duplicates.collect(), ..Review::default() },
            before: [(newcomer.clone(), before.clone())].into(),
            after: [(newcomer.clone(), Some(after.clone()))].into(),
        };
        for case in golden {
            replay.is_stolen(&case.query, &case.expect, true);
        }
        let mut nearest: Vec<_> =
            others.iter().map(|other| (pull(&after, other), &other.profile.manifest)).collect();
        nearest.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut safe = 0;
        for (_, owner) in nearest {
            for example in &owner.examples {
                let query = Query { text: example.input.clone(), ..Query::default() };
                safe = if replay.is_stolen(&query, std::slice::from_ref(&owner.name), false) {
                    0
                } else {
                    safe + 1
                };
            }
            if safe >= SAFE_IN_A_ROW {
                break;
            }
        }
        replay.review
    }
}

impl Replay<'_> {
    fn is_stolen(&mut self, query: &Query, expect: &[Name], is_golden: bool) -> bool {
        let query = Query { limit: 2, ..query.clone() };
        let route = |stand_ins| self.recall.route_with(&query, stand_ins).ok().map(|routed| routed.routing);
        let Some(after) = route(&self.after) else { return false };
        self.review.replayed += 1;
        self.review.keyword_only_reason =
            self.review.keyword_only_reason.take().or(after.keyword_only_reason.clone());
        let contenders = match after.decision {
            Decision::Match | Decision::NoMatch => 1,
            Decision::Ambiguous | Decision::Several => after.candidates.len(),
        };
        let contends =
            after.candidates.iter().take(contenders).any(|candidate| candidate.name == *self.newcomer);
        let stolen = (contends || expect.contains(self.newcomer))
            && route(&self.before).is_some_and(|before| {
                // The order of skills that all fail to fit takes nothing from anyone.
                (before.decision, after.decision) != (Decision::NoMatch, Decision::NoMatch)
                    && service(&after, expect) < service(&before, expect)
            });
        self.review.regressions.extend(stolen.then(|| RoutingRegression {
            query: query.text,
            is_golden,
            expect: expect.to_vec(),
            decision: after.decision,
            first: after.candidates.first().map(|first| first.name.clone()),
        }));
        stolen
    }
}

/// 2 if the decision is right, 1 if at least the right skills come first, and otherwise 0.
fn service(routing: &Routing, expect: &[Name]) -> u8 {
    let leaders = &routing.candidates[..expect.len().min(routing.candidates.len())];
    let lead = expect.iter().all(|name| leaders.iter().any(|leader| leader.name == *name));
    match (expect.len(), routing.decision) {
        (0, Decision::NoMatch) => 2,
        (0, _) => 0,
        (1, Decision::Match) | (2.., Decision::Several) if lead => 2,
        _ => lead.into(),
    }
}

/// How near the newcomer is to the nearest text of `other`, by words and meaning together.
fn pull(newcomer: &Offered, other: &Offered) -> f32 {
    let texts = other.profile.offers.iter();
    let words = texts
        .map(|text| in_common(&text.keys, &newcomer.profile.terms) as f32 / text.keys.len().max(1) as f32);
    let vectors = newcomer.vectors.iter().zip(&other.vectors);
    let meaning =
        vectors.flat_map(|(ours, theirs)| theirs.offers().map(|(_, vector)| dot(vector, &ours.centroid)));
    words.fold(0.0, f32::max) + meaning.fold(0.0, f32::max)
}
