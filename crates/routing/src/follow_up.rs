//! Tells a request that stands alone from one that makes sense only after the turns before it.

use skillet_skill::{Name, Problem};

use crate::{
    Context, Decision, Query, Routing, SkillIndex,
    words::terms::{chinese_share, fold, is_stop_word, tokens},
};

/// A request with fewer words, stop words apart, seldom names both an action and its object.
const MIN_WORDS: f32 = 3.0;

impl SkillIndex {
    /// Whether the request would still be one for `skill` in a conversation about something else.
    pub(crate) fn stands_alone(&self, query: &Query, skill: &Name) -> Result<bool, Problem> {
        if Context::parse(&query.context).turns.is_empty() {
            return Ok(true);
        }
        let canaries = self.canaries_of(query);
        let with = self.route_with(query, &canaries)?.routing;
        let alone = self.route_with(&Query { context: String::new(), ..query.clone() }, &canaries)?.routing;
        let leads = |routing: &Routing| routing.candidates.first().is_some_and(|first| first.name == *skill);
        let is_offered = |routing: &Routing| routing.offered.contains(skill);
        let needs_the_turns = (leads(&with) && !leads(&alone)) || (is_offered(&with) && !is_offered(&alone));
        Ok((alone.decision == Decision::Match && leads(&alone))
            || !(needs_the_turns || is_brief(&query.text)))
    }
}

pub(crate) fn is_brief(request: &str) -> bool {
    let request = fold(request);
    let words = tokens(&request).into_iter().filter(|word| !is_stop_word(word.key));
    // A Chinese word has about two characters, and each is a token.
    words.map(|word| 1.0 - chinese_share(&request[word.span]) / 2.0).sum::<f32>() < MIN_WORDS
}
