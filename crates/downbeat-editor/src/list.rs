//! `session/list`.

use std::path::Path;

use downbeat_api::Client;
use downbeat_domain::SessionView;

use crate::acp;
use crate::rpc::{self, Result};

const SESSIONS_PER_PAGE: usize = 200;

/// One page of the workspace's sessions. A cursor is the last session of the page before.
pub async fn page(
    client: &Client,
    request: acp::ListSessionsRequest,
) -> Result<acp::ListSessionsResponse> {
    let mut sessions = client.sessions().await.map_err(rpc::from_daemon)?;
    if let Some(folder) = request.cwd {
        let folder = tokio::fs::canonicalize(&folder).await.unwrap_or(folder);
        sessions.retain(|session| works_in(session, &folder));
    }
    if let Some(cursor) = &request.cursor {
        let last = sessions.iter().position(|session| session.id.as_str() == cursor);
        let unknown = || rpc::invalid(format!("{cursor:?} is no cursor; list from the start"));
        sessions.drain(..=last.ok_or_else(unknown)?);
    }
    let has_more = sessions.len() > SESSIONS_PER_PAGE;
    sessions.truncate(SESSIONS_PER_PAGE);
    let next = sessions.last().filter(|_| has_more).map(|last| last.id.to_string());
    Ok(acp::ListSessionsResponse::new(sessions.iter().map(entry).collect()).next_cursor(next))
}

fn entry(session: &SessionView) -> acp::SessionInfo {
    let SessionView { name, agent, .. } = session;
    let title = match &session.title {
        Some(title) => format!("{title} ({name}, {agent})"),
        None => format!("{name} ({agent})"),
    };
    acp::SessionInfo::new(session.id.to_string(), &session.cwd)
        .title(title)
        .updated_at(session.updated_at.to_string())
}

fn works_in(session: &SessionView, folder: &Path) -> bool {
    let repository = session.worktree.as_ref().map(|worktree| &worktree.repository);
    [&session.cwd].into_iter().chain(repository).any(|place| Path::new(place) == folder)
}
