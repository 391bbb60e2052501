//! Finds the output fields that a composite reads, and that a release takes out of a called skill's schema.

use serde_json::Value;
use skillet_isolate::skills as isolated;
use skillet_skill::{Code, Plan, Problem, manifest::CalledOutputs};

/// Keywords by which a schema can allow more fields than its `properties` lists.
const MAY_ALLOW_MORE: [&str; 6] =
    ["additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"];

/// Says what the root's manifest reads that it could in `old_plan`, and cannot in `plan`. This needs no test cases.
pub(super) async fn find(plan: &Plan, old_plan: &Plan) -> Result<Option<String>, Problem> {
    let (new, old) = (plan.called_outputs(), old_plan.called_outputs());
    let changed = |these: &CalledOutputs, others: &CalledOutputs| -> CalledOutputs {
        let differing =
            these.iter().filter(|(skill, schema)| others.get(*skill).is_some_and(|it| it != *schema));
        differing.map(|(skill, schema)| (skill.clone(), closed(schema.clone()))).collect()
    };
    let Some(error) = error_with(plan, changed(&new, &old)).await? else { return Ok(None) };
    Ok(error_with(old_plan, changed(&old, &new)).await?.is_none().then_some(error))
}

async fn error_with(plan: &Plan, called: CalledOutputs) -> Result<Option<String>, Problem> {
    match isolated::check_manifest_against(&plan.root, called).await {
        Err(problem) if problem.code == Code::PACKAGE_INVALID => Ok(Some(problem.message)),
        other => other.map(|()| None),
    }
}

/// Most schemas do not forbid other fields, but a caller cannot count on a field that is no longer declared.
fn closed(mut schema: Value) -> Value {
    if let Some(items) = schema.get_mut("items") {
        *items = closed(items.take());
    }
    let Some(fields) = schema.get_mut("properties").and_then(Value::as_object_mut) else { return schema };
    fields.values_mut().for_each(|field| *field = closed(field.take()));
    if MAY_ALLOW_MORE.iter().all(|keyword| schema.get(keyword).is_none()) {
        schema["additionalProperties"] = false.into();
    }
    schema
}
