//! One method for each route. A `session` is a name, an id or a unique prefix of an id.

use anyhow::Result;
use downbeat_domain::{
    ClientRequestId, ErrorCode, Interaction, InteractionId, MessagePage, NodeId, NodeView,
    SearchHit, SessionId, SessionView, TurnId, TurnView,
};
use downbeat_server::api::{
    Accepted, AnswerRequest, BackupRequest, CancelRequest, CancelResponse, CollaborateRequest,
    CollaborateResponse, ImplementRequest, ListenRequest, Listening, LoseRequest, MessagesQuery,
    OpenRequest, QueueChange, Removed, SearchQuery, Ticket, TurnRequest, WaitQuery, Waited,
};
use reqwest::Method;

use super::Client;
use crate::exit::Refusal;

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

    /// The newest `count` sessions, then the older ones that are at work; and whether there are more.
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

    /// A session and those below it, each before its children.
    pub async fn tree(&self, session: &str) -> Result<Vec<SessionView>> {
        self.get(&["sessions", session, "tree"])?.json().await
    }

    pub async fn close(&self, session: &str) -> Result<SessionView> {
        self.post(&["sessions", session, "close"])?.json().await
    }

    /// Takes the id, because by the time of a retry a name could be another session's.
    pub async fn remove(&self, session: &SessionId, force: bool) -> Result<Removed> {
        let call = self.call(Method::DELETE, &["sessions", session.as_str()])?;
        let mut call = call.query(&[("force", force)]);
        match call.fetch().await {
            Err(error) if call.is_rejoin && Refusal::is(&error, ErrorCode::NotFound) => {
                let mut by_the_first_try = Removed::default();
                by_the_first_try.removed.push(session.clone());
                Ok(by_the_first_try)
            }
            reply => reply,
        }
    }

    /// Makes a session with no prompt, and returns once its agent has started.
    pub async fn open(&self, key: &ClientRequestId, request: &OpenRequest) -> Result<SessionView> {
        self.post(&["sessions"])?.key(key).body(request)?.json().await
    }

    /// Sends a prompt to `session`, or to one that the daemon picks or makes.
    pub async fn submit(
        &self,
        session: Option<&str>,
        key: &ClientRequestId,
        request: &TurnRequest,
    ) -> Result<Accepted> {
        let call = match session {
            Some(session) => self.post(&["sessions", session, "turns"])?,
            None => self.post(&["turns"])?,
        };
        call.key(key).body(request)?.json().await
    }

    /// One round of waiting. After a deliberate stop it waits for the next daemon.
    pub async fn wait(&self, session: &str, query: &WaitQuery) -> Result<Waited> {
        self.get(&["sessions", session, "wait"])?.query(query).rejoining().json().await
    }

    /// Returns once `turn` has settled or the cancel has failed.
    ///
    /// The turn is always named, so that a retry cannot hit the next one.
    pub async fn cancel(
        &self,
        session: &str,
        turn: &TurnId,
        force: bool,
    ) -> Result<CancelResponse> {
        let mut request = CancelRequest::default();
        (request.turn, request.force, request.wait) = (Some(turn.clone()), force, true);
        self.post(&["sessions", session, "cancel"])?.body(&request)?.json().await
    }

    pub async fn implement(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &ImplementRequest,
    ) -> Result<Accepted> {
        self.post(&["sessions", session, "implement"])?.key(key).body(request)?.json().await
    }

    pub async fn collaborate(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &CollaborateRequest,
    ) -> Result<CollaborateResponse> {
        self.post(&["sessions", session, "collaborations"])?.key(key).body(request)?.json().await
    }

    pub async fn queue(&self, session: &str) -> Result<Vec<TurnView>> {
        self.get(&["sessions", session, "queue"])?.json().await
    }

    pub async fn resume_queue(&self, session: &str) -> Result<QueueChange> {
        self.post(&["sessions", session, "queue", "resume"])?.json().await
    }

    pub async fn drop_queue(&self, session: &str) -> Result<QueueChange> {
        self.call(Method::DELETE, &["sessions", session, "queue"])?.json().await
    }

    pub async fn messages(&self, session: &str, query: &MessagesQuery) -> Result<MessagePage> {
        self.get(&["sessions", session, "messages"])?.query(query).json().await
    }

    pub async fn search(&self, query: &SearchQuery) -> Result<Vec<SearchHit>> {
        self.get(&["search"])?.query(query).json().await
    }

    /// The open questions of the workspace, or of `session` and those below it.
    pub async fn pending(&self, session: Option<&str>) -> Result<Vec<Interaction>> {
        self.get(&["interactions"])?.query(&[("session", session)]).json().await
    }

    /// A session's questions, open or not.
    pub async fn interactions(&self, session: &str) -> Result<Vec<Interaction>> {
        self.get(&["sessions", session, "interactions"])?.json().await
    }

    pub async fn interaction(&self, id: &InteractionId) -> Result<Interaction> {
        self.get(&["interactions", id.as_str()])?.json().await
    }

    pub async fn answer(&self, id: &InteractionId, request: &AnswerRequest) -> Result<Interaction> {
        self.post(&["interactions", id.as_str(), "answer"])?.body(request)?.json().await
    }

    pub async fn nodes(&self) -> Result<Vec<NodeView>> {
        self.get(&["nodes"])?.json().await
    }

    pub async fn lose_node(&self, node: NodeId) -> Result<Vec<NodeView>> {
        self.post(&["nodes", "lose"])?.body(&LoseRequest::new(node))?.json().await
    }

    pub async fn listen(&self, request: &ListenRequest) -> Result<Listening> {
        self.post(&["daemon", "listen"])?.body(request)?.json().await
    }

    pub async fn ticket(&self) -> Result<Ticket> {
        self.post(&["tickets"])?.json().await
    }

    pub async fn backup(&self, request: &BackupRequest) -> Result<BackupRequest> {
        self.post(&["backup"])?.body(request)?.json().await
    }
}
