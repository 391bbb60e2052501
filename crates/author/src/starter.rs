//! The files of a new skill. Each language has a different sample, so that routing does not take two starters for
//! duplicates.

use skillet_skill::{MANIFEST_FILE, Manifest, Name, cases::CASES_FILE, manifest::json_schema};

const PLACEHOLDER: &str = "my_skill";
const SCHEMA_FILE: &str = ".skill.schema.json";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(name = "js", alias = "javascript")]
    JavaScript,
    #[value(name = "ts", alias = "typescript")]
    TypeScript,
}

macro_rules! starter {
    ($folder:literal, $($path:expr => $source:literal),*) => {
        vec![
            (MANIFEST_FILE, include_str!(concat!("../starters/", $folder, "/skill.yaml.in"))),
            (CASES_FILE, include_str!(concat!("../starters/", $folder, "/cases.yaml"))),
            $(($path, include_str!(concat!("../starters/", $folder, "/", $source)))),*
        ]
    };
}

/// Gives each file's path inside the skill's folder, and its text.
pub fn files(name: &Name, language: Language) -> Vec<(&'static str, String)> {
    let (files, leftovers) = match language {
        Language::Rust => {
            (starter!("rust", "src/main.rs" => "main.rs", "Cargo.toml" => "Cargo.toml.in"), "/target")
        }
        Language::Python => (starter!("python", "main.py" => "main.py"), "__pycache__/"),
        Language::JavaScript => (starter!("js", "main.js" => "main.js"), "node_modules/"),
        Language::TypeScript => (starter!("ts", "main.ts" => "main.ts"), "node_modules/"),
    };
    let named = |(path, text): (&'static str, &str)| {
        let plain = text.replace(PLACEHOLDER, name.as_str());
        // YAML reads a name such as `null` as something else.
        let misread = path == MANIFEST_FILE && Manifest::parse(plain.as_bytes()).is_err();
        (path, if misread { text.replace(PLACEHOLDER, &format!("'{name}'")) } else { plain })
    };
    let shared =
        [(".gitignore", format!("*.wasm\n{leftovers}\n")), (SCHEMA_FILE, format!("{:#}\n", json_schema()))];
    files.into_iter().map(named).chain(shared).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_starter_draws_no_advice_whatever_its_name() {
        for language in [Language::Rust, Language::Python, Language::JavaScript, Language::TypeScript] {
            for name in ["hello", "null", "true", "no", "e1"] {
                let files = files(&name.parse().unwrap(), language);
                let manifest = Manifest::check(files[0].1.as_bytes()).unwrap();
                assert_eq!((manifest.name.as_str(), manifest.advice()), (name, vec![]));
                assert!(files[0].1.contains(SCHEMA_FILE));
                assert!(skillet_skill::cases::parse(files[1].1.as_bytes()).unwrap().len() >= 3);
            }
        }
    }
}
