//! Components and skill folders for tests. Every component is built from source.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use super::{Output, Value, repository, skillet, text};

pub fn manifest(name: &str, version: &str, extra: &str) -> String {
    let timeout = if extra.contains("timeout_seconds") { "" } else { "timeout_seconds: 600\n" };
    format!("name: {name}\nversion: {version}\ndescription: Probes the platform.\n{timeout}{extra}\n")
}

/// Writes a skill's folder under `parent`.
pub fn folder(parent: &Path, name: &str, manifest: impl AsRef<[u8]>, component: &[u8]) -> PathBuf {
    let folder = parent.join(name);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("skill.yaml"), manifest).unwrap();
    fs::write(folder.join("skill.wasm"), component).unwrap();
    folder
}

/// Returns the component of `guests/probe.rs`, a plain `wasi:cli` program.
pub fn probe() -> &'static [u8] {
    static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let scratch = tempfile::tempdir().unwrap();
        let folder = folder(scratch.path(), "probe", manifest("probe", "1.0.0", ""), b"");
        fs::copy(repository().join("tests/guests/probe.rs"), folder.join("main.rs")).unwrap();
        Output::of(&mut skillet(&["build", "--json", text(&folder)])).json(0);
        fs::read(folder.join("skill.wasm")).unwrap()
    });
    &BUILT
}

/// Returns the component of `skills-wasm/test-guest`, which sends HTTP requests and uses files.
fn test_guest() -> &'static [u8] {
    static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let arguments =
            ["build", "--lib", "--release", "--locked", "--target", "wasm32-wasip2", "--message-format=json"];
        let built = Output::of(
            Command::new("cargo").args(arguments).current_dir(repository().join("skills-wasm/test-guest")),
        );
        let mut artifacts = built.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let ours = artifacts.rfind(|artifact| artifact["target"]["name"] == "test_guest");
        fs::read(ours.unwrap_or_else(|| panic!("{}", built.stderr))["filenames"][0].as_str().unwrap())
            .unwrap()
    });
    &BUILT
}

/// A temporary folder of skills, each with the test guest as its `skill.wasm`.
pub struct SkillDir(pub tempfile::TempDir);

impl SkillDir {
    /// Each tuple is a skill's name, and extra lines for its manifest.
    pub fn with(skills: &[(&str, &str)]) -> Self {
        let skill_dir = Self(tempfile::tempdir().unwrap());
        for (name, extra) in skills {
            folder(skill_dir.0.path(), name, manifest(name, "1.0.0", extra), test_guest());
        }
        skill_dir
    }

    pub fn root(&self) -> &str {
        text(self.0.path())
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(path), content).unwrap();
    }

    /// Runs one of the skills with no server, and checks the exit status.
    #[track_caller]
    pub fn run(&self, status: i32, skill: &str, arguments: Value, flags: &[&str]) -> Value {
        let mut command =
            skillet(&["run", "--json", text(&self.0.path().join(skill)), "--args", &arguments.to_string()]);
        Output::of(command.args(flags)).json(status)
    }
}

/// Runs a bundled skill with no server.
#[track_caller]
pub fn run_bundled(status: i32, skill: &str, arguments: Value, flags: &[impl AsRef<str>]) -> Value {
    let mut command =
        skillet(&["invoke", skill, "--json", "--skills", bundled(), "--args", &arguments.to_string()]);
    Output::of(command.args(flags.iter().map(AsRef::as_ref))).json(status)
}

/// Builds the bundled skills once, and returns their folder.
pub fn bundled() -> &'static str {
    static BUILT: LazyLock<()> =
        LazyLock::new(|| drop(Output::of(&mut skillet(&["build", "--json", "skills-wasm"])).json(0)));
    *BUILT;
    "skills-wasm"
}

/// A `wasi:cli` program that does nothing, with `imports` and these `fields` in its core module.
pub fn command(imports: &str, fields: &str) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component {imports}
            (core module $module {fields} (func (export "run") (result i32) i32.const 0))
            (core instance $instance (instantiate $module))
            (func $run (result (result)) (canon lift (core func $instance "run")))
            (instance $exports (export "run" (func $run)))
            (export "wasi:cli/run@0.2.0" (instance $exports)))"#
    ))
    .unwrap()
}

/// A `skillet:skill` component that returns `length` bytes: the attempt's number, then spaces.
pub fn returning(length: usize) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component
            (core module $module
                (memory (export "memory") 600)
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 64)
                (func (export "run") (param i32 i32 i32 i32) (param $attempt i32) (result i32)
                    (memory.fill (i32.const 4096) (i32.const 32) (i32.const {length}))
                    (i32.store8 (i32.const 4096) (i32.add (i32.const 48) (local.get $attempt)))
                    (i32.store (i32.const 4) (i32.const 4096))
                    (i32.store (i32.const 8) (i32.const {length}))
                    i32.const 0))
            (core instance $instance (instantiate $module))
            (type $context (record (field "idempotency-key" string) (field "attempt" u32)))
            (type $kind (enum "invalid-input" "needs-input" "transient" "permanent" "needs-human"))
            (type $failure (record (field "kind" $kind) (field "code" string) (field "message" string) (field "fix" string)))
            (func $run (param "arguments" string) (param "context" $context) (result (result string (error $failure)))
                (canon lift (core func $instance "run") (memory (core memory $instance "memory")) (realloc (core func $instance "realloc"))))
            (instance $exports
                (export "context" (type $context)) (export "failure-kind" (type $kind)) (export "failure" (type $failure))
                (export "run" (func $run)))
            (export "skillet:skill/handler@1.0.0" (instance $exports)))"#
    ))
    .unwrap()
}
