//! Everything that a store holds, as its adapter reads it.

use downbeat_conformance::TestStore;
use downbeat_conformance::terms::id;
use downbeat_domain::{
    Collaboration, Cursor, Event, EventBody, Interaction, Message, MessageView, Node, Operation,
    Page, Prompt, PromptContent, Reader, Result, Runtime, ScheduleRecord, Scope, SearchHit,
    Session, SessionView, Turn,
};

/// The workspaces that [`Contents`] looks in.
pub const WORKSPACES: [&str; 2] = ["ws-1", "ws-2"];

/// The rows of each kind, and some of what is worked out from them.
#[derive(Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "each is the list of that name")]
pub struct Contents {
    pub sessions: Vec<Session>,
    pub views: Vec<SessionView>,
    pub turns: Vec<Turn>,
    pub prompts: Vec<Prompt>,
    pub prompt_contents: Vec<PromptContent>,
    pub messages: Vec<MessageView>,
    /// Messages as they are stored, with the fields that a view leaves out.
    pub message_rows: Vec<Message>,
    pub interactions: Vec<Interaction>,
    pub operations: Vec<Operation>,
    pub runtimes: Vec<Runtime>,
    pub collaborations: Vec<Collaboration>,
    pub nodes: Vec<Node>,
    pub schedules: Vec<ScheduleRecord>,
    pub events: Vec<Event>,
    /// The log as it is stored, with the events of the trash.
    pub event_rows: Vec<Event>,
    pub outbox: Vec<Event>,
    /// What a search for `words` finds.
    pub found: Vec<SearchHit>,
}

impl Contents {
    /// Reads all of `store`.
    pub fn of(store: &TestStore) -> Self {
        store.read(&store.events_after(Cursor(0)), |read, events| {
            let rows = read.rows();
            let mut all = Self {
                runtimes: rows.runtimes()?,
                nodes: rows.nodes()?,
                outbox: rows.outbox(None, usize::MAX)?,
                events: events.clone(),
                ..Self::default()
            };
            loop {
                let after = all.event_rows.last().map_or(Cursor(0), |event| event.cursor);
                match rows.events(&Scope::Store, after, 1000)? {
                    page if page.is_empty() => break,
                    page => all.event_rows.extend(page),
                }
            }
            for workspace in WORKSPACES.map(id) {
                all.schedules.extend(rows.schedules(&workspace)?);
                all.found.extend(read.search(&workspace, "words", 1000)?);
                for session in rows.sessions(&workspace, &Page::oldest(usize::MAX))? {
                    all.add_session(read, session)?;
                }
            }
            events.iter().try_for_each(|event| all.add_subject_of(read, event))?;
            Ok(all)
        })
    }

    fn add_session(&mut self, read: Reader<'_>, session: Session) -> Result<()> {
        let (rows, key) = (read.rows(), session.key());
        for turn in rows.turns(&key, &Page::oldest(usize::MAX))? {
            self.interactions.extend(rows.interactions(&turn.key())?);
            self.turns.push(turn);
        }
        self.message_rows.extend(rows.messages(&key, None, &Page::oldest(usize::MAX))?);
        if !session.is_live() {
            self.sessions.push(session);
            return Ok(());
        }
        self.messages.extend(read.transcript(&key, None, &Page::oldest(usize::MAX))?.messages);
        self.collaborations.extend(rows.collaboration(&key)?);
        self.views.push(read.session_view(&key)?);
        self.sessions.push(session);
        Ok(())
    }

    /// No list holds every prompt or every operation, but the log names them all.
    fn add_subject_of(&mut self, read: Reader<'_>, event: &Event) -> Result<()> {
        let turn = event.turn.as_ref().map(|turn| event.session_key().turn(turn));
        if let Some(turn) = turn
            && let Some(prompt) = read.rows().prompt(&turn)?.filter(|it| !self.prompts.contains(it))
        {
            self.prompt_contents.push(read.prompt_content(&turn)?);
            self.prompts.push(prompt);
        }
        if let EventBody::OperationChanged { operation, attempt: 0, .. } = &event.body {
            let operation = read.operation(&event.workspace, operation)?;
            if !self.operations.contains(&operation) {
                self.operations.push(operation);
            }
        }
        Ok(())
    }
}
