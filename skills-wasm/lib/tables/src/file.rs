//! Turns a file into sheets of cells. Libraries recognise its format, its encoding and its separator.

use std::{fs, io::Cursor};

use calamine::{Data, Reader, SheetVisible};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use skillet_sdk::Failure;

use crate::{Row, Source};

/// The encoding is judged by this much of the text, from its first byte beyond ASCII.
const ENCODING_SAMPLE_BYTES: usize = 64 << 10;
const SEPARATOR_SAMPLE_BYTES: usize = 16 << 10;
const SAVE_AGAIN: &str = "Open it in a spreadsheet program, and save it as XLSX or CSV.";

pub(crate) struct Sheet {
    pub name: String,
    pub is_hidden: bool,
    /// The rows that are not empty.
    pub rows: Vec<Row>,
}

pub(crate) fn sheets(source: &Source) -> Result<Vec<Sheet>, Failure> {
    let bytes = fs::read(format!("/in/{}", source.name))
        .map_err(|error| refuse(source, error, "Upload it again."))?;
    let Ok(mut workbook) = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])) else {
        return Ok(vec![Sheet { name: String::new(), is_hidden: false, rows: csv_rows(source, &bytes)? }]);
    };
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        let mut cells =
            workbook.worksheet_range(&sheet.name).map_err(|error| refuse(source, error, SAVE_AGAIN))?;
        let first = cells.start().map_or(0, |(row, _)| row as usize) + 1;
        let rows = (0..cells.height())
            .map(|at| Row { number: first + at, cells: cells[at].iter_mut().map(std::mem::take).collect() });
        let rows = rows.filter(|row| row.filled().next().is_some()).collect();
        sheets.push(Sheet { name: sheet.name, is_hidden: sheet.visible != SheetVisible::Visible, rows });
    }
    Ok(sheets)
}

fn csv_rows(source: &Source, bytes: &[u8]) -> Result<Vec<Row>, Failure> {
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
        return Ok(Vec::new());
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
    let (mut line, mut counted) = (1, 0);
    while reader.read_record(&mut record).map_err(|error| refuse(source, error, SAVE_AGAIN))? {
        // The reader places a record before the empty lines that precede it.
        let from = record.position().map_or(0, |position| position.byte() as usize);
        let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
        line += text.as_bytes()[counted..start].iter().filter(|byte| **byte == b'\n').count();
        counted = start;
        let cell =
            |text: &str| if text.trim().is_empty() { Data::Empty } else { Data::String(text.trim().into()) };
        let row = Row { number: line, cells: record.iter().map(cell).collect() };
        rows.extend(Some(row).filter(|row| row.filled().next().is_some()));
    }
    Ok(rows)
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
