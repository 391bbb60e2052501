//! Pairs a statement's entries with a ledger's, from the surest pairs to the least sure. Each entry is used once.

use std::borrow::Cow;

use chrono::Datelike;
use foldhash::{HashMap, HashMapExt, HashSet};
use itertools::Itertools;
use rust_decimal::Decimal;
use skillet_sdk::Failure;

use crate::entries::{Entry, Side};

const NO_REFERENCE: usize = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Matched,
    DateDiffers,
    AmountDiffers,
}

pub struct Matches {
    /// Each verdict, with the place of the statement's entry and of the ledger's.
    pub pairs: Vec<(Verdict, usize, usize)>,
    pub only_in_statement: Vec<usize>,
    pub only_in_ledger: Vec<usize>,
    /// Whether both files have references that are not the same ones, as when each system numbers its own.
    pub ignores_references: bool,
}

/// An entry that is not paired yet, with a number for each thing that is compared.
#[derive(Clone, Copy)]
struct Open {
    place: usize,
    amount: usize,
    reference: usize,
    day: i64,
}

/// Gives the group within which an entry may be paired, if it may be.
type Key = fn(&Open) -> Option<(usize, usize)>;

/// Debits and credits do not say from whose side they are seen, so the amounts that the files share decide.
pub fn has_opposite_signs(statement: &Side, ledger: &Side) -> Result<bool, Failure> {
    let own: HashSet<_> = statement.entries.iter().map(|entry| exact(entry.amount)).collect();
    let (mut alike, mut opposite) = (0, 0);
    for (units, scale) in ledger.entries.iter().map(|entry| exact(entry.amount)) {
        alike += usize::from(own.contains(&(units, scale)));
        opposite += usize::from(own.contains(&(-units, scale)));
    }
    match statement.has_debits || ledger.has_debits {
        _ if opposite == 0 || alike > opposite => Ok(false),
        false if alike == opposite => Ok(false),
        true if opposite > 2 * alike => Ok(true),
        _ => Err(Failure::needs_input(format!(
            "Does the ledger write money that comes in with the opposite sign? {opposite} of its amounts are in the \
             statement if so, and {alike} if not. Give the answer as `opposite_signs`."
        ))),
    }
}

pub fn match_entries(statement: &[Entry], ledger: &[Entry], days: i64) -> Matches {
    let mut amounts = HashMap::with_capacity(statement.len());
    let mut references = HashMap::with_capacity(statement.len());
    references.insert(Cow::from(""), NO_REFERENCE);
    let mut open = [statement, ledger].map(|entries| {
        let numbered = entries.iter().enumerate().map(|(place, entry)| {
            let (new_amount, new_reference) = (amounts.len(), references.len());
            let amount = *amounts.entry(exact(entry.amount)).or_insert(new_amount);
            let reference = *references.entry(comparable(&entry.reference)).or_insert(new_reference);
            Open { place, amount, reference, day: entry.date.num_days_from_ce().into() }
        });
        numbered.collect_vec()
    });
    let ignores_references = has_unrelated_references(&open, amounts.len(), references.len());
    if ignores_references {
        open.iter_mut().flatten().for_each(|it| it.reference = NO_REFERENCE);
    }

    let both: Key = |it| (it.reference != NO_REFERENCE).then_some((it.amount, it.reference));
    let amount: Key = |it| Some((it.amount, 0));
    let amount_alone: Key = |it| (it.reference == NO_REFERENCE).then_some((it.amount, 0));
    let reference: Key = |it| (it.reference != NO_REFERENCE).then_some((0, it.reference));
    let mut pairs = Vec::new();
    for (verdict, keys, days) in [
        (Verdict::Matched, [both, both], 0),
        (Verdict::Matched, [both, both], days),
        (Verdict::DateDiffers, [both, both], i64::MAX),
        (Verdict::AmountDiffers, [reference, reference], days),
        (Verdict::Matched, [amount_alone, amount], 0),
        (Verdict::Matched, [amount, amount_alone], 0),
        (Verdict::Matched, [amount_alone, amount], days),
        (Verdict::Matched, [amount, amount_alone], days),
        (Verdict::AmountDiffers, [reference, reference], i64::MAX),
    ] {
        pairs.extend(pair_off(&mut open, keys, days).into_iter().map(|(one, other)| (verdict, one, other)));
    }
    let [only_in_statement, only_in_ledger] = open.map(|left| left.iter().map(|it| it.place).collect());
    Matches { pairs, only_in_statement, only_in_ledger, ignores_references }
}

/// Two series of numbers can overlap by chance. Most entries that share one then differ in amount, although the files
/// have amounts in common.
fn has_unrelated_references(open: &[Vec<Open>; 2], amounts: usize, references: usize) -> bool {
    let [statement, ledger] =
        open.each_ref().map(|side| side.iter().filter(|it| it.reference != NO_REFERENCE));
    let (mut has_amount, mut has_reference) = (vec![false; amounts], vec![false; references]);
    let mut has_both = HashSet::default();
    has_both.reserve(open[0].len());
    for it in statement {
        (has_amount[it.amount], has_reference[it.reference]) = (true, true);
        has_both.insert((it.amount, it.reference));
    }
    let (mut same_amount, mut same_reference, mut same_both) = (0, 0, 0);
    for it in ledger {
        same_amount += usize::from(has_amount[it.amount]);
        same_reference += usize::from(has_reference[it.reference]);
        same_both += usize::from(has_both.contains(&(it.amount, it.reference)));
    }
    2 * same_both < same_reference.max(1) && same_amount > 2 * same_both
}

/// Takes out the pairs that have the same key, and dates at most `days` apart. Going by date makes the most pairs.
fn pair_off(open: &mut [Vec<Open>; 2], keys: [Key; 2], days: i64) -> Vec<(usize, usize)> {
    let [ones, others] = [0, 1].map(|side| {
        open[side].iter().filter_map(|it| Some((keys[side](it)?, it.day, it.place))).sorted_unstable()
    });
    let (mut ones, mut others, mut pairs) = (ones.peekable(), others.peekable(), Vec::new());
    while let Some((&one, &other)) = ones.peek().zip(others.peek()) {
        let is_pair = one.0 == other.0 && (one.1 - other.1).abs() <= days;
        pairs.extend(is_pair.then_some((one.2, other.2)));
        ones.next_if(|_| is_pair || one < other);
        others.next_if(|_| is_pair || one >= other);
    }
    for (side, open) in open.iter_mut().enumerate() {
        let mut is_taken = vec![false; open.last().map_or(0, |last| last.place + 1)];
        pairs.iter().for_each(|pair| is_taken[[pair.0, pair.1][side]] = true);
        open.retain(|it| !is_taken[it.place]);
    }
    pairs
}

/// One key for 5, 5.0 and 5.00.
fn exact(amount: Decimal) -> (i128, u32) {
    let amount = amount.normalize();
    (amount.mantissa(), amount.scale())
}

/// A spreadsheet drops the zeros that open a number, and people vary case and spaces.
fn comparable(reference: &str) -> Cow<'_, str> {
    let plain = reference.trim_start_matches(['0', '\'', '`', ' ']);
    let plain: Cow<str> =
        match plain.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_lowercase()) {
            true => plain.into(),
            false => plain.to_uppercase().replace(char::is_whitespace, "").into(),
        };
    if matches!(&*plain, "-" | "--" | "N/A" | "NONREF" | "NOTPROVIDED") { "".into() } else { plain }
}
