//! A guest for the benchmarks. It returns its arguments, or spins until it is stopped.

use serde_json::Value;
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(run);

fn run(arguments: Value, _: &Context) -> Result<Value, Failure> {
    while std::hint::black_box(&arguments)["spin"] == true {}
    Ok(arguments)
}
