//! Reads the sheets of a workbook.

use std::io::{Read, Seek};

use calamine::{Data, DataRef, Dimensions, Error, Reader, SheetType, SheetVisible, Sheets, Xlsx};

use crate::{
    Row,
    file::Sheet,
    row::{is_words, text_cell},
};

pub(crate) fn read<R: Read + Seek>(mut workbook: Sheets<R>) -> Result<Vec<Sheet>, Error> {
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec().into_iter().filter(|it| it.typ == SheetType::WorkSheet) {
        let mut rows = Vec::new();
        if let Sheets::Xlsx(workbook) = &mut workbook {
            read_with_formulas(workbook, &sheet.name, &mut rows)?;
        } else {
            let cells = workbook.worksheet_range(&sheet.name)?;
            let (top, left) = cells.start().unwrap_or_default();
            for (row, column, cell) in cells.used_cells() {
                put(&mut rows, top as usize + row, left as usize + column, cell.clone());
            }
        }
        // Finding the merged cells takes another pass over the sheet.
        if rows.windows(2).any(|pair| labels_above_gaps(&pair[0], &pair[1]).next().is_some()) {
            let merged = match &mut workbook {
                Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(&sheet.name)?,
                Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(&sheet.name)?,
                _ => Vec::new(),
            };
            merged.iter().for_each(|region| fill_down(&mut rows, region));
        }
        let is_hidden = sheet.visible != SheetVisible::Visible;
        sheets.push(Sheet { name: sheet.name, encoding: None, is_hidden, rows });
    }
    Ok(sheets)
}

/// Some programs save a formula without its result. Such a cell gets the formula's text, so it cannot pass for empty.
fn read_with_formulas<R: Read + Seek>(
    workbook: &mut Xlsx<R>,
    sheet: &str,
    rows: &mut Vec<Row>,
) -> Result<(), Error> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell_with_formula()? {
        let value = match (cell.value, cell.formula) {
            (DataRef::Empty, Some(formula)) => Data::String(format!("={formula}")),
            (value, _) => value.into(),
        };
        put(rows, cell.pos.0 as usize, cell.pos.1 as usize, value);
    }
    Ok(())
}

fn put(rows: &mut Vec<Row>, row: usize, column: usize, cell: Data) {
    let cell = match cell {
        Data::String(text) if text.is_empty() || text.trim().len() < text.len() => text_cell(&text),
        other => other,
    };
    if matches!(cell, Data::Empty) {
        return;
    }
    if rows.last().is_none_or(|last| last.number != row + 1) {
        let width = rows.last().map_or(0, |last| last.cells.len().min(64));
        rows.push(Row { number: row + 1, cells: Vec::with_capacity(width) });
    }
    if let Some(last) = rows.last_mut() {
        last.set(column, cell);
    }
}

fn labels_above_gaps(above: &Row, row: &Row) -> impl Iterator<Item = usize> {
    (0..above.cells.len()).filter(|at| matches!(row.cell(*at), Data::Empty) && is_a_label(above.cell(*at)))
}

/// A merged label or date holds for each of its rows. A merged amount must count only once.
fn is_a_label(cell: &Data) -> bool {
    is_words(cell) || matches!(cell, Data::DateTime(_))
}

fn fill_down(rows: &mut [Row], Dimensions { start: (top, column), end: (bottom, _) }: &Dimensions) {
    let Ok(first) = rows.binary_search_by_key(&(*top as usize + 1), |row| row.number) else { return };
    let label = rows[first].cell(*column as usize).clone();
    let below = rows[first + 1..].iter_mut().take_while(|row| row.number <= *bottom as usize + 1);
    below.filter(|_| is_a_label(&label)).for_each(|row| row.set(*column as usize, label.clone()));
}
