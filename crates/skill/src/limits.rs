//! The sizes past which Skillet refuses, in one place.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const QUERY_BYTES: usize = 16 * KIB;
pub const CONTEXT_BYTES: usize = 64 * KIB;
/// For a request that becomes an example.
pub const LEARNED_BYTES: usize = KIB;
pub const LEARNED_PER_SKILL: usize = 20;
pub const ARGUMENT_BYTES: usize = 512 * KIB;
pub const ARGUMENT_DEPTH: usize = 64;
/// For `request_id` and `session_id`.
pub const ID_BYTES: usize = 256;
pub const MANIFEST_BYTES: usize = MIB;
pub const COMPONENT_BYTES: usize = 128 * MIB;
/// `SKILL.md` and the files beside it.
pub const RESOURCES: usize = 200;
pub const RESOURCE_BYTES: usize = 8 * MIB;
pub const ALL_RESOURCE_BYTES: usize = 32 * MIB;
pub const OUTPUT_BYTES: usize = 16 * MIB;
/// In one output. Each takes about a hundred bytes while the output is checked.
pub const JSON_VALUES: usize = 2_000_000;
/// A larger output is answered in shortened form and stored whole beside the record.
pub const INLINE_OUTPUT_BYTES: usize = 256 * KIB;
pub const LOG_BYTES: usize = 16 * KIB;
pub const SUMMARY_CHARS: usize = 2000;
pub const TIMEOUT_SECONDS: u64 = 3600;
/// A 32-bit guest cannot address more.
pub const MEMORY_BYTES: u64 = 4 << 30;
/// In one call, with those of the skills that it calls or degrades to.
pub const STEPS: usize = 64;
pub const STEP_DEPTH: usize = 8;
pub const RETRY_ATTEMPTS: u32 = 100;
pub const QUERY_ROWS: usize = 100_000;
/// In the outputs of all the steps of one call, which a worker holds at once.
pub const STEP_OUTPUT_BYTES: usize = 64 * MIB;
pub const STEP_OUTPUT_VALUES: usize = 2 * JSON_VALUES;
/// In one skill's `cases.yaml`.
pub const CASES: usize = 500;
/// Each publish replays them all.
pub const GOLDEN_REQUESTS: usize = 2000;
/// The HTTP writes of one step that are remembered from one attempt to the next.
pub const LOGGED_WRITES: usize = 32;
