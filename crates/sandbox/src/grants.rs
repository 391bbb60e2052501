use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use ipnet::IpNet;
use skillet_skill::{Grant, Name, Origin, SecretName};

/// What the operator lets guests have. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Grants {
    /// Each origin, and the one that its requests go to: itself, unless a mirror stands in.
    pub http: BTreeMap<Origin, Origin>,
    /// Addresses that are not public, and that a granted name may resolve to all the same.
    pub networks: Vec<IpNet>,
    pub volumes: BTreeMap<Name, Volume>,
    pub secrets: BTreeMap<SecretName, String>,
}

#[derive(Clone, Debug)]
pub struct Volume {
    pub path: PathBuf,
    pub writable: bool,
}

impl Grants {
    pub fn names(&self) -> BTreeSet<Grant> {
        let http = self.http.keys().cloned().map(Grant::Http);
        let volumes = self.volumes.keys().cloned().map(Grant::Volume);
        http.chain(volumes).chain(self.secrets.keys().cloned().map(Grant::Secret)).collect()
    }
}
