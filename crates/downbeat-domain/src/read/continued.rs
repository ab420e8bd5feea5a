//! Which session a prompt goes to when it names only a folder.

use std::path::Path;

use super::{BATCH, Reader, found};
use crate::{ClientRequestId, Page, Prompt, Result, Session, WorkspaceId};

impl Reader<'_> {
    /// The root session that `request` continues in `cwd`: the latest, or on a retry the same one.
    ///
    /// Within a session's worktree, only those that work there count. Elsewhere all that were
    /// started in `cwd` do, even if they work in a worktree.
    #[doc(hidden)]
    pub fn continued(
        &self,
        workspace: &WorkspaceId,
        cwd: &str,
        request: &ClientRequestId,
    ) -> Result<Session> {
        let mut roots = self.rows.roots_in(workspace, cwd)?;
        roots.retain(Session::is_live);
        let owners = self.sessions_with_worktree_at(workspace, cwd)?;
        if !owners.is_empty() {
            roots.retain(|root| root.cwd == cwd);
            roots.extend(owners.into_iter().filter(|owner| owner.lineage.is_none()));
        }
        for root in &roots {
            if self.rows.prompt(&Prompt::turn_for(&root.key(), request))?.is_some() {
                return Ok(root.clone());
            }
        }
        let latest = roots.into_iter().max_by_key(|root| root.updated_at);
        found(latest, || format!("no session was started in {cwd}; start one"))
    }

    fn sessions_with_worktree_at(
        &self,
        workspace: &WorkspaceId,
        cwd: &str,
    ) -> Result<Vec<Session>> {
        let holds_cwd = |session: &Session| {
            session.worktree.as_ref().is_some_and(|it| Path::new(cwd).starts_with(&it.path))
        };
        let mut owners = Vec::new();
        let mut page = Page::newest(BATCH);
        loop {
            let batch = self.sessions(workspace, &page)?;
            let Some(oldest) = batch.last() else { return Ok(owners) };
            page = page.beyond(Some(oldest.id.clone()));
            owners.extend(batch.into_iter().filter(holds_cwd));
        }
    }
}
