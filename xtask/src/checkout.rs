//! Other copies of the workspace, such as the release, and how they are built.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cargo::{build_dir, cargo, root, run};

/// The commit of the latest release.
pub const RELEASE: &str = "4e2fb62";

/// The folder for what is slow to build and never changes. It outlives any one clone.
pub fn cache() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let base = base.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("neither XDG_CACHE_HOME nor HOME is set")?.join("downbeat-ci"))
}

/// The full id of the commit `revision`.
pub fn commit_id(revision: &str) -> Result<String> {
    let mut git = Command::new("git");
    git.args(["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]);
    let output =
        git.current_dir(root()).stderr(Stdio::null()).output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "this clone has no commit {revision}; if it is shallow, run `git fetch --unshallow`"
    );
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// A copy of the workspace's sources. It reuses the dependencies that the workspace has built.
pub struct Checkout {
    folder: PathBuf,
}

impl Checkout {
    /// The sources of `commit`.
    pub fn of_commit(commit: &str) -> Result<Self> {
        let checkout = Self::create_empty(commit)?;
        let archive = checkout.folder.join("sources.tar");
        run(Command::new("git").args(["archive", commit, "-o"]).arg(&archive).current_dir(root()))?;
        run(Command::new("tar").arg("-xf").arg(&archive).current_dir(&checkout.folder))?;
        Ok(checkout)
    }

    /// The files that git tracks, as they are in the working tree.
    pub fn of_working_tree(name: &str) -> Result<Self> {
        let checkout = Self::create_empty(name)?;
        let listed = Command::new("git").args(["ls-files", "-z"]).current_dir(root()).output()?;
        ensure!(listed.status.success(), "`git ls-files` failed");
        for file in String::from_utf8(listed.stdout)?.split_terminator('\0') {
            let copy = checkout.folder.join(file);
            fs::create_dir_all(copy.parent().unwrap_or(&checkout.folder))?;
            fs::copy(root().join(file), copy).with_context(|| format!("cannot copy {file}"))?;
        }
        Ok(checkout)
    }

    fn create_empty(name: &str) -> Result<Self> {
        let folder = build_dir().join("checkouts").join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        std::os::unix::fs::symlink("/usr/bin/env", folder.join("env"))?;
        Ok(Self { folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `cargo` in this copy. Programs and docs go to the copy's own `target` folder.
    pub fn cargo(&self, arguments: &str) -> Command {
        let mut command = cargo(arguments);
        command.current_dir(&self.folder);
        command.env("CARGO_TARGET_DIR", self.folder.join("target"));
        command.env("CARGO_BUILD_BUILD_DIR", build_dir());
        // Cargo would take this copy's crates for the workspace's own, as their relative paths are
        // equal. It also hashes a wrapper's path into their names, so one that does nothing helps.
        command.env("RUSTC_WORKSPACE_WRAPPER", self.folder.join("env"));
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_commit_is_named() {
        let error = commit_id("0000000").unwrap_err().to_string();
        assert!(error.contains("no commit 0000000"), "{error}");
    }
}
