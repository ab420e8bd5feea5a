//! One sandbox, as its owner holds it from outside.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use downbeat_ports::Environment;
use tokio::task::JoinSet;

use crate::paths::Access;
use crate::scratch::Scratch;
use crate::watch::Watched;
use crate::{Result, cannot, off_thread, repository};

/// A sandbox for one program. Keep it until that program and all that it started have ended.
///
/// Dropping it does in the background what [`Sandbox::close`] does.
#[derive(Debug)]
pub struct Sandbox {
    pub(crate) environment: Environment,
    pub(crate) gateway_url: Option<String>,
    pub(crate) files: Arc<Mutex<Option<Files>>>,
    /// The gateway, and the task that takes the helper's descriptors.
    pub(crate) _tasks: JoinSet<()>,
}

/// What the owner looks after on disk. Everything here blocks.
#[derive(Debug)]
pub(crate) struct Files {
    pub watched: Vec<Watched>,
    /// Whether a change to those counts as the program's. Between turns it is the user's.
    pub is_at_work: bool,
    pub anchors: Vec<Anchor>,
    /// Each link in a private folder that stands for a login, and the user's file.
    pub logins: Vec<(PathBuf, PathBuf)>,
    pub _scratch: Scratch,
}

/// The file that a rule was made for. A mount or a Landlock rule holds for that file, not its path.
#[derive(Debug)]
pub(crate) struct Anchor {
    path: PathBuf,
    access: Access,
    file: Option<FileId>,
}

/// An inode's number, and its birth, since numbers are used again.
type FileId = (u64, Option<SystemTime>);

impl Anchor {
    pub fn new(path: &Path, access: Access) -> Self {
        Self { path: path.to_owned(), access, file: file_id(path) }
    }

    fn holds(&self) -> bool {
        let now = file_id(&self.path);
        now == self.file || (now.is_none() && self.access == Access::Hidden)
    }
}

impl Sandbox {
    /// The whole environment for the [launcher](crate::launcher).
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The address inside that leads to the [forwarded](crate::Builder::forward) socket.
    pub fn gateway_url(&self) -> Option<&str> {
        self.gateway_url.as_deref()
    }

    /// Whether all that was hidden, read-only or granted still is.
    ///
    /// A rule is lost when its file is made, replaced or deleted from outside, as a login,
    /// `git config` and `git gc` do it.
    pub async fn is_intact(&self) -> bool {
        self.with_files(|files| Ok(files.anchors.iter().all(Anchor::holds))).await.unwrap_or(false)
    }

    /// Says that the program goes to work again. The settings, as they are now, are the user's.
    ///
    /// # Errors
    ///
    /// If they cannot be read, and so could not be put back.
    pub async fn resume_watch(&self) -> Result<()> {
        self.with_files(|files| {
            if !std::mem::replace(&mut files.is_at_work, true) {
                for watched in &mut files.watched {
                    watched.remember().map_err(cannot("watch", &watched.path))?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Puts back the settings that were changed while the program was at work, which it may still
    /// be. Returns a sentence for each.
    pub async fn restore(&self, is_still_at_work: bool) -> Vec<String> {
        let restore = move |files: &mut Files| {
            let said = files.restore();
            files.is_at_work &= is_still_at_work;
            Ok(said)
        };
        self.with_files(restore).await.unwrap_or_else(|error| vec![error.to_string()])
    }

    /// Does [`Sandbox::restore`] a last time, and deletes the sandbox's temporary files.
    pub async fn close(&self) -> Vec<String> {
        let files = Arc::clone(&self.files);
        let close = move || Ok(take(&files).map(|mut files| files.restore()).unwrap_or_default());
        off_thread(close).await.unwrap_or_else(|error| vec![error.to_string()])
    }

    async fn with_files<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Files) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = Arc::clone(&self.files);
        off_thread(move || {
            let mut files = files.lock().unwrap_or_else(PoisonError::into_inner);
            files.as_mut().map_or_else(|| Ok(T::default()), work)
        })
        .await
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let Some(mut files) = take(&self.files) else { return };
        let close = move || files.restore().iter().for_each(|said| tracing::warn!("{said}"));
        if let Err(error) = std::thread::Builder::new().spawn(close) {
            tracing::warn!(%error, "a sandbox's settings were not checked");
        }
    }
}

impl Files {
    fn restore(&mut self) -> Vec<String> {
        let failed = |action, path: &Path, error: io::Error| {
            Some(format!("The sandbox could not {action} {}: {error}.", path.display()))
        };
        let mut said = Vec::new();
        for watched in self.watched.iter().filter(|_| self.is_at_work) {
            let restored = watched.restore();
            said.extend(restored.unwrap_or_else(|error| failed("put back", &watched.path, error)));
        }
        for (link, login) in &self.logins {
            said.extend(save_login(link, login).err().and_then(|it| failed("save", login, it)));
        }
        said
    }
}

/// An agent that renews its login by a rename replaces the link. The old token may be void by then,
/// so the user's file must get the new one.
fn save_login(link: &Path, login: &Path) -> io::Result<()> {
    let is_replaced = link.parent().is_some_and(crate::paths::is_real) && !link.is_symlink();
    let Some(text) = repository::read(link).filter(|_| is_replaced) else { return Ok(()) };
    // In place, since other sandboxes are granted this very file.
    fs::write(login, text)?;
    fs::remove_file(link)?;
    std::os::unix::fs::symlink(login, link)
}

fn take(files: &Mutex<Option<Files>>) -> Option<Files> {
    files.lock().unwrap_or_else(PoisonError::into_inner).take()
}

fn file_id(path: &Path) -> Option<FileId> {
    path.symlink_metadata().ok().map(|found| (found.ino(), found.created().ok()))
}
