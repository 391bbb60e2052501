mod calls;
pub mod guests;
pub mod openai;
mod process;
mod proxy;
mod stack;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

pub use calls::{Answer, Api, by_query, call, code};
pub use process::{Process, Ran, skillet};
pub use proxy::{StallingProxy, Switch};
pub use serde_json::{Value, json};
pub use skillet_proto::v1::{self, State};
pub use stack::Stack;

pub const MODEL: &str = "ibm-granite/granite-embedding-97m-multilingual-r2";

/// Only a bound on how long a broken test hangs; no test waits this out.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn repository() -> PathBuf {
    Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().into()
}

/// Shared by tests and kept between runs, so the model is downloaded once.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Waits until `check` gives something.
pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match check().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}
