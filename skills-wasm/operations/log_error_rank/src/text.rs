//! Access logs whose fields are separated by spaces.

use crate::parse::{METHODS, Request, STATUSES, TARGETS, from_request_line, is_method, request_of, status};

#[derive(Clone, Copy)]
enum Field<'a> {
    Bare(&'a str),
    Quoted(&'a str),
}

use Field::{Bare, Quoted};

/// Finds the first known sequence of fields, whatever precedes it. Servers escape quotes inside a field, and write
/// the request before the headers, so a user agent cannot be mistaken for a request.
pub fn request(line: &str) -> Option<Request> {
    let fields = fields(line);
    (0..fields.len()).find_map(|at| known_run(&fields[at..])).or_else(|| named(&fields))
}

fn known_run(fields: &[Field]) -> Option<Request> {
    match *fields {
        // nginx, Apache, Envoy, Traefik and most application servers.
        [Quoted(line), Bare(code) | Quoted(code), ..] => from_request_line(line, status(code)?),
        // Nginx Proxy Manager.
        [Bare(code), Bare("-"), Bare(method), Bare("http" | "https"), _, Quoted(target), ..] => {
            request_of(method, target, status(code)?)
        }
        // Gin.
        [Bare("|"), Bare(code), Bare("|"), _, Bare("|"), _, Bare("|"), Bare(method), Quoted(target), ..] => {
            request_of(method, target, status(code)?)
        }
        // HAProxy, after its five timers.
        [Bare(timers), Bare(code), ref rest @ ..]
            if timers.matches('/').count() == 4 && !timers.contains(char::is_alphabetic) =>
        {
            rest.iter().take(64).find_map(|field| from_request_line(field.quoted()?, status(code)?))
        }
        // Amazon's load balancers: their last timer, their own status and the target's, and two sizes.
        [Bare(timer), Bare(code), Bare(_), Bare(received), Bare(sent), Quoted(line), ..]
            if [timer, received, sent].iter().all(|number| number.parse::<f64>().is_ok()) =>
        {
            from_request_line(line, status(code)?)
        }
        // Morgan, and the common format with no quotes.
        [Bare(method), Bare(target), Bare(next), ref rest @ ..]
            if is_method(method) && target.starts_with('/') =>
        {
            let code = if next.starts_with("HTTP/") { rest.first()?.text() } else { next };
            request_of(method, target, status(code)?)
        }
        _ => None,
    }
}

/// Reads `name=value` fields, as in logfmt, or `name:value` fields, as in LTSV.
fn named(fields: &[Field]) -> Option<Request> {
    let value = |names: &[&str]| {
        names.iter().find_map(|name| {
            fields.iter().enumerate().find_map(|(at, field)| match field {
                Bare(text) => {
                    match text.split_once(['=', ':']).filter(|(key, _)| key.eq_ignore_ascii_case(name))? {
                        (_, "") => fields.get(at + 1).map(Field::text),
                        (_, value) => Some(value),
                    }
                }
                Quoted(_) => None,
            })
        })
    };
    let code = status(value(STATUSES)?)?;
    let whole = value(&["request"]).and_then(|line| from_request_line(line, code));
    whole.or_else(|| request_of(value(METHODS)?, value(TARGETS)?, code))
}

/// The W3C's format, of IIS and CloudFront, whose `#Fields:` line names the columns of the lines after it.
pub struct Columns([usize; 3]);

impl Columns {
    pub fn from_directive(line: &str) -> Option<Self> {
        let names = line.strip_prefix("#Fields:")?;
        let place = |name| names.split_whitespace().position(|other| other == name);
        Some(Self([place("cs-method")?, place("cs-uri-stem")?, place("sc-status")?]))
    }

    pub fn request(&self, line: &str) -> Option<Request> {
        let [method, target, code] = self.0.map(|at| line.split([' ', '\t']).nth(at));
        request_of(method?, target?, status(code?)?)
    }
}

impl<'a> Field<'a> {
    fn text(&self) -> &'a str {
        let (Bare(text) | Quoted(text)) = self;
        text
    }

    fn quoted(&self) -> Option<&'a str> {
        matches!(self, Quoted(_)).then(|| self.text())
    }
}

fn fields(line: &str) -> Vec<Field<'_>> {
    // Apache writes a quote inside a field as `\"`.
    let mut escaped = false;
    let parts = line.split(|c| {
        let ends = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        ends
    });
    let mut fields = Vec::new();
    for (at, part) in parts.enumerate() {
        match at % 2 {
            0 => fields.extend(part.split_ascii_whitespace().map(Bare)),
            _ => fields.push(Quoted(part)),
        }
    }
    fields
}
