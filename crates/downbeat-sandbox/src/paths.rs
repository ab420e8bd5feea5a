//! What may be done with each part of the file system.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

/// Rules for real paths. The nearest one above a path holds, and with none it can be read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Paths(BTreeMap<PathBuf, Access>);

impl Paths {
    pub fn set(&mut self, path: PathBuf, access: Access) {
        self.0.insert(path, access);
    }

    /// The rule for exactly `path`.
    pub fn rule(&self, path: &Path) -> Option<Access> {
        self.0.get(path).copied()
    }

    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|path| self.rule(path)).unwrap_or(Access::Read)
    }

    /// The access that `path` would have with no rule of its own.
    pub fn inherited(&self, path: &Path) -> Access {
        path.parent().map_or(Access::Read, |parent| self.access(parent))
    }

    /// Every rule, each before those below it.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, access)| (path.as_path(), *access))
    }

    /// The paths that exist and cannot be written, inside a folder that can.
    pub fn exceptions(&self) -> impl Iterator<Item = &Path> {
        let is_exception = |&(path, access): &(&Path, Access)| {
            access != Access::Write && self.inherited(path) == Access::Write && path.exists()
        };
        self.iter().filter(is_exception).map(|(path, _)| path)
    }
}

/// `path` with no link in the part of it that exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => real(parent).join(name),
        None => path.to_owned(),
    })
}

/// Whether `path` exists, with no link in it.
pub(crate) fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}
