//! Names skills after their operations, and matches operations against `--only`.

use heck::ToSnakeCase;
use itertools::Itertools;
use skillet_skill::{Digest, Name};
use wildmatch::WildMatch;

use crate::source::Operation;

/// These words do not tell one API from another.
const FILLER: [&str; 11] = [
    "api",
    "apis",
    "rest",
    "http",
    "web",
    "the",
    "openapi",
    "swagger",
    "preview",
    "reference",
    "documentation",
];

/// A short name for an API, such as `slack` for "Slack Web API".
pub(crate) fn slug(title: &str) -> String {
    let lower = title.to_ascii_lowercase();
    let is_version = |word: &str| word.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit());
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric());
    let slug = words.filter(|word| !is_version(word) && !FILLER.contains(word)).take(3).join("_");
    let slug = if slug.is_empty() { "api" } else { &slug };
    // A name can hold only ASCII, so a digest stands for the other words, which may be all that tells two APIs apart.
    let others: String = title.chars().filter(|c| !c.is_ascii() && c.is_alphanumeric()).collect();
    if others.is_empty() {
        format!("{slug:.24}")
    } else {
        format!("{slug:.17}_{:.6}", Digest::of(others.as_bytes()).to_string())
    }
}

/// The names that an operation could have, the best first. The list has no end.
pub(crate) fn candidates<'a>(operation: &Operation, prefix: &'a str) -> impl Iterator<Item = Name> + use<'a> {
    let from_source = words(&operation.source.replace('{', " by ")).unwrap_or("tool".into());
    let from_id = operation.operation_id.as_deref().filter(|id| id.is_ascii()).and_then(words);
    // FastAPI ends each id with the path and the method, as in `get_ticket_tickets_ticket_id_get`.
    let ending =
        operation.source.split_once(' ').and_then(|(method, path)| words(&format!("{path} {method}")));
    let shortened = |id: &String| Some(id.strip_suffix(ending.as_ref()?)?.strip_suffix('_')?.to_owned());
    let from_id = from_id.as_ref().and_then(shortened).filter(|id| id.contains('_')).or(from_id);
    let best = from_id.unwrap_or_else(|| from_source.clone());
    let first = [best.clone(), from_source];
    let numbered = (2_u64..).map(move |number| format!("{best}_{number}"));
    first.into_iter().chain(numbered).filter_map(move |name| Name::fold(&format!("{prefix}_{name}")))
}

/// Whether a glob matches the skill's name, or the operation's id, source, path or one of its tags.
pub(crate) fn is_selected(globs: &[WildMatch], operation: &Operation, name: &str) -> bool {
    let path = operation.source.split_once(' ').map(|(_, path)| path);
    let labels = operation.operation_id.iter().chain(&operation.tags).chain([&operation.source]);
    let mut labels = labels.map(String::as_str).chain(path).chain([name]);
    globs.is_empty() || labels.any(|label| globs.iter().any(|glob| glob.matches(label)))
}

/// Gives the text's ASCII words in snake case, if it has any.
fn words(text: &str) -> Option<String> {
    Some(text.replace(|c: char| !c.is_ascii(), " ").to_snake_case()).filter(|words| !words.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_has_valid_names() {
        let first = |source: &str, id: Option<&str>, prefix| {
            let operation =
                Operation { source: source.into(), operation_id: id.map(Into::into), tags: vec![] };
            candidates(&operation, prefix).take(3).join(" ")
        };
        assert_eq!(
            first("GET /pets/{id}", Some("pets/getOne"), ""),
            "pets_get_one get_pets_by_id pets_get_one_2"
        );
        assert_eq!(first("GET /城市", Some("查询"), "cn"), "cn_get cn_get cn_get_2");
        assert!(first("GET /pets/{id}", Some("get_pet_pets__id__get"), "").starts_with("get_pet "));
        assert!(first("GET /pets", Some("admin_pets_get"), "").starts_with("admin_pets_get "));
        assert_eq!(first("查询", None, ""), "tool tool tool_2");
        assert!(first("GET /", Some(&"a".repeat(99)), "").split(' ').all_unique());
        assert_eq!(slug("Swagger Pet Store - OpenAPI 3.0"), "pet_store");
        assert!(slug("订单服务") != slug("用户服务") && slug("订单服务") == slug("订单服务 v2"));
    }
}
