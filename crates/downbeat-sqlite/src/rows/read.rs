//! [`ReadRows`] on SQLite.

use downbeat_domain::{
    Collaboration, Cursor, Event, Interaction, InteractionId, Message, MessageId, Node, NodeId,
    Operation, OperationId, Page, Prompt, PromptContent, ReadRows, RequestId, Result, Runtime,
    RuntimeId, ScheduleKey, ScheduleRecord, Scope, Session, SessionId, SessionKey, SessionName,
    Subject, Timestamp, Turn, TurnId, TurnKey, WorkspaceId,
};
use downbeat_ports::adapter::codec::{
    Columns, Record, schedule_columns, session_columns, turn_columns,
};
use downbeat_ports::adapter::damaged;

use super::columns::SqliteRow;
use super::log::cursor_to_sql;
use super::{SqlRows, continue_if, search, sql};

/// The rowid after which a page starts.
///
/// It is `None` if the page names a row that does not exist. That binds as NULL and matches nothing.
fn page_start<Id>(
    page: &Page<Id>,
    rowid_of: impl FnOnce(&Id) -> Result<Option<i64>>,
) -> Result<Option<i64>> {
    page.beyond
        .as_ref()
        .map_or(Ok(Some(if page.newest_first { i64::MAX } else { i64::MIN })), rowid_of)
}

impl SqlRows<'_> {
    fn in_scope<T: Record>(&self, scope: &Scope, queries: [&str; 4]) -> Result<Vec<T>> {
        let [in_store, in_workspace, in_tree, in_session] = queries;
        match scope {
            Scope::Store => self.all(in_store, []),
            Scope::Workspace(workspace) => self.all(in_workspace, [workspace.as_str()]),
            Scope::Tree(root) => self.all(in_tree, session_columns(root)),
            Scope::Session(key) => self.all(in_session, session_columns(key)),
        }
    }
}

