//! The folder that a program works in, and what git needs besides.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use downbeat_domain::SandboxLevel;

use super::{Builder, Protection};
use crate::paths::{Access, is_real, real};
use crate::{Error, Repository, Result, cannot, defaults};

/// What a sandbox keeps as it is in the checkout `top`, for an agent that works in its folder
/// `within`. The paths are relative to `top`. It blocks.
pub fn protected_in(top: &Path, within: &Path) -> Vec<PathBuf> {
    let settings = defaults::PROJECT_SETTINGS.iter();
    let settings = settings.flat_map(|name| [top.join(name), top.join(within).join(name)]);
    let of_git = Repository::at(top).map(|it| it.hooks_and_includes(top)).unwrap_or_default();
    let relative = |path: PathBuf| Some(path.strip_prefix(top).ok()?.to_owned());
    settings.chain(of_git).filter_map(relative).collect()
}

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
        self.hide_in_other_checkouts(&folder);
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
        for path in repository.hooks_and_includes(&folder) {
            self.protect(path, Protection::Watched);
        }
        Ok(())
    }

    /// Hides what a relative path in `hide` names in the repository's other checkouts.
    fn hide_in_other_checkouts(&mut self, folder: &Path) {
        let found = folder.ancestors().find_map(|top| Some((top, Repository::at(top)?)));
        let Some((top, repository)) = found else { return };
        let Ok(within) = folder.strip_prefix(top) else { return };
        let relative = self.spec.settings.hide.iter().filter(|it| !it.starts_with(['/', '~']));
        let hidden = Vec::from_iter(relative.map(|path| within.join(path)));
        let checkouts = if hidden.is_empty() { Vec::new() } else { repository.checkouts() };
        for path in checkouts.iter().flat_map(|top| hidden.iter().map(move |it| top.join(it))) {
            // Another agent could plant a link there, to have what it leads to hidden.
            if is_real(&path) {
                self.paths.set(real(&path), Access::Hidden);
            }
        }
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
