//! The results of gates, and how overrides decide whether a change may go ahead.
//!
//! A gate is a named check that a change must pass. The gates themselves are in the router, in `registry/gates`.

use itertools::Itertools;
use skillet_skill::{Code, Problem, Retry, text::clip};

use crate::{Override, parse_reason, problems::invalid};

const MAX_FINDINGS: usize = 100;
const FINDING_CHARS: usize = 500;
/// An event records only this many findings of an overridden gate, because it must fit one NATS message.
const RECORDED_FINDINGS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gate {
    /// The name that `--override` takes and that events record.
    pub name: &'static str,
    /// What a publisher can do to pass the gate.
    pub fix: &'static str,
    /// Whether findings can name or quote other skills. The history hides such findings from restricted callers.
    pub reveals_other_skills: bool,
}

/// What one gate found. A gate with no findings has passed.
#[derive(Clone, Debug)]
pub struct GateResult {
    pub gate: Gate,
    pub findings: Vec<String>,
    /// A remark on what the gate did, such as `3 passed`.
    pub note: String,
}

/// The gates that an operator overrides for one change, and the reason for the change.
#[derive(Clone, Default)]
pub struct Overrides {
    gates: Vec<Gate>,
    pub reason: Option<String>,
}

impl Gate {
    /// The name that overrides every gate.
    pub const ALL: Self = Self::new("all", "");

    pub const fn new(name: &'static str, fix: &'static str) -> Self {
        Self { name, fix, reveals_other_skills: false }
    }

    pub const fn revealing_other_skills(self) -> Self {
        Self { reveals_other_skills: true, ..self }
    }

    /// Makes the gate's result, with the findings cut to a bounded number and length.
    pub fn result(self, findings: impl IntoIterator<Item = String>) -> GateResult {
        let mut findings: Vec<String> =
            findings.into_iter().map(|finding| clip(&finding, FINDING_CHARS).into()).collect();
        if findings.len() > MAX_FINDINGS {
            let more = findings.split_off(MAX_FINDINGS - 1).len();
            findings.push(format!("and {more} more"));
        }
        GateResult { gate: self, findings, note: String::new() }
    }
}

impl GateResult {
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn has_failed(&self) -> bool {
        !self.findings.is_empty()
    }

    /// Adds the new findings to an earlier result of the same gate, or else appends this result.
    pub fn merge_into(mut self, results: &mut Vec<Self>) {
        let Some(earlier) = results.iter_mut().find(|earlier| earlier.gate == self.gate) else {
            return results.push(self);
        };
        self.findings.retain(|finding| !earlier.findings.contains(finding));
        earlier.findings.append(&mut self.findings);
        earlier.findings.truncate(MAX_FINDINGS);
    }
}

impl Overrides {
    /// Finds each of `names` among the `known` gates. An override needs a reason.
    pub fn parse(names: &[String], reason: &str, known: &[Gate]) -> Result<Self, Problem> {
        let reason = parse_reason(reason)?;
        let known = [known, &[Gate::ALL]].concat();
        let find = |name: &String| {
            known.iter().copied().find(|gate| gate.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
                let fix = format!("Use one of: {}.", known.iter().map(|gate| gate.name).join(", "));
                invalid(format!("`{}` is not a gate.", clip(name, 80)), fix)
            })
        };
        let gates = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        if !gates.is_empty() && reason.is_none() {
            return Err(invalid("An override has no reason.", "Say why with --reason. It is recorded."));
        }
        Ok(Self { gates, reason })
    }

    pub fn all() -> Self {
        Self { gates: vec![Gate::ALL], reason: None }
    }

    pub fn covers(&self, gate: Gate) -> bool {
        self.gates.contains(&gate) || self.gates.contains(&Gate::ALL)
    }

    /// Returns the overrides to record in the event, or a refusal if a failed gate is not overridden.
    /// `subject` names the change in the refusal.
    pub fn judge(&self, subject: &str, results: &[GateResult]) -> Result<Vec<Override>, Problem> {
        let failed = results.iter().filter(|result| result.has_failed());
        let (overridden, blocking): (Vec<_>, Vec<_>) = failed.partition(|result| self.covers(result.gate));
        if blocking.is_empty() {
            let record = |result: &GateResult| Override {
                gate: result.gate.name.into(),
                findings: result.findings.iter().take(RECORDED_FINDINGS).cloned().collect(),
            };
            return Ok(overridden.into_iter().map(record).collect());
        }
        let causes = blocking.iter().map(|it| format!("{}: {}", it.gate.name, it.findings[0])).join("; ");
        let fixes = blocking.iter().map(|result| result.gate.fix).join(" ");
        let names = overridden.iter().chain(&blocking).map(|result| result.gate.name).join(",");
        let fix = format!("{fixes} Or go ahead with --override {names} --reason TEXT.");
        Err(Problem::new(Code::GATE_FAILED, format!("{subject} was stopped by {causes}."), fix, Retry::Never))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINT: Gate = Gate::new("lint", "Tidy it.");
    const SIZE: Gate = Gate::new("size", "Shrink it.");

    fn overriding(name: &str, reason: &str) -> Result<Overrides, Problem> {
        Overrides::parse(&[name.into()], reason, &[LINT, SIZE])
    }

    #[test]
    fn an_override_needs_a_known_gate_and_a_reason() {
        assert!(overriding(" LINT ", "agreed").unwrap().covers(LINT));
        assert_eq!(overriding("lint", " ").err().unwrap().message, "An override has no reason.");
        assert_eq!(overriding("lynt", "agreed").err().unwrap().fix, "Use one of: lint, size, all.");
    }

    #[test]
    fn a_change_goes_ahead_only_if_every_failed_gate_is_overridden() {
        let results = [LINT.result(["untidy".into()]), SIZE.result(["huge".into()])];
        let refusal = overriding("size", "agreed").unwrap().judge("pay@1.0.0", &results).unwrap_err();
        assert_eq!(refusal.message, "pay@1.0.0 was stopped by lint: untidy.");
        assert_eq!(refusal.fix, "Tidy it. Or go ahead with --override size,lint --reason TEXT.");
        assert_eq!(overriding("all", "agreed").unwrap().judge("", &results).unwrap().len(), 2);
    }

    #[test]
    fn only_failed_gates_are_recorded_and_their_findings_are_bounded() {
        let many = SIZE.result((0..500).map(|n| n.to_string()));
        assert_eq!(many.findings.last().unwrap(), "and 401 more");
        let recorded = Overrides::all().judge("", &[LINT.result([]), many]).unwrap();
        assert_eq!(recorded.len(), 1);
        assert_eq!(recorded[0].findings.len(), RECORDED_FINDINGS);
    }
}
