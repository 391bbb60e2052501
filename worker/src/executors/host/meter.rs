//! Adds up what the steps of one attempt have used and logged.

use skillet_engine::Usage;
use skillet_sandbox::Run;
use skillet_skill::{StoredFile, limits};

#[derive(Default)]
pub(crate) struct Meter {
    pub usage: Usage,
    pub logs: String,
    /// The files that come back with the output.
    pub files: Vec<StoredFile>,
}

impl Meter {
    /// Adds a guest's run at `path`. If the steps log more than a record holds, the latest logs are kept.
    pub fn add_run(&mut self, path: &str, Run { fuel, peak_memory_bytes, logs, .. }: &Run) {
        self.usage.fuel = self.usage.fuel.saturating_add(*fuel);
        self.usage.peak_memory_bytes = self.usage.peak_memory_bytes.max(*peak_memory_bytes);
        if path.is_empty() {
            // Redaction can make logs longer than their limit, since a secret's label can be longer than the secret.
            self.logs.push_str(&logs[..logs.floor_char_boundary(2 * limits::LOG_BYTES)]);
        } else if !logs.is_empty() {
            self.logs.push_str(&format!("[{path}]\n{}\n", logs.trim_end()));
            if let Some(excess @ 1..) = self.logs.len().checked_sub(limits::LOG_BYTES) {
                self.logs.replace_range(..self.logs.floor_char_boundary(excess), "[earlier logs left out]\n");
            }
        }
    }
}
