//! Seeded random input for the property tests.

use fastrand::Rng;

const PIECES: [&str; 40] = [
    "{", "}", "[", "]", "(", ")", ",", ":", ": ", "\"", "'", "\\", "\\u", "\\x", "\n", "\n  ", "\r\n", "\t",
    " ", "- ", "---", "#", " #", "|", ">", "{{", "}}", "&a ", "*a", "```", "null", "None", "0", "1e999", "-",
    ".", "：", "中", "😀", "\u{feff}",
];

/// Runs `property` once for each seed, and names the seed that fails it.
pub fn for_each_seed(seeds: u64, property: impl Fn(&mut Rng)) {
    for seed in 0..seeds {
        let run = std::panic::AssertUnwindSafe(|| property(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "the property fails with seed {seed}");
    }
}

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// A text made of the characters that mean something to JSON or YAML.
pub fn awkward_text(rng: &mut Rng) -> String {
    (0..rng.usize(..6)).map(|_| *pick(rng, &PIECES)).collect()
}

/// `text` with a few stretches cut out, doubled or replaced.
pub fn damaged(rng: &mut Rng, text: &str) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=chars.len());
        let stretch = start..chars.len().min(start + rng.usize(..12));
        let (stretch, replacement): (_, Vec<char>) = match rng.u8(..4) {
            0 => (stretch, Vec::new()),
            1 => (start..start, chars[stretch].to_vec()),
            2 => (start..start, pick(rng, &PIECES).chars().collect()),
            _ => (stretch, awkward_text(rng).chars().collect()),
        };
        chars.splice(stretch, replacement);
    }
    chars.into_iter().collect()
}
