//! What an embedder can tune.

use std::time::Duration;

use downbeat_domain::{SandboxSettings, SnapshotSettings, Timing, TreeLimits};

/// The host's durations and limits.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// Leases, timeouts, retries, the cancel's grace and the idle period.
    pub timing: Timing,
    /// How far a tree of hosted children may grow.
    pub tree: TreeLimits,
    /// Whether a host that [can](crate::HostBuilder::snapshots) takes snapshots, and their limits.
    pub snapshots: SnapshotSettings,
    /// What holds for every sandbox.
    pub sandbox: SandboxSettings,
    /// How long a session stays in the trash; 30 days by default.
    pub trash_keep: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timing: Timing::default(),
            tree: TreeLimits::default(),
            snapshots: SnapshotSettings::default(),
            sandbox: SandboxSettings::default(),
            trash_keep: Duration::from_secs(30 * 24 * 60 * 60),
        }
    }
}
