//! Rows that note what a transaction writes, and can fail in the middle of it.

use downbeat_domain::{
    Collaboration, Cursor, ErrorCode, Event, Interaction, InteractionId, Message, MessageId, Node,
    NodeId, Operation, OperationId, Page, Prompt, PromptContent, ReadRows, Result, Rows, Runtime,
    RuntimeId, ScheduleKey, ScheduleRecord, Scope, Session, SessionId, SessionKey, SessionName,
    Subject, Timestamp, Turn, TurnId, TurnKey, WorkspaceId,
};

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a list of these is short-lived")]
pub enum Change {
    Session(Session),
    Turn(Turn),
    Prompt(Prompt),
    Message(Message),
    Interaction(Interaction),
    Operation(Operation),
    Runtime(Runtime),
    Collaboration(Collaboration),
    Schedule(ScheduleRecord),
}

pub struct Journal<'a> {
    pub rows: &'a mut dyn Rows,
    pub changes: &'a mut Vec<Change>,
    /// How many more rows can be written before the store fails.
    pub row_budget: u32,
}

impl Journal<'_> {
    fn spend(&mut self) -> Result<()> {
        let full = || ErrorCode::StoreUnavailable.because("the disk is full");
        self.row_budget = self.row_budget.checked_sub(1).ok_or_else(full)?;
        Ok(())
    }
}

macro_rules! reads {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)+) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$output> {
            self.rows.$name($($argument),*)
        }
    )+};
}

macro_rules! writes {
    ($($name:ident($($argument:ident: $type:ty),*) $(=> $change:expr)?;)+) => {$(
        fn $name(&mut self, $($argument: $type),*) -> Result<()> {
            self.spend()?;
            $(self.changes.push($change);)?
            self.rows.$name($($argument),*)
        }
    )+};
}

impl ReadRows for Journal<'_> {
    fn has_trash(&self) -> bool {
        self.rows.has_trash()
    }

    reads! {
        deleted_sessions() -> Vec<Session>;
        session(key: &SessionKey) -> Option<Session>;
        session_named(workspace: &WorkspaceId, name: &SessionName) -> Option<Session>;
        session_ids(workspace: &WorkspaceId, prefix: &str, limit: usize) -> Vec<SessionId>;
        sessions(workspace: &WorkspaceId, page: &Page<SessionId>) -> Vec<Session>;
        roots_in(workspace: &WorkspaceId, folder: &str) -> Vec<Session>;
        children(key: &SessionKey) -> Vec<Session>;
        turn(key: &TurnKey) -> Option<Turn>;
        turns(key: &SessionKey, page: &Page<TurnId>) -> Vec<Turn>;
        open_children(key: &TurnKey) -> Vec<Turn>;
        open_turns() -> Vec<Turn>;
        prompt(key: &TurnKey) -> Option<Prompt>;
        prompt_content(key: &TurnKey) -> Option<PromptContent>;
        queue(key: &SessionKey) -> Vec<Prompt>;
        message(key: &SessionKey, id: &MessageId) -> Option<Message>;
        messages(key: &SessionKey, turn: Option<&TurnId>, page: &Page<MessageId>) -> Vec<Message>;
        open_messages(key: &TurnKey) -> Vec<Message>;
        message_text(key: &SessionKey, id: &MessageId, enough: usize) -> String;
        search(workspace: &WorkspaceId, query: &str, limit: usize) -> Vec<Message>;
        interaction(id: &InteractionId) -> Option<Interaction>;
        interactions(key: &TurnKey) -> Vec<Interaction>;
        pending_interactions(scope: &Scope) -> Vec<Interaction>;
        operation(workspace: &WorkspaceId, id: &OperationId) -> Option<Operation>;
        operations_on(subject: &Subject) -> Vec<Operation>;
        open_operations(scope: &Scope) -> Vec<Operation>;
        runtime(id: &RuntimeId) -> Option<Runtime>;
        runtimes() -> Vec<Runtime>;
        collaboration(target: &SessionKey) -> Option<Collaboration>;
        owed_collaborations(source: &SessionKey) -> Vec<Collaboration>;
        node(id: &NodeId) -> Option<Node>;
        nodes() -> Vec<Node>;
        schedule(key: &ScheduleKey) -> Option<ScheduleRecord>;
        head() -> Cursor;
        events(scope: &Scope, after: Cursor, limit: usize) -> Vec<Event>;
        last_event_at(key: &SessionKey) -> Option<Timestamp>;
        outbox(workspace: Option<&WorkspaceId>, limit: usize) -> Vec<Event>;
    }
}

impl Rows for Journal<'_> {
    /// A simulated session is small, so each byte counts as many, and an erasure takes steps.
    fn erase(&mut self, key: &SessionKey, budget: usize) -> Result<usize> {
        const SCALE: usize = 128;
        self.spend()?;
        Ok(self.rows.erase(key, budget.div_ceil(SCALE))? * SCALE)
    }

    writes! {
        put_session(row: &Session) => Change::Session(row.clone());
        put_turn(row: &Turn) => Change::Turn(row.clone());
        put_prompt(row: &Prompt) => Change::Prompt(row.clone());
        put_message(row: &Message) => Change::Message(row.clone());
        put_interaction(row: &Interaction) => Change::Interaction(row.clone());
        put_operation(row: &Operation) => Change::Operation(row.clone());
        put_runtime(row: &Runtime) => Change::Runtime(row.clone());
        put_collaboration(row: &Collaboration) => Change::Collaboration(row.clone());
        put_schedule(row: &ScheduleRecord) => Change::Schedule(row.clone());
        put_prompt_content(key: &TurnKey, content: &PromptContent);
        put_node(row: &Node);
        index_message(row: &Message);
        delete_session(key: &SessionKey);
        delete_runtime(id: &RuntimeId);
        append(event: Event);
        acknowledge(cursor: Cursor);
    }
}
