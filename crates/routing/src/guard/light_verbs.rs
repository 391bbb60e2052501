//! The verbs that name no action of their own.

use std::sync::LazyLock;

use crate::words::terms::{TermHash, keys, tokens};

/// Verbs that ask for the action that is their object, as in "process the refund".
const CARRYING_OUT: &str =
    "process issue give get request demand claim arrange complete finish perform initiate trigger proceed";

pub(super) fn carries_out(verb: TermHash) -> bool {
    static KEYS: LazyLock<Vec<TermHash>> = LazyLock::new(|| keys(&tokens(CARRYING_OUT)));
    KEYS.contains(&verb)
}
