//! [`ReadRows`] on PostgreSQL.

use downbeat_domain::{
    Collaboration, Cursor, Event, Interaction, InteractionId, Message, MessageId, Node, NodeId,
    Operation, OperationId, Page, Prompt, PromptContent, ReadRows, Result, Runtime, RuntimeId,
    ScheduleKey, ScheduleRecord, Scope, Session, SessionId, SessionKey, SessionName, Subject,
    Timestamp, Turn, TurnId, TurnKey, WorkspaceId,
};
use downbeat_ports::adapter::codec::{Record, schedule_columns, session_columns, turn_columns};

use super::log::with_page_params;
use super::{Transaction, bigint, search, sql};
use crate::connection::{Call, column, single_row};

pub(super) fn message_columns<'k>(session: &'k SessionKey, id: &'k MessageId) -> [&'k str; 3] {
    [session.workspace.as_str(), session.id.as_str(), id.as_str()]
}

/// Picks the statement for `scope` out of four, and binds the scope's key.
fn in_scope(scope: &Scope, [store, workspace, tree, session]: [&'static str; 4]) -> Call {
    match scope {
        Scope::Store => Call::new(store, []),
        Scope::Workspace(id) => Call::new(workspace, [id.as_str()]),
        Scope::Tree(root) => Call::new(tree, session_columns(root)),
        Scope::Session(key) => Call::new(session, session_columns(key)),
    }
}

impl Transaction<'_> {
    fn paged<T: Record, const N: usize>(
        &self,
        [forward, backward]: [&'static str; 2],
        key: [&str; N],
        page: &Page<impl ToString>,
    ) -> Result<Vec<T>> {
        let sql = if page.newest_first { backward } else { forward };
        self.first(page.limit, || {
            Call::new(sql, key).and(page.beyond.as_ref().map(ToString::to_string))
        })
    }
}

impl ReadRows for Transaction<'_> {
    fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
        self.get(sql::SESSION, session_columns(key))
    }

    fn session_named(
        &self,
        workspace: &WorkspaceId,
        name: &SessionName,
    ) -> Result<Option<Session>> {
        self.one(Call::new(sql::SESSION_NAMED, [workspace.as_str(), name.as_str()]))
    }

    fn session_ids(
        &self,
        workspace: &WorkspaceId,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<SessionId>> {
        // No id holds a NUL, and PostgreSQL refuses it in a parameter.
        if prefix.contains('\0') {
            return Ok(Vec::new());
        }
        let mut ids: Vec<SessionId> =
            self.first(limit, || Call::new(sql::SESSION_IDS, [workspace.as_str(), prefix]))?;
        ids.retain(|id| id.as_str().starts_with(prefix));
        Ok(ids)
    }

    fn sessions(&self, workspace: &WorkspaceId, page: &Page<SessionId>) -> Result<Vec<Session>> {
        self.paged([sql::SESSIONS_AFTER, sql::SESSIONS_BEFORE], [workspace.as_str()], page)
    }

    fn roots_in(&self, workspace: &WorkspaceId, folder: &str) -> Result<Vec<Session>> {
        self.all(Call::new(sql::ROOTS_IN, [workspace.as_str()]).and(folder.as_bytes().to_vec()))
    }

    fn children(&self, key: &SessionKey) -> Result<Vec<Session>> {
        self.all(Call::new(sql::CHILDREN, session_columns(key)))
    }

    fn has_trash(&self) -> bool {
        true
    }

    fn deleted_sessions(&self) -> Result<Vec<Session>> {
        self.all(Call::new(sql::DELETED_SESSIONS, []))
    }

    fn turn(&self, key: &TurnKey) -> Result<Option<Turn>> {
        self.get(sql::TURN, turn_columns(key))
    }

    fn turns(&self, session: &SessionKey, page: &Page<TurnId>) -> Result<Vec<Turn>> {
        self.paged([sql::TURNS_AFTER, sql::TURNS_BEFORE], session_columns(session), page)
    }

    fn open_children(&self, key: &TurnKey) -> Result<Vec<Turn>> {
        self.all(Call::new(sql::OPEN_CHILDREN, turn_columns(key)))
    }

    fn open_turns(&self) -> Result<Vec<Turn>> {
        self.all(Call::new(sql::OPEN_TURNS, []))
    }

    fn prompt(&self, key: &TurnKey) -> Result<Option<Prompt>> {
        self.get(sql::PROMPT, turn_columns(key))
    }

    fn prompt_content(&self, key: &TurnKey) -> Result<Option<PromptContent>> {
        self.one(Call::new(sql::PROMPT_CONTENT, turn_columns(key)))
    }

    fn queue(&self, session: &SessionKey) -> Result<Vec<Prompt>> {
        self.all(Call::new(sql::QUEUE, session_columns(session)))
    }

    fn message(&self, session: &SessionKey, id: &MessageId) -> Result<Option<Message>> {
        self.get(sql::MESSAGE, message_columns(session, id))
    }

    fn messages(
        &self,
        session: &SessionKey,
        turn: Option<&TurnId>,
        page: &Page<MessageId>,
    ) -> Result<Vec<Message>> {
        match turn.map(|id| session.turn(id)) {
            Some(turn) => self.paged(
                [sql::TURN_MESSAGES_AFTER, sql::TURN_MESSAGES_BEFORE],
                turn_columns(&turn),
                page,
            ),
            None => self.paged(
                [sql::MESSAGES_AFTER, sql::MESSAGES_BEFORE],
                session_columns(session),
                page,
            ),
        }
    }

    fn open_messages(&self, turn: &TurnKey) -> Result<Vec<Message>> {
        self.all(Call::new(sql::OPEN_MESSAGES, turn_columns(turn)))
    }

    fn message_text(&self, session: &SessionKey, id: &MessageId, enough: usize) -> Result<String> {
        self.join_chunks(session, id, enough)
    }

    fn search(&self, workspace: &WorkspaceId, query: &str, limit: usize) -> Result<Vec<Message>> {
        let Some(query) = search::query(query) else { return Ok(Vec::new()) };
        self.first(limit, || Call::new(sql::SEARCH, [workspace.as_str(), &query]))
    }

    fn interaction(&self, id: &InteractionId) -> Result<Option<Interaction>> {
        self.get(sql::INTERACTION, [id.as_str()])
    }

    fn interactions(&self, turn: &TurnKey) -> Result<Vec<Interaction>> {
        self.all(Call::new(sql::INTERACTIONS, turn_columns(turn)))
    }

    fn pending_interactions(&self, scope: &Scope) -> Result<Vec<Interaction>> {
        use sql::{PENDING_IN_SESSION, PENDING_IN_STORE, PENDING_IN_TREE, PENDING_IN_WORKSPACE};
        let sql = [PENDING_IN_STORE, PENDING_IN_WORKSPACE, PENDING_IN_TREE, PENDING_IN_SESSION];
        self.all(in_scope(scope, sql))
    }

    fn operation(&self, workspace: &WorkspaceId, id: &OperationId) -> Result<Option<Operation>> {
        self.get(sql::OPERATION, [workspace.as_str(), id.as_str()])
    }

    fn operations_on(&self, subject: &Subject) -> Result<Vec<Operation>> {
        let call = Call::new(sql::OPERATIONS_ON, turn_columns(&subject.turn))
            .and(<&str>::from(subject.kind));
        self.all(call.and(subject.request.as_ref().map(ToString::to_string)))
    }

    fn open_operations(&self, scope: &Scope) -> Result<Vec<Operation>> {
        use sql::{OPEN_IN_SESSION, OPEN_IN_STORE, OPEN_IN_TREE, OPEN_IN_WORKSPACE};
        self.all(in_scope(scope, [OPEN_IN_STORE, OPEN_IN_WORKSPACE, OPEN_IN_TREE, OPEN_IN_SESSION]))
    }

    fn open_operations_on_node(&self, node: &NodeId) -> Result<Vec<Operation>> {
        self.all(Call::new(sql::OPEN_ON_NODE, [node.as_str()]))
    }

    fn runtime(&self, id: &RuntimeId) -> Result<Option<Runtime>> {
        self.get(sql::RUNTIME, [id.as_str()])
    }

    fn runtimes(&self) -> Result<Vec<Runtime>> {
        self.all(Call::new(sql::RUNTIMES, []))
    }

    fn collaboration(&self, target: &SessionKey) -> Result<Option<Collaboration>> {
        self.get(sql::COLLABORATION, session_columns(target))
    }

    fn owed_collaborations(&self, source: &SessionKey) -> Result<Vec<Collaboration>> {
        self.all(Call::new(sql::OWED_COLLABORATIONS, session_columns(source)))
    }

    fn node(&self, id: &NodeId) -> Result<Option<Node>> {
        self.get(sql::NODE, [id.as_str()])
    }

    fn nodes(&self) -> Result<Vec<Node>> {
        self.all(Call::new(sql::NODES, []))
    }

    fn schedule(&self, key: &ScheduleKey) -> Result<Option<ScheduleRecord>> {
        self.get(sql::SCHEDULE, schedule_columns(key))
    }

    fn schedules(&self, workspace: &WorkspaceId) -> Result<Vec<ScheduleRecord>> {
        self.all(Call::new(sql::SCHEDULES_OF_WORKSPACE, [workspace.as_str()]))
    }

    fn next_schedules(&self, node: Option<&NodeId>, limit: usize) -> Result<Vec<ScheduleRecord>> {
        self.first(limit, || Call::new(sql::NEXT_SCHEDULES, [node.map_or("", NodeId::as_str)]))
    }

    fn head(&self) -> Result<Cursor> {
        let rows = self.query_log(Call::new(sql::HEAD, []))?;
        Ok(Cursor(column::<i64>(single_row(&rows)?, 0)?.unsigned_abs()))
    }

    fn events(&self, scope: &Scope, after: Cursor, limit: usize) -> Result<Vec<Event>> {
        use sql::{EVENTS_IN_SESSION, EVENTS_IN_STORE, EVENTS_IN_TREE, EVENTS_IN_WORKSPACE};
        let sql = [EVENTS_IN_STORE, EVENTS_IN_WORKSPACE, EVENTS_IN_TREE, EVENTS_IN_SESSION];
        self.read_events(with_page_params(in_scope(scope, sql), after, limit))
    }

    fn last_event_at(&self, session: &SessionKey) -> Result<Option<Timestamp>> {
        let rows = self.query_log(Call::new(sql::LAST_EVENT_AT, session_columns(session)))?;
        rows.first().map(|row| column(row, 0).map(Timestamp::from_millis)).transpose()
    }

    fn turn_start(&self, turn: &TurnKey) -> Result<Option<Cursor>> {
        let rows = self.query_log(Call::new(sql::TURN_START, turn_columns(turn)))?;
        let cursor = rows.first().map(|row| column::<i64>(row, 0)).transpose()?;
        Ok(cursor.map(|cursor| Cursor(cursor.unsigned_abs())))
    }

    fn outbox(&self, workspace: Option<&WorkspaceId>, limit: usize) -> Result<Vec<Event>> {
        let call = match workspace {
            Some(workspace) => Call::new(sql::OUTBOX_OF_WORKSPACE, [workspace.as_str()]),
            None => Call::new(sql::OUTBOX, []),
        };
        self.read_events(call.and(bigint(limit)))
    }
}
