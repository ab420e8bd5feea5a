//! What an embedder can tune.

use downbeat_domain::{SandboxSettings, SnapshotSettings, Timing, TreeLimits};

/// The host's durations and limits.
#[derive(Debug, Clone, Default, PartialEq)]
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
}
