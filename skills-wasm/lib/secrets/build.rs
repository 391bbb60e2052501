//! Turns the rules of gitleaks, which the crate `secrets_scanner` carries, into a table. A component then
//! needs no TOML parser, and compiles only the patterns whose keywords it meets.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("gitleaks.rs"), format!("&[{}]", rules()?))?)
}

#[cfg(not(feature = "gitleaks"))]
fn rules() -> Result<String, Box<dyn Error>> {
    Ok(String::new())
}

#[cfg(feature = "gitleaks")]
fn rules() -> Result<String, Box<dyn Error>> {
    use secrets_scanner::{
        RulesetConfig,
        rules::{BUNDLED_RULES, validation::escape_literal_braces},
    };

    // A pattern that the component could not compile fails the build. Unlike Rust, Go takes a stray brace for a literal.
    let portable = |pattern: &String| {
        let compile = |pattern: &str| regex::bytes::RegexBuilder::new(pattern).unicode(false).build();
        compile(pattern)
            .or_else(|_| compile(&escape_literal_braces(pattern)))
            .map(|regex| regex.as_str().to_owned())
    };
    let mut config: RulesetConfig = toml::from_str(BUNDLED_RULES)?;
    // Where rules overlap, one that names the service should win.
    config.rules.sort_by_key(|rule| rule.id.starts_with("generic"));
    let mut table = String::new();
    for rule in &config.rules {
        // The crate also holds a sample rule, and Kingfisher's rules with keywords that were guessed from their names.
        let is_other = rule.id.starts_with("kingfisher.") || rule.id == "my-internal-api-key";
        let Some(pattern) = rule.regex.as_ref().filter(|_| !is_other && rule.path.is_none()) else {
            continue;
        };
        let pattern = portable(pattern)?;
        let mut allowed = String::new();
        for list in rule.allowlists.iter().filter(|list| list.paths.is_empty()) {
            let patterns = list.regexes.iter().map(portable).collect::<Result<Vec<_>, _>>()?;
            allowed += &format!(
                "Allowlist {{ target: Target::{:?}, patterns: &{patterns:?}, stopwords: &{:?} }},",
                list.regex_target.unwrap_or_default(),
                list.stopwords
            );
        }
        let by_context = ["{0,50}?", "curl", "://", r":\/\/"].iter().any(|part| pattern.contains(part));
        let words = rule.id.replace('-', " ").replace(" api ", " API ");
        table += &format!(
            "Rule {{ id: {:?}, title: {:?}, severity: {:?}, by_context: {by_context}, keywords: &{:?}, pattern: {pattern:?},
                     check: Check::Gitleaks {{ group: {:?}, entropy: {:?}, allowed: &[{allowed}] }} }},\n",
            rule.id.replace('-', "_"),
            words[..1].to_uppercase() + &words[1..],
            if by_context { "medium" } else { "high" },
            rule.keywords,
            rule.secret_group,
            rule.entropy.unwrap_or_default(),
        );
    }
    Ok(table)
}
