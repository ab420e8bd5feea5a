//! Where Downbeat keeps its files.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;
use uuid::Uuid;

use crate::text::expand_home;

pub const HOME_VARIABLE: &str = "DOWNBEAT_HOME";

/// The folder of one daemon, and the place of its settings.
#[derive(Debug, Clone)]
pub struct Home {
    dir: PathBuf,
    settings_dir: PathBuf,
}

impl Home {
    /// The home that the environment names, or the platform's. It need not exist yet.
    pub fn locate() -> Result<Self> {
        if let Some(dir) = std::env::var_os(HOME_VARIABLE).filter(|dir| !dir.is_empty()) {
            return Ok(Self::at(std::path::absolute(expand_home(Path::new(&dir)))?));
        }
        let platform = etcetera::choose_base_strategy()
            .with_context(|| format!("there is no home folder; set {HOME_VARIABLE}"))?;
        let state = platform.state_dir().unwrap_or_else(|| platform.data_dir());
        Ok(Self {
            dir: state.join("downbeat"),
            settings_dir: platform.config_dir().join("downbeat"),
        })
    }

    /// The home that has both its state and its settings in `dir`.
    pub fn at(dir: PathBuf) -> Self {
        Self { settings_dir: dir.clone(), dir }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// What to set [`HOME_VARIABLE`] to, for another process to locate this same home.
    pub fn variable(&self) -> Option<&Path> {
        (self.dir == self.settings_dir).then_some(&self.dir)
    }

    pub fn store_file(&self) -> PathBuf {
        self.dir.join("downbeat.db")
    }

    pub fn settings_file(&self) -> PathBuf {
        self.settings_dir.join("config.toml")
    }

    /// A copy of the settings as a daemon last found them valid.
    pub fn last_good_settings_file(&self) -> PathBuf {
        self.dir.join("last-good.toml")
    }

    pub fn log_file(&self) -> PathBuf {
        self.dir.join("daemon.log")
    }

    /// The folder for what was typed in a chat and not sent.
    pub fn drafts_dir(&self) -> PathBuf {
        self.dir.join("drafts")
    }

    /// Makes the folder if need be, and closes it to other users.
    pub fn prepare(&self) -> Result<()> {
        const STICKY: u32 = 0o1000;
        let dir = self.dir.display();
        let missing = self.dir.ancestors().take_while(|folder| !folder.exists()).count();
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.dir);
        let made = made.and_then(|()| self.dir.ancestors().take(missing).try_for_each(sync_name));
        made.with_context(|| format!("cannot make the home {dir}; set {HOME_VARIABLE}"))?;
        let folder = fs::metadata(&self.dir)?;
        if folder.mode() & STICKY != 0 || folder.uid() != rustix::process::geteuid().as_raw() {
            bail!("{dir} is shared or not yours; set {HOME_VARIABLE} to a folder of your own");
        }
        if folder.mode() & 0o077 != 0 {
            fs::set_permissions(&self.dir, Permissions::from_mode(0o700))
                .with_context(|| format!("cannot make the home {dir} private"))?;
        }
        Ok(())
    }

    /// The secret that opens the TCP port, which the daemon made when it first started.
    pub fn token(&self) -> Result<String> {
        let path = self.dir.join("token");
        let token = fs::read_to_string(&path);
        Ok(token.with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned())
    }

    /// The token, made now if there is none. Only the holder of the daemon's lock may call this.
    pub fn read_or_create_token(&self) -> Result<String> {
        read_or_create_random(&self.dir.join("token"))
    }

    /// The file with the random id that tells this home from those of other nodes.
    pub fn node_file(&self) -> PathBuf {
        self.dir.join("node")
    }

    /// That id, made now if there is none. Only the holder of the daemon's lock may call this.
    pub fn home_id(&self) -> Result<String> {
        read_or_create_random(&self.node_file())
    }
}

fn read_or_create_random(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Ok(text) if !text.trim().is_empty() => return Ok(text.trim().to_owned()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(error).with_context(|| format!("cannot read {}", path.display()));
        }
        _ => {}
    }
    let text = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    write_private(path, &text).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(text)
}

/// Replaces `path` in one step, so that a crash leaves no half of a secret.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    sync_name(path)
}

/// Syncs the folder that `path` is in, without which a power cut can lose its name.
fn sync_name(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o7777
    }

    #[test]
    fn an_open_folder_is_made_private_but_a_shared_one_is_left_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::at(scratch.path().to_owned());
        fs::set_permissions(home.dir(), Permissions::from_mode(0o755)).unwrap();
        home.prepare().unwrap();
        assert_eq!(mode(home.dir()), 0o700);

        fs::set_permissions(home.dir(), Permissions::from_mode(0o1777)).unwrap();
        assert!(home.prepare().unwrap_err().to_string().contains("is shared"));
        assert_eq!(mode(home.dir()), 0o1777);
    }

    #[test]
    fn the_token_is_private_stays_the_same_and_is_never_blank() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::at(scratch.path().to_owned());
        let file = scratch.path().join("token");
        let token = home.read_or_create_token().unwrap();
        assert_eq!((token.len(), mode(&file)), (64, 0o600));
        assert_eq!(home.read_or_create_token().unwrap(), token);

        fs::write(&file, "\n").unwrap();
        assert_eq!(home.read_or_create_token().unwrap().len(), 64);
    }
}
