//! The search index: FTS5 over the terms that the domain makes of each message.
//!
//! # Invariant: a message that is taken out leaves no term behind
//!
//! The index keeps no text, so it must be told a message's terms to take them out. They are worked
//! out again from the message, and checked against a digest. If they differ, as they may after
//! damage, they are found by reading the whole index.

use std::collections::BTreeSet;

use downbeat_domain::{ErrorCode, Message, Result, index_terms, query_terms};
use downbeat_ports::adapter::codec::Record;

use super::columns::SqliteRow;
use super::{SqlRows, continue_if, sql};
use crate::error::OrStoreError;

/// How many old messages one transaction indexes.
const OLD_MESSAGES_PER_STEP: usize = 2000;

type Terms = BTreeSet<String>;

/// The FTS5 expression for what `text` asks for, if it asks for anything.
pub(super) fn query(text: &str) -> Option<String> {
    let terms = query_terms(text);
    let quoted =
        terms.iter().map(|it| format!("\"{}\"{}", it.text, if it.is_prefix { "*" } else { "" }));
    (!terms.is_empty()).then(|| Vec::from_iter(quoted).join(" "))
}

impl SqlRows<'_> {
    /// Indexes `message`, whose row is `rowid`. `before` is the text that it was indexed by, if known.
    pub(super) fn index(&self, rowid: i64, message: &Message, before: Option<&str>) -> Result<()> {
        let new = index_terms(&message.search_text(self)?);
        match self.value::<i64>(sql::INDEXED_DIGEST, [rowid])? {
            None => self.change_terms(rowid, [].into_iter(), new.iter())?,
            Some(stored) if stored == digest(&new) => return Ok(()),
            Some(stored) => {
                let known = before.map(index_terms).filter(|terms| digest(terms) == stored);
                let old = known.map_or_else(|| self.scan_terms(rowid), Ok)?;
                self.change_terms(rowid, old.difference(&new), new.difference(&old))?;
            }
        }
        self.execute(sql::PUT_INDEXED, (rowid, digest(&new))).map(drop)
    }

    /// Takes up to `limit` terms of the message `rowid` out of the index, and returns how many.
    /// Fewer than `limit` means that none is left.
    pub(super) fn unindex(&self, rowid: i64, limit: usize) -> Result<usize> {
        let Some(stored) = self.value::<i64>(sql::INDEXED_DIGEST, [rowid])? else { return Ok(0) };
        let erased = self.value::<u32>(sql::INDEXED_ERASED, [rowid])?.unwrap_or(0);
        let text = self
            .one::<Message>(sql::MESSAGE_AT, [rowid])
            .and_then(|message| message.map(|message| message.search_text(self)).transpose());
        let known = match text {
            Err(error) if error.code == ErrorCode::StoreDamaged => None,
            text => text?.map(|text| index_terms(&text)).filter(|terms| digest(terms) == stored),
        };
        let left = match known {
            Some(terms) => terms.into_iter().skip(erased as usize).collect(),
            None => self.scan_terms(rowid)?,
        };
        self.change_terms(rowid, left.iter().take(limit), [].into_iter())?;
        if left.len() < limit {
            self.execute(sql::DELETE_INDEXED, [rowid])?;
        } else {
            self.execute(sql::COUNT_ERASED, (rowid, i64::try_from(limit).unwrap_or(i64::MAX)))?;
        }
        Ok(left.len().min(limit))
    }

    /// The last message of an earlier version that has been indexed, while there are more.
    pub(crate) fn indexed_through(&self) -> Result<Option<i64>> {
        self.value(sql::INDEXED_THROUGH, [])
    }

    /// Indexes the next messages of an earlier version. Returns whether there may be more.
    pub(crate) fn index_old_messages(&self) -> Result<bool> {
        let mut batch = Vec::new();
        self.for_each_row(sql::CLOSED_MESSAGES_AFTER, [self.indexed_through()?], |row| {
            let rowid: i64 = row.get(1).or_store_error()?;
            batch.push((rowid, Message::decode(&SqliteRow(row)).ok()));
            Ok(continue_if(batch.len() < OLD_MESSAGES_PER_STEP))
        })?;
        for (rowid, message) in &batch {
            match message.as_ref().map(|message| self.index(*rowid, message, None)) {
                Some(Err(error)) if error.code != ErrorCode::StoreDamaged => return Err(error),
                Some(Ok(())) => {}
                Some(Err(_)) | None => tracing::warn!(rowid, "a damaged message is not indexed"),
            }
        }
        match batch.last() {
            Some((last, _)) => self.execute(sql::SET_INDEXED_THROUGH, [last]).map(|_| true),
            None => self.execute(sql::FINISH_INDEXING, []).map(|_| false),
        }
    }

    fn change_terms<'t>(
        &self,
        rowid: i64,
        removed: impl Iterator<Item = &'t String>,
        added: impl Iterator<Item = &'t String>,
    ) -> Result<()> {
        let removed = Vec::from_iter(removed.map(String::as_str)).join(" ");
        if !removed.is_empty() {
            self.execute(sql::REMOVE_TERMS, (rowid, removed))?;
        }
        // Also with none to add: FTS5 counts each removal as a row less, and fails below zero.
        let added = Vec::from_iter(added.map(String::as_str)).join(" ");
        self.execute(sql::ADD_TERMS, (rowid, added)).map(drop)
    }

    fn scan_terms(&self, rowid: i64) -> Result<Terms> {
        let mut terms = Terms::new();
        self.for_each_row("SELECT term FROM term_uses WHERE doc = ?1", [rowid], |row| {
            terms.insert(row.get(0).or_store_error()?);
            Ok(continue_if(true))
        })?;
        Ok(terms)
    }
}

/// FNV-1a over the terms. It is stored, so it must never change.
fn digest(terms: &Terms) -> i64 {
    let bytes = terms.iter().flat_map(|term| term.bytes().chain([b' ']));
    let hash = bytes
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    hash.cast_signed().into()
}
