//! Bounds the memory and the time that uploads of packages and exports can take.

use std::{collections::BTreeMap, time::Duration};

use bytes::{Bytes, BytesMut};
use skillet_skill::{Code, Problem, Retry, limits, text::size};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

/// Each upload is held in memory.
const CONCURRENT_UPLOADS: usize = 4;
/// A worker can take minutes to compile a large package, so small packages have permits of their own.
const CONCURRENT_LARGE_PACKAGES: usize = 4;
const CONCURRENT_SMALL_PACKAGES: usize = 32;
const SMALL_PACKAGE_BYTES: usize = 4 << 20;
const MAX_PACKAGE_BYTES: usize = limits::COMPONENT_BYTES + 2 * limits::MANIFEST_BYTES;
const MAX_FILES: usize = 256;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct UploadLimits {
    uploads: Semaphore,
    large_packages: Semaphore,
    small_packages: Semaphore,
}

/// The files of a package that is still arriving.
pub(crate) struct PackageUpload<'a> {
    files: BTreeMap<String, BytesMut>,
    bytes: usize,
    limits: &'a UploadLimits,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Default for UploadLimits {
    fn default() -> Self {
        Self {
            uploads: Semaphore::new(CONCURRENT_UPLOADS),
            large_packages: Semaphore::new(CONCURRENT_LARGE_PACKAGES),
            small_packages: Semaphore::new(CONCURRENT_SMALL_PACKAGES),
        }
    }
}

impl UploadLimits {
    /// Waits until fewer than the allowed number of uploads are under way.
    pub async fn acquire(&self) -> Option<SemaphorePermit<'_>> {
        self.uploads.acquire().await.ok()
    }

    /// Waits until another package may be uploaded. Pass the finished upload to `Registry::publish`.
    pub async fn start_package(&self) -> PackageUpload<'_> {
        PackageUpload { files: BTreeMap::new(), bytes: 0, limits: self, _permit: self.acquire().await }
    }
}

impl<'a> PackageUpload<'a> {
    /// Appends `data` to the file at `path`.
    pub fn append(&mut self, path: String, data: &[u8]) -> Result<(), Problem> {
        self.bytes += data.len() + if self.files.contains_key(&path) { 0 } else { path.len() };
        self.files.entry(path).or_default().extend_from_slice(data);
        if self.bytes <= MAX_PACKAGE_BYTES && self.files.len() <= MAX_FILES {
            return Ok(());
        }
        let limit = size(MAX_PACKAGE_BYTES as u64);
        let message = format!("The package is over the limit of {limit} or of {MAX_FILES} files.");
        Err(Problem::new(Code::REQUEST_TOO_LARGE, message, "Make it smaller.", Retry::Never))
    }

    /// Ends the upload. Returns the files, and a permit to hold while the package is at the gates.
    pub(super) fn finish(self) -> Result<(BTreeMap<String, Bytes>, SemaphorePermit<'a>), Problem> {
        let is_small = self.files.values().map(BytesMut::len).sum::<usize>() <= SMALL_PACKAGE_BYTES;
        let permits = if is_small { &self.limits.small_packages } else { &self.limits.large_packages };
        let permit = permits.try_acquire().map_err(|_| {
            let message = "Too many packages are at the gates.";
            Problem::new(Code::UNAVAILABLE, message, "Publish again shortly.", Retry::SameId)
        })?;
        Ok((self.files.into_iter().map(|(path, content)| (path, content.freeze())).collect(), permit))
    }
}

/// Waits for the next part of an upload, but not for ever, since the upload holds a permit.
pub(crate) async fn unless_stalled<T>(next: impl Future<Output = T>) -> Result<T, Problem> {
    let stalled = |_| Problem::new(Code::UNAVAILABLE, "The upload stalled.", "Send it again.", Retry::SameId);
    timeout(IDLE_TIMEOUT, next).await.map_err(stalled)
}
