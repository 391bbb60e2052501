//! Turns a file into sheets of cells. Libraries recognise its format, its encoding and its separator.

use std::{fs, io::Cursor};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use skillet_sdk::Failure;

use crate::{Row, Source, row::text_cell, sheets};

/// The encoding is judged by this much of the text, from its first byte beyond ASCII.
const ENCODING_SAMPLE_BYTES: usize = 64 << 10;
const SEPARATOR_SAMPLE_BYTES: usize = 16 << 10;
const SAVE_AGAIN: &str = "Open it in a spreadsheet program, and save it as XLSX or CSV.";

#[derive(Default)]
pub(crate) struct Sheet {
    /// Empty for a CSV file.
    pub name: String,
    /// A CSV file's encoding, if it is a guess.
    pub encoding: Option<&'static str>,
    pub is_hidden: bool,
    /// The rows that are not empty.
    pub rows: Vec<Row>,
}

pub(crate) fn sheets(source: &Source) -> Result<Vec<Sheet>, Failure> {
    let bytes = fs::read(format!("/in/{}", source.name))
        .map_err(|error| refuse(source, error, "Upload it again."))?;
    match calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])) {
        Ok(workbook) => sheets::read(workbook).map_err(|error| refuse(source, error, SAVE_AGAIN)),
        Err(_) => Ok(vec![csv_sheet(source, &bytes)?]),
    }
}

fn csv_sheet(source: &Source, bytes: &[u8]) -> Result<Sheet, Failure> {
    let encoding = encoding(source, bytes)?;
    let (text, encoding, is_malformed) = encoding.decode(bytes);
    if text.contains('\0') || text.starts_with("%PDF") || text.trim_start().starts_with('<') {
        let why = "it is neither a workbook nor CSV. It may be a PDF, a web page, a damaged workbook or one with a password";
        return Err(refuse(source, why, SAVE_AGAIN));
    }
    if is_malformed {
        let fix = format!("Save it as UTF-8, or give `{}encoding`.", source.option_prefix);
        return Err(refuse(source, format!("part of it is not {}", encoding.name()), fix));
    }
    if text.trim().is_empty() {
        return Ok(Sheet::default());
    }
    let separator = match source.reading.separator {
        Some(given) => {
            u8::try_from(given).map_err(|_| refuse(source, "the separator is not ASCII", SAVE_AGAIN))?
        }
        None => {
            let sample = &text.as_bytes()[..text.floor_char_boundary(SEPARATOR_SAMPLE_BYTES)];
            csv_nose::Sniffer::new()
                .sniff_bytes(sample)
                .map_err(|error| refuse(source, error, SAVE_AGAIN))?
                .dialect
                .delimiter
        }
    };
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut rows, mut record) = (Vec::new(), csv::StringRecord::new());
    while reader.read_record(&mut record).map_err(|error| refuse(source, error, SAVE_AGAIN))? {
        // The reader places a record before the line breaks that precede it.
        let (from, line) = record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
        let breaks = text.as_bytes()[from..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
        let line = line + breaks.filter(|byte| **byte == b'\n').count();
        let row = Row { number: line, cells: record.iter().map(text_cell).collect() };
        rows.extend(Some(row).filter(|row| row.filled().next().is_some()));
    }
    let is_a_guess = source.reading.encoding.is_none() && !encoding.name().starts_with("UTF");
    Ok(Sheet { rows, encoding: is_a_guess.then(|| encoding.name()), ..Sheet::default() })
}

/// A byte order mark takes precedence over the result.
fn encoding(source: &Source, bytes: &[u8]) -> Result<&'static Encoding, Failure> {
    if let Some(label) = &source.reading.encoding {
        let unknown =
            || refuse(source, format!("there is no encoding {label:?}"), "Name one such as utf-8 or gbk.");
        return Encoding::for_label(label.as_bytes()).ok_or_else(unknown);
    }
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + ENCODING_SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], end == bytes.len());
    Ok(detector.guess(None, Utf8Detection::Allow))
}

fn refuse(source: &Source, why: impl ToString, fix: impl Into<String>) -> Failure {
    Failure::invalid_input(format!("`{}` cannot be read: {}.", source.name, why.to_string()), fix)
}
