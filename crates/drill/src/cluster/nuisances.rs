//! What a neighbour can send that is costly or mistaken, each with a harmless call that takes the same way.

use serde_json::{Value, json};

use super::skills::{self, Sends};
use crate::{fleet::Fleet, scenario::Kind};

/// An empty file is a SQLite database with no tables.
pub(super) const DATABASE_FILE: &str = "drill.db";

const TREE: &str = "input_schema:
  type: object
  properties: {tree: {$ref: '#/$defs/node'}}
  $defs:
    node:
      anyOf:
        - {type: integer}
        - {type: object, required: [sum], properties: {of: {$ref: '#/$defs/node'}}}
        - {type: object, required: [product], properties: {of: {$ref: '#/$defs/node'}}}
        - {type: object, required: [least], properties: {of: {$ref: '#/$defs/node'}}}
        - {type: object, required: [most], properties: {of: {$ref: '#/$defs/node'}}}";
const LETTERS: &str = "input_schema: {names: {type: array}, text: string}
timeout_seconds: 20
execution: {steps: [{name: letters, type: render_template, config: {template: letters.txt}}]}";
const LETTERS_TEMPLATE: &str = "{% for name in input.names %}Dear {{ name }}: {{ input.text }}\n{% endfor %}";
/// One `instr` over long texts cannot be interrupted from inside SQLite.
const COUNT: &str = r#"input_schema: {until: integer, size: integer}
timeout_seconds: 20
dependencies: {databases: [drill]}
execution:
  steps:
    - name: count
      type: database_query
      config:
        conn_ref: drill
        params: ['{{ input.until }}', '{{ input.size }}']
        query: >-
          with recursive c(x) as (select 1 union all select x + 1 from c where x != $1)
          select count(*) as n from c where instr(printf('%.*c', 2 * $2 + x, 'a'), printf('%.*cb', $2, 'a')) = 0"#;
const ANYTHING: &str = "input_schema: {type: object, properties: {data: {}}}";

pub(crate) struct Nuisance {
    pub skill: String,
    /// The neighbour sends these in turn.
    pub arguments: Vec<Value>,
    /// Whether the neighbour waits for each result, or piles calls up until it is refused.
    pub piles_up: bool,
    /// Arguments with which the drill calls the same skill meanwhile.
    pub harmless: Option<Value>,
}

impl Nuisance {
    /// Publishes the skill that it needs. `None` for a fault that is no neighbour's doing.
    pub async fn prepare(fleet: &Fleet, kind: Kind) -> anyhow::Result<Option<Self>> {
        let echo = Some(Sends::Nothing);
        let (errand, arguments, harmless) = match kind {
            Kind::CostlySchema => {
                skills::send_package(fleet, "tree", 0, echo, TREE, &[]).await?;
                let node = |of| json!({"sum": 1, "product": 1, "least": 1, "most": 1, "of": of});
                let tree = (0..30).fold(json!({"of": []}), |of, _| node(of));
                ("tree", vec![json!({"tree": tree})], Some(json!({"tree": node(json!(1))})))
            }
            Kind::CostlyTemplate => {
                skills::send_package(
                    fleet,
                    "letters",
                    0,
                    None,
                    LETTERS,
                    &[("letters.txt", LETTERS_TEMPLATE)],
                )
                .await?;
                let costly = json!({"names": vec!["n"; 20_000], "text": "t".repeat(200_000)});
                ("letters", vec![costly], Some(json!({"names": ["Ada"], "text": "Thank you."})))
            }
            Kind::EndlessQuery => {
                skills::send_package(fleet, "count", 0, None, COUNT, &[]).await?;
                let endless = [1, 3_000_000].map(|size| json!({"until": 0, "size": size}));
                ("count", endless.into(), Some(json!({"until": 3, "size": 1})))
            }
            Kind::CostlyOutput => {
                skills::send_package(fleet, "large", 0, echo, ANYTHING, &[]).await?;
                // Every list must be cut, and each is at the end of a very long path.
                let lists = (0..4).fold(json!(0), |list, _| json!(vec![list; 20]));
                let deep = (0..50).fold(lists, |inner, _| json!({"k".repeat(2000): inner}));
                ("large", vec![json!({"data": deep})], Some(json!({"data": "d".repeat(300_000)})))
            }
            Kind::SkillBacklog => {
                let stalling = "dependencies: {http: ['http://drill.test']}\ntimeout_seconds: 3000\nlimits: {http_timeout_seconds: 3000}";
                skills::send_package(fleet, "stall", 0, Some(Sends::Get), stalling, &[]).await?;
                ("stall", vec![json!({})], None)
            }
            Kind::CallerMistakes => {
                let too_long = json!({"n": 1, "note": "n".repeat(skills::MOST_SENT_BYTES)});
                ("read", vec![too_long.clone(), too_long, json!({"n": "some"})], Some(json!({"n": 1})))
            }
            _ => return Ok(None),
        };
        Ok(Some(Self {
            skill: format!("drill_{errand}"),
            arguments,
            piles_up: kind == Kind::SkillBacklog,
            harmless,
        }))
    }
}
