//! Finds which column holds what: by the caller's word, or else by the header's, or else by what the cells hold.

use itertools::Itertools;
use serde::Deserialize;
use skillet_sdk::Failure;
use tables::{Table, fold};

/// The names of a role's column, from the surest to the least sure. Each is tried as a whole name, and then as a part.
pub struct Role {
    option: &'static str,
    names: &'static [&'static str],
    /// A name with one of these parts is another column's.
    unless: &'static str,
}

const NOT_AN_AMOUNT: &str = "balance|saldo|solde|余额|date|datum|日期|account|账号|账户|户名|科目|card|标志|方向|currency|币种|type|fee|手续费|original|原币";

pub const DATE: Role = Role {
    option: "date",
    names: &[
        "booking date|posting date|posted date|post date|transaction date|txn date|buchungstag|buchungsdatum|交易日期|记账日期|入账日期",
        "date|datum|fecha|data|日期|posted|booked|交易时间|交易创建时间",
        "value date|valuta|wertstellung|时间|time",
    ],
    unless: "due|fällig|到期",
};
pub const AMOUNT: Role = Role {
    option: "amount",
    names: &["amount|amt|betrag|umsatz|montant|importe|金额|发生额", "value|sum|total|net"],
    unless: NOT_AN_AMOUNT,
};
pub const DEBIT: Role = Role {
    option: "debit",
    names: &[
        "debit|debits|dr|withdrawal|withdrawals|paid out|money out|out|outflow|soll|débit|cargo|借方|支出|转出",
    ],
    unless: NOT_AN_AMOUNT,
};
pub const CREDIT: Role = Role {
    option: "credit",
    names: &[
        "credit|credits|cr|deposit|deposits|paid in|money in|in|inflow|haben|crédit|abono|贷方|收入|存入|转入",
    ],
    unless: NOT_AN_AMOUNT,
};
pub const DIRECTION: Role = Role {
    option: "direction",
    names: &["dr cr|cr dr|d c|debit credit|credit debit|direction|soll haben|s h|收 支|收支|借贷|借 贷"],
    unless: "amount|umsatz|betrag|金额",
};
pub const REFERENCE: Role = Role {
    option: "reference",
    names: &[
        "reference|ref|referenz|kundenreferenz|référence|referencia|流水号|参考号",
        "invoice|cheque|check|transaction id|单号|凭证号|凭证字号|belegnummer|belegfeld 1|num",
    ],
    unless: "date|amount|日期|金额",
};
pub const DESCRIPTION: Role = Role {
    option: "description",
    names: &[
        "description|details|memo|narrative|payee|verwendungszweck|libellé|concepto|摘要|备注|说明|用途",
    ],
    unless: "",
};
pub const STATUS: Role =
    Role { option: "status", names: &["status|state|交易状态|当前状态|状态"], unless: "" };

/// The columns that the caller has named. An empty name says that the file has no such column.
#[derive(Default, Deserialize)]
pub struct Named {
    pub date: Option<String>,
    pub amount: Option<String>,
    pub debit: Option<String>,
    pub credit: Option<String>,
    pub direction: Option<String>,
    pub reference: Option<String>,
}

impl Named {
    /// Whether a row is the header of entries.
    pub fn fits(&self, header: &[String]) -> bool {
        let find = |role: &Role, named: &Option<String>| match named {
            Some(name) => header.iter().position(|own| !own.is_empty() && fold(own) == fold(name)),
            None => role.candidates(header).first().copied(),
        };
        let money = find(&AMOUNT, &self.amount).or_else(|| find(&DEBIT, &self.debit));
        // A line of the account's details, such as "Date | 2026-03-31 | Total | 80.00", has values among its names.
        let has_values = header.iter().any(|name| {
            !name.is_empty() && !name.contains(char::is_alphabetic) && name.contains(char::is_numeric)
        });
        find(&DATE, &self.date).zip(money).is_some_and(|(date, money)| date != money) && !has_values
    }
}

impl Role {
    pub fn candidates(&self, header: &[String]) -> Vec<usize> {
        let header = header.iter().map(|name| fold(name)).collect_vec();
        let is_whole: fn(&str, &str) -> bool = |name, wanted| name == wanted;
        let tries = self.names.iter().cartesian_product([is_whole, has_part]);
        let mut found = tries.map(|(names, fits)| {
            let is_it = |name: &String| {
                names.split('|').any(|wanted| fits(name, wanted))
                    && !self.unless.split('|').any(|other| has_part(name, other))
            };
            header.iter().positions(|name| is_it(name) && !self.is_two_sided(name)).collect_vec()
        });
        found.find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    /// A name such as "Debit/Credit" is that of neither the debits nor the credits.
    fn is_two_sided(&self, name: &str) -> bool {
        let has = |role: &Role| role.names[0].split('|').any(|word| has_part(name, word));
        [DEBIT.option, CREDIT.option].contains(&self.option) && has(&DEBIT) && has(&CREDIT)
    }

    /// Returns the role's column, if the caller or the header names one.
    pub fn find(&self, table: &Table, named: &Option<String>) -> Result<Option<usize>, Failure> {
        match named.as_deref() {
            Some("") => Ok(None),
            Some(name) => table.column(name).map(Some),
            None => self.only_one(table, self.candidates(&table.header)),
        }
    }

    /// Returns the one column whose cells can be the role's.
    pub fn find_by_content(
        &self,
        table: &Table,
        can_be_it: impl Fn(usize) -> bool,
    ) -> Result<usize, Failure> {
        let is_filled = |column: usize| table.rows.iter().any(|row| !row.text(column).is_empty());
        let is_anothers =
            |column: usize| self.unless.split('|').any(|other| has_part(&fold(&table.header[column]), other));
        let columns =
            (0..table.header.len()).filter(|at| is_filled(*at) && !is_anothers(*at) && can_be_it(*at));
        self.only_one(table, columns.collect())?.ok_or_else(|| self.question(table, &table.columns()))
    }

    fn only_one(&self, table: &Table, columns: Vec<usize>) -> Result<Option<usize>, Failure> {
        let names = || columns.iter().map(|column| format!("{:?}", table.header[*column])).join(" or ");
        columns.iter().copied().at_most_one().map_err(|_| self.question(table, &names()))
    }

    fn question(&self, table: &Table, choices: &str) -> Failure {
        let (file, prefix, role) = (table.source.name, &table.source.option_prefix, self.option);
        Failure::needs_input(format!(
            "Which column of `{file}` has the {role}: {choices}? Give its name as `{prefix}{role}`."
        ))
    }
}

/// Chinese has no spaces between its words. A word of two letters, such as "in", counts only as a whole name.
fn has_part(name: &str, part: &str) -> bool {
    match part.is_ascii() {
        true => part.len() > 2 && format!(" {name} ").contains(&format!(" {part} ")),
        false => name.contains(part),
    }
}
