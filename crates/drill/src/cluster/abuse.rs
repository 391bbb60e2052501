//! The costly or mistaken calls of a noisy neighbour, each with a harmless call of the same skill.

use serde_json::{Value, json};

use super::skills::{self, DrillSkill, Method};
use crate::{deployment::Deployment, scenario::FaultKind};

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
const STALL: &str = "dependencies: {http: ['http://drill.test']}\ntimeout_seconds: 3000\nlimits: {http_timeout_seconds: 3000}";

pub(crate) struct Abuse {
    pub skill: String,
    /// The neighbour cycles through these arguments.
    pub arguments: Vec<Value>,
    /// Whether the neighbour piles up calls until it is refused. Otherwise it waits for each result.
    pub piles_up: bool,
    /// The arguments with which the drill calls the same skill meanwhile.
    pub harmless: Option<Value>,
}

impl Abuse {
    /// Publishes the skill that the fault needs. Returns `None` for a fault that involves no neighbour.
    pub async fn prepare(deployment: &Deployment, kind: FaultKind) -> anyhow::Result<Option<Self>> {
        let skill = |task, guest, manifest| DrillSkill { task, guest, manifest, ..Default::default() };
        let (task, arguments, harmless) = match kind {
            FaultKind::CostlySchema => {
                skill("tree", Some(Method::NoRequest), TREE).publish(deployment).await?;
                let node = |of| json!({"sum": 1, "product": 1, "least": 1, "most": 1, "of": of});
                let tree = (0..30).fold(json!({"of": []}), |of, _| node(of));
                ("tree", vec![json!({"tree": tree})], Some(json!({"tree": node(json!(1))})))
            }
            FaultKind::CostlyTemplate => {
                let other_files = &[("letters.txt", LETTERS_TEMPLATE)];
                DrillSkill { other_files, ..skill("letters", None, LETTERS) }.publish(deployment).await?;
                let costly = json!({"names": vec!["n"; 20_000], "text": "t".repeat(200_000)});
                ("letters", vec![costly], Some(json!({"names": ["Ada"], "text": "Thank you."})))
            }
            FaultKind::EndlessQuery => {
                skill("count", None, COUNT).publish(deployment).await?;
                let endless = [1, 3_000_000].map(|size| json!({"until": 0, "size": size}));
                ("count", endless.to_vec(), Some(json!({"until": 3, "size": 1})))
            }
            FaultKind::CostlyOutput => {
                skill("large", Some(Method::NoRequest), ANYTHING).publish(deployment).await?;
                // Shortening this output must cut every list, and each list is at the end of a very long path.
                let lists = (0..4).fold(json!(0), |list, _| json!(vec![list; 20]));
                let deep = (0..50).fold(lists, |inner, _| json!({"k".repeat(2000): inner}));
                ("large", vec![json!({"data": deep})], Some(json!({"data": "d".repeat(300_000)})))
            }
            FaultKind::SkillBacklog => {
                skill("stall", Some(Method::Get), STALL).publish(deployment).await?;
                ("stall", vec![json!({})], None)
            }
            FaultKind::CallerMistakes => {
                let too_long = json!({"n": 1, "note": "n".repeat(skills::MAX_SENT_BYTES)});
                ("read", vec![too_long.clone(), too_long, json!({"n": "some"})], Some(json!({"n": 1})))
            }
            _ => return Ok(None),
        };
        let piles_up = kind == FaultKind::SkillBacklog;
        Ok(Some(Self { skill: format!("drill_{task}"), arguments, piles_up, harmless }))
    }
}
