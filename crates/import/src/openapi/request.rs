//! Writes the config of the `http` step that sends an operation's arguments.

use std::collections::BTreeMap;

use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};
use skillet_skill::{manifest::Encoding, text::clip};
use url::{Position, Url};

use super::{
    argument::{Argument, Location, Style},
    body::Body,
    endpoint::Endpoint,
    parameters::path_pieces,
};

/// With its braces encoded, a document's text cannot start a template.
const NOT_IN_A_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'{').add(b'}').add(b'#').add(b'\\').add(b'"');

/// `headers` are those that no argument fills.
pub(super) fn config(
    endpoint: &Endpoint,
    server: &Url,
    arguments: &[Argument],
    body: Option<Body>,
    mut headers: Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    let within = |location| arguments.iter().filter(move |argument| argument.location == location);
    headers.extend(within(Location::Header).map(|it| (it.wire_name.clone(), template(&as_text(it)))));
    let cookies = within(Location::Cookie).map(cookie).join(", ");
    if !cookies.is_empty() {
        headers.insert("Cookie".into(), template(&format!("[{cookies}] | select | join('; ') or none")));
    }
    let mut encodings = BTreeMap::new();
    let mut content = None;
    if let Some(body) = body {
        headers.extend(body.media_type.map(|media_type| ("Content-Type".into(), media_type.into())));
        encodings.extend(body.encodings);
        let value = match within(Location::WholeBody).next() {
            Some(whole) => template(&input(whole)),
            None => fields(within(Location::BodyField), &mut encodings)?.into(),
        };
        content = Some((body.kind.to_string(), value));
    }
    let query = fields(within(Location::Query), &mut encodings)?;
    let files = fields(within(Location::BodyFile), &mut encodings)?;
    let unusual = encodings.into_iter().filter(|(_, encoding)| *encoding != Encoding::default());
    let encodings = Map::from_iter(unusual.map(|(name, encoding)| (name, <&str>::from(encoding).into())));

    let mut config = Map::new();
    config.insert("method".into(), json!(endpoint.method));
    config.insert("url".into(), url(server, endpoint.path, arguments).into());
    let maps = [("query", query), ("headers", headers), ("encoding", encodings), ("files", files)];
    config.extend(
        maps.into_iter().filter(|(_, map)| !map.is_empty()).map(|(key, map)| (key.into(), map.into())),
    );
    config.extend(content);
    Ok(config)
}

fn url(server: &Url, path: &str, arguments: &[Argument]) -> String {
    let literal = |text: &str| utf8_percent_encode(text, NOT_IN_A_URL).to_string();
    let mut url = server.origin().ascii_serialization();
    url += &literal(server[Position::BeforePath..Position::AfterPath].trim_end_matches('/'));
    url += if path.starts_with('/') { "" } else { "/" };
    for (text, name) in path_pieces(path) {
        url += &literal(text);
        let is_named = |it: &&Argument| it.location == Location::Path && Some(it.wire_name.as_str()) == name;
        let Some(argument) = arguments.iter().find(is_named) else { continue };
        if let Style::Prefixed(prefix) = &argument.style {
            url += &literal(prefix);
        }
        url += &format!("{{{{ {} }}}}", as_text(argument));
    }
    url
}

/// The entries of a query or a body. It adds how each list or map is written to `encodings`.
fn fields<'a>(
    arguments: impl Iterator<Item = &'a Argument<'a>>,
    encodings: &mut BTreeMap<String, Encoding>,
) -> Result<Map<String, Value>, String> {
    let mut fields = Map::new();
    for argument in arguments {
        let name = &argument.wire_name;
        let entries = match &argument.style {
            Style::Spread(keys) => keys.iter().map(|key| (key, member(&input(argument), key))).collect(),
            _ => vec![(name, input(argument))],
        };
        for (name, expression) in entries {
            if fields.insert(name.clone(), template(&expression)).is_some() {
                return Err(format!("two of its parameters would both be sent as `{}`", clip(name, 80)));
            }
        }
        if let Style::Encoded(encoding) = argument.style
            && encodings.insert(name.clone(), encoding).is_some_and(|other| other != encoding)
        {
            return Err(format!("`{}` has one style in its query and another in its form", clip(name, 80)));
        }
    }
    Ok(fields)
}

/// The expression for a value in a path, a header or a cookie, where `encoding` does not apply.
fn as_text(argument: &Argument) -> String {
    let value = input(argument);
    match argument.style {
        Style::Encoded(Encoding::Json) => format!("({value} | tojson if {value} is defined)"),
        _ => value,
    }
}

fn cookie(argument: &Argument) -> String {
    let (name, value) = (quoted(&format!("{}=", argument.wire_name)), input(argument));
    format!("{name} ~ ({} | urlencode) if {value} is defined and {value} is not none", as_text(argument))
}

fn input(argument: &Argument) -> String {
    member("input", &argument.field.name)
}

fn member(parent: &str, name: &str) -> String {
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_identifier { format!("{parent}.{name}") } else { format!("{parent}[{}]", quoted(name)) }
}

/// Single quotes are preferred, because the template itself stands in double quotes.
fn quoted(text: &str) -> String {
    let needs_escapes = text.contains(|c: char| c == '\'' || c == '\\' || c.is_control());
    if needs_escapes { Value::from(text).to_string() } else { format!("'{text}'") }
}

fn template(expression: &str) -> Value {
    format!("{{{{ {expression} }}}}").into()
}
