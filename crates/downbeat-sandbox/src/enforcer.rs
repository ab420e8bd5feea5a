//! Finding out which mechanism works on this machine.

use std::path::PathBuf;

use downbeat_domain::{SandboxMechanism, SandboxSettings};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The versions of Landlock that brought what a sandbox needs.
pub(crate) mod abi {
    /// Linux 6.2. Before it, any file could be truncated.
    pub const TRUNCATE: u8 = 3;
    /// Linux 6.7.
    pub const TCP: u8 = 4;
    /// Linux 6.12.
    pub const SIGNALS: u8 = 6;
    /// Linux 7.1. It is also the latest that is used.
    pub const UNIX_SOCKETS: u8 = 9;
}

/// A mechanism that has been seen to work here.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enforcer {
    /// With none, Landlock does the work.
    pub(crate) bwrap: Option<PathBuf>,
    /// The version of Landlock to use, or 0. Under bubblewrap it only guards Unix sockets.
    pub(crate) abi: u8,
}

impl Enforcer {
    /// The mechanism that `settings` name, or else the first that works. It blocks.
    ///
    /// # Errors
    ///
    /// If none works. The error says why, and what to do about it.
    #[cfg(target_os = "linux")]
    pub fn choose(settings: &SandboxSettings) -> Result<Self> {
        use crate::linux::{bubblewrap, landlock};

        let abi = landlock::version().min(settings.landlock_abi.unwrap_or(u8::MAX));
        let with_bubblewrap = || bubblewrap::probe().map(|bwrap| Self { bwrap: Some(bwrap), abi });
        let with_landlock = || match abi {
            abi::TRUNCATE.. => Ok(Self { bwrap: None, abi }),
            _ => Err("Landlock needs Linux 6.2 or later, with `landlock` among its `lsm=` modules"),
        };
        match settings.mechanism {
            Some(SandboxMechanism::Bubblewrap) => with_bubblewrap().map_err(Error),
            Some(SandboxMechanism::Landlock) => with_landlock().map_err(|why| Error(why.into())),
            _ => with_bubblewrap().or_else(|first| {
                with_landlock().map_err(|second| Error(format!("{first}; and {second}")))
            }),
        }
    }

    /// Refuses, since only Linux has a sandbox.
    ///
    /// # Errors
    ///
    /// Always.
    #[cfg(not(target_os = "linux"))]
    pub fn choose(_: &SandboxSettings) -> Result<Self> {
        let system = if cfg!(target_os = "macos") { "macOS" } else { std::env::consts::OS };
        Err(Error(format!("Downbeat has no sandbox on {system}; use Linux, or --sandbox off")))
    }

    /// Which mechanism it is.
    pub fn mechanism(&self) -> SandboxMechanism {
        if self.has_mounts() { SandboxMechanism::Bubblewrap } else { SandboxMechanism::Landlock }
    }

    /// Whether it has namespaces, and so can take a subfolder out of a grant.
    pub(crate) fn has_mounts(&self) -> bool {
        self.bwrap.is_some()
    }
}
