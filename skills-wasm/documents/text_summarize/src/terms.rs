//! Extracts the content words of a sentence.

use prose::is_han;

/// Sorted, for binary search.
const STOP_WORDS: [&str; 72] = [
    "about", "after", "all", "also", "and", "any", "are", "because", "been", "before", "but", "can", "could",
    "did", "does", "each", "for", "from", "had", "has", "have", "her", "his", "how", "into", "its", "just",
    "may", "more", "most", "much", "not", "now", "one", "only", "other", "our", "out", "over", "said", "she",
    "should", "some", "such", "than", "that", "the", "their", "them", "then", "there", "these", "they",
    "this", "those", "too", "very", "was", "were", "what", "when", "where", "which", "while", "who", "why",
    "will", "with", "would", "yet", "you", "your",
];
const STOP_CHARACTERS: &str = "的了是在和与及也就都而着或我你他她它们这那个之把被很吗呢吧";

/// Returns the sentence's English words in the singular, and its pairs of Chinese characters.
pub fn terms(sentence: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for word in sentence.split(|c: char| is_han(c) || !c.is_alphanumeric()).filter(|word| word.len() > 2) {
        let mut word = word.to_lowercase();
        if STOP_WORDS.binary_search(&word.as_str()).is_err() {
            if word.ends_with('s') && !word.ends_with("ss") {
                word.pop();
            }
            terms.push(word);
        }
    }
    for run in sentence.split(|c: char| !is_han(c) || STOP_CHARACTERS.contains(c)) {
        terms.extend(
            run.chars().zip(run.chars().skip(1)).map(|(first, second)| String::from_iter([first, second])),
        );
    }
    terms
}
