//! What the rules need from a database: plain reads and writes of rows, with no rule in them.

use crate::{
    Collaboration, Cursor, ErrorCode, Event, Interaction, InteractionId, Message, MessageId, Node,
    NodeId, Operation, OperationId, Prompt, PromptContent, Result, Runtime, RuntimeId, ScheduleKey,
    ScheduleRecord, Scope, Session, SessionId, SessionKey, SessionName, Subject, Timestamp, Turn,
    TurnId, TurnKey, WorkspaceId,
};

/// A stretch of a list that is kept in the order in which its rows were first written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<Id> {
    /// The row to go on from, which is left out. If there is no such row, the page is empty.
    pub beyond: Option<Id>,
    /// Whether to walk from the newest to the oldest.
    pub newest_first: bool,
    /// The most rows to return.
    pub limit: usize,
}

impl<Id> Page<Id> {
    /// The first `limit` rows.
    pub fn oldest(limit: usize) -> Self {
        Self { beyond: None, newest_first: false, limit }
    }

    /// The last `limit` rows, newest first.
    pub fn newest(limit: usize) -> Self {
        Self { beyond: None, newest_first: true, limit }
    }

    /// The page that goes on from the row `id`.
    #[must_use]
    pub fn beyond(self, id: Option<Id>) -> Self {
        Self { beyond: id, ..self }
    }
}

