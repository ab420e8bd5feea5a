//! Comparing the build of a running daemon with that of this program.

use std::time::UNIX_EPOCH;

use downbeat_api::DaemonInfo;
use downbeat_domain::Timestamp;
use semver::Version;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// When this program's file was written.
pub fn built_at() -> Timestamp {
    let written = super::os::this_program().and_then(|path| path.metadata()?.modified());
    let age = written.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Timestamp::from_millis(age.unwrap_or_default().as_millis() as i64)
}

/// Whether `daemon` has an earlier version than this program, or is an earlier build of the same.
pub fn is_older(daemon: &DaemonInfo) -> bool {
    order(&daemon.version, daemon.built_at) < order(VERSION, built_at())
}

/// Whether `daemon` has a later version than this program, or is a later build of the same.
pub fn is_newer(daemon: &DaemonInfo) -> bool {
    order(&daemon.version, daemon.built_at) > order(VERSION, built_at())
}

fn order(version: &str, built_at: Timestamp) -> (Option<Version>, Timestamp) {
    (Version::parse(version).ok(), built_at)
}
