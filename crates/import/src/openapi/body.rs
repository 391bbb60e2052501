//! The arguments that go in a request's body.

use serde_json::Value;
use skillet_skill::{json, manifest::Encoding, text::clip};

use super::{
    argument::{Argument, Location, Style, TEXT, leave_out},
    endpoint::{Endpoint, dereference},
    parameters,
    security::Security,
};
use crate::schema::{Field, Parts, UPLOADED, flag};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

pub(super) struct Body {
    pub kind: Kind,
    /// The media type, if it is not the one that the step gives to this kind of body.
    pub media_type: Option<String>,
    /// The encodings of a form's fields, if one argument holds them all.
    pub encodings: Vec<(String, Encoding)>,
}

/// The key of the step that holds the body. Where an operation takes several kinds, the first is preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Kind {
    Json,
    Form,
    Multipart,
    Text,
    File,
}

/// One media type that an operation takes.
struct Offer<'a> {
    /// The `requestBody`, or Swagger's body parameter.
    request: &'a Value,
    media_type: &'a str,
    /// What has the `schema` and the `encoding`.
    media: &'a Value,
}

type Read<'a> = (Body, Vec<Argument<'a>>);

pub(super) fn read<'a>(
    endpoint: &Endpoint<'a>,
    declared: &[&'a Value],
    security: &Security,
    notes: &mut Vec<String>,
) -> Result<Option<Read<'a>>, String> {
    let consumes = endpoint.definition.get("consumes").unwrap_or(&endpoint.root["consumes"]);
    let mut consumes = Vec::from_iter(json::texts(consumes));
    let is_a_field = |it: &&&Value| {
        it["in"] == "formData"
            && !security.covers("formData", it["name"].as_str().unwrap_or_default(), &it["description"])
    };
    let fields = Vec::from_iter(declared.iter().filter(is_a_field).map(|it| (parameters::field(it), *it)));
    if !fields.is_empty() {
        let takes = |kind| consumes.iter().any(|media_type| kind_of(media_type) == Some(kind));
        let has_a_file = fields.iter().any(|(_, it)| it["type"] == "file");
        let is_multipart = has_a_file || (takes(Kind::Multipart) && !takes(Kind::Form));
        let kind = if is_multipart { Kind::Multipart } else { Kind::Form };
        return Ok(Some((
            Body { kind, media_type: None, encodings: Vec::new() },
            form(endpoint, kind, fields, notes)?,
        )));
    }

    let mut offers = Vec::new();
    if let Some(request) = declared.iter().copied().find(|it| it["in"] == "body") {
        consumes.extend(consumes.is_empty().then_some(JSON));
        offers.extend(consumes.into_iter().map(|media_type| Offer { request, media_type, media: request }));
    }
    match dereference(endpoint.root, &endpoint.definition["requestBody"]) {
        Ok(request) => {
            let content = json::fields(&request["content"]);
            offers.extend(content.map(|(media_type, media)| Offer { request, media_type, media }));
        }
        Err(target) => {
            notes.push(format!(
                "`{}` is not in the document, so any JSON body is accepted",
                clip(target, 120)
            ));
            offers.push(Offer { request: &Value::Null, media_type: JSON, media: &Value::Null });
        }
    }
    // A JSON Patch is a list of operations, but documents give it the schema of the object that it changes.
    offers.sort_by_key(|Offer { media_type, .. }| {
        let kind = kind_of(media_type);
        (kind.is_none(), kind, *media_type != JSON, media_type.contains("json-patch"))
    });
    let mut refusal = None;
    for offer in offers.iter().take(10) {
        let mut own_notes = Vec::new();
        match offer.read(endpoint, &mut own_notes) {
            Ok(read) => {
                notes.append(&mut own_notes);
                return Ok(Some(read));
            }
            Err(why) => refusal = refusal.or(Some(why)),
        }
    }
    refusal.map_or(Ok(None), Err)
}

