//! A path as people and models write it, made into standard JSONPath.

use std::fmt;

use serde_json_path::PathElement;

use crate::shorten::key_segment;

/// The segments of a path, such as `.body`, `['content-type']`, `[0:20]` and `..id`.
pub(super) struct Path(Vec<String>);

impl Path {
    /// The leading `$` may be left out, and a name after a dot may hold characters such as `-`.
    pub fn new(written: &str) -> Self {
        let written = written.trim();
        let after_root =
            written.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        let text = after_root.unwrap_or(written);
        let text = if text.starts_with(['.', '[']) { text.to_owned() } else { format!(".{text}") };
        let mut segments = Vec::new();
        let (mut start, mut depth) = (0, 0_usize);
        for (at, character) in outside_quotes(&text) {
            if depth == 0 && matches!(character, '.' | '[') && !matches!(&text[start..at], "" | "." | "..") {
                segments.push(standard(&text[start..at]));
                start = at;
            }
            match character {
                '[' => depth += 1,
                ']' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        segments.extend(Some(&text[start..]).filter(|last| *last != ".").map(standard));
        Self(segments)
    }

    /// The path in the standard's own syntax.
    pub fn standard(&self) -> String {
        format!("${}", self.0.concat())
    }

    /// Whether the path can match at most one value, or the fields that it picks from one map.
    pub fn is_singular(&self) -> bool {
        let to_the_map = &self.0[..self.0.len() - usize::from(self.picks_fields())];
        to_the_map.iter().all(|segment| {
            !segment.starts_with("..") && !outside_quotes(segment).any(|(_, it)| "*?:,".contains(it))
        })
    }

    /// Whether the path ends in several names, such as `['id','title']`.
    pub fn picks_fields(&self) -> bool {
        let syntax = || outside_quotes(self.0.last().map_or("", String::as_str)).map(|(_, it)| it);
        syntax().any(|it| it == ',') && syntax().all(|it| "[],'\" ".contains(it))
    }

    /// The path without its last segment, then without its last two, and so on up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        (0..self.0.len()).rev().map(|length| Self(self.0[..length].to_vec()))
    }
}

/// Shows the path as a [`crate::Cut`] does, where the root is empty.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.concat();
        f.write_str(text.strip_prefix('.').filter(|rest| !rest.starts_with('.')).unwrap_or(&text))
    }
}

/// The path of one value, as a [`crate::Cut`] shows it.
pub(super) fn written(location: &[PathElement]) -> String {
    let segment = |element: &PathElement| match element {
        PathElement::Name(key) => key_segment(key),
        PathElement::Index(index) => format!("[{index}]"),
    };
    Path(location.iter().map(segment).collect()).to_string()
}

/// Gives the characters of a path with their offsets, but only the opening quote of each string.
pub(super) fn outside_quotes(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut characters = text.char_indices();
    std::iter::from_fn(move || {
        let (at, character) = characters.next()?;
        if matches!(character, '\'' | '"') {
            while let Some((_, inner)) = characters.next().filter(|(_, inner)| *inner != character) {
                if inner == '\\' {
                    characters.next();
                }
            }
        }
        Some((at, character))
    })
}

fn standard(segment: &str) -> String {
    let name = segment.trim_start_matches('.');
    let dots = &segment[..segment.len() - name.len()];
    match dots {
        "." if name.starts_with('[') => name.into(),
        _ if name.starts_with('[') || matches!(name, "" | "*") => segment.into(),
        "." => key_segment(name),
        _ => format!("{dots}{}", key_segment(name).trim_start_matches('.')),
    }
}
