//! What the agents are doing: lines that are printed once, and a status that is redrawn.

use std::collections::HashMap;

use downbeat_domain::{
    Event, EventBody, MessageId, MessageStatus, Phase, PlanEntry, PlanEntryStatus, SessionId,
    Steering, Timestamp, ToolCall, Usage,
};

use super::tree::{Child, TurnTree};
use crate::display::sessions::SILENT_AFTER;
use crate::display::{self, FAILURE_LINES, join_with_dots, units};
use crate::terminal::{Screen, clean, paint};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// How much of the end of a tool's output, or of a thought, is kept.
const TAIL_BYTES: usize = 2048;

/// Where the lines go that are printed once.
pub trait Notes {
    /// How much of the end of a command's output is shown when it has succeeded.
    const OUTPUT_LINES: usize = 0;

    fn note(&mut self, painted: &str);

    /// Whether there is a status as well.
    fn is_live(&self) -> bool;
}

impl Notes for Screen {
    fn note(&mut self, painted: &str) {
        self.note(painted);
    }

    fn is_live(&self) -> bool {
        self.is_live()
    }
}

#[derive(Default)]
pub struct Progress {
    own: TurnProgress,
    children: HashMap<SessionId, TurnProgress>,
}

/// What one open turn is doing.
#[derive(Default)]
struct TurnProgress {
    started: Option<Timestamp>,
    last_event_at: Timestamp,
    stage: Stage,
    tools: Vec<Tool>,
    /// The end of what it is thinking, until it does something else.
    thought: String,
    plan: Vec<PlanEntry>,
    usage: Usage,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Stage {
    #[default]
    Starting,
    Working,
    Waiting,
    Held,
    Stopping,
}

struct Tool {
    message: MessageId,
    call: ToolCall,
    started: Timestamp,
    output: String,
}

impl Progress {
    pub fn handle(&mut self, event: &Event, tree: &TurnTree, screen: &mut impl Notes) {
        let Some(child) = tree.child(&event.session) else {
            return self.handle_own(event, screen);
        };
        let name = format!("{} {}", paint::bold(&child.name), paint::dim(&child.agent));
        match &event.body {
            EventBody::TurnStarted => {
                self.children.entry(child.id.clone()).or_default().handle(event);
                screen.note(&format!("{} {name}", paint::cyan("↳")));
            }
            EventBody::TurnSettled(result) => {
                let totals = self.children.remove(&child.id).unwrap_or_default().totals(event.at);
                let ending = display::ending(result.outcome, result.error.as_ref(), &totals);
                screen.note(&format!("{} {name} {ending}", paint::cyan("↲")));
            }
            _ => drop(self.children.get_mut(&child.id).map(|work| work.handle(event))),
        }
    }

    /// Whether a child's turn is open.
    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    /// How long the turn has taken by `at`, and what it has used.
    pub fn totals(&self, at: Timestamp) -> String {
        self.own.totals(at)
    }

    /// The lines of the status. `prompt` replaces the last, which says what the turn is doing.
    pub fn status(&self, tree: &TurnTree, prompt: Option<String>, can_force: bool) -> Vec<String> {
        let now = units::now();
        let mut lines = Vec::new();
        for tool in self.own.tools.iter().filter(|_| prompt.is_none()) {
            let taken = Some(now.since(tool.started));
            lines.push(display::tool_line(&tool.call, MessageStatus::Open, taken));
            lines.extend(last_line(&tool.output).map(|line| paint::dim(format!("  {line}"))));
        }
        let child_line = |child: &Child| Some(self.children.get(&child.id)?.child_line(child, now));
        lines.extend(tree.children().iter().filter_map(child_line));
        lines.push(prompt.unwrap_or_else(|| {
            let frame = SPINNER[(now.millis() / 100) as usize % SPINNER.len()];
            let aside = match self.own.stage {
                Stage::Stopping if can_force => "a second Ctrl-C forces it".to_owned(),
                _ => self.own.thinking(),
            };
            let state = join_with_dots([self.own.state(now), self.own.totals(now), aside]);
            format!("{} {}", paint::cyan(frame), paint::dim(state))
        }));
        lines
    }

