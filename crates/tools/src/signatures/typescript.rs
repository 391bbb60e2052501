//! Writes signatures as a TypeScript module, which has only types.

use itertools::Itertools;

use super::{
    model::{Field, Record, Signature, Signatures, Type},
    text::{HEADER, is_identifier, quoted},
};

impl Signatures {
    pub fn typescript(&self) -> String {
        let methods = self.skills.iter().map(|Signature { name, about, input, output }| {
            let name = if name == "new" { quoted(name) } else { key(name) };
            format!("{}  {name}(input: {}): Promise<{}>;\n", comment(about), written(input), written(output))
        });
        let skills = format!("export interface Skills {{\n{}}}\n", methods.collect::<String>());
        [format!("// {HEADER}\n"), skills].into_iter().chain(self.records.iter().map(interface)).join("\n")
    }
}

fn interface(Record { name, fields, is_open }: &Record) -> String {
    let lines = fields.iter().map(|Field { name, about, kind, is_required }| {
        format!(
            "{}  {}{}: {};\n",
            comment(about),
            key(name),
            if *is_required { "" } else { "?" },
            written(kind)
        )
    });
    let others = if *is_open { "  [key: string]: unknown;\n" } else { "" };
    format!("export interface {name} {{\n{}{others}}}\n", lines.collect::<String>())
}

fn written(kind: &Type) -> String {
    match kind {
        Type::Any => "unknown".into(),
        Type::Null => "null".into(),
        Type::Boolean => "boolean".into(),
        Type::Integer { is_small: false } => "number | bigint".into(),
        Type::Integer { .. } | Type::Number => "number".into(),
        Type::Text => "string".into(),
        Type::Literal(value) => value.to_string(),
        Type::List(item) => match written(item) {
            union if union.contains(' ') => format!("({union})[]"),
            item => format!("{item}[]"),
        },
        Type::Map(value) => format!("Record<string, {}>", written(value)),
        Type::Record(name) => name.clone(),
        Type::Union(kinds) => kinds.iter().map(written).unique().join(" | "),
    }
}

fn key(name: &str) -> String {
    if is_identifier(name) { name.into() } else { quoted(name) }
}

fn comment(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("  /** {} */\n", text.replace("*/", "*\\/")) }
}
