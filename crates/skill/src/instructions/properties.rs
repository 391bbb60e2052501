//! Property tests of any `SKILL.md`.

use std::cell::Cell;

use serde_json::Value;

use super::*;
use crate::{
    Manifest,
    fuzz::{awkward_text, damaged, for_each_seed},
};

const SAMPLE: &str = "---\nname: PDF tools\ndescription: >-\n  Fills in forms: \"any\" {{ kind }}\nallowed-tools:\n- Read\n\
    metadata:\n  version: 1.10\n  author: 作者\n  examples: |\n    fill it in\n  trigger_hint: [a, b]\n---\n# Body\n";

#[test]
fn any_file_gives_a_manifest_that_checks_or_a_diagnostic_within_it() {
    let read = Cell::new(0);
    for_each_seed(1500, |rng| {
        let text = damaged(rng, SAMPLE);
        match manifest_source(text.as_bytes(), "folder") {
            Ok(source) => {
                let keys: Value = serde_json::from_slice(&source).unwrap();
                assert_eq!(Manifest::keys(&source).map(Value::from), Ok(keys), "{text:?}");
                assert!(Manifest::check(&source).is_ok(), "{text:?}");
                read.update(|count| count + 1);
            }
            Err(diagnostics) => {
                let lines = text.split('\n').count() as u64;
                let is_placed = |diagnostic: &crate::Diagnostic| {
                    diagnostic.file == INSTRUCTIONS_FILE
                        && diagnostic.line.is_none_or(|line| (1..=lines).contains(&line))
                };
                assert!(
                    !diagnostics.0.is_empty() && diagnostics.0.iter().all(is_placed),
                    "{diagnostics}: {text:?}"
                );
            }
        }
    });
    assert!((300..1400).contains(&read.get()), "{read:?}");
}

#[test]
fn a_description_on_one_line_keeps_its_text() {
    for_each_seed(1500, |rng| {
        let words = format!("Use {}{} it", awkward_text(rng), awkward_text(rng));
        let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
        let source = manifest_source(format!("---\ndescription: {line}\n---\n").as_bytes(), "a").unwrap();
        assert_eq!(Manifest::check(&source).unwrap().description, line);
    });
}
