//! A repository's own settings, `.downbeat.toml`, and which of them the user has trusted.
//!
//! # Invariant: a command runs only if the user has seen it
//!
//! Trust is in one file's whole text in one repository. Any edit, by an agent or by a pull, ends it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use downbeat_domain::SandboxLevel;
use downbeat_git::Checkout;
use downbeat_ports::Project;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{SettingsError, from_toml, read_text};
use crate::home::{Home, write_private};

const FILE_NAME: &str = ".downbeat.toml";

/// The keys may stand alone, or under `[project]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    setup: Option<String>,
    check: Option<String>,
    #[serde(default)]
    project: Table,
    #[serde(default)]
    sandbox: SandboxTable,
}

/// Only what cannot loosen the user's sandbox.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct SandboxTable {
    #[serde(default)]
    default: SandboxLevel,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    setup: Option<String>,
    check: Option<String>,
}

/// The settings file of a checkout, as it was read.
pub struct ProjectFile {
    pub path: PathBuf,
    pub settings: Project,
    text: String,
    /// The file in the home that holds the text which the user has trusted.
    trust_file: PathBuf,
}

impl ProjectFile {
    /// Reads the settings at the top of `checkout`, if it has any. It blocks.
    pub fn read(home: &Home, checkout: &Checkout) -> Result<Option<Self>, SettingsError> {
        let path = Path::new(&checkout.top).join(FILE_NAME);
        let Some(text) = read_text(&path)? else { return Ok(None) };
        let keys: Keys = from_toml(&text, &path)?;
        let command = |alone: Option<String>, in_table: Option<String>| {
            in_table.or(alone).filter(|command| !command.trim().is_empty())
        };
        let trust_file = trust_file(home, checkout);

        let mut settings = Project::default();
        settings.setup = command(keys.setup, keys.project.setup);
        settings.check = command(keys.check, keys.project.check);
        settings.is_trusted = fs::read_to_string(&trust_file).is_ok_and(|trusted| trusted == text);
        Ok(Some(Self { path, settings, text, trust_file }))
    }

    /// The sandbox that the checkout around `folder` wants for new sessions. It blocks.
    ///
    /// That needs no trust, since it can only narrow. A mistake in a file that names no sandbox is
    /// left for the commands that need the file.
    pub fn sandbox_around(folder: &Path) -> Result<SandboxLevel, SettingsError> {
        let top = folder.ancestors().find(|folder| folder.join(".git").exists());
        let path = top.unwrap_or(folder).join(FILE_NAME);
        let text = if path.is_file() { read_text(&path)? } else { None };
        match text.filter(|text| text.contains("sandbox")) {
            Some(text) => Ok(from_toml::<Keys>(&text, &path)?.sandbox.default),
            None => Ok(SandboxLevel::Off),
        }
    }

    /// Lets the commands of this text run, in place of any that was trusted before.
    pub fn trust(&self) -> io::Result<()> {
        self.trust_file.parent().map_or(Ok(()), fs::create_dir_all)?;
        write_private(&self.trust_file, &self.text)
    }

    /// Lets no command of a repository run, whatever has become of its settings file.
    pub fn revoke(home: &Home, checkout: &Checkout) -> io::Result<()> {
        crate::daemon::remove_if_present(trust_file(home, checkout))
    }
}

fn trust_file(home: &Home, checkout: &Checkout) -> PathBuf {
    home.dir().join("trusted").join(format!("{:x}", Sha256::digest(&checkout.repository)))
}
