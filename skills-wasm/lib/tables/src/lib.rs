//! Reads tables from workbooks and CSV files as people save them, and writes workbooks.
//!
//! Whatever could be read in two ways is decided for a whole column. If the column's values do not decide it, the
//! reader asks, and never guesses.

mod amounts;
mod dates;
mod file;
mod row;
mod sheets;
mod table;
mod totals;
mod value;
pub mod workbook;

pub use row::Row;
use serde::Deserialize;
pub use table::{Table, fold};
pub use value::{Value, is_code};

/// What a caller can say about a file, which is needed only where the file itself leaves a doubt.
#[derive(Clone, Default, Deserialize)]
pub struct Reading {
    pub sheet: Option<String>,
    pub encoding: Option<String>,
    pub separator: Option<char>,
    pub decimal_mark: Option<amounts::DecimalMark>,
    pub date_order: Option<dates::DateOrder>,
}

/// A file among a skill's arguments.
#[derive(Clone)]
pub struct Source {
    /// The name of the argument.
    pub name: &'static str,
    /// What stands before the name of an option of [`Reading`] in the skill's arguments.
    pub option_prefix: String,
    pub reading: Reading,
}
