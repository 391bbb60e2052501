//! Prints a vector, as JSON, for each line of stdin. Its argument is a model's folder.

use std::io::{Write, stdin, stdout};

use anyhow::Context;
use skillet_encoder::Encoder;

fn main() -> anyhow::Result<()> {
    let encoder = Encoder::load(std::env::args().nth(1).context("name a model's folder")?.as_ref())?;
    for line in stdin().lines() {
        for vector in encoder.encode(&[&line?])? {
            writeln!(stdout(), "{}", serde_json::to_string(&vector)?)?;
        }
    }
    Ok(())
}
