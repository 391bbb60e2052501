//! Finds the table in a file: its sheet, its header, and the rows that hold records.

use std::{borrow::Cow, cmp::Reverse};

use calamine::Data;
use itertools::Itertools;
use skillet_sdk::Failure;
use unicode_normalization::UnicodeNormalization;

use crate::{
    Source,
    file::{Sheet, sheets},
};

/// How many rows of titles and account details may stand above the header.
const MAX_PREAMBLE_ROWS: usize = 50;
/// These open a row that sums up others.
const TOTALS: &str = "total|totals|subtotal|sub total|grand total|sum|opening balance|closing balance|summe|gesamt|\
    gesamtsumme|合计|总计|小计|总额|本页合计|本月合计|本年累计|期初余额|期末余额";

pub struct Table {
    pub source: Source,
    pub sheet: String,
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    /// The numbers of the rows below the header that hold a total or a note.
    pub left_out: Vec<usize>,
}

pub struct Row {
    /// The row's number in its sheet, or its line in a CSV file.
    pub number: usize,
    pub(crate) cells: Vec<Data>,
}

impl Table {
    /// Reads the one sheet whose header `fits`. If no header does, the file must have only one table.
    pub fn open(source: Source, fits: impl Fn(&[String]) -> bool) -> Result<Self, Failure> {
        let mut sheets = sheets(&source)?;
        let all_names = quoted(sheets.iter().map(|sheet| &sheet.name));
        sheets.retain(|sheet| match source.reading.sheet.as_ref().filter(|_| !sheet.name.is_empty()) {
            Some(wanted) => fold(wanted) == fold(&sheet.name),
            None => !sheet.is_hidden && !sheet.rows.is_empty(),
        });
        let fitting = |sheet: &Sheet| sheet.preamble().position(|row| fits(&row.texts()));
        if sheets.iter().any(|sheet| fitting(sheet).is_some()) {
            sheets.retain(|sheet| fitting(sheet).is_some());
        }
        let Source { name, option_prefix, reading } = &source;
        if sheets.len() > 1 {
            let names = quoted(sheets.iter().map(|sheet| &sheet.name));
            let question =
                format!("Which sheet of `{name}` is meant: {names}? Give it as `{option_prefix}sheet`.");
            return Err(Failure::needs_input(question));
        }
        let Some(sheet) = sheets.pop().filter(|sheet| !sheet.rows.is_empty()) else {
            return Err(match &reading.sheet {
                Some(wanted) => Failure::invalid_input(
                    format!("`{name}` has no sheet {wanted:?} with rows."),
                    format!("Use one of {all_names}."),
                ),
                None => Failure::invalid_input(
                    format!("`{name}` is empty."),
                    "Upload the file that has the rows.",
                ),
            });
        };
        let at = fitting(&sheet).unwrap_or_else(|| sheet.widest_row_of_words());
        Self::below(source, sheet, at)
    }

    fn below(source: Source, Sheet { name: sheet, mut rows, .. }: Sheet, at: usize) -> Result<Self, Failure> {
        let body = rows.split_off(at + 1);
        let (heading, header) = (&rows[at], rows[at].texts());
        let columns = heading.filled().count();
        let mut table = Self { source, sheet, header, rows: Vec::new(), left_out: Vec::new() };
        for row in body.into_iter().filter(|row| row.cells != heading.cells) {
            let filled = row.filled().count();
            if row.cells.iter().skip(table.header.len()).any(|cell| *cell != Data::Empty) {
                let why =
                    "has more cells than the header. A separator inside a cell needs quotes around that cell";
                return Err(table.refuse_row(&row, why));
            }
            // A record may start with the word "Total" too, but then it fills its columns.
            let is_total = (filled < columns || columns <= 2) && row.opens_a_total();
            let is_note = filled == 1 && columns > 2 && row.filled().all(is_words);
            if is_total || is_note { table.left_out.push(row.number) } else { table.rows.push(row) }
        }
        Ok(table)
    }

    /// Finds the column that a caller has named.
    pub fn column(&self, name: &str) -> Result<usize, Failure> {
        let exact = self.header.iter().positions(|own| own == name).collect_vec();
        let alike =
            self.header.iter().positions(|own| !own.is_empty() && fold(own) == fold(name)).collect_vec();
        let file = self.source.name;
        match (&exact[..], &alike[..]) {
            ([column], _) | ([], [column]) => Ok(*column),
            (_, []) => Err(Failure::invalid_input(
                format!("`{file}` has no column {name:?}. Its columns are {}.", self.columns()),
                format!(
                    "Use one of those. If they are not the file's, give `{0}separator` or `{0}encoding`.",
                    self.source.option_prefix
                ),
            )),
            _ => Err(Failure::invalid_input(
                format!("`{file}` has several columns named {name:?}."),
                "Rename one.",
            )),
        }
    }

    pub fn columns(&self) -> String {
        quoted(self.header.iter().filter(|name| !name.is_empty()).take(40))
    }

    pub fn refuse_row(&self, row: &Row, why: &str) -> Failure {
        let message = format!("Row {} of `{}` {why}.", row.number, self.source.name);
        Failure::invalid_input(message, "Correct that row, or remove it.")
    }

    /// `what` completes "…, which is not".
    pub fn refuse_cell(&self, row: &Row, column: usize, what: &str) -> Failure {
        let text: String = row.text(column).chars().take(60).collect();
        self.refuse_row(row, &format!("has {text:?} under {:?}, which is not {what}", self.header[column]))
    }
}

impl Sheet {
    fn preamble(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().take(MAX_PREAMBLE_ROWS)
    }

    fn widest_row_of_words(&self) -> usize {
        let counts = self.preamble().map(|row| row.filled().filter(|cell| is_words(cell)).count());
        counts.map(Reverse).position_min().unwrap_or(0)
    }
}

impl Row {
    pub fn text(&self, column: usize) -> Cow<'_, str> {
        match self.cell(column) {
            // Exports write ="007" to keep a spreadsheet from making a number of it.
            Data::String(text) => {
                let text = text.trim();
                text.strip_prefix("=\"").and_then(|it| it.strip_suffix('"')).unwrap_or(text).into()
            }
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

    pub(crate) fn filled(&self) -> impl Iterator<Item = &Data> {
        self.cells.iter().filter(|cell| {
            !matches!(cell, Data::Empty) && !matches!(cell, Data::String(text) if text.trim().is_empty())
        })
    }

    fn texts(&self) -> Vec<String> {
        (0..self.cells.len()).map(|column| self.text(column).into()).collect()
    }

    fn opens_a_total(&self) -> bool {
        let Some(Data::String(first)) = self.filled().next().filter(|cell| is_words(cell)) else {
            return false;
        };
        let first = fold(first);
        TOTALS.split('|').any(|label| label == first)
    }
}

fn is_words(cell: &Data) -> bool {
    matches!(cell, Data::String(text) if text.trim_start().starts_with(|first: char| !first.is_numeric()) && text.contains(char::is_alphabetic))
}

/// A name in lower case, with one space for each run of marks and spaces.
pub fn fold(name: &str) -> String {
    let lower: String = name.nfkc().flat_map(char::to_lowercase).collect();
    lower.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).join(" ")
}

fn quoted<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| format!("{:?}", name.chars().take(60).collect::<String>())).join(", ")
}
