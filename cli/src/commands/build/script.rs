//! Makes a component of a Python or JavaScript file that defines `run`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use tokio::process::Command;

use super::tool::output;

macro_rules! shipped {
    ($folder:literal, $name:literal) => {
        ($name, include_str!(concat!("../../../../skills-wasm/", $folder, "/", $name)))
    };
}

const FILES: [(&str, &str); 4] = [
    shipped!("wit", "skill.wit"),
    shipped!("adapters", "skillet.py"),
    shipped!("adapters", "skillet_main.py"),
    shipped!("adapters", "main.js"),
];

pub async fn componentize(source: &Path, scratch: &Path) -> anyhow::Result<PathBuf> {
    for (name, content) in FILES {
        fs::write(scratch.join(name), content)?;
    }
    let source = source.canonicalize()?;
    if source.extension().is_some_and(|extension| extension == "py") {
        fs::copy(&source, scratch.join("skillet_script.py"))?;
        let mut command = Command::new("componentize-py");
        command.args("-d skill.wit -w skill componentize skillet_main -o skill.wasm -p . -p".split(' '));
        command.arg(source.parent().context("the script has no folder")?).current_dir(scratch);
        output(&mut command, "run `pip install componentize-py`").await?;
    } else {
        let path = serde_json::to_string(&source.to_string_lossy())?;
        fs::write(scratch.join("script.js"), format!("export {{ run }} from {path};"))?;
        let mut command = Command::new("jco");
        command.args(
            "componentize main.js --bundle --wit skill.wit --disable fetch-event -o skill.wasm".split(' '),
        );
        output(command.current_dir(scratch), "run `npm install --global @bytecodealliance/jco`").await?;
    }
    Ok(scratch.join("skill.wasm"))
}
