//! Parses iCalendar's lines and components. Each keeps its position in the file, so that an edit changes nothing
//! else.

use std::ops::Range;

#[derive(Default)]
pub struct Component {
    pub name: String,
    pub lines: Vec<Line>,
    pub children: Vec<Component>,
    pub span: Range<usize>,
}

pub struct Line {
    pub name: String,
    /// The line's `TZID` parameter.
    pub zone: Option<String>,
    /// The line's `RANGE` parameter, in upper case.
    pub range: Option<Box<str>>,
    pub value: String,
    pub span: Range<usize>,
}

/// Parses the calendars in a file.
pub fn parse(bytes: &[u8]) -> Result<Vec<Component>, String> {
    let mut open = vec![Component::default()];
    for (span, unfolded) in unfold(bytes) {
        let Some(line) = Line::parse(str::from_utf8(&unfolded).map_err(|_| "it is not in UTF-8")?, span)
        else {
            continue;
        };
        let name = || line.value.to_uppercase();
        match line.name.as_str() {
            "BEGIN" if line.value.contains('\r') => return Err("its lines end in CR, not CRLF".into()),
            "BEGIN" if open.len() > 8 => return Err("its components nest too deeply".into()),
            "BEGIN" => open.push(Component { name: name(), span: line.span, ..Component::default() }),
            "END" => {
                let mut ended = open
                    .pop()
                    .filter(|ended| ended.name == name())
                    .ok_or_else(|| format!("END:{} has no BEGIN", name()))?;
                ended.span.end = line.span.end;
                open.last_mut().ok_or("an END has no BEGIN")?.children.push(ended);
            }
            _ => open
                .last_mut()
                .into_iter()
                .zip([line])
                .for_each(|(component, line)| component.lines.push(line)),
        }
    }
    match open.pop() {
        Some(unended) if !open.is_empty() => Err(format!("it is cut off inside a {}", unended.name)),
        Some(top) if top.children.iter().any(|child| child.name == "VCALENDAR") => Ok(top.children),
        _ => Err("it has no BEGIN:VCALENDAR".into()),
    }
}

fn unfold(bytes: &[u8]) -> Vec<(Range<usize>, Vec<u8>)> {
    let (mut lines, mut at) = (Vec::<(Range<usize>, Vec<u8>)>::new(), 0);
    for physical in bytes.split_inclusive(|byte| *byte == b'\n') {
        let ending = physical.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count();
        let (content, end) = (&physical[..physical.len() - ending], at + physical.len());
        match (content, lines.last_mut()) {
            ([], _) => {}
            ([b' ' | b'\t', rest @ ..], Some((span, line))) => {
                line.extend(rest);
                span.end = end;
            }
            _ => lines.push((at..end, content.into())),
        }
        at = end;
    }
    lines
}

impl Line {
    fn parse(text: &str, span: Range<usize>) -> Option<Self> {
        // A parameter in quotes can hold a colon or a semicolon.
        let outside_quotes = |wanted: char| {
            let mut quoted = false;
            move |c: char| {
                quoted ^= c == '"';
                c == wanted && !quoted
            }
        };
        let text = text.trim_start_matches('\u{feff}');
        let (mut head, mut value) = text.split_once(outside_quotes(':'))?;
        // Some programs leave the quotes off a zone such as `(UTC+01:00) Brussels`. The value, a time, never has a
        // colon.
        if head.contains("TZID=(") || head.contains("TZID=GMT") || head.contains("TZID=UTC") {
            (head, value) = text.rsplit_once(':')?;
        }
        let mut parts = head.split(outside_quotes(';'));
        let name = parts.next()?.trim().to_uppercase();
        let parameters: Vec<_> = parts.filter_map(|part| part.split_once('=')).collect();
        let parameter = |name: &str| {
            parameters
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.trim_matches('"'))
        };
        Some(Self {
            name,
            zone: parameter("TZID").filter(|name| !name.is_empty()).map(|name| name.replace("\\,", ",")),
            range: parameter("RANGE").map(|range| range.to_uppercase().into()),
            value: value.trim().into(),
            span,
        })
    }
}

impl Component {
    /// A line with no value, such as `RRULE:`, counts as absent.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Line> {
        self.lines.iter().filter(move |line| line.name == name && !line.value.is_empty())
    }

    pub fn line(&self, name: &str) -> Option<&Line> {
        self.all(name).next()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        Some(&self.line(name)?.value)
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.value(name).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    pub fn sequence(&self) -> u32 {
        self.value("SEQUENCE").and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let unescaped = self.value(name)?.split("\\\\").map(|part| {
            part.replace("\\n", "\n").replace("\\N", "\n").replace("\\,", ",").replace("\\;", ";")
        });
        Some(unescaped.collect::<Vec<_>>().join("\\"))
    }
}
