//! The size limits that Skillet enforces, in one place.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const QUERY_BYTES: usize = 16 * KIB;
pub const CONTEXT_BYTES: usize = 64 * KIB;
/// The size of a request that becomes a learned example.
pub const LEARNED_BYTES: usize = KIB;
pub const LEARNED_PER_SKILL: usize = 20;
/// The size of a skill's file of generated examples.
pub const GENERATED_BYTES: usize = 128 * KIB;
pub const GENERATED_EXAMPLES: usize = 64;
pub const GENERATED_EXAMPLE_BYTES: usize = KIB;
pub const ARGUMENT_BYTES: usize = 512 * KIB;
pub const ARGUMENT_DEPTH: usize = 64;
/// The size of a `request_id`, a `session_id` or a subject.
pub const ID_BYTES: usize = 256;
/// The size of a `once` key, and of its template.
pub const ONCE_KEY_BYTES: usize = KIB;
/// The number of credentials that a request can pass, and that a skill can list.
pub const CREDENTIALS: usize = 16;
/// The size of an end user's token.
pub const CREDENTIAL_BYTES: usize = 16 * KIB;
/// The number of settings that a skill can list.
pub const LISTED_SETTINGS: usize = 32;
pub const SETTING_BYTES: usize = 8 * KIB;
/// The size of the arguments of a step that waits for confirmation, which the call's record holds meanwhile.
pub const CONFIRMED_ARGUMENT_BYTES: usize = 128 * KIB;
pub const MANIFEST_BYTES: usize = MIB;
pub const COMPONENT_BYTES: usize = 128 * MIB;
/// The number of resource files: `SKILL.md` and the files beside it.
pub const RESOURCES: usize = 200;
pub const RESOURCE_BYTES: usize = 8 * MIB;
pub const ALL_RESOURCE_BYTES: usize = 32 * MIB;
pub const OUTPUT_BYTES: usize = 16 * MIB;
pub const OUTPUT_DEPTH: usize = 100;
/// The size of a path that selects from an output.
pub const PATH_BYTES: usize = 4 * KIB;
/// The number of values in one output. Each takes about a hundred bytes while the output is checked.
pub const JSON_VALUES: usize = 2_000_000;
/// A larger output is returned in shortened form, and stored whole beside the record.
pub const INLINE_OUTPUT_BYTES: usize = 256 * KIB;
pub const LOG_BYTES: usize = 16 * KIB;
pub const SUMMARY_CHARS: usize = 2000;
pub const TIMEOUT_SECONDS: u64 = 3600;
/// A 32-bit guest cannot address more.
pub const MEMORY_BYTES: u64 = 4 << 30;
/// The number of steps in one call, including those of the skills that it calls or degrades to.
pub const STEPS: usize = 64;
pub const STEP_DEPTH: usize = 8;
pub const RETRY_ATTEMPTS: u32 = 100;
pub const QUERY_ROWS: usize = 100_000;
/// The total size of the outputs of all the steps of one call, which a worker holds at once.
pub const STEP_OUTPUT_BYTES: usize = 64 * MIB;
pub const STEP_OUTPUT_VALUES: usize = 2 * JSON_VALUES;
/// The number of cases in one skill's `cases.yaml`.
pub const CASES: usize = 500;
/// The number of requests in the golden set, all of which are replayed at each publish.
pub const GOLDEN_REQUESTS: usize = 2000;
/// The number of HTTP writes of one step that are remembered from one attempt to the next.
pub const LOGGED_WRITES: usize = 32;
/// How much of a request's body a ticket shows.
pub const SHOWN_BODY_BYTES: usize = 4 * KIB;
/// The size of all the requests that a call keeps for its tickets, as JSON.
pub const LOGGED_REQUEST_BYTES: usize = 32 * KIB;
/// How much of a finished step's output a ticket shows.
pub const SHOWN_OUTPUT_BYTES: usize = 16 * KIB;
/// The number of different files among a call's arguments.
pub const INPUT_FILES: usize = 256;
/// The number of files that one run can write, and that a result can list.
pub const OUTPUT_FILES: usize = 64;
pub const FILE_NAME_BYTES: usize = 255;
pub const MEDIA_TYPE_BYTES: usize = 127;
