//! Noticing that the store was restored from an earlier copy.
//!
//! The file `high-water` has the cursor that the log had reached when work last moved on. A store
//! whose log ends before that has been put back. The file is never synced and so may lag, but it is
//! never ahead.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use downbeat_domain::Cursor;
use downbeat_ports::Store;

use super::files::remove_if_present;
use crate::home::Home;

pub struct HighWater {
    file: File,
    /// What the store is called. The mark of another says nothing about it.
    store: String,
    mark: Cursor,
    /// An empty file that says that the store was restored, and its work has yet to be paused.
    flag: PathBuf,
}

impl HighWater {
    /// Reads the mark of `store`. It blocks, and needs the daemon's lock.
    pub fn open(home: &Home, store: String) -> Result<Self> {
        let path = home.dir().join("high-water");
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        let text = fs::read_to_string(&path).unwrap_or_default();
        let own = text.lines().next().and_then(|line| line.strip_suffix(&format!(" {store}")));
        let mark = Cursor(own.and_then(|cursor| cursor.parse().ok()).unwrap_or(0));
        Ok(Self { file, store, mark, flag: home.dir().join("restored") })
    }

    /// Notes durably that the store was restored. It blocks.
    pub fn note_restore(&self) -> io::Result<()> {
        File::create(&self.flag)?;
        File::open(self.flag.with_file_name(""))?.sync_all()
    }

    /// Whether a store whose log ends at `head` was restored. It blocks.
    pub fn is_restored(&self, head: Cursor) -> io::Result<bool> {
        if head < self.mark {
            self.note_restore()?;
        }
        self.flag.try_exists()
    }

    /// Takes the store as it is from now on, once its work has been paused. It blocks.
    pub fn accept_restore(&self, head: Cursor) -> io::Result<()> {
        self.write(head)?;
        self.file.sync_data()?;
        remove_if_present(self.flag.clone())?;
        File::open(self.flag.with_file_name(""))?.sync_all()
    }

    /// Raises the mark whenever an operation changes, which every effect on the world begins with.
    pub async fn keep_up(self: Arc<Self>, store: Arc<dyn Store>) {
        loop {
            let seen = store.signals().work_version();
            self.raise(store.signals().head()).await;
            store.signals().work_changed_since(seen).await;
        }
    }

    pub async fn raise(self: &Arc<Self>, head: Cursor) {
        let this = Arc::clone(self);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || this.write(head)).await {
            tracing::debug!(%error, "a restore of the store may go unnoticed");
        }
    }

    /// In place and at one width, so that it needs no room on a full disk.
    fn write(&self, head: Cursor) -> io::Result<()> {
        self.file.write_all_at(format!("{:020} {}\n", head.0, self.store).as_bytes(), 0)
    }
}
