//! The origins, networks, volumes and secrets that the operator grants to skills.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use ipnet::IpNet;
use skillet_skill::{Grant, Name, Origin, SecretName};

/// This type has no `Debug` implementation, because it holds secrets.
#[derive(Clone, Default)]
pub struct Grants {
    /// Maps each granted origin to the server that gets its requests: the origin itself, or a mirror.
    pub http: BTreeMap<Origin, Origin>,
    /// The private address ranges that a granted host name may resolve to.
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
