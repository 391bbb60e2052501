//! The same skill in Rust, Python and JavaScript, once it is compiled.

use std::fs;

use crate::{
    figures::{Figures, median},
    load::{IN_FLIGHT, PAYLOAD_BYTES, Sample, interleave},
    setup::Setup,
    stack::{Stack, echo},
};

const SCRIPTS: [(&str, &str, &str); 2] = [
    ("python", "main.py", "def run(arguments, context):\n    return arguments\n"),
    ("javascript", "main.js", "export const run = (input) => input;\n"),
];

pub async fn measure(setup: &Setup, stack: &Stack, figures: &mut Figures) -> anyhow::Result<()> {
    for (name, file, source) in SCRIPTS {
        let (folder, mut manifest) = (tempfile::tempdir()?, echo(name));
        manifest["version"] = "1.0.0".into();
        fs::write(folder.path().join("skill.yaml"), manifest.to_string())?;
        fs::write(folder.path().join(file), source)?;
        stack.build_and_publish(setup, folder.path()).await?;
    }
    for (size, bytes) in [("small", PAYLOAD_BYTES), ("large", 400 * PAYLOAD_BYTES)] {
        let targets = ["echo", "python", "javascript"].map(|skill| stack.api.target(skill, bytes));
        let times = interleave(setup, targets.each_ref(), 1, Sample::p50).await?;
        let rates = interleave(setup, targets.each_ref(), IN_FLIGHT, Sample::per_second).await?;
        for (language, (times, rates)) in
            ["rust", "python", "javascript"].iter().zip(times.iter().zip(&rates))
        {
            figures.record(format!("{language}_{size}_p50_ms"), median(times));
            figures.record(format!("{language}_{size}_per_second"), median(rates));
        }
    }
    Ok(())
}
