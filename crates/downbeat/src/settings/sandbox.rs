//! The `[sandbox]` table.

use std::path::Path;

use downbeat_domain::{SandboxLevel, SandboxMechanism, SandboxSettings};
use downbeat_sandbox::HostPattern;
use serde::Deserialize;

use crate::home::Home;
use crate::text::expand_home;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxEntry {
    pub default: SandboxLevel,
    write: Vec<FullPath>,
    read: Vec<FullPath>,
    hide: Vec<PlainPath>,
    allow_hosts: Option<Vec<HostPattern>>,
    mechanism: Option<SandboxMechanism>,
    landlock_abi: Option<u8>,
}

impl SandboxEntry {
    pub fn settings(&self, home: &Home) -> SandboxSettings {
        let text = |path: &Path| path.display().to_string();
        let mut settings = SandboxSettings::default();
        settings.write = self.write.iter().map(|path| path.0.clone()).collect();
        settings.read = self.read.iter().map(|path| path.0.clone()).collect();
        // They hold only the user's projects, and git takes one that it cannot see for deleted.
        settings.read.push(text(&home.dir().join("worktrees")));
        settings.hide = self.hide.iter().map(|path| path.0.clone()).collect();
        // The file may be a link to somewhere else.
        let file = home.settings_file();
        let private = [home.dir(), &file].into_iter().chain(file.parent());
        settings.private = private.map(text).collect();
        settings.allow_hosts =
            self.allow_hosts.as_ref().map(|hosts| hosts.iter().map(ToString::to_string).collect());
        settings.mechanism = self.mechanism;
        settings.landlock_abi = self.landlock_abi;
        settings.state_dir = Some(text(&home.dir().join("sandbox")));
        settings
    }

    /// Each key and path that names nothing. A relative path depends on the session, so is left out.
    pub fn missing_paths(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let write = self.write.iter().map(|path| ("write", path.0.as_str()));
        let read = self.read.iter().map(|path| ("read", path.0.as_str()));
        let hide = self.hide.iter().map(|path| ("hide", path.0.as_str()));
        write.chain(read).chain(hide).filter(|(_, path)| {
            let path = expand_home(Path::new(path));
            path.is_absolute() && matches!(path.try_exists(), Ok(false))
        })
    }
}

/// A path that nothing has to expand, but for a leading `~/`. A pattern would match nothing.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct PlainPath(String);

impl TryFrom<String> for PlainPath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        let names_a_user = path.starts_with('~') && path != "~" && !path.starts_with("~/");
        if path.is_empty() || path.trim() != path || path.contains(['*', '$']) || names_a_user {
            return Err("write the path of one file or folder, with no `*`, variable or `~user`");
        }
        Ok(Self(path))
    }
}

/// A plain path that does not depend on a session's folder, where an agent could plant a link.
#[derive(Debug, Deserialize)]
#[serde(try_from = "PlainPath")]
struct FullPath(String);

impl TryFrom<PlainPath> for FullPath {
    type Error = &'static str;

    fn try_from(PlainPath(path): PlainPath) -> Result<Self, Self::Error> {
        let is_full = path.starts_with(['/', '~']);
        is_full.then_some(Self(path)).ok_or("write a path that starts with `/` or `~/`")
    }
}
