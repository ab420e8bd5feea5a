//! Turns the updates of one turn into messages.

use std::collections::VecDeque;

use downbeat_domain::{
    MessageId, MessageKind, MessageStatus, MessageUpdate, PlanEntry, Report, Role, ToolKind,
    TurnRef,
};

use super::outbox::Outbox;
use super::tool::Tool;
use super::wire::ToolUpdate;
use crate::process::SpawnTime;
use crate::{Profile, limits};

/// An id this long is taken to be unique. A short one may be reused in every turn.
const UNIQUE_ID_BYTES: usize = 16;

pub struct Transcript {
    pub turn: TurnRef,
    messages: u64,
    /// The text or thought that chunks are being added to.
    stream: Option<(MessageId, MessageKind)>,
    /// The agent's id for its latest text or thought.
    agent_message: Option<String>,
    plan: Option<MessageId>,
    tools: VecDeque<Tool>,
    /// The start of the latest text, which is where some agents explain a failure.
    pub last_text: String,
}

impl Transcript {
    pub fn new(turn: TurnRef) -> Self {
        Self {
            turn,
            messages: 0,
            stream: None,
            agent_message: None,
            plan: None,
            tools: VecDeque::new(),
            last_text: String::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.messages == 0
    }

    pub fn chunk(&mut self, kind: MessageKind, id: Option<&str>, text: &str, outbox: &mut Outbox) {
        if text.is_empty() {
            return;
        }
        let is_new = id.is_some() && id != self.agent_message.as_deref();
        if is_new {
            self.agent_message = id.map(str::to_owned);
        }
        let message = match &self.stream {
            Some((message, streaming)) if *streaming == kind && !is_new => message.clone(),
            _ => {
                let message = self.begin(outbox);
                self.stream = Some((message.clone(), kind));
                self.last_text.clear();
                message
            }
        };
        if kind == MessageKind::Text {
            let room = limits::DIAGNOSTIC_BYTES.saturating_sub(self.last_text.len());
            self.last_text.push_str(&text[..text.floor_char_boundary(room)]);
        }
        self.report(MessageUpdate::new(message, Role::Assistant, kind).appending(text), outbox);
    }

    pub fn plan(&mut self, entries: Vec<PlanEntry>, outbox: &mut Outbox) {
        let message = self.plan.clone().unwrap_or_else(|| self.next_id());
        self.plan = Some(message.clone());
        let update = MessageUpdate::new(message, Role::Assistant, MessageKind::Plan);
        self.report(update.with_plan(entries), outbox);
    }

    /// Reports a notice. It is not part of the answer, so the streaming message stays open.
    pub fn notice(&mut self, text: String, outbox: &mut Outbox) {
        let update = MessageUpdate::new(self.next_id(), Role::Assistant, MessageKind::Notice);
        self.report(update.appending(text).with_status(MessageStatus::Completed), outbox);
    }

    /// Starts a tool call, none of whose processes started before `since`.
    pub fn open_tool(&mut self, id: &str, since: SpawnTime, outbox: &mut Outbox) {
        if self.tools.len() >= limits::TOOL_CALLS {
            self.tools.remove(self.tools.iter().position(|tool| !tool.is_open()).unwrap_or(0));
        }
        let message = self.begin(outbox);
        self.tools.push_back(Tool::new(id.to_owned(), message, since));
    }

    pub fn update_tool(
        &mut self,
        update: ToolUpdate,
        profile: Option<Profile>,
        outbox: &mut Outbox,
    ) {
        let tool = self.tools.iter_mut().rfind(|tool| tool.id == update.id);
        if let Some(change) = tool.and_then(|tool| tool.update(update, profile)) {
            self.report(change, outbox);
        }
    }

    pub fn tool(&self, id: &str) -> Option<&Tool> {
        self.tools.iter().rfind(|tool| tool.id == id)
    }

    /// The calls that have not ended, oldest first.
    pub fn open_tools(&self) -> impl DoubleEndedIterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.is_open())
    }

    pub fn runs_a_command(&self) -> bool {
        self.open_tools().any(|tool| tool.call.kind == Some(ToolKind::Execute))
    }

    /// Whether a chunk with the agent's message id `id` certainly belongs here.
    pub fn has_message(&self, id: &str) -> bool {
        id.len() >= UNIQUE_ID_BYTES && self.agent_message.as_deref() == Some(id)
    }

    /// The turn's end closes its messages, so whatever comes later starts new ones.
    pub fn end(&mut self) {
        (self.stream, self.plan) = (None, None);
    }

    /// Frees what only late updates would need.
    pub fn forget(&mut self) {
        (self.tools, self.agent_message, self.last_text) = Default::default();
    }

    /// Closes the streaming message, and returns the id for the next one.
    fn begin(&mut self, outbox: &mut Outbox) -> MessageId {
        if let Some((message, kind)) = self.stream.take() {
            let update = MessageUpdate::new(message, Role::Assistant, kind);
            self.report(update.with_status(MessageStatus::Completed), outbox);
        }
        self.next_id()
    }

    /// A turn runs in one runtime only, so its id makes these unique in the session.
    fn next_id(&mut self) -> MessageId {
        self.messages += 1;
        MessageId::labeled(self.turn.turn.as_str(), self.messages)
    }

    fn report(&self, update: MessageUpdate, outbox: &mut Outbox) {
        outbox.push(Report::Message { turn: self.turn.clone(), update });
    }
}
