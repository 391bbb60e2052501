//! What an author could change, so that a request reaches the right skill.

use skillet_proto::v1::Advice;

pub fn text(Advice { expected, suggestions }: &Advice) -> String {
    let mut lines = Vec::new();
    if let Some(expected) = expected {
        lines.push(format!("`{}` {}", expected.name, expected.standing()));
        if let Some(candidate) = &expected.candidate {
            lines.push(format!("  score {:.2}; {}", candidate.score, candidate.why));
            lines.extend(candidate.drawn_by.iter().map(|passage| format!("  drawn by {passage}")));
            lines.extend(candidate.held_back_by.iter().map(|passage| format!("  held back by {passage}")));
        }
    }
    lines.push(
        if suggestions.is_empty() { "There is nothing to change." } else { "What you could change:" }.into(),
    );
    lines.extend(suggestions.iter().map(|suggestion| format!("- {}", suggestion.text)));
    if expected.is_none() {
        lines.push("If another skill should come first, name it with --expect.".into());
    }
    lines.join("\n")
}
