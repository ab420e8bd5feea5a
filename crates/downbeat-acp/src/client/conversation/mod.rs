//! The state of one agent's turns, built from its messages. Nothing here blocks or awaits.
//!
//! Messages and calls come in; reports go to the [`Outbox`], and lines to the [`Peer`].

mod agent_turns;
mod cancel;
mod claude;
mod forms;
#[cfg(test)]
mod fuzz;
mod options;
mod steering;
mod subagents;
mod tools;
mod turns;
mod updates;
mod usage_limit;

use std::borrow::Cow;
use std::collections::VecDeque;

use downbeat_domain::{Report, Timestamp, TurnRef};

use self::claude::ClaudeState;
use self::options::Listed;
pub use self::steering::Steering;
pub use self::turns::failure;
use self::turns::{Turn, WaitingPrompt};
use super::attachments::PromptCapabilities;
use super::outbox::Outbox;
use super::peer::Peer;
use super::questions::Questions;
use super::replay::Replay;
use super::settings::Settings;
use super::spawn_watermark::SpawnWatermark;
use crate::rpc::{self, Incoming};
use crate::{Profile, limits};

#[derive(Default)]
pub struct Conversation {
    pub outbox: Outbox,
    pub peer: Peer,
    pub questions: Questions,
    pub settings: Settings,
    pub listed: Listed,
    pub steering: Steering,
    pub profile: Option<Profile>,
    pub prompt_capabilities: PromptCapabilities,
    /// The agent's id for the session.
    pub session: String,
    pub watermark: SpawnWatermark,
    /// The latest line on stdout that was not a JSON-RPC message.
    pub last_stray_line: String,
    /// The open turns and the latest ended ones, oldest first.
    turns: VecDeque<Turn>,
    /// Turns that were canceled before their prompt came.
    canceled_early: VecDeque<TurnRef>,
    /// Whether some turn has stopped, and its end has yet to be reported.
    stopping: bool,
    /// What the session has cost so far, as the agent counts.
    pub cost: f64,
    /// Whether `cost` leaves out what the conversation had cost before this process.
    pub has_unknown_cost: bool,
    /// The agent's id for the conversation, once that is no longer `session`.
    moved_to: Option<String>,
    /// A prompt that came while the agent was at work by itself, and is sent when that ends.
    waiting_prompt: Option<WaitingPrompt>,
    /// Whether the agent has work in the background, whose end will wake it.
    pub has_background_work: bool,
    /// Whether that work has ended, and the agent has yet to wake.
    pub awaits_waking: bool,
    /// Whether the agent last said that it is at work, if it is one that says.
    says_it_works: bool,
    /// How often in a row the agent has been found silent.
    silences: u32,
    claude: ClaudeState,
    /// When the usage limit resets that the agent last said it had reached.
    limit_resets_at: Option<Timestamp>,
    /// The agent's `TZ`, if its caller gave it one.
    pub tz_variable: Option<String>,
    /// Takes all updates while a conversation is being read for an import.
    pub replay: Option<Replay>,
    diagnostics: usize,
}

impl Conversation {
    /// Handles one line of the agent's stdout.
    pub fn receive(&mut self, line: &[u8]) {
        self.silences = 0;
        let line = String::from_utf8_lossy(line);
        let message = Incoming::parse(&line);
        if matches!(line, Cow::Owned(_)) {
            self.diagnose("a line on the agent's stdout is not valid UTF-8", &line);
        } else if message.is_none() && !line.trim().is_empty() {
            self.last_stray_line = clip(&line).to_owned();
            self.diagnose("the agent's stdout", &line);
        }
        match message {
            // The agent waits for a reply, however little of its request can be read.
            None => {
                if let Some(id) = rpc::unreadable_request(&line) {
                    self.peer.send(rpc::error(&id, rpc::INVALID_REQUEST, "Invalid request"));
                }
            }
            Some(Incoming::Notification { method, params }) => match method.as_str() {
                "session/update" if self.replay.is_some() => {
                    self.replay.iter_mut().for_each(|replay| replay.take(&params, line.len()));
                }
                "session/update" => self.on_update(params),
                claude::EVENT_METHOD => self.on_claude_event(&params["message"]),
                "$/cancel_request" => self.questions.withdraw(
                    |question| question.rpc == params["requestId"],
                    &mut self.peer,
                    &mut self.outbox,
                ),
                _ => tracing::debug!(method, "ignored a notification"),
            },
            Some(Incoming::Request { id, method, params }) => match method.as_str() {
                "session/request_permission" => self.on_permission(id, &params),
                "elicitation/create" => self.on_form(id, &params),
                // No file system or terminal is offered: the agent has its own.
                _ => self.peer.send(rpc::error(&id, rpc::METHOD_NOT_FOUND, "Method not found")),
            },
            Some(Incoming::Response { id, result }) => {
                let awaited = id.as_u64().is_some_and(|id| {
                    self.on_steering_reply(id, &result) || self.on_reply(id, result)
                });
                if !awaited {
                    self.diagnose("a reply that nothing waits for", &line);
                }
            }
        }
    }

    fn diagnose(&mut self, what: &str, line: &str) {
        self.diagnostics += 1;
        let text = match self.diagnostics.cmp(&limits::DIAGNOSTICS) {
            std::cmp::Ordering::Less => format!("{what}: {}", clip(line)),
            std::cmp::Ordering::Equal => "further stray output is left out".to_owned(),
            std::cmp::Ordering::Greater => return,
        };
        let turn = self.latest(&self.session).map(|index| self.turns[index].id().clone());
        self.outbox.push(Report::Diagnostic { turn, text });
    }
}

fn clip(line: &str) -> &str {
    line[..line.floor_char_boundary(limits::DIAGNOSTIC_BYTES)].trim_end()
}
