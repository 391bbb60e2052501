//! Reads the entries of a statement or a ledger.

use std::borrow::Cow;

use chrono::NaiveDate;
use itertools::{Itertools, izip};
use rust_decimal::Decimal;
use skillet_sdk::Failure;
use tables::{Source, Table, Value, fold};

use crate::columns::{AMOUNT, CREDIT, DATE, DEBIT, DESCRIPTION, DIRECTION, Named, REFERENCE, STATUS};

const MONEY_OUT: &str = "d dr debit out s soll withdrawal payment expense af 借 借方 支 支出 出 转出 支取";
const MONEY_IN: &str = "c cr credit in h haben deposit receipt income bij 贷 贷方 收 收入 入 转入 存入";
/// A row with one of these as its status has moved no money.
const NOT_MADE: &str =
    "failed declined denied cancelled canceled void voided reverted 交易关闭 交易失败 失败 已撤销";
const MAX_LISTED_ROWS: usize = 10;
const SAMPLE_ROWS: usize = 200;

pub struct Side {
    pub entries: Vec<Entry>,
    /// Whether the signs come from debits and credits. A bank's debit is a credit in its customer's books.
    pub has_debits: bool,
    pub notes: Vec<String>,
}

pub struct Entry {
    pub row: usize,
    pub date: NaiveDate,
    /// Money that comes in is positive.
    pub amount: Decimal,
    pub reference: Cow<'static, str>,
    pub description: Cow<'static, str>,
}

impl Side {
    pub fn read(source: Source, named: &Named) -> Result<Self, Failure> {
        // The table lasts until the run ends, and the run's memory is then dropped whole.
        let table: &Table = Box::leak(Box::new(Table::open(source, |header| named.fits(header))?));
        let date = match DATE.find(table, &named.date)? {
            Some(column) => column,
            None => DATE
                .find_by_content(table, |column| is_all(table, column, |it| matches!(it, Value::Date(_))))?,
        };
        let reference = REFERENCE.find(table, &named.reference)?;
        let (amounts, money_columns, has_debits) = amounts(table, named, &[Some(date), reference])?;
        let description = DESCRIPTION.candidates(&table.header).first().copied();
        let status = STATUS.candidates(&table.header).first().copied();
        check_one_currency(table)?;

        let (mut entries, mut left_out) = (Vec::with_capacity(table.rows.len()), table.left_out.clone());
        for (row, day, amount) in izip!(&table.rows, table.dates(date)?, amounts) {
            let text = |column: Option<usize>| column.map(|column| row.text(column)).unwrap_or_default();
            let is_not_made =
                status.is_some_and(|at| NOT_MADE.split(' ').contains(&&*row.text(at).to_lowercase()));
            match (day, amount.filter(|_| !is_not_made)) {
                (Some(date), Some(amount)) => {
                    let (reference, description) = (text(reference), text(description));
                    entries.push(Entry { row: row.number, date, amount, reference, description });
                }
                (None, Some(_)) => return Err(table.refuse_row(row, "has an amount and no date")),
                (_, None) => left_out.push(row.number),
            }
        }
        let name = table.source.name;
        if entries.is_empty() {
            return Err(Failure::invalid_input(
                format!("`{name}` has no row with a date and an amount."),
                "Upload the file that has the entries.",
            ));
        }
        let used = [date]
            .into_iter()
            .chain(money_columns)
            .chain(reference)
            .map(|at| format!("{:?}", table.header[at]))
            .join(", ");
        let sheet =
            if table.sheet.is_empty() { String::new() } else { format!(" of the sheet {:?}", table.sheet) };
        let mut notes = vec![format!("The {name} was read from the columns {used}{sheet}.")];
        notes.extend(
            table.encoding.map(|encoding| format!("The {name}'s encoding was taken to be {encoding}.")),
        );
        if !left_out.is_empty() {
            let mut rows = left_out.iter().sorted().take(MAX_LISTED_ROWS).join(", ");
            if left_out.len() > MAX_LISTED_ROWS {
                rows += &format!(" and {} more", left_out.len() - MAX_LISTED_ROWS);
            }
            notes.push(format!(
                "These rows of the {name} were left out, as totals, notes, failed payments or rows with no amount: {rows}."
            ));
        }
        Ok(Self { entries, has_debits, notes })
    }
}

