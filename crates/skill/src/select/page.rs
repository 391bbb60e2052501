//! Cuts what a path has selected to one page, and says where the next page starts.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, Cut, JsonText, Problem, Retry, json, limits, shorten::shorten_at, text::clip};

/// The bytes of a [`Cut`] beside its path.
const CUT_BYTES: usize = 64;
/// A page has room for the longest number, whatever its budget.
const MIN_ROOM: usize = 512;

/// One page of what a path selects.
#[derive(Debug, Serialize, Deserialize)]
pub struct Selection {
    pub json: JsonText,
    /// What this page leaves out. Each cut's `path` selects that value, and its `shown` is the offset of the rest.
    pub cuts: Vec<Cut>,
    /// The offset of the next page of the same path, if there is one.
    pub next_offset: Option<u64>,
    /// What the output has instead, if the list of matches is empty.
    pub note: Option<String>,
}

pub(super) struct Request<'a> {
    pub path: &'a str,
    pub offset: u64,
    pub budget: usize,
}

impl Request<'_> {
    /// `location` is the path of `value` in the output.
    pub fn page_of_value(&self, value: &Value, location: &str) -> Result<Selection, Problem> {
        match value {
            Value::Array(items) => self.page_of_list(items.iter(), |index| format!("{location}[{index}]")),
            Value::String(text) => self.page_of_text(text),
            Value::Object(map) => {
                let start = self.start(map.len(), "keys")?;
                let rest =
                    || map.iter().skip(start).map(|(key, field)| (key.clone(), field.clone())).collect();
                let rest: Option<Value> = (start > 0).then(rest);
                let (page, mut cuts) = self.fitted(rest.as_ref().unwrap_or(value), location);
                cuts.retain(|cut| cut.path != location);
                // A key that is longer than a page is passed over, so that paging ends.
                let end = start + json::fields(&page).count().max(1);
                Ok(self.selection(&page, cuts, end, map.len()))
            }
            _ => self.start(0, "items").map(|_| self.selection(value, Vec::new(), 0, 0)),
        }
    }

    /// A page holds whole items. Only an item that is larger than a page is shortened, and it is then alone.
    pub fn page_of_list<'v>(
        &self,
        items: impl ExactSizeIterator<Item = &'v Value> + Clone,
        location_of: impl Fn(usize) -> String,
    ) -> Result<Selection, Problem> {
        let total = items.len();
        let start = self.start(total, "items")?;
        let mut rest = items.skip(start);
        let mut room = self.room();
        let fits = |item: &&Value| {
            json::size_within(item, room).map(|it| room = room.saturating_sub(it + 1)).is_some()
        };
        let whole: Vec<&Value> = rest.clone().take_while(fits).collect();
        Ok(match rest.next() {
            Some(large) if whole.is_empty() => {
                let (item, cuts) = self.fitted(large, &location_of(start));
                self.selection(&[item], cuts, start + 1, total)
            }
            _ => self.selection(&whole, Vec::new(), start + whole.len(), total),
        })
    }

    fn page_of_text(&self, text: &str) -> Result<Selection, Problem> {
        let total = text.chars().count();
        let start = self.start(total, "characters")?;
        let mut room = self.room();
        let fits = |character: &char| {
            let bytes = match character {
                '"' | '\\' | '\n' | '\r' | '\t' => 2,
                '\0'..' ' => 6,
                other => other.len_utf8(),
            };
            room.checked_sub(bytes).map(|left| room = left).is_some()
        };
        let page: String = text.chars().skip(start).take_while(fits).collect();
        Ok(self.selection(&page, Vec::new(), start + page.chars().count(), total))
    }

    fn room(&self) -> usize {
        self.budget.saturating_sub(self.path.len() + CUT_BYTES).max(MIN_ROOM)
    }

    fn start(&self, total: usize, unit: &str) -> Result<usize, Problem> {
        usize::try_from(self.offset).ok().filter(|start| *start <= total).ok_or_else(|| {
            let message =
                format!("The offset {} is past the selection, which has {total} {unit}.", self.offset);
            let fix = "Use 0, or the next_offset of the page before.";
            Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
        })
    }

    fn fitted(&self, value: &Value, location: &str) -> (Value, Vec<Cut>) {
        match json::size_within(value, self.room()) {
            Some(_) => (value.clone(), Vec::new()),
            // Only keys of absurd length make a location that no request could name.
            None => shorten_at(value, &clip(location, limits::PATH_BYTES), self.room()),
        }
    }

    fn selection(&self, page: &impl Serialize, inner: Vec<Cut>, end: usize, total: usize) -> Selection {
        let own =
            (end < total).then(|| Cut { path: self.path.into(), shown: end as u64, total: total as u64 });
        Selection {
            json: JsonText::new(page),
            next_offset: own.as_ref().map(|cut| cut.shown),
            cuts: own.into_iter().chain(inner).collect(),
            note: None,
        }
    }
}
