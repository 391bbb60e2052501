//! Extractive summarisation: picks the sentences that cover the text's most frequent terms. Each pick lowers the
//! weight of its terms, so that the next pick says something different.

mod terms;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(summarize);

/// Boosts for opening sentences, which usually state the point of their paragraph or of the whole text.
const OPENS_TEXT: f32 = 1.5;
const OPENS_PARAGRAPH: f32 = 1.15;
const FEWEST_TERMS: usize = 4;
const FRAGMENT: f32 = 0.1;
/// The share of a term's weight that remains once the summary contains the term.
const ALREADY_SAID: f32 = 0.25;

#[derive(Deserialize)]
struct Arguments {
    text: String,
    max_sentences: usize,
}

#[derive(Serialize)]
struct Output {
    summary: String,
    sentences: Vec<String>,
    total_sentences: usize,
}

struct Sentence<'a> {
    text: &'a str,
    /// Distinct indexes into the list of term weights.
    terms: Vec<usize>,
    boost: f32,
}

fn summarize(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    prose::readable(&arguments.text, "`text`")?;
    let paragraphs = paragraphs(&prose::normalize(&arguments.text));
    let (sentences, mut worths) = analyse(&paragraphs);
    if sentences.is_empty() {
        return Err(Failure::invalid_input("`text` holds no sentences.", "Send the text to summarize."));
    }
    let mut picked: Vec<usize> = Vec::new();
    while picked.len() < arguments.max_sentences {
        let worth = |sentence: &Sentence| {
            sentence.boost * sentence.terms.iter().map(|term| worths[*term]).sum::<f32>()
                / (sentence.terms.len() as f32 + 4.0).sqrt()
        };
        let is_new = |sentence: &Sentence| picked.iter().all(|index| sentences[*index].text != sentence.text);
        let scored = sentences
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, sentence)| is_new(sentence))
            .map(|(index, sentence)| (worth(sentence), index));
        let Some((_, best)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        sentences[best].terms.iter().for_each(|term| worths[*term] *= ALREADY_SAID);
        picked.push(best);
    }
    picked.sort_unstable();
    let kept: Vec<String> = picked.iter().map(|index| sentences[*index].text.into()).collect();
    let summary = kept.iter().fold(String::new(), |summary, sentence| join(summary, sentence));
    Ok(Output { summary, sentences: kept, total_sentences: sentences.len() })
}

/// Returns the sentences, and each term's weight, which grows with the number of sentences that use the term.
fn analyse(paragraphs: &[String]) -> (Vec<Sentence<'_>>, Vec<f32>) {
    let mut ids: HashMap<String, usize> = HashMap::new();
    let (mut sentences, mut uses) = (Vec::new(), Vec::new());
    let mut opened = false;
    for paragraph in paragraphs {
        for (place, text) in prose::sentences(paragraph).into_iter().enumerate() {
            let mut terms = Vec::new();
            for term in terms::terms(text) {
                let next = ids.len();
                terms.push(*ids.entry(term).or_insert(next));
            }
            terms.sort_unstable();
            terms.dedup();
            uses.resize(ids.len(), 0.0_f32);
            terms.iter().for_each(|term| uses[*term] += 1.0);
            // A greeting or a signature gets no boost, wherever it stands.
            let boost = match (terms.len() < FEWEST_TERMS, place) {
                (true, _) => FRAGMENT,
                _ if !std::mem::replace(&mut opened, true) => OPENS_TEXT,
                (_, 0) => OPENS_PARAGRAPH,
                _ => 1.0,
            };
            sentences.push(Sentence { text, terms, boost });
        }
    }
    (sentences, uses.into_iter().map(|count| 0.1 + count.ln()).collect())
}

/// Joins wrapped lines, and leaves out Markdown's headings, rules, tables and code.
fn paragraphs(text: &str) -> Vec<String> {
    let mut paragraphs = vec![String::new()];
    let mut in_code = false;
    for line in text.lines() {
        let (line, is_item) = prose::strip_list_marker(line);
        in_code ^= line.starts_with("```");
        let is_heading = line.starts_with('#') && !line[1..].starts_with(|c: char| c.is_ascii_digit());
        let is_blank_or_rule = line.chars().all(|c| "-=*_ ".contains(c));
        let is_prose =
            !(in_code || is_heading || is_blank_or_rule || line.starts_with('|') || line.starts_with("```"));
        if is_item || !is_prose {
            paragraphs.push(String::new());
        }
        if let Some(open) = paragraphs.last_mut().filter(|_| is_prose) {
            *open = join(std::mem::take(open), line);
        }
        if line.ends_with([':', '：']) {
            paragraphs.push(String::new());
        }
    }
    paragraphs
}

/// Joins two texts, with no space if they are Chinese. Both languages use ”, so the character before it decides.
fn join(mut text: String, more: &str) -> String {
    if text
        .trim_end_matches('”')
        .chars()
        .next_back()
        .is_some_and(|last| !prose::is_han(last) && !"。！？，；：、」）".contains(last))
    {
        text.push(' ');
    }
    text + more
}
