//! Opening, reading, closing and deleting sessions.

use downbeat_domain::{ClientRequestId, ErrorCode, MessagePage, SearchHit, SessionId, SessionView};
use reqwest::Method;

use super::{Client, Result};
use crate::{
    CollaborateRequest, CollaborateResponse, FoldersQuery, MessagesQuery, OpenRequest, Removed,
    SearchQuery,
};

const SESSIONS_PER_PAGE: usize = 1000;

impl Client {
    /// Every session, newest first.
    pub async fn sessions(&self) -> Result<Vec<SessionView>> {
        let mut sessions: Vec<SessionView> = Vec::new();
        loop {
            let mut call = self.get(&["sessions"])?.query(&[("limit", SESSIONS_PER_PAGE)]);
            if let Some(last) = sessions.last() {
                call = call.query(&[("after", &last.id)]);
            }
            let page: Vec<SessionView> = call.fetch().await?;
            let has_more = call.has_next_page && !page.is_empty();
            sessions.extend(page);
            if !has_more {
                return Ok(sessions);
            }
        }
    }

    /// The newest `count` sessions, then the older ones that have an open turn. The flag says
    /// whether any are older than those `count`.
    pub async fn recent_sessions(&self, count: u32) -> Result<(Vec<SessionView>, bool)> {
        let mut call = self.get(&["sessions"])?.query(&[("limit", count)]);
        let mut sessions: Vec<SessionView> = call.fetch().await?;
        if call.has_next_page {
            let mut active: Vec<SessionView> =
                self.get(&["sessions"])?.query(&[("active", true)]).json().await?;
            active.retain(|older| sessions.iter().all(|newer| newer.id != older.id));
            sessions.extend(active);
        }
        Ok((sessions, call.has_next_page))
    }

    /// A session with its turns.
    pub async fn session(&self, session: &str) -> Result<SessionView> {
        self.get(&["sessions", session])?.json().await
    }

    /// A session without its turns.
    pub async fn summary(&self, session: &str) -> Result<SessionView> {
        self.get(&["sessions", session])?.query(&[("turns", false)]).json().await
    }

    /// The session that the prompt `key` would continue in `folder`, by default the user's home.
    ///
    /// # Errors
    ///
    /// `invalid_argument` unless it is the absolute path of a folder, and `not_found` if no session
    /// was started there.
    pub async fn continued(
        &self,
        folder: Option<&str>,
        key: &ClientRequestId,
    ) -> Result<SessionView> {
        let query = FoldersQuery { path: folder.map(str::to_owned) };
        self.get(&["folders", "session"])?.query(&query).key(key).json().await
    }

    /// A session and those below it, each before its children.
    pub async fn tree(&self, session: &str) -> Result<Vec<SessionView>> {
        self.get(&["sessions", session, "tree"])?.json().await
    }

    /// One page of a session's transcript.
    pub async fn messages(&self, session: &str, query: &MessagesQuery) -> Result<MessagePage> {
        self.get(&["sessions", session, "messages"])?.query(query).json().await
    }

    /// The messages of the workspace that hold all the words of `query`, newest first.
    pub async fn search(&self, query: &SearchQuery) -> Result<Vec<SearchHit>> {
        self.get(&["search"])?.query(query).json().await
    }

    /// Makes a session with no prompt, and returns once its agent has started. A repeat with the
    /// same `key` returns the same session.
    ///
    /// # Errors
    ///
    /// `invalid_argument` for an unknown agent or folder, and `subject_state` if the agent does
    /// not start. No session is left then.
    pub async fn open(&self, key: &ClientRequestId, request: &OpenRequest) -> Result<SessionView> {
        self.post(&["sessions"])?.key(key).body(request)?.json().await
    }

    /// Consults, delegates, hands off or forks. A repeat with the same `key` returns the same
    /// collaboration.
    ///
    /// # Errors
    ///
    /// `limit_exceeded` if the tree would be too deep or too wide, and `conflict` if the name is
    /// taken.
    pub async fn collaborate(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &CollaborateRequest,
    ) -> Result<CollaborateResponse> {
        self.post(&["sessions", session, "collaborations"])?.key(key).body(request)?.json().await
    }

    /// Cancels a session's tree, drops its queue and ends its agents. A repeat changes nothing,
    /// and a later prompt reopens it.
    pub async fn close(&self, session: &str) -> Result<SessionView> {
        self.post(&["sessions", session, "close"])?.json().await
    }

    /// Closes a session and deletes it for good, with those below it and their worktrees.
    ///
    /// It takes the id, because by the time of a retry a name could be another session's.
    ///
    /// # Errors
    ///
    /// Without `force`, it is refused if a worktree has uncommitted work. A repeat gets
    /// `not_found`.
    pub async fn remove(&self, session: &SessionId, force: bool) -> Result<Removed> {
        let call = self.call(Method::DELETE, &["sessions", session.as_str()])?;
        let mut call = call.query(&[("force", force)]);
        match call.fetch().await {
            // The first try deleted it, and its reply was lost.
            Err(error) if call.is_retry && error.is(ErrorCode::NotFound) => {
                Ok(Removed::new(vec![session.clone()]))
            }
            reply => reply,
        }
    }
}
