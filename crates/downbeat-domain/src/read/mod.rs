//! The queries: every rule that only reads the store, written once over [`ReadRows`].

mod continued;
mod delivery;
mod history;
mod interactions;
mod listing;
pub(crate) mod nodes;
mod numbering;
mod options;
mod records;
mod removal;
mod task;
mod transcript;
mod tree;

pub use self::records::Workload;
pub use self::removal::Removal;
use crate::error::refuse;
use crate::{
    Cursor, ErrorCode, EventPage, Interaction, InteractionId, Operation, OperationId,
    PromptContent, ReadRows, Result, Runtime, RuntimeId, Scope, Session, SessionKey, SessionName,
    Timestamp, Turn, TurnKey, WorkspaceId,
};

/// How many rows are fetched at a time when a query walks a whole list.
pub(crate) const BATCH: usize = 256;
/// Anything shorter would let a name such as `a` hit some other session's id by chance.
pub(crate) const SHORTEST_PREFIX: usize = 4;

/// One consistent state of the store. Its methods are the queries.
///
/// # Errors
///
/// A query about something that is not there is `not_found`, unless it returns an `Option`. Any
/// query can fail with an error of the store, such as `store_unavailable` or `store_damaged`.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub(crate) rows: &'a dyn ReadRows,
}

impl<'a> Reader<'a> {
    /// The queries, applied to `rows`.
    pub fn new(rows: &'a dyn ReadRows) -> Self {
        Self { rows }
    }

    /// The rows themselves, for a question that no query answers.
    pub fn rows(&self) -> &'a dyn ReadRows {
        self.rows
    }

    /// One session.
    pub fn session(&self, key: &SessionKey) -> Result<Session> {
        found(self.find_session(key)?, || format!("there is no session {}", key.id))
    }

    /// The session that `text` is the name or the id of.
    fn session_called(&self, workspace: &WorkspaceId, text: &str) -> Result<Option<Session>> {
        match self.rows.session_named(workspace, &SessionName::new(text)?)? {
            Some(session) => Ok(Some(session)),
            None => self.find_session(&SessionKey::new(workspace, &text.parse()?)),
        }
    }

    /// The session that `text` is the name, the id or a unique prefix of the id of.
    pub fn resolve(&self, workspace: &WorkspaceId, text: &str) -> Result<Session> {
        if let Some(session) = self.session_called(workspace, text)? {
            return Ok(session);
        }
        let is_long_enough = text.len() >= SHORTEST_PREFIX;
        let ids = if is_long_enough {
            self.rows.session_ids(workspace, text, BATCH)?
        } else {
            Vec::new()
        };
        let live = |id: &_| self.find_session(&SessionKey::new(workspace, id)).transpose();
        let mut found = ids.iter().filter_map(live).take(2).collect::<Result<Vec<_>>>()?;
        match found.pop() {
            None => refuse!(NotFound, "there is no session {text:?} in the workspace {workspace}"),
            Some(session) if found.is_empty() => Ok(session),
            _ => {
                refuse!(InvalidArgument, "several session ids start with {text:?}; give more of it")
            }
        }
    }

    /// One turn.
    pub fn turn(&self, key: &TurnKey) -> Result<Turn> {
        found(self.rows.turn(key)?, || no_such_turn(key))
    }

    /// One interaction.
    pub fn interaction(&self, id: &InteractionId) -> Result<Interaction> {
        found(self.rows.interaction(id)?, || format!("there is no question {id}"))
    }

    /// One operation.
    pub fn operation(&self, workspace: &WorkspaceId, id: &OperationId) -> Result<Operation> {
        found(self.rows.operation(workspace, id)?, || format!("there is no operation {id}"))
    }

    /// One runtime.
    pub fn runtime(&self, id: &RuntimeId) -> Result<Runtime> {
        found(self.rows.runtime(id)?, || format!("there is no runtime {id}"))
    }

    /// The live agent process of a root or a hosted child.
    pub fn runtime_of(&self, session: &Session) -> Result<Option<Runtime>> {
        session.runtime.as_ref().map_or(Ok(None), |id| self.rows.runtime(id))
    }

    /// What a prompt says.
    pub fn prompt_content(&self, key: &TurnKey) -> Result<PromptContent> {
        found(self.rows.prompt_content(key)?, || format!("turn {} has no prompt", key.id))
    }

    /// The first `limit` operations that could be claimed at `now`, oldest first.
    pub fn claimable(&self, scope: &Scope, now: Timestamp, limit: usize) -> Result<Vec<Operation>> {
        let open = self.rows.open_operations(scope)?.into_iter();
        Ok(open.filter(|operation| operation.is_claimable(now)).take(limit).collect())
    }

    /// A cursor that the start of `turn` comes after, and as little else as the store can tell.
    pub fn cursor_before(&self, turn: &TurnKey) -> Result<Cursor> {
        Ok(Cursor(self.rows.turn_start(turn)?.map_or(0, |start| start.0.saturating_sub(1))))
    }

    /// The next events after `after`. The page is empty only at the end of the log.
    pub fn events(&self, scope: &Scope, mut after: Cursor, limit: usize) -> Result<EventPage> {
        loop {
            let events = self.rows.events(scope, after, limit.max(1))?;
            let Some(last) = events.last() else {
                return Ok(EventPage { events, cursor: self.rows.head()?.max(after) });
            };
            after = last.cursor;
            let events = self.hide_deleted(events)?;
            if !events.is_empty() {
                return Ok(EventPage { events, cursor: after });
            }
        }
    }
}

fn found<T>(row: Option<T>, message: impl FnOnce() -> String) -> Result<T> {
    row.ok_or_else(|| ErrorCode::NotFound.because(message()))
}

fn no_such_turn(key: &TurnKey) -> String {
    format!("session {} has no turn {}", key.session.id, key.id)
}
