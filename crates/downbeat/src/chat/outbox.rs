//! What is on its way to the daemon: one message at a time, in the order of writing.
//!
//! # Invariant: a message is never lost, and never takes effect twice
//!
//! It stays here until the daemon has it. If it fails, its text goes back to the editor. If it may
//! have arrived all the same, its request id is kept, and the same text is sent under that again.

use std::collections::{HashMap, VecDeque};

use downbeat_api::{CollaborateRequest, Error, TurnRequest, new_request_id};
use downbeat_domain::{ClientRequestId, ErrorCode, TurnId};

use super::drafts::Draft;
use super::files;

#[derive(Clone)]
pub enum Message {
    Prompt {
        text: String,
        mentions: Vec<String>,
    },
    Steer(String),
    Edit(TurnId, String),
    Collaborate(Box<CollaborateRequest>),
    Implement(Option<TurnId>),
    /// Send the prompt of that turn again.
    Retry {
        turn: TurnId,
        allow_restart: bool,
    },
}

impl Message {
    /// The prompt `text`, with the files that are mentioned in what was `shown` of it.
    pub fn prompt(text: String, shown: &str) -> Self {
        Self::Prompt { text, mentions: files::mentions(shown) }
    }
}

#[derive(Clone)]
pub struct Outgoing {
    /// What sends it when it is typed.
    pub typed: String,
    pub message: Message,
    pub key: ClientRequestId,
    /// The settings that go with it.
    pub request: TurnRequest,
}

#[derive(Default)]
pub struct Outbox {
    /// The settings of the next prompt.
    pub next: TurnRequest,
    /// What has failed, and waits for the editor to be free.
    pub returned: VecDeque<String>,
    waiting: VecDeque<Outgoing>,
    /// Whether the first of those is on its way.
    is_sending: bool,
    /// The request id of each text that may have arrived.
    in_doubt: HashMap<String, ClientRequestId>,
}

impl Outbox {
    pub fn new(next: TurnRequest) -> Self {
        Self { next, ..Self::default() }
    }

    pub fn restore(&mut self, drafts: Vec<Draft>) {
        for Draft { text, key } in drafts {
            self.in_doubt.extend(key.map(|key| (text.clone(), key)));
            self.returned.push_back(text);
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &str> {
        self.waiting.iter().map(|outgoing| outgoing.typed.as_str())
    }

    pub fn is_in_doubt(&self, typed: &str) -> bool {
        self.in_doubt.contains_key(typed)
    }

    pub fn push(&mut self, typed: String, message: Message) {
        let key = self.in_doubt.get(&typed).cloned().unwrap_or_else(new_request_id);
        self.push_with_key(typed, message, key);
    }

    pub fn push_with_key(&mut self, typed: String, message: Message, key: ClientRequestId) {
        let mut request = TurnRequest::default();
        request.caller = self.next.caller.clone();
        request.questions = self.next.questions;
        request.allow_restart = self.next.allow_restart;
        if let Message::Prompt { .. } = message {
            std::mem::swap(&mut request, &mut self.next);
        }
        self.waiting.push_back(Outgoing { typed, message, key, request });
    }

    /// The message to send now, if any.
    pub fn dispatch(&mut self) -> Option<Outgoing> {
        let first = self.waiting.front().filter(|_| !self.is_sending)?;
        self.is_sending = true;
        Some(first.clone())
    }

    /// The daemon has it. Returns whether it had been in doubt.
    pub fn arrived(&mut self) -> bool {
        self.is_sending = false;
        self.waiting.pop_front().is_some_and(|sent| self.in_doubt.remove(&sent.typed).is_some())
    }

    /// Returns it to the editor, with those that were to follow it. Says whether it may have arrived.
    pub fn failed(&mut self, error: &anyhow::Error, has_session: bool) -> bool {
        self.is_sending = false;
        let may_have_arrived = error.downcast_ref().is_some_and(|error: &Error| match error {
            Error::Refused { .. } => error.code().parse().ok().is_none_or(is_undecided),
            _ => true,
        });
        match self.waiting.front() {
            Some(it) if may_have_arrived => {
                drop(self.in_doubt.insert(it.typed.clone(), it.key.clone()))
            }
            Some(refused) if error.is::<Error>() => drop(self.in_doubt.remove(&refused.typed)),
            _ => {}
        }
        self.returned.extend(self.waiting.iter().map(|outgoing| outgoing.typed.clone()));
        while let Some(Outgoing { message, request, .. }) = self.waiting.pop_back() {
            if let Message::Prompt { .. } = message {
                self.take_back_settings(request);
            }
        }
        // These cannot change in a session, so they would be refused again and again.
        if has_session {
            let next = &mut self.next;
            (next.agent, next.agent_command, next.cwd, next.node) = (None, None, None, None);
            (next.worktree, next.from) = (false, None);
        }
        may_have_arrived
    }

    /// Makes `older` the next settings again, under any that were chosen since.
    fn take_back_settings(&mut self, older: TurnRequest) {
        let newer = std::mem::replace(&mut self.next, older);
        let next = &mut self.next;
        next.model = newer.model.or(next.model.take());
        next.mode = newer.mode.or(next.mode.take());
        next.approve = newer.approve.or(next.approve);
        next.goal = newer.goal.or(next.goal.take());
        next.options.extend(newer.options);
    }

    /// All that it holds, and what is being `written`.
    pub fn unsent(&self, written: impl IntoIterator<Item = Option<String>>) -> Vec<Draft> {
        let waiting = self.waiting.iter();
        let waiting = waiting.map(|it| Draft { text: it.typed.clone(), key: Some(it.key.clone()) });
        let texts = written.into_iter().flatten().chain(self.returned.iter().cloned());
        let rest = texts.map(|text| Draft { key: self.in_doubt.get(&text).cloned(), text });
        waiting.chain(rest).filter(|draft| !draft.text.trim().is_empty()).collect()
    }
}

/// Whether a request that got `code` may have been stored.
fn is_undecided(code: ErrorCode) -> bool {
    use ErrorCode::{Internal, Io, ShuttingDown, StoreUnavailable};
    matches!(code, Internal | Io | ShuttingDown | StoreUnavailable)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(outbox: &mut Outbox, text: &str) -> Option<Outgoing> {
        outbox.push(text.into(), Message::prompt(text.into(), text));
        outbox.dispatch()
    }

    #[test]
    fn a_prompt_that_may_have_arrived_keeps_its_request_id_even_across_chats() {
        let mut outbox = Outbox::default();
        outbox.next.model = Some("large".into());
        let first = send(&mut outbox, "one").unwrap();
        assert!(send(&mut outbox, "two").is_none(), "one at a time");
        assert!(outbox.failed(&Error::not_started("error", "no daemon").into(), true));
        assert_eq!(outbox.returned, ["one", "two"]);
        assert_eq!(outbox.next.model.as_deref(), Some("large"));

        let mut later = Outbox::default();
        later.restore(outbox.unsent([]));
        assert_eq!(send(&mut later, "one").unwrap().key, first.key);
        assert!(later.arrived());
        assert_ne!(send(&mut later, "one").unwrap().key, first.key, "now it is meant again");
    }
}
