//! Takes one change back out of a file that has been edited since.

use std::fs;

use downbeat_domain::Result;

use super::changes::Change;
use super::process::Process;
use super::store::{Objects, Store};
use super::tree::{Content, Mode, Version};
use crate::error::cannot;

/// What to do about lines that both the change and a later edit have touched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnClash {
    Refuse,
    /// Only for what is shown, never for what is written to a folder.
    TakeOld,
}

/// Why a change cannot be taken back, for a person.
pub(super) type Clash = &'static str;

pub(super) struct Merger<'a> {
    store: &'a Store,
    pub(super) objects: Objects<'a>,
    on_clash: OnClash,
}

impl<'a> Merger<'a> {
    pub(super) fn new(store: &'a Store, on_clash: OnClash) -> Self {
        Self { store, objects: store.objects(), on_clash }
    }

    /// The file `present` without `change`.
    pub(super) fn without(
        &mut self,
        change: &Change,
        present: Option<&Version>,
    ) -> Result<Result<Option<Version>, Clash>> {
        let Change { old, new } = change;
        if self.is_same(present, new.as_ref())? || self.is_same(present, old.as_ref())? {
            return Ok(Ok(old.clone()));
        }
        let (old, new, present) = match (old, new, present) {
            (Some(old), Some(new), Some(present)) => (old, new, present),
            (_, _, None) => return Ok(Err("deleted or moved since")),
            (None, _, _) => return Ok(Err("edited since it was added")),
            (_, None, _) => return Ok(Err("made anew since it was deleted")),
        };
        if [old, new, present].iter().any(|version| version.mode == Mode::Link) {
            return Ok(Err("changed since, and a link cannot be merged"));
        }
        let mode = if present.mode == new.mode { old.mode } else { present.mode };
        let content = self.merge(&present.content, &new.content, &old.content)?;
        Ok(content.map(|content| Some(Version { mode, content })))
    }

    pub(super) fn is_same(&mut self, a: Option<&Version>, b: Option<&Version>) -> Result<bool> {
        match (a, b) {
            (Some(a), Some(b)) => Ok(a.mode == b.mode && self.is_equal(&a.content, &b.content)?),
            _ => Ok(a == b),
        }
    }

    fn is_equal(&mut self, a: &Content, b: &Content) -> Result<bool> {
        match (a, b) {
            (Content::Stored(a), Content::Stored(b)) => Ok(a == b),
            _ => Ok(a.bytes(&mut self.objects)? == b.bytes(&mut self.objects)?),
        }
    }

    fn merge(
        &mut self,
        present: &Content,
        new: &Content,
        old: &Content,
    ) -> Result<Result<Content, Clash>> {
        if self.is_equal(new, old)? || self.is_equal(present, old)? {
            return Ok(Ok(present.clone()));
        }
        if self.is_equal(present, new)? {
            return Ok(Ok(old.clone()));
        }
        let scratch = self.store.scratch()?;
        let mut command = self.store.git(["merge-file", "--stdout", "--quiet"]);
        command.args((self.on_clash == OnClash::TakeOld).then_some("--theirs"));
        for (name, content) in [("present", present), ("new", new), ("old", old)] {
            let bytes = content.bytes(&mut self.objects)?;
            if bytes.contains(&0) {
                return Ok(Err("changed since, and a binary file cannot be merged"));
            }
            let path = scratch.path().join(name);
            fs::write(&path, bytes).map_err(cannot("write", &path))?;
            command.arg(path);
        }
        let merged = Process::start(&mut command)?.finish_or_decline()?;
        Ok(merged.map(|it| Content::Merged(it.into())).ok_or("the same lines were edited since"))
    }
}
