//! Property tests of any `skill.yaml`.

use std::cell::Cell;

use serde_json::{Value, json};

use super::*;
use crate::{
    Diagnostic,
    fuzz::{awkward_text, damaged, for_each_seed},
};

const SAMPLE: &str = r##"name: orders
version: 1.2.0
description: "Finds 订单: {{ all }}"
examples: [{input: late ones, arguments: {limit: 3}}]
input_schema:
  limit: {type: integer, default: 10, maximum: 1e3, clamp: true}
  code: {type: string, pattern: '\A[\w-.]+\Z', nullable: true, required: true}
  next: {anyOf: [{$ref: "#"}, {type: array, items: [{const: 1.50}]}]}
limits: {memory: 32MiB, fuel: 2e9}
timeout_seconds: 0.5
dependencies: {databases: [shop], http: ["https://shop.test"]}
execution:
  steps:
    - name: rows
      type: database_query
      config: {conn_ref: shop, query: select $1, params: [{{ input.limit }}]}
    - {name: ask, type: llm, config: {prompt: Sum up {{ steps.rows }} briefly}}
fallback: [{type: retry, backoff_seconds: 2, on_error: [timeout]}]
"##;

#[test]
fn any_file_is_read_the_same_by_check_and_when_stored_or_gives_diagnostics_within_it() {
    Manifest::check(SAMPLE.as_bytes()).unwrap();
    let read = Cell::new(0);
    for_each_seed(1000, |rng| {
        let text = damaged(rng, SAMPLE);
        match Manifest::check(text.as_bytes()) {
            Ok(checked) => {
                checked.advice();
                assert_eq!(
                    format!("{:?}", Manifest::parse(text.as_bytes()).unwrap()),
                    format!("{checked:?}")
                );
                read.update(|count| count + 1);
            }
            Err(diagnostics) => {
                let lines = text.split(['\n', '\r']).count() as u64;
                let is_placed = |diagnostic: &Diagnostic| {
                    !diagnostic.fix.is_empty()
                        && diagnostic.line.is_none_or(|line| (1..=lines + 1).contains(&line))
                };
                assert!(
                    !diagnostics.0.is_empty() && diagnostics.0.iter().all(is_placed),
                    "{diagnostics}: {text:?}"
                );
            }
        }
    });
    assert!((30..900).contains(&read.get()), "{read:?}");
}

#[test]
fn a_manifest_that_is_written_as_json_keeps_every_text() {
    for_each_seed(2000, |rng| {
        let mut text = || awkward_text(rng) + &awkward_text(rng);
        let keys = json!({"description": text(), "examples": [text(), {"input": text()}], "author": text()});
        for source in [keys.to_string(), format!("{keys:#}")] {
            assert_eq!(Manifest::keys(source.as_bytes()).map(Value::from).as_ref(), Ok(&keys), "{source}");
        }
    });
}
