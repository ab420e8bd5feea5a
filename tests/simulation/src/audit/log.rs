//! The log records every change, and its readers and its publisher miss none of it.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_domain::{
    Cursor, Event, EventBody, InteractionId, MessageId, MessageStatus, Operation, OperationId,
    OperationStatus, Phase, Policy, PromptState, RuntimeId, Scope, SessionKey, TurnKey, TurnState,
    WorkspaceId,
};

use super::{Change, Checked, require};
use crate::clients::root;

/// A row whose state a reader of the log can know.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Session(SessionKey),
    Turn(TurnKey),
    Prompt(TurnKey),
    Message(SessionKey, MessageId),
    Interaction(InteractionId),
    Operation(WorkspaceId, OperationId),
    Runtime(RuntimeId),
    Collaboration(SessionKey),
}

pub struct Log {
    pub events: Vec<Event>,
    /// What each reader follows, and the last event that it got.
    pub readers: [(Scope, Cursor); 2],
    /// The state of each row, as its writes give it and as the events alone do.
    stored: BTreeMap<Row, String>,
    logged: BTreeMap<Row, String>,
    unpublished: BTreeSet<Cursor>,
}

impl Default for Log {
    fn default() -> Self {
        let (events, stored, logged, unpublished) = Default::default();
        let readers = [(Scope::Store, Cursor(0)), (Scope::Tree(root(0)), Cursor(0))];
        Self { events, readers, stored, logged, unpublished }
    }
}

impl Log {
    pub fn head(&self) -> Cursor {
        self.events.last().map_or(Cursor(0), |event| event.cursor)
    }

    pub(super) fn committed(&mut self, changes: &[Change], events: &[Event]) -> Checked {
        let mut touched = Vec::new();
        for (row, state) in changes.iter().filter_map(state_written) {
            touched.push(row.clone());
            self.stored.insert(row, state);
        }
        for event in events {
            require!(LogIsWhole, event.cursor > self.head(), "{event:?} is out of order");
            if let Some((row, state)) = state_logged(event) {
                touched.push(row.clone());
                self.logged.insert(row, state);
            }
            if let (EventBody::TurnStarted, Some(turn)) = (&event.body, &event.turn) {
                let prompt = Row::Prompt(event.session_key().turn(turn));
                self.logged.insert(prompt, PromptState::Started.to_string());
            }
            self.unpublished.extend(event.body.ended_operation().map(|_| event.cursor));
            self.events.push(event.clone());
        }
        for row in touched {
            let (stored, logged) = (self.stored.get(&row), self.logged.get(&row));
            require!(EventsWithState, stored == logged, "{row:?} is {stored:?}, logged {logged:?}");
        }
        Ok(())
    }

    pub fn read(&mut self, reader: usize, got: &[Event]) -> Checked {
        let is_next = self.unread(reader).take(got.len()).eq(got);
        require!(LogIsWhole, is_next, "the reader {:?} got {got:?}", self.readers[reader]);
        self.readers[reader].1 = got.last().expect("a batch is never empty").cursor;
        Ok(())
    }

    pub fn published(&mut self, event: &Event) -> Checked {
        let skipped = self.unpublished.first().filter(|&&first| first < event.cursor);
        require!(LogIsWhole, skipped.is_none(), "{event:?} is published before {skipped:?}");
        self.unpublished.remove(&event.cursor);
        Ok(())
    }

    /// An event that a reader or the publisher's receiver still lacks.
    pub fn undelivered(&self) -> Option<Cursor> {
        let unread = (0..self.readers.len()).find_map(|reader| self.unread(reader).next());
        unread.map(|event| event.cursor).or(self.unpublished.first().copied())
    }

    fn unread(&self, reader: usize) -> impl Iterator<Item = &Event> {
        let (scope, after) = &self.readers[reader];
        let start = self.events.partition_point(|event| event.cursor <= *after);
        self.events[start..].iter().filter(|event| scope.covers(event))
    }
}

fn state_written(change: &Change) -> Option<(Row, String)> {
    Some(match change {
        // Its event has only its name.
        Change::Schedule(_) => return None,
        Change::Session(row) => {
            (Row::Session(row.key()), settings(row.policy, &row.mode, row.closed))
        }
        Change::Turn(row) => {
            let open = || phase(row.phase(), matches!(row.state, TurnState::Held(_)));
            (Row::Turn(row.key()), row.outcome().map_or_else(open, |outcome| outcome.to_string()))
        }
        Change::Prompt(row) => (Row::Prompt(row.key()), row.state.to_string()),
        Change::Message(row) => {
            (Row::Message(row.session_key(), row.id.clone()), row.status.to_string())
        }
        Change::Interaction(row) => (Row::Interaction(row.id.clone()), row.status.to_string()),
        Change::Operation(row @ Operation { id, attempt, .. }) => (
            Row::Operation(row.session().workspace.clone(), id.clone()),
            progress(row.status(), row.is_open().then_some(*attempt)),
        ),
        Change::Runtime(row) => (Row::Runtime(row.id.clone()), row.state.to_string()),
        Change::Collaboration(row) => {
            (Row::Collaboration(row.target_key()), row.status.to_string())
        }
    })
}

fn state_logged(event: &Event) -> Option<(Row, String)> {
    let session = event.session_key();
    let turn = event.turn.as_ref().map(|turn| session.turn(turn));
    let operation = |id: &OperationId| Row::Operation(event.workspace.clone(), id.clone());
    Some(match &event.body {
        EventBody::SessionCreated { .. } => {
            (Row::Session(session), settings(Policy::Ask, &None, false))
        }
        EventBody::SessionChanged { approve, mode, closed, .. } => {
            (Row::Session(session), settings(*approve, mode, *closed))
        }
        EventBody::TurnStarted => (Row::Turn(turn?), phase(Phase::Submitted, false)),
        EventBody::TurnPhase { phase: to, held, .. } => (Row::Turn(turn?), phase(*to, *held)),
        EventBody::TurnSettled(result) => (Row::Turn(turn?), result.outcome.to_string()),
        EventBody::QueueChanged { state, .. } => (Row::Prompt(turn?), state.to_string()),
        EventBody::MessageOpened { message, .. } => {
            (Row::Message(session, message.clone()), MessageStatus::Open.to_string())
        }
        EventBody::MessageClosed { message, status, .. } => {
            (Row::Message(session, message.clone()), status.to_string())
        }
        EventBody::InteractionOpened { interaction, .. }
        | EventBody::InteractionClosed { interaction, .. } => {
            (Row::Interaction(interaction.id.clone()), interaction.status.to_string())
        }
        EventBody::AgentChanged { runtime, state, .. } => {
            (Row::Runtime(runtime.clone()), state.to_string())
        }
        EventBody::CollaborationChanged { target, status, .. } => {
            (Row::Collaboration(SessionKey::new(&event.workspace, target)), status.to_string())
        }
        EventBody::OperationChanged { operation: id, status, attempt, .. } => {
            (operation(id), progress(*status, Some(*attempt)))
        }
        EventBody::OperationFailed { operation: id, .. } => {
            (operation(id), progress(OperationStatus::Failed, None))
        }
        other => (operation(other.ended_operation()?), progress(OperationStatus::Completed, None)),
    })
}

fn settings(policy: Policy, mode: &Option<String>, closed: bool) -> String {
    format!("{policy}, mode {mode:?}, closed: {closed}")
}

fn phase(phase: Phase, held: bool) -> String {
    format!("{phase}, held: {held}")
}

fn progress(status: OperationStatus, attempt: Option<u32>) -> String {
    format!("{status}, attempt {attempt:?}")
}
