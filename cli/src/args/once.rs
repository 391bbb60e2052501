//! The flags of `once`.

use clap::{Args, Subcommand};

#[derive(Args)]
pub struct Once {
    #[command(subcommand)]
    pub command: OnceCommand,
}

#[derive(Subcommand)]
pub enum OnceCommand {
    /// Show which call holds a key, and who released the key before
    Show(Key),
    /// Free a key, so that the next call with it does the work again
    Release {
        #[command(flatten)]
        key: Key,
        /// Why the work may be done again. It is kept with the key
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(Args)]
pub struct Key {
    /// A key with its values filled in, such as refund/42
    pub key: String,
    /// The key's skill, if several skills have this key
    #[arg(long, value_name = "NAME")]
    pub skill: Option<String>,
}
