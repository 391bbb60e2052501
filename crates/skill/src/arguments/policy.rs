//! Decides how far a repair may go.

use crate::Effects;

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub sender: Sender,
    pub effects: Effects,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sender {
    Caller,
    /// A step of another skill. Nobody reads the repairs of its arguments.
    Skill,
}

impl Policy {
    pub fn has_effects(self) -> bool {
        self.effects != Effects::None
    }

    /// A number is never clamped if the skill acts on it, or if no caller would see the repair.
    pub fn may_clamp(self) -> bool {
        self.sender == Sender::Caller && !self.has_effects()
    }
}