    fn handle_own<N: Notes>(&mut self, event: &Event, screen: &mut N) {
        let open_tools = self.own.tools.len();
        match (&event.body, self.own.handle(event)) {
            (EventBody::ToolCall { status, .. }, Some(tool)) => {
                let taken = Some(event.at.since(tool.started));
                screen.note(&display::tool_line(&tool.call, *status, taken));
                let shown_lines = match status {
                    MessageStatus::Failed => FAILURE_LINES,
                    _ if tool.call.is_subagent_message() => usize::MAX,
                    _ if tool.call.command.is_some() => N::OUTPUT_LINES,
                    _ => 0,
                };
                display::output(&tool.output, shown_lines)
                    .iter()
                    .for_each(|line| screen.note(line));
            }
            // With no status to show it, a call that takes long would go unmentioned.
            (EventBody::ToolCall { tool, status: MessageStatus::Open, .. }, None)
                if !screen.is_live() && self.own.tools.len() > open_tools =>
            {
                screen.note(&display::tool_line(tool, MessageStatus::Open, None));
            }
            (EventBody::Plan { entries, .. }, _) => {
                let before = std::mem::replace(&mut self.own.plan, entries.clone());
                let is_same = entries.iter().map(|e| &e.text).eq(before.iter().map(|e| &e.text));
                let is_next = |entry: &&PlanEntry| {
                    entry.status == PlanEntryStatus::InProgress && !before.contains(entry)
                };
                let changed: Vec<_> =
                    entries.iter().filter(|e| !is_same || is_next(e)).cloned().collect();
                if !changed.is_empty() {
                    screen.note(&display::plan(&changed));
                }
            }
            (EventBody::PlanText(chunk), _) => screen.note(&display::indented("  ", &chunk.text)),
            (EventBody::Prompt(chunk), _) if Steering::is_message(&chunk.message) => {
                screen.note(&display::indented(&paint::cyan("> "), &chunk.text));
            }
            (EventBody::Notice(chunk), _) => screen.note(&display::notice(&chunk.text)),
            (EventBody::NodeChanged { node, status, .. }, _) => {
                screen.note(&display::notice(&format!("the node {node} is {status}")));
            }
            (EventBody::ReportRejected { reason, .. }, _) => {
                screen.note(&display::notice(&format!("an update was not recorded: {reason}")));
            }
            _ => {}
        }
    }
}

impl TurnProgress {
    /// Returns the tool call that `event` ends, if it ends one.
    fn handle(&mut self, event: &Event) -> Option<Tool> {
        self.last_event_at = event.at;
        match &event.body {
            EventBody::TurnStarted => {
                *self = Self { started: Some(event.at), last_event_at: event.at, ..Self::default() }
            }
            EventBody::CancelRequested { .. } => self.stage = Stage::Stopping,
            EventBody::TurnPhase { phase, held, .. } if self.stage != Stage::Stopping => {
                // The time that a person took to answer is not the tool's.
                if let Some(asked) = self.tools.last_mut().filter(|_| self.stage == Stage::Waiting)
                {
                    asked.started = event.at;
                }
                self.stage = match phase {
                    Phase::Waiting if *held => Stage::Held,
                    Phase::Waiting => Stage::Waiting,
                    _ => Stage::Working,
                };
            }
            EventBody::MessageOpened { .. } => self.thought.clear(),
            EventBody::Thought(chunk) => keep_tail(&mut self.thought, &chunk.text),
            EventBody::ToolOutput(chunk) => {
                let tool = self.tools.iter_mut().find(|tool| tool.message == chunk.message)?;
                keep_tail(&mut tool.output, &chunk.text);
            }
            EventBody::ToolOutputCleared { message, .. } => {
                self.tools.iter_mut().find(|tool| &tool.message == message)?.output.clear();
            }
            EventBody::ToolCallRevised { message, tool: call, output, .. } => {
                let tool = self.tools.iter_mut().find(|tool| &tool.message == message)?;
                if let Some(call) = call {
                    tool.call.clone_from(call);
                }
                if let Some(output) = output {
                    tool.output.clear();
                    keep_tail(&mut tool.output, output);
                }
            }
            EventBody::ToolCall { message, status, tool, .. } => {
                let known = self.tools.iter().position(|tool| &tool.message == message);
                let index = known.unwrap_or_else(|| {
                    self.tools.push(Tool {
                        message: message.clone(),
                        call: ToolCall::default(),
                        started: event.at,
                        output: String::new(),
                    });
                    self.tools.len() - 1
                });
                self.tools[index].call = (**tool).clone();
                return (*status != MessageStatus::Open).then(|| self.tools.remove(index));
            }
            EventBody::Usage(usage) => self.usage = usage.clone(),
            _ => {}
        }
        None
    }

    fn totals(&self, at: Timestamp) -> String {
        let taken = self.started.map(|started| units::duration(at.since(started)));
        join_with_dots([taken.unwrap_or_default(), units::usage(&self.usage)])
    }

    fn state(&self, now: Timestamp) -> String {
        let silence = now.since(self.last_event_at);
        match self.stage {
            _ if self.started.is_none() => "queued".into(),
            Stage::Starting => "starting the agent".into(),
            Stage::Working if silence >= SILENT_AFTER => {
                format!("silent for {}", units::duration(silence))
            }
            Stage::Working => "working".into(),
            Stage::Waiting => "waiting for an answer".into(),
            Stage::Held => "waiting for its children".into(),
            Stage::Stopping => "stopping".into(),
        }
    }

    fn thinking(&self) -> String {
        last_line(&self.thought).unwrap_or_default()
    }

    fn child_line(&self, child: &Child, now: Timestamp) -> String {
        let tool = self.tools.last().map(|tool| display::tool_label(&tool.call));
        let doing = tool.unwrap_or_else(|| self.thinking());
        let state = join_with_dots([child.agent.clone(), self.state(now), self.totals(now), doing]);
        let margin = "  ".repeat(child.depth);
        format!("{margin}{} {} {}", paint::cyan("↳"), child.name, paint::dim(state))
    }
}

fn keep_tail(tail: &mut String, more: &str) {
    tail.push_str(&more[more.ceil_char_boundary(more.len().saturating_sub(TAIL_BYTES))..]);
    tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(TAIL_BYTES)));
}

fn last_line(text: &str) -> Option<String> {
    text.rsplit(['\n', '\r']).map(clean::line).find(|line| !line.is_empty())
}
