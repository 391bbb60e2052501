//! A compiled component, linked and ready to instantiate.

use skillet_skill::Problem;
use wasmtime::component::{Component, Linker};
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::{compile::invalid_component, guest::Guest};

pub(crate) mod world {
    wasmtime::component::bindgen!({ path: "../../skills-wasm/wit", world: "skill", exports: { default: async } });
}

#[derive(Clone)]
pub struct Program {
    pub(crate) entry: EntryPoint,
    code_bytes: usize,
}

#[derive(Clone)]
pub(crate) enum EntryPoint {
    Skill(world::SkillPre<Guest>),
    Command(CommandPre<Guest>),
}

impl Program {
    pub(crate) fn link(linker: &Linker<Guest>, component: &Component) -> Result<Self, Problem> {
        let component_type = component.component_type();
        let linked = linker.instantiate_pre(component).map_err(invalid_component)?;
        let exports =
            |prefix| component_type.exports(linker.engine()).any(|(name, _)| name.starts_with(prefix));
        let entry = if exports("skillet:skill/handler@") {
            world::SkillPre::new(linked).map(EntryPoint::Skill)
        } else if exports("wasi:cli/run@") {
            CommandPre::new(linked).map(EntryPoint::Command)
        } else {
            return Err(invalid_component("it exports neither skillet:skill/handler nor wasi:cli/run"));
        };
        let code = component.image_range();
        Ok(Self { entry: entry.map_err(invalid_component)?, code_bytes: code.end.addr() - code.start.addr() })
    }

    /// Estimates the program's memory: its code, and half as much again for types, links and memory images.
    pub fn resident_bytes(&self) -> usize {
        self.code_bytes + self.code_bytes / 2
    }
}
