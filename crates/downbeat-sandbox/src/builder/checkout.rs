//! The folder that a program works in, and what git needs besides.

use std::fs::{self, File};
use std::path::Path;

use downbeat_domain::SandboxLevel;

use super::{Builder, Protection};
use crate::paths::{Access, real};
use crate::{Error, Repository, Result, cannot, defaults};

impl Builder {
    /// Gives the program the folder of the spec, as its level says. Whatever would run later from
    /// there is protected, and a linked worktree can be committed in.
    ///
    /// # Errors
    ///
    /// If the folder is hidden, or one that git needs cannot be made.
    pub fn work_in_folder(&mut self) -> Result<()> {
        let folder = real(self.spec.folder.as_ref());
        if self.private.contains(&folder) {
            return Err(Error(format!("{} is hidden; work in another folder", folder.display())));
        }
        if self.spec.level != SandboxLevel::Workspace {
            self.paths.set(folder, Access::Read);
            return Ok(());
        }
        self.protect_project_settings(&folder);
        let Some(repository) = self.commit_in(&folder)? else { return Ok(()) };
        if repository.is_linked() {
            self.packed_refs_lock = Some(repository.common.join("packed-refs.lock"));
        }
        for module in repository.submodules() {
            for name in ["commondir", "config", "config.worktree", "hooks"] {
                self.protect(module.join(name), Protection::Watched);
            }
        }
        for hooks in repository.settings("hooksPath") {
            // Husky's hooks run the scripts in the folder above them.
            let hooks = hooks.strip_suffix("/_").unwrap_or(&hooks);
            self.protect(folder.join(hooks), Protection::Watched);
        }
        for included in repository.settings("path") {
            self.protect(repository.common.join(included), Protection::Watched);
        }
        Ok(())
    }

    /// Protects the settings that Downbeat and the agents would read in `folder`.
    pub fn protect_project_settings(&mut self, folder: &Path) {
        for name in defaults::PROJECT_SETTINGS {
            self.protect(folder.join(name), Protection::Watched);
        }
    }

    /// Lets the checkout `top` be written and committed in, but for git's hooks and settings.
    /// Returns its repository, if it has one.
    ///
    /// # Errors
    ///
    /// If a folder that git needs cannot be made.
    pub fn commit_in(&mut self, top: &Path) -> Result<Option<Repository>> {
        self.write(top);
        let entry = top.join(".git");
        if entry.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            self.protect(entry, Protection::Watched);
        }
        let Some(repository) = Repository::at(top) else { return Ok(None) };
        let own = &repository.own;
        if repository.is_linked() {
            self.write(own);
            for folder in repository.commit_folders(self.spec.branch.as_deref()) {
                self.make_and_write(&folder)?;
            }
            self.protect(own.join("gitdir"), Protection::Watched);
        } else {
            for name in ["hooks", "worktrees"] {
                let folder = own.join(name);
                if self.enforcer.has_mounts() && !folder.is_symlink() {
                    fs::create_dir_all(&folder).map_err(cannot("make", &folder))?;
                }
                self.protect(folder, Protection::Required);
            }
            self.protect(own.join("config"), Protection::Required);
        }
        let settings = own.join("config.worktree");
        if !repository.settings("worktreeConfig").is_empty() && settings.symlink_metadata().is_err()
        {
            File::create_new(&settings).map_err(cannot("make", &settings))?;
        }
        self.protect(settings, Protection::Watched);
        self.protect(own.join("commondir"), Protection::Watched);
        Ok(Some(repository))
    }
}
