//! The arguments that go in a request's path, query, headers and cookies.

use itertools::Itertools;
use serde_json::{Map, Value};
use skillet_skill::{json, manifest::Encoding};

use super::{
    argument::{Argument, Location, Style, TEXT, leave_out},
    endpoint::Endpoint,
    security::Security,
};
use crate::schema::{Field, Parts, flag};

/// The step or the worker sets these headers.
const SET_HEADERS: [&str; 11] = [
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "upgrade",
    "te",
    "trailer",
];
/// Documents with no security scheme declare their credential as a parameter with one of these names.
const CREDENTIAL_HEADERS: [&str; 6] =
    ["authorization", "x-api-key", "api-key", "api_key", "apikey", "x-auth-token"];

#[derive(Default)]
pub(super) struct Parameters<'a> {
    pub arguments: Vec<Argument<'a>>,
    /// The headers that no argument fills.
    pub headers: Map<String, Value>,
}

pub(super) fn read<'a>(
    endpoint: &Endpoint<'a>,
    declared: &[&'a Value],
    security: &mut Security,
    notes: &mut Vec<String>,
) -> Result<Parameters<'a>, String> {
    let mut all = Parameters::default();
    // The path decides which path parameters there are, since documents declare too many and too few.
    for name in path_pieces(endpoint.path).filter_map(|(_, name)| name).unique() {
        let parameter = declared.iter().find(|it| it["in"] == "path" && it["name"] == name);
        let field =
            parameter.map_or(Field { name: name.into(), schemas: vec![&TEXT], is_required: true }, |it| {
                Field { is_required: true, ..field(it) }
            });
        all.add(endpoint, parameter.unwrap_or(&&Value::Null), field, Location::Path, notes)?;
    }
    for parameter in declared.iter().filter(|it| it["name"].is_string()) {
        let (field, written) = (field(parameter), parameter["in"].as_str().unwrap_or_default());
        let lower = field.name.to_ascii_lowercase();
        let location = match written {
            _ if security.covers(written, &field.name, &parameter["description"]) => continue,
            "query" => Location::Query,
            "cookie" if security.covers("header", "cookie", &Value::Null) => {
                leave_out(&Field { is_required: false, ..field }, "a secret holds the cookies", notes)?;
                continue;
            }
            "cookie" => Location::Cookie,
            "header" if SET_HEADERS.contains(&lower.as_str()) => continue,
            "header" if CREDENTIAL_HEADERS.contains(&lower.as_str()) => {
                security.add_header(&field.name, field.is_required);
                continue;
            }
            "header" if lower.ends_with("idempotency-key") => {
                let is_set =
                    lower == "idempotency-key" && !matches!(endpoint.method.as_str(), "GET" | "HEAD");
                all.headers.extend((!is_set).then(|| (field.name, "{{ idempotency_key }}".into())));
                continue;
            }
            "header" => Location::Header,
            "path" | "body" | "formData" => continue,
            _ => {
                leave_out(&field, "its location is unknown", notes)?;
                continue;
            }
        };
        all.add(endpoint, parameter, field, location, notes)?;
    }
    Ok(all)
}

impl<'a> Parameters<'a> {
    fn add(
        &mut self,
        endpoint: &Endpoint<'a>,
        parameter: &Value,
        field: Field<'a>,
        location: Location,
        notes: &mut Vec<String>,
    ) -> Result<(), String> {
        let value = Parts::of(endpoint.root, &field.schemas);
        let style = match json::fields(&parameter["content"]).next() {
            Some((media_type, _)) if media_type.contains("json") => Ok(Style::Encoded(Encoding::Json)),
            _ if location == Location::Query => Style::in_form(parameter, &value, endpoint.is_swagger()),
            _ => style_outside_query(parameter, &value, &field.name, location),
        };
        match style {
            Ok(style) => self.arguments.push(Argument::new(field, location, style)),
            Err(why) => leave_out(&field, why, notes)?,
        }
        Ok(())
    }
}

/// The parameter itself counts as a schema. It has the description, and in Swagger the rules too.
pub(super) fn field(parameter: &Value) -> Field<'_> {
    let in_content = json::fields(&parameter["content"]).take(1).map(|(_, media)| &media["schema"]);
    Field {
        name: parameter["name"].as_str().unwrap_or_default().into(),
        schemas: [parameter, &parameter["schema"]].into_iter().chain(in_content).collect(),
        is_required: flag(&parameter["required"]) == Some(true),
    }
}

/// Splits a path into literal texts, each with the name of the parameter that follows it.
pub(super) fn path_pieces(path: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    // Documents add a fragment to give one path several operations.
    let sent = path.split('#').next().unwrap_or_default();
    sent.split_inclusive('}').map(|piece| {
        let split = piece.strip_suffix('}').and_then(|open| open.rsplit_once('{'));
        split.map_or((piece, None), |(literal, name)| (literal, Some(name)))
    })
}

fn style_outside_query(
    parameter: &Value,
    value: &Parts,
    name: &str,
    location: Location,
) -> Result<Style, &'static str> {
    let style = parameter["style"].as_str().unwrap_or("simple");
    let explodes = flag(&parameter["explode"]) == Some(true);
    let (is_list, is_map) = (value.is_only("array"), value.is_only("object"));
    let has_commas = parameter["collectionFormat"].as_str().is_none_or(|format| format == "csv");
    let needs_more_than_commas =
        (is_map && explodes) || (is_list && (!has_commas || (explodes && style != "simple")));
    match style {
        _ if needs_more_than_commas || (location == Location::Cookie && (is_list || is_map)) => {
            Err("a step cannot write its style")
        }
        "label" => Ok(Style::Prefixed(".".into())),
        "matrix" => Ok(Style::Prefixed(format!(";{name}="))),
        _ if location == Location::Cookie && value.is_only("boolean") => Ok(Style::Encoded(Encoding::Json)),
        _ => Ok(Style::Plain),
    }
}
