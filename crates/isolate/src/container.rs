//! Ends a child process before its container runs out of memory.
//!
//! Kubernetes sets cgroup v2's `memory.oom.group`, so the kernel would kill every process of the container, the
//! parent and its running calls included. A child's own limit cannot prevent that, since it is one of several.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rustix::process::{Signal, getpid, kill_process};

/// The memory that is kept free is a tenth of the container's limit, but at most this much.
const MAX_RESERVE_BYTES: u64 = 256 << 20;
/// Killing a smaller child would free too little memory to be worth failing its job.
const SMALL_CHILD_KIB: u64 = 64 << 10;
/// A rate above that at which processes can fill memory, so that the free memory lasts until the next poll.
const BYTES_PER_MILLISECOND: u64 = 16 << 20;

/// Starts a thread that kills this process, as the kernel would, if the process is large and its container nearly
/// full.
pub fn die_before_container_fills() {
    let Some(group) = own_group().filter(|group| free_bytes(group).is_some()) else { return };
    let watch = move || {
        loop {
            let free = free_bytes(&group).unwrap_or(u64::MAX);
            if free == 0 && is_large() {
                let _ = kill_process(getpid(), Signal::KILL);
            }
            thread::sleep(Duration::from_millis((free / BYTES_PER_MILLISECOND).clamp(10, 1000)));
        }
    };
    let _ = thread::Builder::new().stack_size(128 << 10).spawn(watch);
}

fn own_group() -> Option<PathBuf> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    Some(Path::new("/sys/fs/cgroup").join(groups.lines().find_map(|line| line.strip_prefix("0::/"))?))
}

/// The free memory above the reserve, or `None` if the cgroup has no limit.
fn free_bytes(group: &Path) -> Option<u64> {
    let read = |name: &str| fs::read_to_string(group.join(name)).ok();
    let limit: u64 = read("memory.max")?.trim().parse().ok()?;
    let used: u64 = read("memory.current")?.trim().parse().ok()?;
    // The kernel drops cached files before it kills anything.
    let statistics = read("memory.stat")?;
    let caches = ["active_file ", "inactive_file ", "slab_reclaimable "];
    let cached: u64 = caches.iter().filter_map(|name| field(&statistics, name)).sum();
    Some(limit.saturating_sub(used.saturating_sub(cached) + (limit / 10).min(MAX_RESERVE_BYTES)))
}

fn is_large() -> bool {
    fs::read_to_string("/proc/self/status")
        .is_ok_and(|status| field(&status, "RssAnon:") > Some(SMALL_CHILD_KIB))
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
