//! Sends manifests and files as parts of a job. A child caches the manifests that it has seen, with their compiled
//! schemas.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::value::RawValue;
use skillet_skill::Manifest;

/// The cache counts against each job's memory, so it holds little.
const MAX_CACHED_BYTES: usize = 256 * 1024;

static CACHE: LazyLock<Mutex<HashMap<Box<str>, Arc<Manifest>>>> = LazyLock::new(Mutex::default);

/// Only the written keys are sent, so a job that needs inherited effects must carry them itself.
pub(super) struct SharedManifest(pub Arc<Manifest>);

impl From<&Arc<Manifest>> for SharedManifest {
    fn from(manifest: &Arc<Manifest>) -> Self {
        Self(manifest.clone())
    }
}

impl Serialize for SharedManifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_written.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SharedManifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let mut cache = CACHE.lock();
        if let Some(manifest) = cache.get(text) {
            return Ok(manifest.into());
        }
        let keys = serde_json::from_str(text).map_err(D::Error::custom)?;
        let manifest = Arc::new(Manifest::from_json(keys).map_err(D::Error::custom)?);
        if cache.keys().map(|text| text.len()).sum::<usize>() > MAX_CACHED_BYTES {
            cache.clear();
        }
        cache.insert(text.into(), manifest.clone());
        Ok(Self(manifest))
    }
}

/// A file's content. It is sent as Base64, since a file need not be text.
#[derive(Clone, Deserialize, Serialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Base64(pub Bytes);

impl From<Base64> for String {
    fn from(file: Base64) -> Self {
        BASE64_STANDARD.encode(file.0)
    }
}

impl TryFrom<String> for Base64 {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(BASE64_STANDARD.decode(text)?.into()))
    }
}
