//! Hides the credentials that no redactor knows, such as a token that a skill has fetched, by the names of their fields.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub(crate) const HIDDEN: &str = "[hidden]";

/// A field of a query, a form or JSON whose name says that it holds a credential, and then the field's value.
static CREDENTIAL_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?i-u:[\w.%-]{0,64}(?:token|secret|password|passwd|api[_-]?key|signature|assertion|authorization|credentials?)|sig|sign)";
    let pattern = format!(r#"((?:^|[?&]){name}=)(?:[^&"\\]|\\.)*|("{name}"\s*:\s*")(?:[^"\\]|\\.)*"#);
    Regex::new(&pattern).expect("a valid pattern")
});

/// Takes a URL, a form or JSON, whole or cut short. Valid JSON stays valid.
pub fn hide_credentials(text: &str) -> String {
    let hide = |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        // Some APIs call their idempotency key a token.
        if name.to_lowercase().contains("idempoten") {
            found[0].to_owned()
        } else {
            format!("{name}{HIDDEN}")
        }
    };
    CREDENTIAL_FIELD.replace_all(text, hide).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_stays_json_when_a_url_inside_it_loses_its_credential() {
        let json = r#"{"link":"/a?token=x\"y&n=1","access_token":"z\\","total":1.10}"#;
        let hidden = r#"{"link":"/a?token=[hidden]&n=1","access_token":"[hidden]","total":1.10}"#;
        assert_eq!(hide_credentials(json), hidden);
    }
}
