//! The queries that many scenarios need.

use downbeat_domain::{
    Collaboration, Cursor, Event, FailureCode, Interaction, MessageKind, MessageView, Operation,
    OperationKind, Outcome, Page, Scope, Session, SessionKey, Subject, Turn, TurnKey, WorkspaceId,
};

use super::TestStore;
use crate::terms::id;

impl TestStore {
    /// One session.
    #[track_caller]
    pub fn session(&self, key: &SessionKey) -> Session {
        self.read(key, |read, key| read.session(key))
    }

    /// One turn.
    #[track_caller]
    pub fn turn(&self, key: &TurnKey) -> Turn {
        self.read(key, |read, key| read.turn(key))
    }

    /// A turn's outcome and the code of its error, once it has settled.
    #[track_caller]
    pub fn ending(&self, key: &TurnKey) -> Option<(Outcome, Option<FailureCode>)> {
        let result = self.turn(key).result()?.clone();
        Some((result.outcome, result.error.map(|error| error.code)))
    }

    /// The interaction `request` of a turn.
    #[track_caller]
    pub fn interaction(&self, turn: &TurnKey, request: &str) -> Interaction {
        self.read(&Interaction::id_for(turn, &id(request)), |read, id| read.interaction(id))
    }

    /// Every interaction of a turn.
    #[track_caller]
    pub fn interactions(&self, turn: &TurnKey) -> Vec<Interaction> {
        self.read(turn, |read, turn| read.rows().interactions(turn))
    }

    /// Every message of a session, with its text.
    #[track_caller]
    pub fn messages(&self, key: &SessionKey) -> Vec<MessageView> {
        self.read(key, |read, key| read.transcript(key, None, &Page::oldest(100_000))).messages
    }

    /// One message, with its text.
    #[track_caller]
    pub fn message(&self, key: &SessionKey, name: &str) -> MessageView {
        let found = self.messages(key).into_iter().find(|view| view.message.id.as_str() == name);
        found.expect("the message exists")
    }

    /// The texts of a turn's messages of one kind.
    #[track_caller]
    pub fn texts(&self, turn: &TurnKey, kind: MessageKind) -> Vec<String> {
        let mut messages = self.messages(&turn.session);
        messages.retain(|view| view.message.turn == turn.id && view.message.kind == kind);
        messages.into_iter().map(|view| view.text).collect()
    }

    /// An operation as it is now.
    #[track_caller]
    pub fn reread(&self, operation: &Operation) -> Operation {
        self.read(operation, |read, was| read.operation(&was.session().workspace, &was.id))
    }

    /// The latest operation of this `kind` on a turn, or on its interaction `request`.
    #[track_caller]
    pub fn operation_on(
        &self,
        turn: &TurnKey,
        kind: OperationKind,
        request: Option<&str>,
    ) -> Operation {
        let subject = Subject { turn: turn.clone(), kind, request: request.map(id) };
        let mut found = self.read(&subject, |read, subject| read.rows().operations_on(subject));
        found.pop().expect("the operation exists")
    }

    /// The first `limit` operations that could be claimed now.
    #[track_caller]
    pub fn claimable(&self, scope: &Scope, limit: usize) -> Vec<Operation> {
        let now = self.now;
        self.read(scope, move |read, scope| read.claimable(scope, now, limit))
    }

    /// The collaboration that made a session.
    #[track_caller]
    pub fn collaboration(&self, target: &SessionKey) -> Collaboration {
        self.read(target, |read, target| read.rows().collaboration(target)).expect("it exists")
    }

    /// The first `limit` events of the outbox, of one workspace or of all.
    #[track_caller]
    pub fn pending(&self, workspace: Option<WorkspaceId>, limit: usize) -> Vec<Event> {
        self.read(&workspace, move |read, workspace| read.rows().outbox(workspace.as_ref(), limit))
    }

    /// The end of the log.
    #[track_caller]
    pub fn head(&self) -> Cursor {
        self.read(&(), |read, ()| read.rows().head())
    }

    /// Every event after a cursor.
    #[track_caller]
    pub fn events_after(&self, mut after: Cursor) -> Vec<Event> {
        let mut events = Vec::new();
        loop {
            let page = self.read(&after, |read, after| read.events(&Scope::Store, *after, 1000));
            if page.events.is_empty() {
                return events;
            }
            events.extend(page.events);
            after = page.cursor;
        }
    }

    /// The type of every event after a cursor.
    #[track_caller]
    pub fn event_names_after(&self, after: Cursor) -> Vec<&'static str> {
        self.events_after(after).iter().map(|event| event.body.name()).collect()
    }
}