/// Each row's signed amount, the columns that gave it, and whether those are debits and credits.
type Amounts = (Vec<Option<Decimal>>, Vec<usize>, bool);

fn amounts(table: &Table, named: &Named, taken: &[Option<usize>]) -> Result<Amounts, Failure> {
    if named.amount.is_none()
        && let Some((debit, credit)) =
            DEBIT.find(table, &named.debit)?.zip(CREDIT.find(table, &named.credit)?)
        && debit != credit
    {
        let cells = table.amounts(&[debit, credit])?;
        // Some banks write each debit with a minus. Otherwise a minus marks a reversal.
        let has_minus = cells.iter().step_by(2).flatten().all(|debit| *debit <= Decimal::ZERO);
        let net = |(debit, credit): (Option<Decimal>, Option<Decimal>)| {
            let out = debit.map(|debit| if has_minus { debit } else { -debit });
            out.into_iter().chain(credit).sum1()
        };
        return Ok((cells.into_iter().tuples().map(net).collect(), vec![debit, credit], true));
    }
    let is_numbers = |column| !taken.contains(&Some(column)) && table.amounts(&[column]).is_ok();
    let amount =
        AMOUNT.find(table, &named.amount)?.map_or_else(|| AMOUNT.find_by_content(table, is_numbers), Ok)?;
    let mut amounts = table.amounts(&[amount])?;
    let is_unsigned = amounts.iter().flatten().all(|amount| *amount >= Decimal::ZERO);
    let direction = match DIRECTION.find(table, &named.direction)? {
        _ if !is_unsigned => None,
        None if named.direction.is_none() => (0..table.header.len()).find(|at| holds_directions(table, *at)),
        found => found,
    };
    let Some(direction) = direction else { return Ok((amounts, vec![amount], false)) };
    for (row, amount) in table.rows.iter().zip(&mut amounts).filter(|(_, amount)| amount.is_some()) {
        match &*fold(&row.text(direction)) {
            word if MONEY_OUT.split(' ').contains(&word) => *amount = amount.map(|amount| -amount),
            word if MONEY_IN.split(' ').contains(&word) => {}
            // Alipay marks so a transfer between one's own funds.
            "不计收支" => *amount = None,
            _ => return Err(table.refuse_cell(row, direction, "a debit or a credit")),
        }
    }
    Ok((amounts, vec![amount, direction], true))
}

/// Whether most of a column's first cells say which way money went, and some cell says that it went out.
fn holds_directions(table: &Table, column: usize) -> bool {
    let words = || table.rows.iter().map(|row| fold(&row.text(column)));
    let is_out = |word: &str| MONEY_OUT.split(' ').contains(&word);
    let known =
        words().take(SAMPLE_ROWS).filter(|word| is_out(word) || MONEY_IN.split(' ').contains(&&**word));
    2 * known.count() >= table.rows.len().min(SAMPLE_ROWS) && words().any(|word| is_out(&word))
}

fn is_all(table: &Table, column: usize, is_of_the_kind: impl Fn(&Value) -> bool) -> bool {
    table.values(column).iter().all(|value| *value == Value::Empty || is_of_the_kind(value))
}

/// Equal numbers in different currencies would be taken for a match.
fn check_one_currency(table: &Table) -> Result<(), Failure> {
    let Some(column) = table.currency_column() else { return Ok(()) };
    let mut named = table.rows.iter().filter(|row| !row.text(column).is_empty());
    let Some(first) = named.next() else { return Ok(()) };
    match named.find(|row| !row.text(column).eq_ignore_ascii_case(&first.text(column))) {
        Some(other) => Err(table.refuse_cell(other, column, "the currency of the rows above it")),
        None => Ok(()),
    }
}
