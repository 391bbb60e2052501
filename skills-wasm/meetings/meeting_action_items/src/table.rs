//! Tasks listed in a table, in Markdown or with tabs between its cells.

use crate::ActionItem;

/// The meaning of each column, according to the header row.
#[derive(Clone, Copy)]
pub struct Columns {
    task: usize,
    owner: Option<usize>,
    due: Option<usize>,
}

impl Columns {
    /// Reads a header row. Returns `None` if the table does not list tasks.
    pub fn from_header(row: &str) -> Option<Self> {
        let row = row.to_lowercase();
        let find =
            |words: &[&str]| cells(&row).position(|cell| words.iter().any(|word| has_word(cell, word)));
        let columns = Self {
            task: find(&["task", "subtask", "action", "to-do", "todo", "任务", "事项", "待办"])?,
            owner: find(&["owner", "who", "assignee", "负责", "责任"]),
            due: find(&["due", "deadline", "when", "截止", "期限", "时间"]),
        };
        // A tab also follows a bullet or a label, so one matching word is not enough to make the line a header.
        let has_more = [columns.owner, columns.due].iter().flatten().any(|other| *other != columns.task);
        (row.starts_with('|')
            || has_more
                && cells(&row)
                    .all(|cell| cell.split_whitespace().count() <= 3 && !cell.contains([':', '：'])))
        .then_some(columns)
    }

    pub fn read(self, row: &str, line: usize) -> Option<ActionItem> {
        let cell = |index: Option<usize>| {
            cells(row).nth(index?).filter(|cell| cell.contains(char::is_alphanumeric)).map(String::from)
        };
        Some(ActionItem { task: cell(Some(self.task))?, owner: cell(self.owner), due: cell(self.due), line })
    }
}

/// Whether a word in the cell starts with `word`. `actions` matches `action`, but `transaction` does not.
fn has_word(cell: &str, word: &str) -> bool {
    cell.match_indices(word)
        .any(|(at, _)| !word.is_ascii() || !cell[..at].ends_with(|c: char| c.is_ascii_alphabetic()))
}

fn cells(row: &str) -> impl Iterator<Item = &str> {
    let (cells, separator) = row.strip_prefix('|').map_or((row, '\t'), |cells| (cells, '|'));
    cells.split(separator).map(str::trim)
}
