//! A skill with no SDK and no dependencies: JSON on stdin, JSON on stdout.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The schema allows one whole number and nothing else, so its digits are the only ones.
    let arguments = std::io::read_to_string(std::io::stdin())?;
    let mut number: u128 = arguments.trim_matches(|c: char| !c.is_ascii_digit()).parse()?;
    let mut steps = 0_u64;
    // From 0 this never ends. The fault is left in to show the sandbox stopping it.
    while number != 1 {
        number = if number.is_multiple_of(2) { number / 2 } else { 3 * number + 1 };
        steps += 1;
    }
    println!("{{\"steps\": {steps}}}");
    Ok(())
}
