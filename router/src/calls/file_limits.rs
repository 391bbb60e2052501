//! The limits on files, and on how many are in transfer at once.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use skillet_skill::{Code, Problem, Retry};

use crate::access::Caller;

/// Each transfer holds a few megabytes, so these bound the router's memory.
const MAX_TRANSFERS: usize = 64;
const MAX_TRANSFERS_OF_A_CALLER: usize = 16;

#[derive(Clone, Copy)]
pub struct FileLimits {
    pub max_bytes: u64,
    /// The most that one caller's files may take before its uploads are refused.
    pub quota_bytes: u64,
}

/// How many uploads and downloads each caller has under way.
#[derive(Clone, Default)]
pub(super) struct Transfers(Arc<Mutex<HashMap<String, usize>>>);

pub(super) struct Transfer {
    all: Transfers,
    caller: String,
}

impl Default for FileLimits {
    fn default() -> Self {
        Self { max_bytes: 256 << 20, quota_bytes: 10 << 30 }
    }
}

impl Transfers {
    pub(super) fn start(&self, caller: &Caller) -> Result<Transfer, Problem> {
        let mut counts = self.0.lock();
        let own = counts.get(&caller.name).copied().unwrap_or(0);
        if own >= MAX_TRANSFERS_OF_A_CALLER || counts.values().sum::<usize>() >= MAX_TRANSFERS {
            let (message, fix) =
                ("Too many files are being sent or read at once.", "Send the request again shortly.");
            return Err(Problem::new(Code::OVERLOADED, message, fix, Retry::SameId));
        }
        counts.insert(caller.name.clone(), own + 1);
        Ok(Transfer { all: self.clone(), caller: caller.name.clone() })
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.all.0.lock().entry(std::mem::take(&mut self.caller)).and_modify(|count| *count -= 1);
    }
}
