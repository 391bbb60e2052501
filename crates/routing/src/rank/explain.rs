//! Explains a skill's score in words.

use itertools::Itertools;
use skillet_skill::text::clip;

use super::{passages, penalty::Cause, ranking::Ranking, scored::ScoredSkill};
use crate::{Candidate, words::terms::is_stop_word};

const MAX_WORDS: usize = 8;

impl Ranking<'_> {
    pub(super) fn candidate(&self, position: usize, score: f32, is_clause: bool) -> Candidate {
        let skill = &self.skills[position];
        let (manifest, signals) = (skill.manifest(), skill.signals);
        let mut why =
            Vec::from_iter(is_clause.then(|| format!("for “{}”", clip(&self.input.part.typed, 80))));
        why.extend(skill.is_named.then(|| "named".into()));
        why.extend(signals.meaning.map(|meaning| format!("meaning {meaning:.2}")));
        if signals.keywords > 0.0 {
            why.push(format!("keywords {:.2}{}", signals.keywords, self.shared_words(skill)));
        }
        if signals.contrast > 0.0 {
            why.push(format!("contrast {:.2}", signals.contrast));
        }
        why.push(format!("domain {} {:.2}", manifest.domain, signals.domain));
        let turns_share = self.input.background.turns.map(|_| self.input.background.turns_share);
        why.extend(turns_share.map(|share| format!("{:.0}% from the turns before", 100.0 * share)));
        why.extend(
            self.input
                .background
                .facts
                .filter(|_| skill.from_facts != 0.0)
                .map(|_| format!("facts {:+.2}", skill.from_facts)),
        );
        why.extend(skill.cause.map(|cause| match cause {
            Cause::Mention(word) => format!("no match, because of “{}”", clip(word, 80)),
            Cause::Veto(word) => format!("ruled out by “{}”", clip(word, 80)),
            Cause::Negative(text) => {
                format!("less {:.0}%: not for “{}”", 100.0 * signals.penalty, clip(text, 80))
            }
        }));
        if position < self.tied && self.tied > 1 {
            why.extend((manifest.priority != 0).then(|| format!("priority {}", manifest.priority)));
            why.extend(skill.recent_until.map(|_| "used recently".into()));
        }
        Candidate {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            score,
            why: why.join("; "),
            signals,
            drawn_by: passages::drawn_by(self.input, skill),
            held_back_by: passages::held_back_by(skill),
        }
    }

    /// Explains why the skill that would have come first was ruled out. That skill may be missing from the
    /// candidates.
    pub(super) fn leader_ruled_out(&self) -> Option<String> {
        let nearest = self.skills.iter().find(|skill| skill.is_ruled_out())?;
        let Cause::Veto(word) = nearest.cause? else { return None };
        (nearest.sum >= self.skills[0].signals.total)
            .then(|| format!(" `{}` is ruled out by “{}”.", nearest.manifest().name, clip(word, 80)))
    }

    /// Lists the request's words that the manifest also has. Adjacent Chinese characters are joined again.
    fn shared_words(&self, skill: &ScoredSkill) -> String {
        let is_shown = |key| skill.indexed.profile.shows(key) && !is_stop_word(key);
        let spans =
            self.input.part.terms.iter().filter(|term| is_shown(term.key)).map(|term| term.span.clone());
        let runs = spans.sorted_by_key(|span| span.start).coalesce(|run, next| {
            if next.start <= run.end { Ok(run.start..run.end.max(next.end)) } else { Err((run, next)) }
        });
        let words = runs.map(|run| clip(&self.input.part.text[run], 32)).unique().take(MAX_WORDS).join(", ");
        if words.is_empty() { words } else { format!(" ({words})") }
    }
}