impl<'a> Offer<'a> {
    fn read(&self, endpoint: &Endpoint<'a>, notes: &mut Vec<String>) -> Result<Read<'a>, String> {
        let schema = &self.media["schema"];
        let value = Parts::of(endpoint.root, &[schema]);
        let kind = kind_of(self.media_type).filter(|kind| *kind == Kind::Text || !value.is_file());
        let is_a_media_type = self.media_type.is_ascii() && !self.media_type.contains(['{', '}']);
        // A media type becomes a header's value, where a brace would start a template.
        if !is_a_media_type || (kind.is_none() && self.media_type.starts_with("multipart/")) {
            return Err(format!("its body is {}, which a step cannot write", clip(self.media_type, 80)));
        }
        let kind = kind.unwrap_or(Kind::File);
        let is_usual = [JSON, FORM, MULTIPART]
            .iter()
            .any(|usual| self.media_type.starts_with(usual) && !self.media_type.contains('+'));
        let media_type = (!is_usual && !self.media_type.contains('*')).then(|| self.media_type.to_owned());
        let mut body = Body { kind, media_type, encodings: Vec::new() };
        let is_required = flag(&self.request["required"]);
        let whole = |schema, is_required| {
            let field = Field { name: "body".into(), schemas: vec![self.request, schema], is_required };
            vec![Argument::new(field, Location::WholeBody, Style::Plain)]
        };
        if kind == Kind::File {
            return Ok((body, whole(&UPLOADED, true)));
        }
        if kind == Kind::Text {
            return Ok((body, whole(if value.is_only("string") { schema } else { &TEXT }, true)));
        }

        let fields = value.fields();
        // Many documents forget `required` on a body, so only one that is said to be optional can be left out whole.
        // An empty form is the same as none.
        let may_be_absent =
            is_required == Some(false) && (kind != Kind::Form || fields.iter().any(|it| it.is_required));
        let mut arguments: Vec<_> = if kind == Kind::Json {
            fields.into_iter().map(|field| Argument::new(field, Location::BodyField, Style::Plain)).collect()
        } else {
            let with_rules = |field: Field<'a>| {
                let rules = &self.media["encoding"][&field.name];
                (field, rules)
            };
            form(endpoint, kind, fields.into_iter().map(with_rules).collect(), notes)?
        };
        let has_files = arguments.iter().any(|argument| argument.location == Location::BodyFile);
        if !has_files && (may_be_absent || !value.is_plain_object()) {
            body.encodings.extend(arguments.into_iter().filter_map(|argument| match argument.style {
                Style::Encoded(encoding) => Some((argument.wire_name, encoding)),
                _ => None,
            }));
            arguments = whole(schema, is_required == Some(true));
        }
        Ok((body, arguments))
    }
}

/// Each field comes with what holds its `style` or its `collectionFormat`.
fn form<'a>(
    endpoint: &Endpoint<'a>,
    kind: Kind,
    fields: Vec<(Field<'a>, &Value)>,
    notes: &mut Vec<String>,
) -> Result<Vec<Argument<'a>>, String> {
    let mut arguments = Vec::new();
    for (mut field, rules) in fields {
        let value = Parts::of(endpoint.root, &field.schemas);
        if kind == Kind::Multipart && value.is_file() {
            field.schemas.push(&UPLOADED);
            arguments.push(Argument::new(field, Location::BodyFile, Style::Plain));
            continue;
        }
        let has_a_style = ["style", "explode", "in"].iter().any(|key| rules.get(key).is_some());
        let is_json = rules["contentType"].as_str().is_some_and(|it| kind_of(it) == Some(Kind::Json));
        let style = match value.is_file() {
            true => Err("a URL-encoded form cannot hold a file"),
            false if has_a_style => Style::in_form(rules, &value, endpoint.is_swagger()),
            false if value.is_scalar() => Ok(Style::Plain),
            false => Ok(Style::Encoded(if is_json { Encoding::Json } else { Encoding::Repeat })),
        };
        match style {
            Ok(style) => arguments.push(Argument::new(field, Location::BodyField, style)),
            Err(why) => leave_out(&field, why, notes)?,
        }
    }
    Ok(arguments)
}

/// Gives `None` for a media type that is not text.
fn kind_of(media_type: &str) -> Option<Kind> {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let is_text = ["xml", "yaml", "ndjson", "jsonl", "sdp", "graphql", "sql", "jwt"]
        .iter()
        .any(|it| essence.ends_with(it));
    match essence.as_str() {
        FORM => Some(Kind::Form),
        MULTIPART => Some(Kind::Multipart),
        _ if is_text => Some(Kind::Text),
        other if other.contains("json") || other == "*/*" => Some(Kind::Json),
        other => other.starts_with("text/").then_some(Kind::Text),
    }
}
