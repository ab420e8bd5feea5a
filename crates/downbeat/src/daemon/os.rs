//! The daemon's calls to the operating system. Those for Linux alone have a portable fallback.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const IS_LINUX: bool = cfg!(target_os = "linux");

/// The file that this process runs, even if an upgrade has since replaced it.
pub fn this_program() -> io::Result<PathBuf> {
    if IS_LINUX { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// The program that is now installed where this one was started from, or else this one.
pub fn installed_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    let path = replaced.map_or(path.clone(), PathBuf::from);
    if path.exists() { Ok(path) } else { this_program() }
}

/// Like [`installed_program`], as a path that other processes can run too.
pub fn program_for_others() -> io::Result<PathBuf> {
    let path = installed_program()?;
    let is_deleted = IS_LINUX && path == this_program()?;
    Ok(if is_deleted { format!("/proc/{}/exe", std::process::id()).into() } else { path })
}

/// Whether a process above this one was started with an argument that lies in `folder`.
pub fn has_ancestor_in(folder: &Path) -> bool {
    let parent = |pid: &String| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    std::iter::successors(parent(&"self".into()), parent).any(|pid| {
        let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        line.split(|&byte| byte == 0)
            .any(|word| Path::new(OsStr::from_bytes(word)).starts_with(folder))
    })
}

/// Leaves the terminal's session, and closes what the caller's shell left open: a pipe that a
/// daemon held would never end. It must be called before this process opens anything.
pub fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    let listing = fs::read_dir("/dev/fd")?.flatten();
    let numbers = listing.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let open: Vec<RawFd> = numbers.filter(|&fd| fd > 2).collect();
    // The listing's own descriptor is among them, and is closed by now.
    for fd in open.into_iter().filter(|fd| fs::symlink_metadata(format!("/dev/fd/{fd}")).is_ok()) {
        // SAFETY: the descriptor is open and was inherited, so nothing in this process owns it.
        #[expect(unsafe_code, reason = "an inherited descriptor has no owner to drop")]
        unsafe {
            rustix::io::close(fd);
        }
    }
    Ok(())
}

pub fn close_stdout() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

/// Each session takes a few descriptors, and the usual soft limit is 1,024.
pub fn raise_open_file_limit() {
    const WANTED: u64 = 65_536;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(WANTED, |maximum| maximum.min(WANTED));
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!(%error, "the limit of open files stays as it is");
    }
}

/// Returns once one of `files`, which share a folder, is no longer the file that it is now.
pub async fn until_removed(files: Vec<PathBuf>) {
    let identify = {
        let files = files.clone();
        move || Vec::from_iter(files.iter().map(|file| fs::metadata(file).ok().map(|it| it.ino())))
    };
    let (removed, wait) = tokio::sync::oneshot::channel();
    let watch = move || -> io::Result<()> {
        let mut next_change = watch_folder(files[0].with_file_name(""))?;
        let first = identify();
        while !first.contains(&None) && identify() == first {
            next_change()?;
        }
        // Nobody listens if the daemon is stopping for another reason.
        let _ = removed.send(());
        Ok(())
    };
    let warn = |error| tracing::warn!(%error, "the daemon will not notice if its home is deleted");
    let thread = std::thread::Builder::new().name("home".into());
    if let Err(error) = thread.spawn(move || watch().unwrap_or_else(warn)) {
        warn(error);
    }
    if wait.await.is_err() {
        std::future::pending().await
    }
}

/// A function that blocks until something may have left `folder`, or that may have moved.
#[cfg(target_os = "linux")]
fn watch_folder(folder: PathBuf) -> io::Result<impl FnMut() -> io::Result<()>> {
    use std::io::Read;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    let mut changes = File::from(inotify::init(CreateFlags::CLOEXEC)?);
    let departures = WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVED_TO;
    inotify::add_watch(&changes, &folder, departures | WatchFlags::MOVE_SELF)?;
    for above in folder.ancestors().skip(1) {
        if let Err(error) = inotify::add_watch(&changes, above, WatchFlags::MOVE_SELF) {
            tracing::debug!(%error, folder = %above.display(), "a move of this will go unnoticed");
        }
    }
    Ok(move || changes.read(&mut [0; 4096]).map(drop))
}

#[cfg(not(target_os = "linux"))]
fn watch_folder(_: PathBuf) -> io::Result<impl FnMut() -> io::Result<()>> {
    Ok(|| Ok(std::thread::sleep(std::time::Duration::from_secs(5))))
}
