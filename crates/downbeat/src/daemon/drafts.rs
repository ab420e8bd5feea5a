//! Erasing a session's [drafts](Drafts) with it, whether a command, the page or its age has purged it.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use downbeat_domain::{Cursor, Reader, Scope, Session, SessionKey};
use downbeat_ports::Store;

use crate::chat::Drafts;
use crate::home::Home;

/// Erases the drafts of sessions that are gone, now and after each removal.
pub async fn erase_with_sessions(home: Home, store: Arc<dyn Store>) {
    loop {
        let seen = store.signals().trash_version();
        if let Err(error) = erase_orphans(&home, &store).await {
            tracing::warn!("the drafts of purged sessions stay until the next removal: {error:#}");
        }
        store.signals().trash_changed_since(seen).await;
    }
}

async fn erase_orphans(home: &Home, store: &Arc<dyn Store>) -> Result<()> {
    let mut all = Drafts::all_in(home).await?;
    if all.is_empty() {
        return Ok(());
    }
    let orphans = store.query(move |store| {
        let in_trash = keys_in_trash(store)?;
        all.retain(|(key, _)| !in_trash.contains(key));
        let mut orphans = Vec::new();
        for (key, drafts) in all {
            let is_gone = store.find_session(&key)?.is_none();
            // A purge leaves an event. A session with none is of another store.
            if is_gone && !store.events(&Scope::Session(key), Cursor(0), 1)?.events.is_empty() {
                orphans.push(drafts);
            }
        }
        Ok(orphans)
    });
    for drafts in orphans.await? {
        drafts.erase().await?;
    }
    Ok(())
}

fn keys_in_trash(store: Reader<'_>) -> downbeat_domain::Result<BTreeSet<SessionKey>> {
    let mut keys = BTreeSet::new();
    for top in store.trash_of(None)? {
        keys.extend(store.deleted_tree(&top.key())?.iter().map(Session::key));
    }
    Ok(keys)
}
