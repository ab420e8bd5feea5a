//! The state of one agent's turns, built from its messages. Nothing here blocks or awaits.
//!
//! Messages and calls come in; reports go to the [`Outbox`], and lines to the [`Peer`].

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

use std::borrow::Cow;
use std::collections::VecDeque;

use downbeat_domain::{Report, TurnRef};

use self::options::Listed;
pub use self::steering::Steering;
use self::turns::Turn;
pub use self::turns::failure;
use super::attachments::PromptCapabilities;
use super::outbox::Outbox;
use super::peer::Peer;
use super::questions::Questions;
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
    /// The latest warning about a usage limit, so that it is given once.
    limit_warning: Option<String>,
    diagnostics: usize,
}

impl Conversation {
    /// Handles one line of the agent's stdout.
    pub fn receive(&mut self, line: &[u8]) {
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