/// Reads from one consistent state of the store.
///
/// Lists are in the order in which their rows were first written, unless they say otherwise. A
/// list leaves out a row that cannot be decoded; asking for that row itself is `store_damaged`.
///
/// # How this trait and [`Rows`] may grow
///
/// A new method comes with a default, so an adapter keeps compiling and keeps all that it could
/// do. Records gain fields, so store each one whole, in its `serde` form or as a clone, and copy
/// into columns only what you look it up by. An operation is stored as a [`crate::OperationRow`].
pub trait ReadRows {
    /// One session.
    fn session(&self, key: &SessionKey) -> Result<Option<Session>>;
    /// The session with this name.
    fn session_named(&self, workspace: &WorkspaceId, name: &SessionName)
    -> Result<Option<Session>>;
    /// Up to `limit` ids that start with `prefix`, in their own order.
    fn session_ids(
        &self,
        workspace: &WorkspaceId,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<SessionId>>;
    /// The sessions of a workspace.
    fn sessions(&self, workspace: &WorkspaceId, page: &Page<SessionId>) -> Result<Vec<Session>>;
    /// The roots that were [started in](Session::started_in) `folder`.
    fn roots_in(&self, workspace: &WorkspaceId, folder: &str) -> Result<Vec<Session>>;
    /// The sessions whose parent is a turn of this one.
    fn children(&self, key: &SessionKey) -> Result<Vec<Session>>;
    /// Whether this store keeps a [trash](crate::trash). One that does lets a
    /// [deleted](Session::deleted) session give up its name, and implements
    /// [`ReadRows::deleted_sessions`] and [`Rows::erase`]. Its other reads still find such a session.
    fn has_trash(&self) -> bool {
        false
    }
    /// Every session in the store that is [deleted](Session::deleted), in any order.
    fn deleted_sessions(&self) -> Result<Vec<Session>> {
        Ok(Vec::new())
    }

    /// One turn.
    fn turn(&self, key: &TurnKey) -> Result<Option<Turn>>;
    /// The turns of a session.
    fn turns(&self, session: &SessionKey, page: &Page<TurnId>) -> Result<Vec<Turn>>;
    /// The open turns whose parent is this one.
    fn open_children(&self, key: &TurnKey) -> Result<Vec<Turn>>;
    /// Every open turn in the store.
    fn open_turns(&self) -> Result<Vec<Turn>>;

    /// The prompt that has, or will have, this turn.
    fn prompt(&self, key: &TurnKey) -> Result<Option<Prompt>>;
    /// What that prompt says.
    fn prompt_content(&self, key: &TurnKey) -> Result<Option<PromptContent>>;
    /// A session's prompts that [are waiting](Prompt::is_waiting), by position.
    fn queue(&self, session: &SessionKey) -> Result<Vec<Prompt>>;

    /// One message.
    fn message(&self, session: &SessionKey, id: &MessageId) -> Result<Option<Message>>;
    /// The messages of a session, or of one of its turns.
    fn messages(
        &self,
        session: &SessionKey,
        turn: Option<&TurnId>,
        page: &Page<MessageId>,
    ) -> Result<Vec<Message>>;
    /// A turn's messages with the status `open`.
    fn open_messages(&self, turn: &TurnKey) -> Result<Vec<Message>>;
    /// A message's chunks, joined. It may stop at any point after more than `enough` bytes.
    fn message_text(&self, session: &SessionKey, id: &MessageId, enough: usize) -> Result<String>;
    /// The indexed messages that hold every [word](crate::search_words) of `query`, newest first.
    /// Any text is valid, and one with no word finds nothing.
    ///
    /// A store that matches [`crate::query_terms`] against [`crate::index_terms`] instead also finds
    /// the start of a word and the parts of an identifier.
    fn search(&self, workspace: &WorkspaceId, query: &str, limit: usize) -> Result<Vec<Message>>;

    /// One interaction.
    fn interaction(&self, id: &InteractionId) -> Result<Option<Interaction>>;
    /// Every interaction of a turn.
    fn interactions(&self, turn: &TurnKey) -> Result<Vec<Interaction>>;
    /// The interactions with the status `pending`.
    fn pending_interactions(&self, scope: &Scope) -> Result<Vec<Interaction>>;

    /// One operation. See [`crate::OperationRow`] for how a damaged one is read.
    fn operation(&self, workspace: &WorkspaceId, id: &OperationId) -> Result<Option<Operation>>;
    /// Every operation on a subject.
    fn operations_on(&self, subject: &Subject) -> Result<Vec<Operation>>;
    /// The open operations, by creation time and then in the order first written.
    fn open_operations(&self, scope: &Scope) -> Result<Vec<Operation>>;
    /// The open operations of the sessions of one node, in that same order.
    fn open_operations_on_node(&self, node: &NodeId) -> Result<Vec<Operation>> {
        let mut own = Vec::new();
        for operation in self.open_operations(&Scope::Store)? {
            let owner = crate::read::nodes::owner(self.session(operation.session()))?;
            own.extend((owner.as_ref() == Some(node)).then_some(operation));
        }
        Ok(own)
    }

    /// One runtime.
    fn runtime(&self, id: &RuntimeId) -> Result<Option<Runtime>>;
    /// Every runtime in the store.
    fn runtimes(&self) -> Result<Vec<Runtime>>;

    /// The collaboration that made this session.
    fn collaboration(&self, target: &SessionKey) -> Result<Option<Collaboration>>;
    /// The collaborations from this session that are [owed](Collaboration::owed).
    fn owed_collaborations(&self, source: &SessionKey) -> Result<Vec<Collaboration>>;

    /// One node.
    fn node(&self, id: &NodeId) -> Result<Option<Node>>;
    /// Every node.
    fn nodes(&self) -> Result<Vec<Node>>;

    /// One schedule.
    fn schedule(&self, _key: &ScheduleKey) -> Result<Option<ScheduleRecord>> {
        Ok(None)
    }
    /// The schedules of a workspace, by the bytes of their names.
    fn schedules(&self, _workspace: &WorkspaceId) -> Result<Vec<ScheduleRecord>> {
        Ok(Vec::new())
    }
    /// The `limit` schedules with exactly this node that are [due](ScheduleRecord::due) soonest, in
    /// that order. Those that are never due are left out.
    fn next_schedules(&self, _node: Option<&NodeId>, _limit: usize) -> Result<Vec<ScheduleRecord>> {
        Ok(Vec::new())
    }

    /// The highest cursor ever committed, even if its event has been deleted.
    fn head(&self) -> Result<Cursor>;
    /// The next events after a cursor: up to `limit`, and ending with the one that takes them past
    /// [`crate::limits::EVENT_PAGE_BYTES`]. One that cannot be decoded has the body `Unreadable`.
    fn events(&self, scope: &Scope, after: Cursor, limit: usize) -> Result<Vec<Event>>;
    /// The time of a session's last event.
    fn last_event_at(&self, session: &SessionKey) -> Result<Option<Timestamp>>;
    /// The cursor of a turn's `turn_started`. A store may leave this out, and its readers then
    /// start from the beginning of the log.
    fn turn_start(&self, _turn: &TurnKey) -> Result<Option<Cursor>> {
        Ok(None)
    }
    /// The first events of the outbox, of one workspace or of all, in cursor order.
    fn outbox(&self, workspace: Option<&WorkspaceId>, limit: usize) -> Result<Vec<Event>>;
}

/// Reads and writes inside one transaction. Reads see the writes before them.
///
/// A `put` inserts the row, or replaces the one with its key and keeps that one's place in lists.
pub trait Rows: ReadRows {
    /// Writes a session.
    fn put_session(&mut self, session: &Session) -> Result<()>;
    /// Deletes a session that has no children, with its turns, prompts, messages, interactions,
    /// operations, runtimes and events, and the collaboration that made it.
    fn delete_session(&mut self, key: &SessionKey) -> Result<()>;
    /// Deletes some of what [`Rows::delete_session`] would, but not the session's own row. It stops
    /// when that has cost about `budget` bytes of writing, and always gets further.
    ///
    /// Returns what is left of the budget. That is above zero only if little enough is left of the
    /// session to delete it at once.
    fn erase(&mut self, _key: &SessionKey, budget: usize) -> Result<usize> {
        Ok(budget)
    }
    /// Writes a turn.
    fn put_turn(&mut self, turn: &Turn) -> Result<()>;
    /// Writes a prompt. Its turn need not exist.
    fn put_prompt(&mut self, prompt: &Prompt) -> Result<()>;
    /// Writes what a prompt says, after the prompt itself. An edit writes it again.
    fn put_prompt_content(&mut self, key: &TurnKey, content: &PromptContent) -> Result<()>;
    /// Writes a message.
    fn put_message(&mut self, message: &Message) -> Result<()>;
    /// Makes [`Message::search_text`] what a search finds this message by.
    fn index_message(&mut self, message: &Message) -> Result<()>;
    /// Like [`Rows::index_message`], for a message that was indexed by the text `before`.
    fn reindex_message(&mut self, message: &Message, _before: &str) -> Result<()> {
        self.index_message(message)
    }
    /// Writes an interaction.
    fn put_interaction(&mut self, interaction: &Interaction) -> Result<()>;
    /// Writes an operation.
    fn put_operation(&mut self, operation: &Operation) -> Result<()>;
    /// Writes a runtime.
    fn put_runtime(&mut self, runtime: &Runtime) -> Result<()>;
    /// Deletes a runtime, if it is there.
    fn delete_runtime(&mut self, id: &RuntimeId) -> Result<()>;
    /// Writes a collaboration. Its source may have been deleted.
    fn put_collaboration(&mut self, collaboration: &Collaboration) -> Result<()>;
    /// Writes a node.
    fn put_node(&mut self, node: &Node) -> Result<()>;
    /// Writes a schedule. A store that leaves this out keeps none, and can do all else.
    fn put_schedule(&mut self, _schedule: &ScheduleRecord) -> Result<()> {
        Err(ErrorCode::InvalidArgument.because("this store cannot keep schedules"))
    }

    /// Appends an event, which gets its cursor from the store.
    ///
    /// One with a [chunk](crate::EventBody::chunk) thereby adds to that message's text. One that
    /// [ends an operation](crate::EventBody::ended_operation) also enters the outbox. The session
    /// of a `session_removed` may just have been deleted, and that of a `schedule_changed` never exists.
    fn append(&mut self, event: Event) -> Result<()>;
    /// Takes an event out of the outbox, if it is there. It stays in the log.
    fn acknowledge(&mut self, cursor: Cursor) -> Result<()>;
}
