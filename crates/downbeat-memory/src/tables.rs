//! The schema, and how a transaction over it ends.

use std::collections::BTreeSet;

use downbeat_domain::{
    Collaboration, Cursor, Event, Interaction, InteractionId, Message, MessageId, Node, NodeId,
    Operation, OperationId, Prompt, PromptContent, Runtime, RuntimeId, ScheduleKey, ScheduleRecord,
    Session, SessionKey, Turn, TurnKey, WorkspaceId,
};

use crate::table::{Journal, Table};

pub(crate) type MessageKey = (SessionKey, MessageId);

#[derive(Debug, Clone, Default)]
pub(crate) struct Tables {
    pub(crate) sessions: Table<SessionKey, Session>,
    pub(crate) turns: Table<TurnKey, Turn>,
    pub(crate) prompts: Table<TurnKey, Prompt>,
    pub(crate) contents: Table<TurnKey, PromptContent>,
    pub(crate) messages: Table<MessageKey, Message>,
    /// The words that a search finds each message by.
    pub(crate) index: Table<MessageKey, BTreeSet<String>>,
    pub(crate) interactions: Table<InteractionId, Interaction>,
    pub(crate) operations: Table<(WorkspaceId, OperationId), Operation>,
    pub(crate) runtimes: Table<RuntimeId, Runtime>,
    /// By target.
    pub(crate) collaborations: Table<SessionKey, Collaboration>,
    pub(crate) nodes: Table<NodeId, Node>,
    pub(crate) schedules: Table<ScheduleKey, ScheduleRecord>,
    pub(crate) events: Table<Cursor, Event>,
    /// The events that hold each message's text.
    pub(crate) chunks: Table<(MessageKey, Cursor), ()>,
    pub(crate) outbox: Table<Cursor, ()>,
    /// The last cursor committed.
    pub(crate) head: Cursor,
    /// How many events the open transaction has appended.
    pub(crate) appended: u64,
    /// Picks the events whose append fails.
    pub(crate) fail_append: Option<fn(&Event) -> bool>,
}

impl Tables {
    /// Keeps what the open transaction wrote, and returns its events.
    pub(crate) fn commit(&mut self) -> Vec<Event> {
        let events = self.events_after(self.head).cloned().collect();
        self.head.0 += std::mem::take(&mut self.appended);
        self.journals().into_iter().for_each(Journal::commit);
        events
    }

    pub(crate) fn roll_back(&mut self) {
        self.appended = 0;
        self.journals().into_iter().for_each(Journal::roll_back);
    }

    pub(crate) fn events_after(&self, after: Cursor) -> impl Iterator<Item = &Event> {
        self.events.range(after..).map(|(_, event)| event).filter(move |e| e.cursor > after)
    }

    fn journals(&mut self) -> [&mut dyn Journal; 15] {
        [
            &mut self.sessions,
            &mut self.turns,
            &mut self.prompts,
            &mut self.contents,
            &mut self.messages,
            &mut self.index,
            &mut self.interactions,
            &mut self.operations,
            &mut self.runtimes,
            &mut self.collaborations,
            &mut self.nodes,
            &mut self.schedules,
            &mut self.events,
            &mut self.chunks,
            &mut self.outbox,
        ]
    }
}
