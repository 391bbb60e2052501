//! Casts what is stored in a column such as `decimal(10, 2)` to that type. SQLite ignores the size, so a quotient
//! would be stored with all its digits.

use sqlite3_parser::ast::{DistinctNames, Expr, Literal, Name, Select, Set, Type};

use super::{rewriter::Rewriter, scope::key};
use crate::{
    QueryError,
    sqlite::{
        operands::{self, unquote},
        schema::DeclaredType,
    },
};

/// The columns of a table that take values, each with its type if that is a decimal with a size.
pub(super) struct Sizes(Vec<(String, Option<Type>)>);

impl Rewriter<'_> {
    pub fn sizes(&self, table: &Name) -> Result<Sizes, QueryError> {
        let mut describe = self.connection.prepare("SELECT name, type FROM pragma_table_info(?1)")?;
        let columns = describe.query_map([unquote(&table.0)], |row| {
            Ok((row.get::<_, String>(0)?.to_ascii_lowercase(), sized(&row.get::<_, String>(1)?)))
        })?;
        Ok(Sizes(columns.collect::<Result<_, _>>()?))
    }
}

impl Sizes {
    pub fn assign(&self, sets: &mut [Set]) -> Result<(), QueryError> {
        for Set { col_names, expr } in sets {
            let values = match expr {
                Expr::Subquery(select) if col_names.len() > 1 => {
                    self.insert(Some(col_names), select)?;
                    continue;
                }
                Expr::Parenthesized(values) => &mut values[..],
                value => std::slice::from_mut(value),
            };
            for (value, type_) in values.iter_mut().zip(self.of(Some(col_names))) {
                if let Some(type_) = type_ {
                    *value = Expr::cast(
                        std::mem::replace(value, Expr::Literal(Literal::Null)),
                        Some(type_.clone()),
                    );
                }
            }
        }
        Ok(())
    }

    pub fn insert(&self, names: Option<&DistinctNames>, select: &mut Select) -> Result<(), QueryError> {
        let types = self.of(names);
        if types.iter().all(Option::is_none) {
            return Ok(());
        }
        let names: Vec<String> = (0..types.len()).map(|index| format!("c{index}")).collect();
        let cast = |(name, type_): (&String, Option<&Type>)| match type_ {
            Some(type_) => {
                Expr::cast(Expr::Name(Name(name.as_str().into())), Some(type_.clone())).to_string()
            }
            None => name.clone(),
        };
        let results: Vec<String> = names.iter().zip(types).map(cast).collect();
        *select = *super::rewriter::with_column_names(select.clone(), &names, &results.join(", "))?;
        Ok(())
    }

    fn of(&self, names: Option<&DistinctNames>) -> Vec<Option<&Type>> {
        let find = |name: &Name| self.0.iter().find(|(known, _)| *known == key(&name.0))?.1.as_ref();
        match names {
            Some(names) => names.iter().map(find).collect(),
            None => self.0.iter().map(|(_, type_)| type_.as_ref()).collect(),
        }
    }
}

fn sized(declared: &str) -> Option<Type> {
    if DeclaredType::of(declared) != DeclaredType::Decimal || !declared.contains('(') {
        return None;
    }
    match operands::column(
        &*super::rewriter::parse_select(&format!("SELECT cast(0 AS {declared})")).ok()?,
        0,
    )? {
        Expr::Cast { type_name, .. } => type_name.clone(),
        _ => None,
    }
}
