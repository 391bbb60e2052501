//! Writes signatures as a Python module: a `TypedDict` for each record, and a class that wraps the client.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::Value;

use super::{
    model::{Field, Record, Signature, Signatures, Type},
    text::{HEADER, is_identifier, quoted},
};

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return try while with yield";
/// A method or a field with one of these names would hide the type from the annotations after it.
const BUILT_IN_TYPES: &str = "bool dict float int list str";

impl Signatures {
    pub fn python(&self) -> String {
        let mut taken = HashSet::new();
        let plain_names: HashSet<&str> = self.skills.iter().map(|skill| skill.name.as_str()).collect();
        let methods = self.skills.iter().map(|Signature { name, about, input, output }| {
            let mut method = name.replace('-', "_");
            if !is_identifier(&method) {
                method.insert_str(0, "skill_");
            }
            while !is_usable(&method) || method != *name && plain_names.contains(&*method) || !taken.insert(method.clone()) {
                method.push('_');
            }
            format!(
                "\n    def {method}(self, arguments: {}, **options: Unpack[CallOptions]) -> Invocation[{}]:\n{}        return self._client.invoke({}, arguments, **options)\n",
                written(input),
                written(output),
                docstring(about, "        "),
                quoted(name)
            )
        });
        let skills = format!(
            "class Skills:\n    def __init__(self, client: Client) -> None:\n        self._client = client\n{}",
            methods.collect::<String>()
        );
        let body = self.records.iter().map(typed_dict).chain([skills]).join("\n\n");
        let import = |module: &str, names: &[&str]| {
            let used = names.iter().filter(|name| body.contains(*name)).join(", ");
            if used.is_empty() { used } else { format!("from {module} import {used}\n") }
        };
        format!(
            "{}\nfrom __future__ import annotations\n\n{}{}\n{}\n\n{body}",
            docstring(HEADER, ""),
            import("decimal", &["Decimal"]),
            import("typing", &["Any", "Literal", "NotRequired", "TypedDict", "Unpack"]),
            import("skillet_client", &["CallOptions", "Client", "Invocation"]),
        )
    }
}

fn typed_dict(Record { name, fields, .. }: &Record) -> String {
    let annotated =
        |field: &Field, kind: String| if field.is_required { kind } else { format!("NotRequired[{kind}]") };
    if !fields.is_empty() && fields.iter().all(|field| is_usable(&field.name)) {
        let lines = fields.iter().map(|field| {
            format!(
                "    {}: {}\n{}",
                field.name,
                annotated(field, written(&field.kind)),
                docstring(&field.about, "    ")
            )
        });
        return format!("class {name}(TypedDict):\n{}", lines.collect::<String>());
    }
    let lines = fields
        .iter()
        .map(|it| format!("    {}: {},\n", quoted(&it.name), annotated(it, quoted(&written(&it.kind)))));
    format!("{name} = TypedDict(\"{name}\", {{\n{}}})\n", lines.collect::<String>())
}

fn written(kind: &Type) -> String {
    let value = |kind: &Type| match kind {
        Type::Literal(Value::Bool(truth)) => Some(if *truth { "True" } else { "False" }.to_owned()),
        Type::Literal(value) => Some(value.to_string()),
        _ => None,
    };
    match kind {
        Type::Any => "Any".into(),
        Type::Null => "None".into(),
        Type::Boolean => "bool".into(),
        Type::Integer { .. } => "int".into(),
        Type::Number => "float | Decimal".into(),
        Type::Text => "str".into(),
        Type::Literal(_) => format!("Literal[{}]", value(kind).unwrap_or_default()),
        Type::List(item) => format!("list[{}]", written(item)),
        Type::Map(value) => format!("dict[str, {}]", written(value)),
        Type::Record(name) => name.clone(),
        Type::Union(kinds) => {
            let values = kinds.iter().filter_map(value).join(", ");
            let others = kinds.iter().filter(|kind| value(kind).is_none()).map(written).unique();
            (!values.is_empty()).then(|| format!("Literal[{values}]")).into_iter().chain(others).join(" | ")
        }
    }
}

/// Python changes a name that starts with two underscores inside a class.
fn is_usable(name: &str) -> bool {
    let mut reserved = KEYWORDS.split_whitespace().chain(BUILT_IN_TYPES.split_whitespace());
    is_identifier(name) && !name.starts_with("__") && !reserved.contains(name)
}

fn docstring(text: &str, indent: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{indent}\"\"{}\"\"\n", quoted(text)) }
}
