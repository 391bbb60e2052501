//! Typed signatures of skills, in TypeScript and in Python. A skill's texts reach the code only as escaped literals
//! and comments.

mod model;
mod python;
mod read;
mod text;
mod typescript;

use model::Signature;
pub use model::Signatures;
use serde_json::Value;
use skillet_proto::v1::Skill;
use text::one_line;

impl Signatures {
    pub fn of(skills: &[Skill]) -> Self {
        let mut signatures = Self::default();
        let mut names = read::Names::default();
        for skill in skills {
            let mut read = |schema: &str, side| {
                let schema = serde_json::from_str(schema).unwrap_or(Value::Bool(true));
                read::root(&schema, &skill.name, side, &mut names, &mut signatures.records)
            };
            let input = read(&skill.input_schema_json, read::Side::Input);
            let output = read(&skill.output_schema_json, read::Side::Output);
            let effects = match skill.effects.as_str() {
                "" | "none" => String::new(),
                effects => format!("Its effects are {effects}."),
            };
            let about = one_line(&format!("{} {} {effects}", skill.description, skill.negative_description));
            signatures.skills.push(Signature { name: skill.name.clone(), about, input, output });
        }
        signatures
    }
}

#[cfg(test)]
mod tests;
