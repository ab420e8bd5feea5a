//! Keeps the store small: merges its packs, and prunes old snapshots.
//!
//! # Invariant: no pack is removed until what is kept of it is in another, on disk
//!
//! New packs are written while others go on using the store. They are kept out only while the old
//! packs are removed, and the snapshots that were taken meanwhile are packed too.

use std::collections::BTreeSet;
use std::fs::{self, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use downbeat_domain::{Result, SnapshotSettings};

use super::process::Process;
use super::store::Store;
use crate::error::{cannot, failed};

/// Each snapshot adds a pack, and git opens them all.
const MOST_PACKS: usize = 16;
/// How often to look for snapshots that are too old.
const PRUNE_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// The newest are kept whatever their size, since they may be those of an undo that is under way.
const FEWEST_SNAPSHOTS: usize = 2;

pub(super) fn run_if_due(store: &Store, settings: &SnapshotSettings) -> Result<()> {
    let lock = store.lock_file("upkeep.lock")?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(()),
        Err(TryLockError::Error(error)) => return Err(cannot("lock", &store.dir)(error)),
    }
    // The lock file's time is that of the last pruning.
    let pruned_at = lock.metadata().and_then(|it| it.modified());
    let pruned_at = pruned_at.map_err(cannot("read", &store.dir))?;
    if age(pruned_at) > settings.keep.min(PRUNE_INTERVAL) || size(store)? > settings.max_size {
        lock.set_modified(SystemTime::now()).map_err(cannot("write in", &store.dir))?;
        prune(store, settings)?;
    }
    merge_small_packs(store, MOST_PACKS)
}

pub(super) fn run_now(store: &Store, settings: &SnapshotSettings) -> Result<()> {
    let lock = store.lock_file("upkeep.lock")?;
    lock.lock().map_err(cannot("lock", &store.dir))?;
    prune(store, settings)?;
    merge_small_packs(store, 1)
}

/// If there are more than `most` packs, merges all but those that dwarf the rest.
fn merge_small_packs(store: &Store, most: usize) -> Result<()> {
    let mut packs = packs(store)?;
    if packs.len() <= most {
        return Ok(());
    }
    packs.retain(|pack| pack.path.with_extension("idx").exists());
    packs.sort_by_key(|pack| pack.bytes);
    while let [rest @ .., largest] = packs.as_slice()
        && largest.bytes > 2 * rest.iter().map(|pack| pack.bytes).sum::<u64>()
    {
        packs.pop();
    }
    if packs.is_empty() {
        return Ok(());
    }
    let names = packs.iter().map(|pack| format!("{}\n", pack.name()));
    let merged = repack(store, "--stdin-packs", &names.collect::<String>())?;
    let _alone = store.exclude_others()?;
    remove_packs(&packs, &merged)
}

fn prune(store: &Store, settings: &SnapshotSettings) -> Result<()> {
    let scans = list(&store.dir.join("folders"))?;
    let old_scans = scans.iter().filter(|scan| age(scan.modified) > settings.keep);
    old_scans.into_iter().try_for_each(|scan| remove(&scan.path))?;

    let mut all = list(&store.dir.join("kept"))?;
    all.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.modified));
    let mut count = all.iter().take_while(|it| age(it.modified) <= settings.keep).count();
    let is_too_large = size(store)? > settings.max_size;
    // Some room is left, or the next capture would have it all packed again.
    while is_too_large
        && count > FEWEST_SNAPSHOTS
        && disk_usage(store, &all[..count])? > settings.max_size / 4 * 3
    {
        count = (count * 2 / 3).max(FEWEST_SNAPSHOTS);
    }
    if count == all.len() && !is_too_large {
        return Ok(());
    }
    let (survivors, dropped) = all.split_at(count);
    let mut new_packs = repack(store, "--revs", &ids(survivors))?;

    let _alone = store.exclude_others()?;
    let survivor_names = BTreeSet::from_iter(survivors.iter().map(Stored::name));
    let dropped = BTreeSet::from_iter(dropped.iter().map(|it| (it.name(), it.modified)));
    let mut others = list(&store.dir.join("kept"))?;
    others.retain(|snapshot| !survivor_names.contains(&snapshot.name()));
    let (unused, taken_meanwhile): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|it| dropped.contains(&(it.name(), it.modified)));
    if !taken_meanwhile.is_empty() {
        let packed = survivor_names.iter().map(|id| format!("^{id}^{{tree}}\n"));
        let wanted = ids(&taken_meanwhile) + &packed.collect::<String>();
        new_packs.extend(repack(store, "--revs", &wanted)?);
    }
    unused.iter().try_for_each(|snapshot| remove(&snapshot.path))?;
    let kept = store.dir.join("kept");
    fs::File::open(&kept).and_then(|folder| folder.sync_all()).map_err(cannot("sync", &kept))?;
    remove_packs(&packs(store)?, &new_packs)
}

/// Adds a pack of the objects that `input` names, in the way that `how` says.
fn repack(store: &Store, how: &str, input: &str) -> Result<Vec<PathBuf>> {
    let scratch = store.scratch()?;
    let mut command =
        scratch.git(["pack-objects", "-q", "--delta-base-offset", "--non-empty", how]);
    Process::run(command.arg(scratch.path().join("pack/pack")), input.as_bytes())?;
    scratch.adopt()
}

/// A new pack has the name of an old one if it holds the same, so those in `new` are spared.
fn remove_packs(packs: &[Stored], new: &[PathBuf]) -> Result<()> {
    for pack in packs.iter().filter(|pack| !new.contains(&pack.path)) {
        remove(&pack.path.with_extension("idx"))?;
        remove(&pack.path)?;
    }
    Ok(())
}

fn disk_usage(store: &Store, snapshots: &[Stored]) -> Result<u64> {
    let mut command = store.git(["rev-list", "--objects", "--disk-usage", "--stdin"]);
    let printed = Process::run(&mut command, ids(snapshots).as_bytes())?;
    let bytes = String::from_utf8_lossy(&printed).trim().parse();
    bytes.map_err(|error| failed(format!("git rev-list printed no size: {error}")))
}

fn ids(snapshots: &[Stored]) -> String {
    snapshots.iter().map(|snapshot| format!("{}\n", snapshot.name())).collect()
}

/// A file of the store.
struct Stored {
    path: PathBuf,
    bytes: u64,
    modified: SystemTime,
}

impl Stored {
    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

fn list(folder: &Path) -> Result<Vec<Stored>> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let metadata = entry.metadata()?;
        Ok(Stored { path: entry.path(), bytes: metadata.len(), modified: metadata.modified()? })
    };
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(describe).collect());
    entries.map_err(cannot("read", folder))
}

fn packs(store: &Store) -> Result<Vec<Stored>> {
    let mut files = list(&store.packs())?;
    files.retain(|file| file.path.extension().is_some_and(|extension| extension == "pack"));
    Ok(files)
}

fn size(store: &Store) -> Result<u64> {
    Ok(list(&store.packs())?.iter().map(|file| file.bytes).sum())
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("remove", path)(error)),
        _ => Ok(()),
    }
}
