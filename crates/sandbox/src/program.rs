//! From a component's bytes to something ready to instantiate.

use std::io;

use bytes::Bytes;
use skillet_skill::{Code, Digest, Problem, Retry};
use tokio::task::spawn_blocking;
use wasmtime::component::Component;
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::{Sandbox, compile::compile, guest::Guest};

pub(crate) mod world {
    wasmtime::component::bindgen!({ path: "../../skills-wasm/wit", world: "skill", exports: { default: async } });
}

/// A component that is compiled and linked.
#[derive(Clone)]
pub struct Program {
    pub(crate) entry: Entry,
    code_bytes: usize,
}

#[derive(Clone)]
pub(crate) enum Entry {
    Skill(world::SkillPre<Guest>),
    Command(CommandPre<Guest>),
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The component's fault: it would fail anywhere.
    #[error(transparent)]
    Refused(#[from] Problem),
    /// This machine's fault: another may do better.
    #[error("cannot run the compiler: {0}")]
    Host(#[from] io::Error),
}

/// Such as a component that carries an interpreter. These wait their turn apart from the rest.
pub fn is_slow_to_compile(bytes: u64) -> bool {
    bytes > 4 << 20
}

impl Program {
    /// An estimate. Beside the code there are its types, its links and the images of its memories.
    pub fn resident_bytes(&self) -> usize {
        self.code_bytes + self.code_bytes / 2
    }
}

impl Sandbox {
    /// The component with this digest, if it was compiled on this machine before.
    pub async fn load_cached(&self, digest: Digest) -> Option<Program> {
        let disk = self.disk.clone();
        let component = spawn_blocking(move || disk.read(digest)).await.ok()??.ok()?;
        self.link(&component).ok()
    }

    pub async fn compile(&self, source: Bytes) -> Result<Program, LoadError> {
        let queue =
            if is_slow_to_compile(source.len() as u64) { &self.slow_compiles } else { &self.compiles };
        let permit = queue.acquire().await.map_err(io::Error::other)?;
        let code = compile(&self.options, &source).await?;
        drop(permit);
        let disk = self.disk.clone();
        let component =
            spawn_blocking(move || disk.keep(Digest::of(&source), &code)).await.map_err(io::Error::other)?;
        Ok(self.link(&component.map_err(|error| invalid(format!("{error:#}")))?)?)
    }

    fn link(&self, component: &Component) -> Result<Program, Problem> {
        let kind = component.component_type();
        let linked = self.linker.instantiate_pre(component).map_err(|error| invalid(format!("{error:#}")))?;
        let exports = |prefix| kind.exports(&self.engine).any(|(name, _)| name.starts_with(prefix));
        let entry = if exports("skillet:skill/handler@") {
            world::SkillPre::new(linked).map(Entry::Skill)
        } else if exports("wasi:cli/run@") {
            CommandPre::new(linked).map(Entry::Command)
        } else {
            return Err(invalid("it exports neither skillet:skill/handler nor wasi:cli/run".into()));
        };
        let code = component.image_range();
        Ok(Program {
            entry: entry.map_err(|error| invalid(format!("{error:#}")))?,
            code_bytes: code.end.addr() - code.start.addr(),
        })
    }
}

pub(crate) fn invalid(cause: String) -> Problem {
    let fix = "Its author must build it for wasm32-wasip2, as a skillet:skill world or a wasi:cli program.";
    Problem::new(Code::COMPONENT_INVALID, format!("The component cannot run: {cause}."), fix, Retry::Never)
}
