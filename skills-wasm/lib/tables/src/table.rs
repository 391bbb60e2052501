//! Finds the table in a file: its sheet, its header, and the rows that hold records.

use std::cmp::Reverse;

use calamine::Data;
use itertools::Itertools;
use skillet_sdk::Failure;
use unicode_normalization::UnicodeNormalization;

use crate::{
    Row, Source,
    amounts::has_a_fraction,
    dates::is_a_date,
    file::{Sheet, sheets},
    row::is_words,
    totals::is_a_total,
};

/// How many rows of titles and account details may stand above the header.
const MAX_PREAMBLE_ROWS: usize = 50;
const CURRENCY_NAMES: [&str; 7] = ["currency", "ccy", "währung", "devise", "moneda", "币种", "币别"];

pub struct Table {
    pub source: Source,
    pub sheet: String,
    /// A CSV file's encoding, if it is a guess.
    pub encoding: Option<&'static str>,
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    /// The numbers of the rows below the header that hold a total or a note.
    pub left_out: Vec<usize>,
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

    fn below(
        source: Source,
        Sheet { name: sheet, encoding, mut rows, .. }: Sheet,
        at: usize,
    ) -> Result<Self, Failure> {
        let mut header = rows[at].texts();
        let mut headings = Vec::from_iter(rows.drain(..=at).next_back());
        if let [lower, record, ..] = &rows[..]
            && is_a_second_heading(&headings[0], lower, record)
        {
            header = two_rows(&headings[0], lower);
            headings.push(rows.remove(0));
        }
        if !sheet.is_empty() {
            header
                .resize(rows.iter().map(|row| row.cells.len()).fold(header.len(), usize::max), String::new());
        }
        let columns = header.iter().filter(|name| !name.is_empty()).count();
        let records = Vec::with_capacity(rows.len());
        let mut table = Self { source, sheet, encoding, header, rows: records, left_out: Vec::new() };
        if rows.first().is_some_and(|first| has_values_like(&headings[0], first)) {
            let (name, number) = (table.source.name, headings[0].number);
            let message =
                format!("`{name}` has no header: row {number} holds values, and not the columns' names.");
            return Err(Failure::invalid_input(message, "Add a first row that names the columns."));
        }
        for row in rows.into_iter().filter(|row| headings.iter().all(|heading| row.cells != heading.cells)) {
            let filled = row.filled().count();
            if row.cells.iter().skip(table.header.len()).any(|cell| *cell != Data::Empty) {
                let why =
                    "has more cells than the header. A separator inside a cell needs quotes around that cell";
                return Err(table.refuse_row(&row, why));
            }
            let is_total = is_a_total(&row, table.rows.last(), filled < columns || columns <= 2);
            let is_note = filled == 1 && columns > 2 && row.filled().all(is_words);
            if is_total || is_note { table.left_out.push(row.number) } else { table.rows.push(row) }
        }
        Ok(table)
    }

    /// Returns the column that gives each row's currency, if there is just one.
    pub fn currency_column(&self) -> Option<usize> {
        let is_it = |name: &String| {
            let name = fold(name);
            let is_named = name.split(' ').any(|word| {
                CURRENCY_NAMES.iter().any(|it| word == *it || (!it.is_ascii() && word.ends_with(it)))
            });
            is_named && !name.contains("amount") && !name.contains("original")
        };
        self.header.iter().positions(is_it).exactly_one().ok()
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
        let refusal = self
            .refuse_row(row, &format!("has {text:?} under {:?}, which is not {what}", self.header[column]));
        let fix = match self.encoding {
            _ if text.starts_with('=') => {
                "The formula has no saved result. Open the file in a spreadsheet program, and save it.".into()
            }
            Some(encoding) if encoding.starts_with("windows") && !text.is_ascii() => format!(
                "The file was read as {encoding}. If that garbles it, give `{}encoding`, such as windows-1252. Otherwise correct the row.",
                self.source.option_prefix
            ),
            _ => return refusal,
        };
        Failure { fix, ..refusal }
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

/// Whether `lower` divides a heading, as "In" and "Out" divide "Amount".
fn is_a_second_heading(upper: &Row, lower: &Row, record: &Row) -> bool {
    let is_empty = |row: &Row, column| matches!(row.cell(column), Data::Empty);
    let divides = |column: usize| {
        let has_values = [column - 1, column].map(|at| record.cell(at)).iter().all(|cell| !is_words(cell));
        !is_empty(upper, column - 1)
            && is_empty(upper, column)
            && !is_empty(lower, column - 1)
            && !is_empty(lower, column)
            && has_values
    };
    lower.filled().all(is_words) && (1..lower.cells.len()).any(divides)
}

fn two_rows(upper: &Row, lower: &Row) -> Vec<String> {
    let name =
        |column| Some(lower.text(column)).filter(|name| !name.is_empty()).unwrap_or(upper.text(column));
    (0..upper.cells.len().max(lower.cells.len())).map(|column| name(column).into()).collect()
}

/// A header may name years or days, but it does not have a date above a date, or cents above a number.
fn has_values_like(heading: &Row, record: &Row) -> bool {
    (0..heading.cells.len()).any(|column| {
        let is_a_number = || !is_words(record.cell(column)) && !record.text(column).is_empty();
        match is_a_date(heading, column) {
            true => is_a_date(record, column),
            false => has_a_fraction(heading, column) && is_a_number(),
        }
    })
}

/// A name in lower case, with one space for each run of marks and spaces.
pub fn fold(name: &str) -> String {
    let lower: String = name.nfkc().flat_map(char::to_lowercase).collect();
    lower.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).join(" ")
}

fn quoted<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| format!("{:?}", name.chars().take(60).collect::<String>())).join(", ")
}
