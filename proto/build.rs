use std::{env, error::Error, fs, path::PathBuf};

const FILES: [&str; 8] = [
    "skillet/v1/skills.proto",
    "skillet/v1/files.proto",
    "skillet/v1/registry.proto",
    "skillet/v1/tickets.proto",
    "skillet/v1/once.proto",
    "skillet/v1/fleet.proto",
    "skillet/v1/faults.proto",
    "skillet/v1/settings.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=skillet");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_imports(true).include_source_info(true).open_files(FILES)?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"),
        compiler.encode_file_descriptor_set(),
    )?;
    // A derived `Debug` would show end users' tokens, so `v1.rs` has one that hides them.
    let generator = tonic_prost_build::configure().bytes(".").skip_debug([".skillet.v1.InvokeRequest"]);
    generator.compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
