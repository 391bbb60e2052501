//! The folder for what can be downloaded or built again.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;

#[derive(Args, Clone)]
pub struct Cache {
    /// Where models, compiled code and indexes go [default: skillet in the user's cache folder]
    #[arg(long, env = "SKILLET_CACHE", value_name = "DIR", help_heading = None)]
    cache: Option<PathBuf>,
}

impl Cache {
    pub fn dir(&self) -> anyhow::Result<PathBuf> {
        self.cache
            .clone()
            .or_else(|| Some(dirs::cache_dir()?.join("skillet")))
            .context("this user has no cache folder; set --cache")
    }
}
