//! The step type `http`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use strum::IntoStaticStr;
use url::Url;

use super::{
    Auth,
    config::{StepCheck, StepConfig, arguments},
};
use crate::{
    Effects, Grant, Origin,
    template::split_at_expressions,
    yaml::{
        Fields, Invalid, any, header_name, invalid, list, map, map_of, one_of, text, variant_of, whole_number,
    },
};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const TEMPLATE_KEYS: [&str; 10] =
    ["url", "query", "headers", "json", "form", "multipart", "text", "file", "files", "save_as"];

#[derive(Debug)]
pub struct HttpStep {
    pub method: &'static str,
    pub origin: Origin,
    /// The URL's literal text before, between and after its expressions.
    pub url: Vec<String>,
    /// The keys of the config that hold templates. Here `url` is the list of the URL's expressions.
    pub templates: Value,
    /// How a list or a map is written, by the name of its query parameter or form field.
    pub encodings: BTreeMap<String, Encoding>,
    pub auth: Vec<Auth>,
    /// The statuses other than 2xx that are an output and not a failure.
    pub ok_statuses: Vec<u16>,
}

/// These cover OpenAPI's `style` and `explode`, and Swagger's `collectionFormat`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Encoding {
    /// `id=1&id=2`. A map is written as JSON.
    #[default]
    Repeat,
    Comma,
    Space,
    Pipe,
    Tab,
    /// `filter[state]=open&filter[ids][0]=1`.
    Brackets,
    Json,
}

impl StepConfig for HttpStep {
    fn read(config: &mut Fields) -> Option<Self> {
        use Encoding::{Brackets, Comma, Json, Pipe, Repeat, Space, Tab};

        let method = config.optional("method", one_of(METHODS.map(|it| (it, it))).about("By default GET."));
        let about =
            "The origin is literal. Each `{{ expression }}` is encoded, and stays within its segment.";
        let sample = "https://api.example.com/orders/{{ input.id }}";
        let url = config.required("url", sample, text().and_then(UrlTemplate::parse).about(about));

        let mut templates = Map::new();
        let mut keep = |key: &str, value: Option<Value>| templates.extend(value.map(|it| (key.into(), it)));
        let about = "The query's parameters. A null is left out.";
        keep("query", config.optional("query", map().about(about)).map(Into::into));
        let headers = map_of(header_name, any()).about("The request's headers. A null is left out.");
        keep("headers", config.optional("headers", headers).map(Value::from_iter));
        let mut has_a_body = false;
        for (key, parser) in [
            ("json", any().about("A JSON body. A field whose value is absent is left out.")),
            ("form", arguments().about("The fields of a URL-encoded body. A null is left out.")),
            ("multipart", arguments().about("The fields of a multipart body. A null is left out.")),
            ("text", any().with("type", "string").about("A body that is sent as it is.")),
            ("file", any().with("type", "string").about("The id of a file, which is sent as the body.")),
        ] {
            let Some(body) = config.optional(key, parser) else { continue };
            if std::mem::replace(&mut has_a_body, true) {
                config.report(
                    key,
                    "is a second body",
                    "Keep one of `json`, `form`, `multipart`, `text` and `file`.",
                );
            }
            keep(key, Some(body));
        }
        let about =
            "The files of a multipart body: for each field, an id or a list of ids. A null is left out.";
        keep("files", config.optional("files", arguments().about(about)));
        if has_a_body && config.has("files") && !config.has("multipart") {
            config.report("files", "is a second body", "Put the body's other fields under `multipart`.");
        }
        let about =
            "Saves the response's body as a file with this name. The output then has its id as `file`.";
        keep("save_as", config.optional("save_as", text().about(about)).map(Into::into));

        let encoding = map_of(Ok, variant_of(&[Repeat, Comma, Space, Pipe, Tab, Brackets, Json]));
        let about = "How a list or a map is written, for each parameter or field. By default `repeat`.";
        let encodings = config.optional("encoding", encoding.about(about)).unwrap_or_default();
        let auth =
            config.section("auth", "How the request is authenticated.", Auth::read).unwrap_or_default();
        let statuses =
            list().and_then(|all| all.into_iter().map(|it| whole_number(300..=599).parse(it)).collect());
        let about = "The statuses other than 2xx that are returned as the output, such as `[404]`.";
        let ok_statuses = config.optional("ok_statuses", statuses.about(about)).unwrap_or_default();

        let UrlTemplate { origin, literals, expressions } = url?;
        keep("url", Some(expressions.into()));
        let method = method.unwrap_or("GET");
        Some(Self {
            method,
            origin,
            url: literals,
            templates: templates.into(),
            encodings,
            auth,
            ok_statuses,
        })
    }

    fn can_have_effects() -> bool {
        true
    }

    fn templates(&self) -> Vec<(&'static str, &Value)> {
        TEMPLATE_KEYS.into_iter().filter_map(|key| Some((key, self.templates.get(key)?))).collect()
    }

    fn output_schema(&self) -> Value {
        json!({"type": "object", "additionalProperties": false, "properties": {
            "status": {"type": "integer"}, "body": {}, "headers": {"type": "object"}, "encoding": {"type": "string"},
            "file": {"type": "string"},
        }})
    }

    fn check(&self, step: &mut StepCheck) {
        step.require("url", &Grant::Http(self.origin.clone()));
        self.auth.iter().flat_map(Auth::needs).for_each(|need| step.require("auth", &need));
        self.auth.iter().filter_map(Auth::credential).for_each(|name| step.require_credential("auth", name));
        if step.effects == Some(Effects::None) && !matches!(self.method, "GET" | "HEAD") {
            let fix = "Declare `effects: irreversible`, or `effects: idempotent` if the request is safe to repeat, as a search is.";
            step.report(
                "method",
                format!("is {}, but a step with no effects can only GET", self.method),
                fix,
            );
        }
    }
}

struct UrlTemplate {
    origin: Origin,
    literals: Vec<String>,
    expressions: Vec<String>,
}

impl UrlTemplate {
    fn parse(written: String) -> Result<Self, Invalid> {
        let Some((literals, expressions)) = split_at_expressions(&written) else {
            return invalid(
                "can hold only text and whole `{{ expressions }}`",
                "Close each, and use no `{% %}`.",
            );
        };
        // The origin has ended only once a path or a query has begun.
        let after_scheme = literals[0].split_once("://").map_or("", |(_, rest)| rest);
        let is_fixed = expressions.is_empty() || after_scheme.contains(['/', '?']);
        let start =
            Url::parse(&literals[0]).ok().filter(|url| is_fixed && matches!(url.scheme(), "http" | "https"));
        let Some(start) = start else {
            let fix = "Start it with the server and a slash, such as https://api.example.com/. An operator can send its requests elsewhere with --allow-http ORIGIN=OTHER.";
            return invalid("must start with a literal origin", fix);
        };
        if !start.username().is_empty() || start.password().is_some() {
            return invalid(
                "holds a user or a password",
                "Put them in a secret, and name it under `auth.basic`.",
            );
        }
        if literals.iter().any(|literal| literal.contains('#')) {
            return invalid("holds a `#`, after which nothing is sent", "Remove it, or write `%23`.");
        }
        Ok(Self { origin: Origin::of(&start), literals, expressions })
    }
}
