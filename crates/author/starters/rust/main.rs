//! Reads its arguments on stdin, and prints its output or its failure. Stderr is its log.

use std::{error::Error, io, process::ExitCode};

use serde::Deserialize;
use serde_json::{Value, json};

/// They have been repaired, and checked against `input_schema`.
#[derive(Deserialize)]
struct Arguments {
    text: String,
    words_per_minute: f64,
}

fn run(arguments: Arguments) -> Result<Value, Value> {
    let words = arguments.text.split_whitespace().count();
    if words == 0 {
        return Err(
            json!({"kind": "invalid_input", "message": "The text is empty.", "fix": "Send some words."}),
        );
    }
    Ok(json!({"words": words, "minutes": words as f64 / arguments.words_per_minute}))
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (answer, status) = match run(serde_json::from_reader(io::stdin())?) {
        Ok(output) => (output, ExitCode::SUCCESS),
        Err(failure) => (failure, ExitCode::FAILURE),
    };
    println!("{answer}");
    Ok(status)
}
