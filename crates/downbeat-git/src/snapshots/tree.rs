//! How a snapshot is laid out as a git commit.
//!
//! Its tree mirrors the folder. A path that exists but is not captured holds a [`Placeholder`], so
//! that a file which stops being ignored is never taken for a new one, nor one which grows too
//! large for a deleted one. Its message is a [`Note`].

use std::sync::Arc;

use bstr::ByteSlice;
use downbeat_domain::{Result, SkippedPath, SnapshotId};
use serde::{Deserialize, Serialize};

use super::store::Objects;
use crate::error::failed;

/// The kinds of file that git stores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Mode {
    Plain,
    Executable,
    Link,
}

impl Mode {
    pub(super) fn octal(self) -> &'static str {
        match self {
            Self::Plain => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }

    /// The mode of a regular file with these permission bits.
    pub(super) fn of_permissions(bits: u32) -> Self {
        if bits & 0o100 == 0 { Self::Plain } else { Self::Executable }
    }
}

/// Stands for a path with no content. It is stored as a link to a commit that does not exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Placeholder {
    Ignored = 1,
    Skipped = 2,
    EmptyFolder = 3,
}

impl Placeholder {
    pub(super) fn id(self) -> String {
        format!("{:040x}", self as u8)
    }
}

/// A file's mode and content.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Version {
    pub(super) mode: Mode,
    pub(super) content: Content,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Content {
    /// The id of a blob in the store.
    Stored(String),
    /// The result of a merge.
    Merged(Arc<[u8]>),
}

impl Content {
    pub(super) fn bytes(&self, objects: &mut Objects<'_>) -> Result<Vec<u8>> {
        match self {
            Self::Stored(id) => objects.read(id),
            Self::Merged(bytes) => Ok(bytes.to_vec()),
        }
    }
}

/// What a snapshot has at a path.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Item {
    File(Version),
    Folder,
    Placeholder(Placeholder),
}

impl Item {
    /// From a mode and an object id as git prints them. `None` is an absent path.
    pub(super) fn parse(mode: &str, id: &str) -> Option<Self> {
        let file = |mode| Self::File(Version { mode, content: Content::Stored(id.to_owned()) });
        Some(match mode {
            "100644" => file(Mode::Plain),
            "100755" => file(Mode::Executable),
            "120000" => file(Mode::Link),
            "040000" => Self::Folder,
            "160000" if id == Placeholder::Ignored.id() => Self::Placeholder(Placeholder::Ignored),
            "160000" if id == Placeholder::EmptyFolder.id() => {
                Self::Placeholder(Placeholder::EmptyFolder)
            }
            "160000" => Self::Placeholder(Placeholder::Skipped),
            _ => return None,
        })
    }

    pub(super) fn version(&self) -> Option<&Version> {
        match self {
            Self::File(version) => Some(version),
            Self::Folder | Self::Placeholder(_) => None,
        }
    }

    /// Whether something is there whose content is not known.
    pub(super) fn is_uncaptured(&self) -> bool {
        matches!(self, Self::Placeholder(Placeholder::Ignored | Placeholder::Skipped))
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder | Self::Placeholder(Placeholder::EmptyFolder))
    }
}

/// What a git tree cannot say about a snapshot.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Note {
    pub(super) skipped: Vec<SkippedPath>,
    /// The files that only their owner may read, so that they come back that way.
    private: Vec<String>,
    /// Set in place of `private` when that would be long, as under a umask of 077.
    all_private: bool,
}

impl Note {
    const MOST_SKIPPED: usize = 1000;
    const MOST_PRIVATE: usize = 256;

    pub(super) fn of(id: &SnapshotId, objects: &mut Objects<'_>) -> Result<Self> {
        let commit = objects.read(id.as_str())?;
        let message = commit.split_once_str("\n\n").map(|(_, message)| message);
        serde_json::from_slice(message.unwrap_or_default())
            .map_err(|error| failed(format!("snapshot {} is damaged: {error}", id.as_str())))
    }

    pub(super) fn add_skipped(&mut self, path: &[u8], reason: &str) {
        if self.skipped.len() < Self::MOST_SKIPPED {
            self.skipped.push(SkippedPath::new(path.to_str_lossy(), reason));
        }
    }

    pub(super) fn add_private(&mut self, path: &[u8]) {
        self.all_private |= self.private.len() == Self::MOST_PRIVATE;
        if self.all_private {
            self.private.clear();
        } else {
            self.private.push(path.to_str_lossy().into_owned());
        }
    }

    pub(super) fn is_private(&self, path: &[u8]) -> bool {
        self.all_private || self.private.iter().any(|private| *private == path.to_str_lossy())
    }
}

/// The folders that `path` lies in, from the innermost. The top one is left out.
pub(super) fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rfind_iter("/").map(|slash| &path[..slash])
}
