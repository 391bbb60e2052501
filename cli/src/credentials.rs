//! The flags that pass end users' tokens, and the flag for the key that encrypts them.

use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use clap::Args;
use skillet_skill::{Code, Name, Problem, Retry, UserToken, UserTokens, limits, text::decode};
use skillet_store::Keyring;

use crate::files;

/// A token in UTF-16 takes twice its bytes, and has some white space around it.
const MAX_FILE_BYTES: u64 = 4 * limits::CREDENTIAL_BYTES as u64;

#[derive(Args)]
pub struct CredentialFlags {
    /// Pass the end user's token in FILE to a skill that lists the credential NAME. Can be repeated
    // The flag is parsed here and not by clap, whose errors quote the value.
    #[arg(long, value_name = "NAME=@FILE", help_heading = None)]
    credential: Vec<String>,
}

#[derive(Args)]
pub struct CredentialKey {
    /// A file with the key that encrypts end users' tokens, the same for all routers and workers. Keys on later lines only decrypt
    #[arg(long, env = "SKILLET_CREDENTIAL_KEY_FILE", value_name = "FILE", help_heading = None)]
    pub credential_key_file: Option<PathBuf>,
}

impl CredentialFlags {
    pub fn tokens(&self) -> Result<UserTokens, Problem> {
        self.files()?.into_iter().map(|(name, path)| Ok((name, read_token(&path)?))).collect()
    }

    /// The tokens as `Invoke.credentials`.
    pub fn for_request(&self) -> Result<HashMap<String, String>, Problem> {
        Ok(self.tokens()?.iter().map(|(name, token)| exposed(name, token)).collect())
    }

    /// Checks the files now, and reads them again for each call, so that their owner can renew a token.
    pub fn for_each_request(&self) -> Result<skillet_mcp::ReadCredentials, Problem> {
        let files = self.files()?.into_iter().map(|(name, path)| {
            // A pipe can be read only once.
            let kept = Some(read_token(&path)?).filter(|_| !path.is_file());
            Ok((name, path, kept))
        });
        let files = files.collect::<Result<Vec<_>, Problem>>()?;
        Ok(Arc::new(move || {
            let tokens = files.iter().filter_map(|(name, path, kept)| {
                let token = kept.clone().map_or_else(|| read_token(path), Ok);
                // Skills that do not need this credential must keep working.
                let token = token.inspect_err(|problem| tracing::warn!("{}", problem.message)).ok()?;
                Some(exposed(name, &token))
            });
            tokens.collect()
        }))
    }

    fn files(&self) -> Result<HashMap<Name, PathBuf>, Problem> {
        let mut files = HashMap::new();
        for flag in &self.credential {
            let Some((name, path)) = flag.split_once("=@") else {
                let message =
                    "Other users can see a flag, so --credential takes a file and not the token itself.";
                return Err(invalid(message, "Write NAME=@FILE, such as user=@token.txt."));
            };
            let name: Name =
                name.parse().map_err(|_| invalid("The NAME of --credential is not valid.", Name::RULE))?;
            // A shell does not expand `~` after `@`.
            let in_home = path.strip_prefix("~/").zip(dirs::home_dir()).map(|(rest, home)| home.join(rest));
            if files.insert(name.clone(), in_home.unwrap_or(path.into())).is_some() {
                return Err(invalid(format!("--credential is given twice for {name}."), "Keep one."));
            }
        }
        Ok(files)
    }
}

impl CredentialKey {
    /// With no file, the keyring is empty, and calls that need a credential are refused.
    pub fn keyring(&self) -> anyhow::Result<Keyring> {
        self.credential_key_file.as_deref().map_or(Ok(Keyring::default()), read_keyring)
    }
}

pub fn read_keyring(path: &Path) -> anyhow::Result<Keyring> {
    let keyring = Keyring::parse(&files::read(path)?);
    keyring.with_context(|| {
        format!("cannot use {} as the credential key (`openssl rand -base64 32` makes one)", path.display())
    })
}

fn read_token(path: &Path) -> Result<UserToken, Problem> {
    let refuse = |why: String, fix| invalid(format!("The token in {} {why}.", path.display()), fix);
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| refuse(format!("cannot be read: {error}"), "Check the path."))?;
    let text = decode(&bytes).map_err(|why| refuse(why.to_string(), "Save it as UTF-8."))?;
    UserToken::parse(&text).map_err(|why| refuse(why, "Put only the token in the file."))
}

fn exposed(name: &Name, token: &UserToken) -> (String, String) {
    (name.to_string(), token.expose().into())
}

fn invalid(message: impl AsRef<str>, fix: &str) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
}
