//! The folders that a sandbox has in place of the user's: for temporary files, caches and settings.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Builder;
use crate::paths::real;
use crate::scratch::make_private;
use crate::{Repository, Result, cannot, defaults};

impl Builder {
    /// Makes an empty folder that only this sandbox has, and sets `variable` to it.
    ///
    /// # Errors
    ///
    /// If it cannot be made.
    pub fn private_folder(&mut self, variable: &str) -> Result<PathBuf> {
        let folder = self.scratch.join(&variable.to_lowercase());
        make_private(&folder).map_err(cannot("make", &folder))?;
        self.write(&folder);
        self.set_variable(variable, folder.display());
        Ok(folder)
    }

    /// Makes a file with `secret` that only this sandbox can read. Returns its path.
    ///
    /// # Errors
    ///
    /// If it cannot be made.
    pub fn private_file(&mut self, name: &str, secret: &str) -> Result<PathBuf> {
        let file = self.scratch.join(&name.to_lowercase());
        fs::write(&file, secret).map_err(cannot("make", &file))?;
        self.read(&file);
        Ok(file)
    }

    /// Puts the user's settings `original` at `place` in a private folder, if they exist. A file is
    /// copied, so that the program can change it to no effect. A folder is linked, to be read.
    ///
    /// # Errors
    ///
    /// If that fails.
    pub fn lend_settings(&mut self, original: &Path, place: &Path) -> Result<()> {
        let lent = match fs::metadata(original) {
            Ok(found) if found.is_dir() => symlink(original, place),
            Ok(found) if found.is_file() => fs::copy(original, place).map(drop),
            _ => Ok(()),
        };
        lent.map_err(cannot("copy", original))
    }

    /// Links `place` in a private folder to the user's folder `original`, which can then be written.
    ///
    /// # Errors
    ///
    /// If either cannot be made.
    pub fn share_folder(&mut self, original: &Path, place: &Path) -> Result<()> {
        make_private(original)
            .and_then(|()| symlink(original, place))
            .map_err(cannot("share", original))?;
        self.write(original);
        Ok(())
    }

    /// The same for the file of a login, if there is one, so that the program can renew it.
    ///
    /// # Errors
    ///
    /// If the link cannot be made.
    pub fn share_login(&mut self, original: &Path, place: &Path) -> Result<()> {
        if original.is_file() {
            symlink(original, place).map_err(cannot("share", original))?;
            self.write(original);
            self.logins.push((place.to_owned(), original.to_owned()));
        }
        Ok(())
    }

    /// Adds the temporary folder, and the cache that sandboxes of this project and level share.
    pub(super) fn add_own_folders(&mut self, state: &Path) -> Result<()> {
        let temporary = self.private_folder("TMPDIR")?;
        self.set_variable("DOWNBEAT_SANDBOX", self.spec.level);
        for name in ["TMP", "TEMP"] {
            self.set_variable(name, temporary.display());
        }
        self.lend_npm_settings().map_err(cannot("copy the settings of npm to", state))?;

        let folder = real(self.spec.folder.as_ref());
        let mut project = DefaultHasher::new();
        Repository::at(&folder).map_or(folder.clone(), |it| it.common).hash(&mut project);
        let cache = state.join(format!("cache/{:016x}-{}", project.finish(), self.spec.level));
        self.make_and_write(&cache)?;
        for (variable, name) in defaults::CACHES {
            self.set_variable(variable, cache.join(name).display());
        }
        let cargo = self.path_in("CARGO_HOME").unwrap_or_else(|| self.home.join(".cargo"));
        let downloads = ["registry/index", "registry/cache"];
        let downloads = downloads.into_iter().filter(|_| folder.join("Cargo.toml").exists());
        for name in downloads.chain(["config", "config.toml"]) {
            self.seeds.push((cargo.join(name), cache.join("cargo").join(name)));
        }
        Ok(())
    }

    /// `~/.npmrc` is hidden for its tokens, but it also names the registry.
    fn lend_npm_settings(&mut self) -> io::Result<()> {
        let original = self.home.join(".npmrc");
        let is_chosen =
            self.given.iter().any(|it| it.0.eq_ignore_ascii_case("npm_config_userconfig"));
        let is_revealed = !self.hides(&real(&original));
        if is_chosen || is_revealed || !original.is_file() {
            return Ok(());
        }
        let is_secret = |line: &str| {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            let key = key.trim().to_lowercase();
            key.starts_with(['#', ';', '_', '/']) || key == "key" || value.contains('@')
        };
        let text = String::from_utf8_lossy(&fs::read(original)?).into_owned();
        let copy = self.scratch.join("npmrc");
        fs::write(&copy, Vec::from_iter(text.lines().filter(|it| !is_secret(it))).join("\n"))?;
        self.read(&copy);
        self.set_variable("NPM_CONFIG_USERCONFIG", copy.display());
        Ok(())
    }
}
