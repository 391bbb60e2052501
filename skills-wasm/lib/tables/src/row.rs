//! A row of cells. A text in one has no spaces around it, and is never empty.

use std::borrow::Cow;

use calamine::Data;

pub struct Row {
    /// The row's number in its sheet, or its line in a CSV file.
    pub number: usize,
    pub(crate) cells: Vec<Data>,
}

impl Row {
    pub fn text(&self, column: usize) -> Cow<'_, str> {
        match self.cell(column) {
            // Exports write ="007" to keep a spreadsheet from making a number of it.
            Data::String(text) => {
                text.strip_prefix("=\"").and_then(|it| it.strip_suffix('"')).unwrap_or(text).into()
            }
            Data::Empty => "".into(),
            Data::DateTime(time) => time
                .as_datetime()
                .map(|it| it.to_string().replace(" 00:00:00", ""))
                .unwrap_or_default()
                .into(),
            other => other.to_string().into(),
        }
    }

    pub(crate) fn cell(&self, column: usize) -> &Data {
        self.cells.get(column).unwrap_or(&Data::Empty)
    }

    pub(crate) fn set(&mut self, column: usize, cell: Data) {
        if self.cells.len() <= column {
            self.cells.resize_with(column + 1, Data::default);
        }
        self.cells[column] = cell;
    }

    pub(crate) fn filled(&self) -> impl Iterator<Item = &Data> {
        self.cells.iter().filter(|cell| !matches!(cell, Data::Empty))
    }

    pub(crate) fn texts(&self) -> Vec<String> {
        (0..self.cells.len()).map(|column| self.text(column).into()).collect()
    }
}

pub(crate) fn text_cell(text: &str) -> Data {
    match text.trim() {
        "" => Data::Empty,
        text => Data::String(text.into()),
    }
}

pub(crate) fn is_words(cell: &Data) -> bool {
    matches!(cell, Data::String(text) if !text.starts_with(char::is_numeric) && text.contains(char::is_alphabetic))
}
