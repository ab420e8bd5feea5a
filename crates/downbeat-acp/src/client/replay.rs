//! Builds turns from the history that an agent replays, for an import.

use downbeat_domain::{
    ForkPoint, ImportedConversation, ImportedTurn, MessageKind, Report, SessionId, TurnId, TurnRef,
};
use serde_json::Value;

use super::outbox::Outbox;
use super::tool::Mention;
use super::transcript::Transcript;
use super::wire::{self, ToolUpdate};
use crate::process::SpawnTime;
use crate::{Profile, limits};

pub struct Replay {
    /// The agent's id for the conversation.
    context: String,
    profile: Option<Profile>,
    conversation: ImportedConversation,
    /// The turn that is being replayed.
    turn: ImportedTurn,
    transcript: Transcript,
    /// The agent's id for that turn's prompt.
    prompt_id: Option<String>,
    bytes: usize,
}

impl Replay {
    pub fn new(context: &str, profile: Option<Profile>) -> Self {
        Self {
            context: context.to_owned(),
            profile,
            conversation: ImportedConversation::default(),
            turn: ImportedTurn::default(),
            transcript: transcript(0),
            prompt_id: None,
            bytes: 0,
        }
    }

    /// Takes the parameters of a `session/update`, which came on a line of `bytes`.
    pub fn take(&mut self, params: &Value, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
        let is_own = params["sessionId"].as_str().is_none_or(|id| id == self.context);
        if !is_own || self.bytes > limits::IMPORT_BYTES {
            return;
        }
        let update = &params["update"];
        let mut outbox = Outbox::default();
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "user_message_chunk" => self.on_prompt(update),
            "agent_message_chunk" => self.on_chunk(MessageKind::Text, update, &mut outbox),
            "agent_thought_chunk" => self.on_chunk(MessageKind::Thought, update, &mut outbox),
            "tool_call" => self.on_tool(update, Mention::Announcement, &mut outbox),
            "tool_call_update" => self.on_tool(update, Mention::Update, &mut outbox),
            "plan" => self.transcript.plan(wire::plan(update), &mut outbox),
            "usage_update" => {
                self.conversation.cost = wire::usage(update).cost.or(self.conversation.cost);
            }
            _ => {}
        }
        for report in outbox.into_reports() {
            if let Report::Message { update, .. } = report {
                self.turn.messages.push(update);
            }
        }
    }

    /// The conversation, unless it was over the limit.
    pub fn finish(mut self) -> Option<ImportedConversation> {
        self.end_turn();
        (self.bytes <= limits::IMPORT_BYTES).then_some(self.conversation)
    }

    fn on_prompt(&mut self, update: &Value) {
        let content = &update["content"];
        let text = match wire::text(content) {
            Some(text) if self.profile.is_some_and(|it| it.replays_as_the_users(text)) => return,
            Some(text) => text.to_owned(),
            None => format!(
                "[{}]",
                content["uri"].as_str().or(content["type"].as_str()).unwrap_or("file")
            ),
        };
        let id = wire::string(&update["messageId"]);
        if !self.transcript.is_empty() || id != self.prompt_id {
            self.end_turn();
        }
        self.prompt_id = id;
        if !self.turn.prompt.is_empty() {
            self.turn.prompt.push('\n');
        }
        self.turn.prompt.push_str(&text);
    }

    fn on_chunk(&mut self, kind: MessageKind, update: &Value, outbox: &mut Outbox) {
        let text = wire::text(&update["content"]).unwrap_or_default();
        self.transcript.chunk(kind, update["messageId"].as_str(), text, outbox);
    }

    fn on_tool(&mut self, update: &Value, mention: Mention, outbox: &mut Outbox) {
        let update = ToolUpdate::read(update);
        let known = self.transcript.find_tool(&update, mention, self.profile);
        let position = known
            .unwrap_or_else(|| self.transcript.open_tool(&update.id, SpawnTime::default(), outbox));
        self.transcript.update_tool(position, update, mention, self.profile, outbox);
    }

    fn end_turn(&mut self) {
        if self.turn.prompt.is_empty() && self.transcript.is_empty() {
            return;
        }
        let mut turn = std::mem::take(&mut self.turn);
        if self.profile.is_some_and(Profile::forks_at_messages) {
            let message = self.transcript.closing_message();
            turn.fork_point = message.map(|message| ForkPoint::new(&self.context, message));
        }
        self.conversation.turns.push(turn);
        self.transcript = transcript(self.conversation.turns.len());
    }
}

/// The host gives the turns their real ids. These only keep the messages' ids apart.
fn transcript(number: usize) -> Transcript {
    let session = SessionId::derived(["imported"]);
    Transcript::new(TurnRef { session, turn: TurnId::labeled("imported", number) })
}
