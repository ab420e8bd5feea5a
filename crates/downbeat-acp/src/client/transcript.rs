//! Turns the updates of one turn into messages.

use std::collections::VecDeque;

use downbeat_domain::{
    MessageId, MessageKind, MessageStatus, MessageUpdate, PlanEntry, Report, Role, ToolKind,
    TurnRef,
};

use super::outbox::Outbox;
use super::tool::{Mention, Tool};
use super::wire::ToolUpdate;
use crate::process::SpawnTime;
use crate::{Profile, limits};

/// An id this long is taken to be unique. A short one may be reused in every turn.
const UNIQUE_ID_BYTES: usize = 16;

const SHARED_ID: &str = "The agent gave one id to several tool calls that run at once. \
                         A result that does not name its call is shown under the newest of them.";

pub struct Transcript {
    pub turn: TurnRef,
    messages: u64,
    /// The text or thought that chunks are being added to.
    stream: Option<(MessageId, MessageKind)>,
    /// The agent's id for its latest text or thought.
    agent_message: Option<String>,
    plan: Option<MessageId>,
    tools: VecDeque<Tool>,
    /// Whether two calls have been open under one id.
    shares_tool_ids: bool,
    /// The agent's id for the latest message to or from a sub-agent, with ours.
    exchange: Option<(String, MessageUpdate)>,
    /// The start of the latest text, which is where some agents explain a failure.
    pub last_text: String,
    /// Whether the agent began a blank conversation in this turn.
    pub has_cleared: bool,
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
            shares_tool_ids: false,
            exchange: None,
            last_text: String::new(),
            has_cleared: false,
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

    /// Marks the text that is streaming as failed, because the agent has taken it back.
    pub fn retract(&mut self, outbox: &mut Outbox) {
        if let Some((message, kind)) = self.stream.take_if(|(_, kind)| *kind == MessageKind::Text) {
            let update = MessageUpdate::new(message, Role::Assistant, kind);
            self.report(update.with_status(MessageStatus::Failed), outbox);
            self.last_text.clear();
        }
    }

    /// Records a message to or from a sub-agent, or more of it. `blank` makes the empty message.
    pub fn exchange(
        &mut self,
        id: &str,
        text: String,
        blank: impl FnOnce(MessageId) -> MessageUpdate,
        outbox: &mut Outbox,
    ) {
        let update = match &self.exchange {
            Some((known, first)) if known == id && !id.is_empty() => {
                MessageUpdate::new(first.id.clone(), first.role, first.kind)
            }
            _ => {
                let first = blank(self.begin(outbox)).with_status(MessageStatus::Completed);
                self.exchange = Some((id.to_owned(), first.clone()));
                first
            }
        };
        self.report(update.appending(text), outbox);
    }

    pub fn plan(&mut self, entries: Vec<PlanEntry>, outbox: &mut Outbox) {
        // That only empties the list of an earlier turn, and must not make this one a plan.
        if entries.is_empty() && self.plan.is_none() {
            return;
        }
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

    /// The position of the call that `update` is about, unless it is about a new one.
    pub fn find_tool(
        &self,
        update: &ToolUpdate,
        mention: Mention,
        profile: Option<Profile>,
    ) -> Option<usize> {
        let namesakes =
            || self.tools.iter().enumerate().rev().filter(|(_, tool)| tool.id == update.id);
        let matches = |(_, tool): &(usize, &Tool)| tool.matches(update, mention, profile);
        let open = || namesakes().filter(|(_, tool)| tool.is_open()).filter(matches);
        let found = open()
            .find(|(_, tool)| !tool.differs_from(update))
            .or_else(|| open().next())
            .or_else(|| namesakes().next().filter(matches));
        found.map(|(position, _)| position)
    }

    /// Starts a tool call, none of whose processes started before `since`. Returns its position.
    pub fn open_tool(&mut self, id: &str, since: SpawnTime, outbox: &mut Outbox) -> usize {
        if self.tools.len() >= limits::TOOL_CALLS {
            self.tools.remove(self.tools.iter().position(|tool| !tool.is_open()).unwrap_or(0));
        }
        if !self.shares_tool_ids && self.open_tools().any(|tool| tool.id == id) {
            self.shares_tool_ids = true;
            self.notice(SHARED_ID.to_owned(), outbox);
        }
        let message = self.begin(outbox);
        self.tools.push_back(Tool::new(id.to_owned(), message, since));
        self.tools.len() - 1
    }

    pub fn update_tool(
        &mut self,
        position: usize,
        update: ToolUpdate,
        mention: Mention,
        profile: Option<Profile>,
        outbox: &mut Outbox,
    ) {
        if let Some(change) = self.tools[position].update(update, mention, profile) {
            self.report(change, outbox);
        }
    }

    pub fn tool(&self, position: usize) -> &Tool {
        &self.tools[position]
    }

    /// Whether `update`, which came in a later turn, is late news of one of this turn's calls.
    pub fn has_late_update(&self, update: &ToolUpdate, profile: Option<Profile>) -> bool {
        self.find_tool(update, Mention::Update, profile).is_some_and(|position| {
            let tool = &self.tools[position];
            update.id.len() >= UNIQUE_ID_BYTES || (tool.is_open() && !tool.differs_from(update))
        })
    }

    /// The calls that have not ended, oldest first.
    pub fn open_tools(&self) -> impl DoubleEndedIterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.is_open())
    }

    pub fn has_a_call_under_way(&self) -> bool {
        self.tools.iter().any(Tool::is_under_way)
    }

    /// The agent's id for its latest text, if nothing has come after that.
    pub fn closing_message(&self) -> Option<&str> {
        let ends_in_text = matches!(self.stream, Some((_, MessageKind::Text)));
        self.agent_message.as_deref().filter(|_| ends_in_text)
    }

    pub fn runs_a_command(&self) -> bool {
        self.open_tools().any(|tool| tool.call.kind == Some(ToolKind::Execute))
    }

    /// Whether `text` is the latest text, as far as the start of that shows.
    pub fn has_said(&self, text: &str) -> bool {
        !self.last_text.is_empty() && text.trim_start().starts_with(self.last_text.trim())
    }

    /// Whether a chunk with the agent's message id `id` certainly belongs here.
    pub fn has_message(&self, id: &str) -> bool {
        id.len() >= UNIQUE_ID_BYTES && self.agent_message.as_deref() == Some(id)
    }

    /// The turn's end closes its messages, so whatever comes later starts new ones.
    pub fn end(&mut self) {
        (self.stream, self.plan) = (None, None);
    }

    /// Frees what only late updates would need, but for calls that may yet end in the background.
    pub fn forget(&mut self) {
        self.tools.retain(|tool| tool.is_open() && tool.id.len() >= UNIQUE_ID_BYTES);
        self.tools.shrink_to_fit();
        (self.agent_message, self.last_text) = Default::default();
    }

    /// Closes the streaming message, so that the next chunk starts a new one.
    pub fn end_stream(&mut self, outbox: &mut Outbox) {
        if let Some((message, kind)) = self.stream.take() {
            let update = MessageUpdate::new(message, Role::Assistant, kind);
            self.report(update.with_status(MessageStatus::Completed), outbox);
        }
    }

    /// Closes the streaming message, and returns the id for the next one.
    fn begin(&mut self, outbox: &mut Outbox) -> MessageId {
        self.end_stream(outbox);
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
