//! Syncs that are taken out on purpose, to show that the checks can fail.
//!
//! A preloaded library drops them, so the program under test is the one that users run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Serialize;

use super::cuts::Moment;
use crate::rig::run;

/// What Downbeat syncs, and so what a power cut could lose.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
pub enum Data {
    Store,
    Snapshots,
    Undo,
    Land,
}

impl Data {
    /// Compiles, in `folder`, the library that drops its syncs.
    pub fn library_without_syncs(self, folder: &Path) -> Result<PathBuf> {
        let part_of_path = match self {
            Self::Store => "/downbeat.db",
            Self::Snapshots => "/snapshots/",
            Self::Undo => "/undo",
            Self::Land => "/landed/land",
        };
        let (source, library) = (folder.join("drop_syncs.c"), folder.join("drop_syncs.so"));
        fs::write(&source, include_str!("drop_syncs.c"))?;
        let pattern = format!("-DPATTERN={part_of_path:?}");
        run(Command::new("cc")
            .args(["-shared", "-fPIC", &pattern, "-o"])
            .args([&library, &source]))?;
        Ok(library)
    }

    /// A moment at which some of it has been acknowledged.
    pub fn moment(self) -> Moment {
        match self {
            Self::Store => Moment::UnderLoad,
            Self::Snapshots | Self::Undo => Moment::AfterUndo,
            Self::Land => Moment::AfterLanding,
        }
    }
}
