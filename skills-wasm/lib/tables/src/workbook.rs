//! Writes a workbook. A text is always stored as text, so one that starts with `=` never becomes a formula.

use rust_decimal::{Decimal, prelude::ToPrimitive};
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
use skillet_sdk::Failure;

use crate::Value;

const MAX_CELL_CHARS: usize = 32_767;

pub struct Sheet<'a> {
    pub name: &'a str,
    pub header: &'a [&'a str],
    pub rows: &'a [Vec<Value>],
}

pub fn save(path: &str, sheets: &[Sheet]) -> Result<(), Failure> {
    let write = || {
        let mut workbook = Workbook::new();
        // With a fixed date, the same result is the same file.
        workbook.set_properties(
            &DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?),
        );
        sheets.iter().try_for_each(|sheet| fill(workbook.add_worksheet(), sheet))?;
        workbook.save(path)
    };
    write().map_err(|error| {
        Failure::permanent(format!("The workbook cannot be written: {error}."), "Send fewer rows.")
    })
}

fn fill(worksheet: &mut Worksheet, Sheet { name, header, rows }: &Sheet) -> Result<(), XlsxError> {
    let (bold, day) = (Format::new().set_bold(), Format::new().set_num_format("yyyy-mm-dd"));
    worksheet.set_name(*name)?.set_freeze_panes(1, 0)?;
    for (column, title) in (0..).zip(*header) {
        worksheet.write_string_with_format(0, column, *title, &bold)?.set_column_width(column, 22)?;
    }
    for (row, values) in (1..).zip(*rows) {
        for (column, value) in (0..).zip(values) {
            match value {
                Value::Empty => continue,
                Value::Date(date) => worksheet.write_datetime_with_format(row, column, date, &day),
                Value::Number(number) if let Some(double) = exact(*number) => {
                    worksheet.write_number(row, column, double)
                }
                other => worksheet.write_string(
                    row,
                    column,
                    other.to_string().chars().take(MAX_CELL_CHARS).collect::<String>(),
                ),
            }?;
        }
    }
    Ok(())
}

/// A spreadsheet keeps 15 digits, so a longer number is written as text.
fn exact(number: Decimal) -> Option<f64> {
    number.to_f64().filter(|_| number.normalize().mantissa().abs() < 10_i128.pow(15))
}
