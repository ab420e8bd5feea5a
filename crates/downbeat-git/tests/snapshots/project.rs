//! A folder that an agent and a user take turns to edit, with shell commands.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use downbeat_domain::{Changeset, Selection, SnapshotId, SnapshotSettings, Span};
use downbeat_git::GitSnapshots;
use downbeat_ports::{RevertPlan, Snapshots};
use tempfile::TempDir;

/// The permissions and the bytes of each file, link and folder.
pub type Contents = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub struct Project {
    pub scratch: TempDir,
    /// Where commands run, and what is captured.
    pub folder: PathBuf,
    pub snapshots: GitSnapshots,
    pub settings: SnapshotSettings,
}

impl Project {
    /// A plain folder, in which `setup` has run.
    pub fn plain(setup: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("work");
        fs::create_dir(&folder).unwrap();
        fs::create_dir(scratch.path().join("home")).unwrap();
        let snapshots = GitSnapshots::new(scratch.path().join("home"));
        let project = Self { scratch, folder, snapshots, settings: SnapshotSettings::default() };
        project.sh(setup);
        project
    }

    /// A repository in which all that `setup` made is committed.
    pub fn repository(setup: &str) -> Self {
        Self::plain(&format!("git init -q\n{setup}\ngit add -A; git commit -q --allow-empty -m a"))
    }

    pub fn store(&self) -> PathBuf {
        self.scratch.path().join("home/snapshots")
    }

    pub fn cwd(&self) -> &str {
        self.folder.to_str().unwrap()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", &format!("umask 022\n{script}")]).current_dir(&self.folder);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.scratch.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "a")));
        let ran = command.output().unwrap();
        assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8_lossy(&ran.stdout).into_owned()
    }

    pub async fn capture(&self) -> SnapshotId {
        self.snapshots.capture(self.cwd(), &self.settings).await.unwrap().id
    }

    /// Runs `script` between two snapshots.
    pub async fn turn(&self, script: &str) -> Span {
        let before = self.capture().await;
        self.sh(script);
        Span::new(before, self.capture().await)
    }

    pub async fn changeset(&self, span: &Span) -> Changeset {
        self.snapshots.compare(std::slice::from_ref(span), &[], true).await.unwrap()
    }

    /// Such as `added a, deleted b`.
    pub async fn changes(&self, span: &Span) -> String {
        let files = self.changeset(span).await.files;
        Vec::from_iter(files.iter().map(|file| format!("{} {}", file.status, file.path))).join(", ")
    }

    pub async fn skipped(&self, span: &Span) -> Vec<String> {
        self.changeset(span).await.skipped.into_iter().map(|skipped| skipped.path).collect()
    }

    pub async fn plan(&self, selections: &[Selection]) -> RevertPlan {
        self.snapshots.plan_revert(self.cwd(), selections, &self.settings).await.unwrap()
    }

    /// Takes `span` back. Returns what that changed, or the files that clash.
    pub async fn undo(&self, span: &Span) -> Result<Span, Vec<String>> {
        let plan = self.plan(&[span.clone().into()]).await;
        if !plan.conflicts.is_empty() {
            return Err(plan.conflicts.into_iter().map(|conflict| conflict.path).collect());
        }
        assert_eq!(self.snapshots.apply(self.cwd(), &plan.span, &self.settings).await.unwrap(), []);
        Ok(plan.span)
    }

    /// All that is in the folder, `.git` included.
    pub fn contents(&self) -> Contents {
        let mut contents = Contents::new();
        read_into(&mut contents, &self.folder, &self.folder);
        contents
    }

    /// Waits until no file is too recent for a scan to trust its stamp.
    pub fn let_stamps_settle(&self) {
        let probe = self.scratch.path().join("probe");
        let now = || fs::write(&probe, "x").and_then(|()| probe.metadata()?.modified()).unwrap();
        let later = now() + std::time::Duration::from_millis(30);
        while now() < later {
            std::thread::yield_now();
        }
    }
}

fn read_into(contents: &mut Contents, top: &Path, folder: &Path) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let metadata = path.symlink_metadata().unwrap();
        let bytes = if metadata.is_symlink() {
            fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
        } else if metadata.is_file() {
            fs::read(&path).unwrap()
        } else {
            Vec::new()
        };
        if metadata.is_dir() {
            read_into(contents, top, &path);
        }
        let name = path.strip_prefix(top).unwrap().to_owned();
        contents.insert(name, (metadata.permissions().mode(), bytes));
    }
}
