//! Routes a query against the index: by its own words first, and then with its context if those leave doubt.

use itertools::Itertools;
use skillet_skill::Problem;

use crate::{
    Decision, Query, RouteResult, SkillIndex,
    catalogue::{IndexedSkill, Overrides},
    guard::request::RequestedActions,
    parse::{ParsedQuery, QueryParser},
    rank::{Background, Input, Ranking, decide, decide_with_payload},
    semantic::Embeddings,
    surroundings::{Link, Surroundings},
    words::terms::key_set,
};

/// Without a model's vocabulary to check, a shorter word is too likely to be a real word and not a typo.
const MIN_TYPO_LENGTH: usize = 6;
/// The request's own best skills stay on offer, in case it has changed the topic.
const OFFERED_WITHOUT_CONTEXT: usize = 4;

impl SkillIndex {
    pub(crate) fn canaries_of(&self, query: &Query) -> Overrides {
        let catalogue = self.catalogue.read();
        let canaries = query.canaries.iter().filter_map(|name| catalogue.canaries.get_key_value(name));
        canaries.map(|(name, canary)| (name.clone(), Some(canary.clone()))).collect()
    }

    pub(crate) fn route_with(&self, query: &Query, overrides: &Overrides) -> Result<RouteResult, Problem> {
        self.route(query, &RequestedActions::of(&query.text), overrides)
    }

    /// `actions` are those of the query's text.
    pub(crate) fn route(
        &self,
        query: &Query,
        actions: &RequestedActions,
        overrides: &Overrides,
    ) -> Result<RouteResult, Problem> {
        let is_word = |word: &str| {
            let uses_it = |skill: &IndexedSkill| key_set([word]).iter().all(|key| skill.profile.shows(*key));
            let known = self.semantic.as_ref().ok().and_then(|semantic| semantic.embedder.knows(word));
            known.unwrap_or(word.len() < MIN_TYPO_LENGTH) || overrides.values().flatten().any(uses_it)
        };
        let catalogue = self.catalogue.read();
        let domains = &catalogue.domains_named(query, overrides)?;
        // A domain that only a canary has is in no index.
        let is_indexed = |domain: &String| catalogue.domains.contains_key(domain);
        let has_skills =
            !catalogue.skills.is_empty() && (domains.is_empty() || domains.iter().any(is_indexed));
        let expect_hits = has_skills && catalogue.unembedded.is_empty();
        let parser =
            QueryParser { vocabulary: &catalogue.vocabulary, synonyms: &self.synonyms, is_word: &is_word };
        let ParsedQuery { parts, ref prohibitions, rewrites } = parser.parse(&query.text);
        let instruction = parser.parse_instruction(&query.text);
        drop(catalogue);

        let rank = |embeddings: &Embeddings, background: Background, also_offer: &[_]| {
            let catalogue = &*self.catalogue.read();
            let rankings = [&parts, &instruction].map(|parts| {
                let input = |part| Input {
                    catalogue,
                    overrides,
                    query,
                    domains,
                    prohibitions,
                    actions,
                    part,
                    embeddings,
                    background,
                };
                // The clauses have had their chance to be intents by the time that the context is read.
                let is_first_pass = background.turns.or(background.facts).is_none();
                parts
                    .iter()
                    .take(if is_first_pass { parts.len() } else { 1 })
                    .map(input)
                    .map(Ranking::new)
                    .collect_vec()
            });
            match &rankings {
                [whole, instruction] if instruction.is_empty() => decide(whole, query.limit, also_offer),
                [whole, instruction] => decide_with_payload(whole, instruction, query.limit, also_offer),
            }
        };
        let mut embeddings = Embeddings::new();
        embeddings.add(&self.semantic, parts.iter().chain(&instruction), domains, expect_hits);
        let mut routed = rank(&embeddings, Background::default(), &[]);

        if matches!(routed.routing.decision, Decision::Ambiguous | Decision::NoMatch)
            && let Surroundings { turns, facts } = &Surroundings::of(&query.context)
            && (turns.is_some() || facts.is_some())
        {
            embeddings.add(&self.semantic, turns, domains, expect_hits);
            embeddings.add_facts(&self.semantic, facts.as_ref());
            let link = Link::of(&query.text);
            let background = Background {
                turns: turns.as_ref(),
                turns_share: link.share_of_turns(routed.routing.confidence),
                points_back: link == Link::PointsBack,
                facts: facts.as_ref(),
            };
            let own = &routed.routing.offered;
            routed = rank(&embeddings, background, &own[..own.len().min(OFFERED_WITHOUT_CONTEXT)]);
            routed.from_context = true;
        }
        routed.routing.keyword_only_reason = embeddings.failure();
        // A corrected word can come from a skill that the caller may not see.
        routed.routing.rewrites = if query.visible.is_none() { rewrites } else { Vec::new() };
        Ok(routed)
    }
}
