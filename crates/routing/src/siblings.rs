//! Tells a duplicate from a sibling. Siblings share one text but differ in subject, such as a client's guide for Go
//! and for Java.

use skillet_skill::Manifest;

use crate::words::terms::{Term, TermHash, fold, key_set, tokens};

/// Whether each description has a subject that the other skill never mentions.
pub(crate) fn are_siblings(one: &Manifest, other: &Manifest) -> bool {
    has_a_subject_apart_from(one, other) && has_a_subject_apart_from(other, one)
}

fn has_a_subject_apart_from(skill: &Manifest, other: &Manifest) -> bool {
    let theirs = key_set([other.name.as_str(), &fold(&other.description)]);
    subjects(skill).iter().any(|subject| theirs.binary_search(subject).is_err())
}

/// The proper names in a description, and the words that it shares with the skill's name. The first word is
/// left out, since that is the verb, and a copy often swaps it for a synonym.
fn subjects(skill: &Manifest) -> Vec<TermHash> {
    let description = fold(&skill.description);
    let words = tokens(&description);
    let in_the_name = key_set([skill.name.as_str()]);
    let is_a_proper_name = |word: &Term| {
        let before = description[..word.span.start].trim_end();
        let starts_a_sentence = before.is_empty() || before.ends_with(['.', '!', '?']);
        !starts_a_sentence && description[word.span.clone()].contains(char::is_uppercase)
    };
    let verb = words.first().map(|word| word.key);
    let is_a_subject =
        |word: &&Term| Some(word.key) != verb && (in_the_name.contains(&word.key) || is_a_proper_name(word));
    words.iter().filter(is_a_subject).map(|word| word.key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_subject_makes_a_sibling_and_other_words_do_not() {
        let skill = |text: &str| {
            let (name, description) = text.split_once(' ').unwrap();
            Manifest::parse(format!("name: {name}\nversion: 1.0.0\ndescription: {description}").as_bytes())
                .unwrap()
        };
        for (one, other, expected) in [
            ("lint_a Lints C++ sources.", "lint_b Lints C# sources.", true),
            ("ship_staging Ships a build to staging.", "ship_production Ships a build to production.", true),
            ("upload_a 把文件上传到 S3。", "upload_b 把文件上传到 OSS。", true),
            ("redact_text Redacts numbers in a text.", "mask_text Masks numbers in a text.", false),
            ("lint_a Lints Java sources.", "lint_b Lints Java and Kotlin sources.", false),
            ("lint_go Lints sources. Use it often.", "lint_java Lints sources. Run it often.", false),
        ] {
            assert_eq!(are_siblings(&skill(one), &skill(other)), expected, "{one}");
        }
    }
}
