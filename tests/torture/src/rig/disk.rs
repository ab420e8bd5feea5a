//! A disk whose power can be cut: a file system on a loop device, over an image file.
//!
//! What was not synced is only in the file system's cache, and not in the image. So a copy of the
//! image is the disk as a power cut would leave it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::run;
use crate::load::within;

/// The image is sparse, so only what is used takes memory.
const IMAGE_BYTES: u64 = 1 << 30;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Each hides another kind of missing sync, so a long run takes them in turn.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FileSystem {
    /// Any sync saves all names, so a file that was not synced comes back empty
    Ext4,
    /// A sync saves little else, so a name that was not synced is gone
    Btrfs,
}

impl FileSystem {
    fn format(self, image: &Path) -> Result<()> {
        let (program, options) = match self {
            Self::Ext4 => ("mkfs.ext4", "-q -N 50000 -J size=4 -E nodiscard,lazy_itable_init=1"),
            Self::Btrfs => ("mkfs.btrfs", "-q --metadata single"),
        };
        run(Command::new(program).args(options.split(' ')).arg(image))
    }

    /// These turn off what saves data unasked: the periodic commit, and ext4's flushes before a
    /// commit and on a rename. `loop` takes a free device, and frees it with the mount.
    fn mount_options(self) -> &'static str {
        match self {
            Self::Ext4 => "loop,noatime,commit=300,data=writeback,noauto_da_alloc,noinit_itable",
            Self::Btrfs => "loop,noatime,commit=300,nodiscard",
        }
    }
}

/// Dropping it unmounts it.
pub struct Disk {
    file_system: FileSystem,
    top: PathBuf,
    /// A tmpfs, so that a sync does not wait for a real disk.
    images: TempDir,
}

impl Disk {
    /// Mounts an empty disk on the folder `top`.
    pub fn new(file_system: FileSystem, top: &Path) -> Result<Self> {
        let images = tempfile::Builder::new().prefix("downbeat-images-").tempdir()?;
        run(Command::new("mount").args(["-t", "tmpfs", "images"]).arg(images.path()))?;
        let disk = Self { file_system, top: top.to_owned(), images };
        File::create(disk.image())?.set_len(IMAGE_BYTES)?;
        file_system.format(&disk.image())?;
        disk.mount().map(|()| disk)
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Discards all that has not reached the device. No process may be using the disk.
    pub fn lose_power(&self) -> Result<()> {
        let copy = self.images.path().join("copy");
        let is_copied = within(TIMEOUT, || {
            let before = self.finished_writes()?;
            run(Command::new("cp").arg("--sparse=always").arg(self.image()).arg(&copy))?;
            Ok(before.is_some() && before == self.finished_writes()?)
        })?;
        ensure!(is_copied, "the disk never rested for long enough to be copied at one instant");
        // This flushes the cache, into the image that is thrown away. A killed process may take
        // a moment to let go of its files.
        let is_unmounted =
            within(TIMEOUT, || Ok(run(Command::new("umount").arg(&self.top)).is_ok()))?;
        ensure!(is_unmounted, "the disk is still in use");
        fs::rename(copy, self.image())?;
        self.mount()
    }

    fn image(&self) -> PathBuf {
        self.images.path().join("image")
    }

    fn mount(&self) -> Result<()> {
        let options = self.file_system.mount_options();
        run(Command::new("mount").args(["-o", options]).arg(self.image()).arg(&self.top))
    }

    /// How many writes the device has done, or `None` while a request is under way.
    fn finished_writes(&self) -> Result<Option<String>> {
        let mounts = fs::read_to_string("/proc/self/mounts")?;
        let device = mounts.lines().find_map(|line| {
            let (device, rest) = line.strip_prefix("/dev/")?.split_once(' ')?;
            (Path::new(rest.split(' ').next()?) == self.top).then_some(device)
        });
        let device = device.context("the disk is not mounted")?;
        let counters = fs::read_to_string(format!("/sys/block/{device}/stat"))?;
        let counters = Vec::from_iter(counters.split_whitespace());
        let (writes, in_flight) = (counters[4], counters[8]);
        Ok((in_flight == "0").then(|| writes.to_owned()))
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        for folder in [&self.top, self.images.path()] {
            if let Err(error) = run(Command::new("umount").arg("--lazy").arg(folder)) {
                eprintln!("{error:#}");
            }
        }
    }
}

/// Writes a file as a careful user would, so that a power cut spares it.
pub fn write_synced(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    path.ancestors().take(3).try_for_each(sync)
}

pub fn sync(path: &Path) -> Result<()> {
    Ok(File::open(path)?.sync_all()?)
}

/// The regular files and the folders below `folder`.
pub fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_dir() {
            found.extend(walk(&entry.path())?);
        }
        found.extend((kind.is_dir() || kind.is_file()).then(|| entry.path()));
    }
    Ok(found)
}
