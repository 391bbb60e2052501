//! Decides which rows a query keeps.

use std::cmp::Ordering;

use rust_decimal::Decimal;
use serde::Deserialize;
use skillet_sdk::Failure;
use tables::{Table, Value, is_code};

#[derive(Deserialize)]
pub struct Condition {
    pub column: String,
    op: Operator,
    value: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Operator {
    Eq,
    Ne,
    Gt,
    Ge,
    Lt,
    Le,
    Contains,
    Empty,
    NotEmpty,
}

/// Returns the places of the rows that meet every condition.
pub fn kept_rows(table: &Table, conditions: &[Condition]) -> Result<Vec<usize>, Failure> {
    let mut kept = Vec::from_iter(0..table.rows.len());
    for condition in conditions {
        let (wanted, cells) = condition.operands(table)?;
        kept.retain(|row| condition.op.holds(&cells[*row], &wanted));
    }
    Ok(kept)
}

impl Condition {
    /// Reads the value and the column alike: as dates or numbers if the value is one, and otherwise as texts.
    fn operands(&self, table: &Table) -> Result<(Value, Vec<Value>), Failure> {
        use Operator::{Contains, Empty, Eq, Ne, NotEmpty};

        let column = table.column(&self.column)?;
        let text = self.value.as_deref().unwrap_or_default().trim();
        let texts = || {
            let cells = table.rows.iter().map(|row| Value::text(&row.text(column).to_lowercase()));
            Ok((Value::text(&text.to_lowercase()), cells.collect()))
        };
        let refuse = |why: &str, fix| {
            Err(Failure::invalid_input(format!("The condition on {:?} {why}.", self.column), fix))
        };
        match self.op {
            Empty | NotEmpty => return texts(),
            _ if self.value.is_none() => return refuse("has no `value`", "Give one, or use the op `empty`."),
            Contains => return texts(),
            _ => {}
        }
        if let Ok(date) = text.parse() {
            let cells = table.dates(column)?.into_iter().map(|date| date.map_or(Value::Empty, Value::Date));
            return Ok((Value::Date(date), cells.collect()));
        }
        let number = text.parse::<Decimal>().ok().filter(|_| !is_code(text));
        let has_codes = || table.rows.iter().any(|row| is_code(&row.text(column)));
        if matches!(self.op, Eq | Ne) && has_codes() {
            return texts();
        }
        match (number.map(|number| (number, table.amounts(&[column]))), self.op) {
            (Some((number, Ok(cells))), _) => Ok((
                Value::Number(number),
                cells.into_iter().map(|it| it.map_or(Value::Empty, Value::Number)).collect(),
            )),
            (Some((_, Err(failure))), op)
                if !matches!(op, Eq | Ne) || matches!(failure.kind, skillet_sdk::FailureKind::NeedsInput) =>
            {
                Err(failure)
            }
            (_, Eq | Ne) => texts(),
            _ => refuse(
                "compares with neither a number nor a date",
                "Write the value like 1234.5 or 2026-03-01.",
            ),
        }
    }
}

impl Operator {
    fn holds(self, cell: &Value, wanted: &Value) -> bool {
        let order = (*cell != Value::Empty).then(|| cell.cmp(wanted));
        match self {
            Self::Eq => cell == wanted,
            Self::Ne => cell != wanted,
            Self::Gt => order.is_some_and(Ordering::is_gt),
            Self::Ge => order.is_some_and(Ordering::is_ge),
            Self::Lt => order.is_some_and(Ordering::is_lt),
            Self::Le => order.is_some_and(Ordering::is_le),
            Self::Contains => {
                matches!((cell, wanted), (Value::Text(cell), Value::Text(part)) if cell.contains(part))
            }
            Self::Empty => order.is_none(),
            Self::NotEmpty => order.is_some(),
        }
    }
}
