//! Casts what is stored in a column such as `decimal(10, 2)` to that type. SQLite ignores the size, so a quotient
//! would be stored with all its digits.

use itertools::Itertools;
use sqlite3_parser::ast::{DistinctNames, Expr, Name, Select, Set, Type};

use crate::{
    Result,
    sqlite::{
        schema::{Column, DeclaredType, targets},
        syntax,
    },
};

pub(super) fn cast_assigned(table: &[Column], sets: &mut [Set]) -> Result<()> {
    for Set { col_names, expr } in sets {
        let types = sized_types(table, Some(col_names));
        match expr {
            Expr::Subquery(select) if col_names.len() > 1 => cast_inserted(table, Some(col_names), select)?,
            Expr::Parenthesized(values) => cast_each(values, types),
            value => cast_each(std::slice::from_mut(value), types),
        }
    }
    Ok(())
}

pub(super) fn cast_inserted(
    table: &[Column],
    names: Option<&DistinctNames>,
    select: &mut Select,
) -> Result<()> {
    let types = sized_types(table, names);
    if types.iter().any(Option::is_some) {
        let mut values =
            (0..types.len()).map(|index| Expr::Name(Name(format!("c{index}").into()))).collect_vec();
        let names = values.iter().join(", ");
        cast_each(&mut values, types);
        *select = syntax::with_column_names(select.clone(), &names, &values.iter().join(", "))?;
    }
    Ok(())
}

fn cast_each(values: &mut [Expr], types: Vec<Option<Type>>) {
    for (value, type_) in values.iter_mut().zip(types).filter(|(_, type_)| type_.is_some()) {
        *value = Expr::cast(syntax::take(value), type_);
    }
}

/// The type of each column that takes a value, if that type is a decimal with a size.
fn sized_types(table: &[Column], names: Option<&DistinctNames>) -> Vec<Option<Type>> {
    targets(table, names).into_iter().map(|column| sized_type(column?)).collect()
}

fn sized_type(Column { declared, type_name, .. }: &Column) -> Option<Type> {
    if *declared != DeclaredType::Decimal || !type_name.contains('(') {
        return None;
    }
    let select = syntax::select(&format!("SELECT cast(0 AS {type_name})")).ok()?;
    let Expr::Cast { type_name, .. } = syntax::result_column(&select, 0)? else { return None };
    type_name.clone()
}