impl ReadRows for SqlRows<'_> {
    fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
        self.get(sql::SESSION, &session_columns(key))
    }

    fn session_named(
        &self,
        workspace: &WorkspaceId,
        name: &SessionName,
    ) -> Result<Option<Session>> {
        self.one(sql::SESSION_NAMED, (workspace.as_str(), name.as_str()))
    }

    fn session_ids(
        &self,
        workspace: &WorkspaceId,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<SessionId>> {
        self.first(limit, sql::SESSION_IDS, (workspace.as_str(), prefix))
    }

    fn sessions(&self, workspace: &WorkspaceId, page: &Page<SessionId>) -> Result<Vec<Session>> {
        let workspace = workspace.as_str();
        let start =
            page_start(page, |id| self.value(sql::SESSION_ROWID, (workspace, id.as_str())))?;
        let sql = if page.newest_first { sql::SESSIONS_BEFORE } else { sql::SESSIONS_AFTER };
        self.first(page.limit, sql, (workspace, start))
    }

    fn roots_in(&self, workspace: &WorkspaceId, folder: &str) -> Result<Vec<Session>> {
        self.all(sql::ROOTS_IN, (workspace.as_str(), folder))
    }

    fn children(&self, key: &SessionKey) -> Result<Vec<Session>> {
        self.all(sql::CHILDREN, session_columns(key))
    }

    fn has_trash(&self) -> bool {
        true
    }

    fn deleted_sessions(&self) -> Result<Vec<Session>> {
        self.all(sql::DELETED_SESSIONS, [])
    }

    fn turn(&self, key: &TurnKey) -> Result<Option<Turn>> {
        self.get(sql::TURN, &turn_columns(key))
    }

    fn turns(&self, session: &SessionKey, page: &Page<TurnId>) -> Result<Vec<Turn>> {
        let [workspace, session] = session_columns(session);
        let start =
            page_start(page, |id| self.value(sql::TURN_ROWID, (workspace, session, id.as_str())))?;
        let sql = if page.newest_first { sql::TURNS_BEFORE } else { sql::TURNS_AFTER };
        self.first(page.limit, sql, (workspace, session, start))
    }

    fn open_children(&self, key: &TurnKey) -> Result<Vec<Turn>> {
        self.all(sql::OPEN_CHILDREN, turn_columns(key))
    }

    fn open_turns(&self) -> Result<Vec<Turn>> {
        self.all(sql::OPEN_TURNS, [])
    }

    fn prompt(&self, key: &TurnKey) -> Result<Option<Prompt>> {
        self.get(sql::PROMPT, &turn_columns(key))
    }

    fn prompt_content(&self, key: &TurnKey) -> Result<Option<PromptContent>> {
        self.one(sql::PROMPT_CONTENT, turn_columns(key))
    }

    fn queue(&self, session: &SessionKey) -> Result<Vec<Prompt>> {
        self.all(sql::QUEUE, session_columns(session))
    }

    fn message(&self, session: &SessionKey, id: &MessageId) -> Result<Option<Message>> {
        let [workspace, session] = session_columns(session);
        self.get(sql::MESSAGE, &[workspace, session, id.as_str()])
    }

    fn messages(
        &self,
        session: &SessionKey,
        turn: Option<&TurnId>,
        page: &Page<MessageId>,
    ) -> Result<Vec<Message>> {
        let [workspace, session] = session_columns(session);
        let start = page_start(page, |id| {
            self.value(sql::MESSAGE_ROWID, (workspace, session, id.as_str()))
        })?;
        let (in_session, in_turn) = if page.newest_first {
            (sql::MESSAGES_BEFORE, sql::TURN_MESSAGES_BEFORE)
        } else {
            (sql::MESSAGES_AFTER, sql::TURN_MESSAGES_AFTER)
        };
        match turn {
            None => self.first(page.limit, in_session, (workspace, session, start)),
            Some(turn) => {
                self.first(page.limit, in_turn, (workspace, session, turn.as_str(), start))
            }
        }
    }

    fn open_messages(&self, turn: &TurnKey) -> Result<Vec<Message>> {
        self.all(sql::OPEN_MESSAGES, turn_columns(turn))
    }

    fn message_text(&self, session: &SessionKey, id: &MessageId, enough: usize) -> Result<String> {
        let message = self.interned_id(self.interned_session(session)?, id.as_str())?;
        let mut text = String::new();
        self.for_each_row(sql::CHUNKS, [message], |row| {
            text.push_str(&SqliteRow(row).lossy_text(0).map_err(damaged)?);
            Ok(continue_if(text.len() <= enough))
        })?;
        Ok(text)
    }

    fn search(&self, workspace: &WorkspaceId, query: &str, limit: usize) -> Result<Vec<Message>> {
        let Some(query) = search::query(query) else { return Ok(Vec::new()) };
        self.first(limit, sql::SEARCH, (workspace.as_str(), query))
    }

    fn interaction(&self, id: &InteractionId) -> Result<Option<Interaction>> {
        self.get(sql::INTERACTION, &[id.as_str()])
    }

    fn interactions(&self, turn: &TurnKey) -> Result<Vec<Interaction>> {
        self.all(sql::INTERACTIONS, turn_columns(turn))
    }

    fn pending_interactions(&self, scope: &Scope) -> Result<Vec<Interaction>> {
        use sql::{PENDING_IN_SESSION, PENDING_IN_STORE, PENDING_IN_TREE, PENDING_IN_WORKSPACE};
        self.in_scope(
            scope,
            [PENDING_IN_STORE, PENDING_IN_WORKSPACE, PENDING_IN_TREE, PENDING_IN_SESSION],
        )
    }

    fn operation(&self, workspace: &WorkspaceId, id: &OperationId) -> Result<Option<Operation>> {
        self.get(sql::OPERATION, &[workspace.as_str(), id.as_str()])
    }

    fn operations_on(&self, subject: &Subject) -> Result<Vec<Operation>> {
        let [workspace, session, turn] = turn_columns(&subject.turn);
        let (kind, request) = (<&str>::from(subject.kind), subject.request.as_ref());
        self.all(
            sql::OPERATIONS_ON,
            (workspace, session, turn, kind, request.map(RequestId::as_str)),
        )
    }

    fn open_operations(&self, scope: &Scope) -> Result<Vec<Operation>> {
        use sql::{OPEN_IN_SESSION, OPEN_IN_STORE, OPEN_IN_TREE, OPEN_IN_WORKSPACE};
        self.in_scope(scope, [OPEN_IN_STORE, OPEN_IN_WORKSPACE, OPEN_IN_TREE, OPEN_IN_SESSION])
    }

    fn runtime(&self, id: &RuntimeId) -> Result<Option<Runtime>> {
        self.get(sql::RUNTIME, &[id.as_str()])
    }

    fn runtimes(&self) -> Result<Vec<Runtime>> {
        self.all(sql::RUNTIMES, [])
    }

    fn collaboration(&self, target: &SessionKey) -> Result<Option<Collaboration>> {
        self.get(sql::COLLABORATION, &session_columns(target))
    }

    fn owed_collaborations(&self, source: &SessionKey) -> Result<Vec<Collaboration>> {
        self.all(sql::OWED_COLLABORATIONS, session_columns(source))
    }

    fn node(&self, id: &NodeId) -> Result<Option<Node>> {
        self.one(sql::NODE, [id.as_str()])
    }

    fn nodes(&self) -> Result<Vec<Node>> {
        self.all(sql::NODES, [])
    }

    fn schedule(&self, key: &ScheduleKey) -> Result<Option<ScheduleRecord>> {
        self.one(sql::SCHEDULE, schedule_columns(key))
    }

    fn schedules(&self, workspace: &WorkspaceId) -> Result<Vec<ScheduleRecord>> {
        self.all(sql::SCHEDULES_OF_WORKSPACE, [workspace.as_str()])
    }

    fn next_schedules(&self, node: Option<&NodeId>, limit: usize) -> Result<Vec<ScheduleRecord>> {
        self.first(limit, sql::NEXT_SCHEDULES, [node.map_or("", NodeId::as_str)])
    }

    fn head(&self) -> Result<Cursor> {
        if let Some(head) = self.cache.borrow().head {
            return Ok(head);
        }
        Ok(Cursor(self.value(sql::HEAD, [])?.map_or(0, i64::unsigned_abs)))
    }

    fn events(&self, scope: &Scope, after: Cursor, limit: usize) -> Result<Vec<Event>> {
        let after = cursor_to_sql(after);
        let (sql, scope_id) = match scope {
            Scope::Store => return self.event_page(limit, sql::EVENTS_IN_STORE, [after]),
            Scope::Workspace(id) => (sql::EVENTS_IN_WORKSPACE, self.interned_workspace(id)?),
            Scope::Tree(root) => (sql::EVENTS_IN_TREE, self.interned_session(root)?),
            Scope::Session(key) => (sql::EVENTS_IN_SESSION, self.interned_session(key)?),
        };
        self.event_page(limit, sql, (after, scope_id))
    }

    fn last_event_at(&self, session: &SessionKey) -> Result<Option<Timestamp>> {
        let at = self.value(sql::LAST_EVENT_AT, [self.interned_session(session)?])?;
        Ok(at.map(Timestamp::from_millis))
    }

    fn turn_start(&self, turn: &TurnKey) -> Result<Option<Cursor>> {
        let session = self.interned_session(&turn.session)?;
        let ids = (session, self.interned_id(session, turn.id.as_str())?);
        Ok(self.value(sql::TURN_START, ids)?.map(|cursor: i64| Cursor(cursor.unsigned_abs())))
    }

    fn outbox(&self, workspace: Option<&WorkspaceId>, limit: usize) -> Result<Vec<Event>> {
        let Some(workspace) = workspace else {
            return self.read_events(limit, usize::MAX, sql::OUTBOX, []);
        };
        let workspace = self.interned_workspace(workspace)?;
        self.read_events(limit, usize::MAX, sql::OUTBOX_OF_WORKSPACE, [workspace])
    }
}
