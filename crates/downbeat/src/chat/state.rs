//! What a chat knows, and how events and replies change it.

use std::path::PathBuf;
use std::time::Instant;

use downbeat_api::{AnswerRequest, TurnRequest};
use downbeat_domain::{
    Changes, Cursor, ErrorCode, Event, EventBody, InteractionId, OptionsView, SessionName,
    SessionStatus, SessionView, SteerDelivery, TurnId, TurnView,
};

use super::Opening;
use super::composer::Composer;
use super::drafts::Draft;
use super::jobs::{Done, Sent, Snapshot};
use super::outbox::{Message, Outbox};
use super::output::Output;
use super::transcript::Transcript;
use crate::ask::Panel;
use crate::display::{self, join_with_dots, units};
use crate::exit::{Refusal, explain};
use crate::terminal::{clean, paint};

/// How many turns a chat shows of a session that it rejoins.
const SHOWN_TURNS: u32 = 20;

/// What a key or a command asks for, beyond a change of state.
pub enum Action {
    Leave,
    /// Go to that session, or to a new one.
    Open(Option<SessionName>),
    Suspend,
    Clear,
    EditOutside,
    Start(Job),
}

pub enum Job {
    Answer(InteractionId, AnswerRequest),
    /// A command of the command line, whose output is shown.
    Command(Vec<String>),
    Stop {
        force: bool,
    },
    Diff {
        turn: Option<String>,
        paths: Vec<String>,
    },
    Drop(TurnId),
    Children,
    /// Start the agent of a session that is yet to be made, to learn what it offers.
    AskAgent,
    ListFiles,
}

#[derive(Default)]
pub struct Chat {
    pub name: Option<SessionName>,
    /// None until the first prompt has made the session.
    pub transcript: Option<Transcript>,
    pub session: Option<SessionView>,
    pub options: OptionsView,
    pub queue: Vec<TurnView>,
    pub changes: Option<Changes>,
    /// Whether the four above are to be read again, and whether the last of them is.
    pub is_stale: bool,
    pub are_changes_stale: bool,
    /// Whether its past has been read.
    pub is_caught_up: bool,
    pub has_asked_agent: bool,
    pub files: Vec<String>,
    pub output: Output,
    pub composer: Composer,
    pub panel: Panel,
    pub outbox: Outbox,
    /// The commands that are under way.
    pub running: Vec<String>,
    /// A line that shows until the next key.
    pub hint: Option<String>,
    /// Whether the last key was a Ctrl-C that had nothing to stop.
    pub is_leaving: bool,
    /// The flags that it was opened with.
    opened_with: TurnRequest,
}

impl Chat {
    /// A chat in `session`, which has had so many `turns`, or in one that is yet to be made.
    pub fn new(opening: Opening, session: Option<SessionView>, turns: u32, width: usize) -> Self {
        let Opening { name, mut request, key } = opening;
        let prompt = std::mem::take(&mut request.prompt);
        let hidden = turns.saturating_sub(SHOWN_TURNS);
        let mut chat = Self {
            name: session.as_ref().map(|session| session.name.clone()).or(name),
            transcript: session.as_ref().map(|it| Transcript::new(&it.id, &it.name, hidden)),
            session,
            is_stale: true,
            are_changes_stale: true,
            outbox: Outbox::new(request.clone()),
            opened_with: request,
            ..Self::default()
        };
        chat.opened_with.attachments.clear();
        chat.opened_with.goal = None;
        chat.output.width = width;
        chat.output.paragraph(&chat.heading());
        if hidden > 0 {
            let hidden = units::count(hidden as usize, "earlier turn");
            chat.output.note(&paint::dim(format!("/show has {hidden}")));
        }
        if !prompt.is_empty() {
            let message = Message::prompt(prompt.clone(), &prompt);
            chat.outbox.push_with_key(prompt, message, key);
        }
        chat
    }

    fn heading(&self) -> String {
        let name = self.name.as_ref().map(|name| paint::bold(clean::line(name.as_str())));
        let state = match &self.session {
            Some(session) => session.worktree.as_ref().map(|it| clean::line(&it.branch)),
            None => Some("a new session".to_owned()),
        };
        let folder = paint::dim(display::folder(&self.folder().to_string_lossy()));
        let parts = [Some(paint::cyan("downbeat")), name, state, Some(folder)];
        join_with_dots(parts.into_iter().flatten())
    }

    /// Where the agent works, as far as is known.
    pub fn folder(&self) -> PathBuf {
        let request = &self.opened_with;
        let asked = request.cwd.as_ref().or(request.caller.cwd.as_ref());
        self.session.as_ref().map(|session| &session.cwd).or(asked).map_or(".".into(), Into::into)
    }

    /// The first prompt of a session like this one.
    pub fn new_session_request(&self) -> TurnRequest {
        let mut request = self.opened_with.clone();
        if let Some(session) = &self.session {
            let origin = session.worktree.as_ref().and_then(|worktree| worktree.origin.clone());
            request.worktree = origin.is_some();
            request.sandbox = request.sandbox.max(Some(session.sandbox).filter(|it| !it.is_off()));
            request.cwd = origin.or(Some(session.cwd.clone()));
            request.agent = request.agent_command.is_none().then(|| session.agent.clone());
        }
        request
    }

    pub fn is_working(&self) -> bool {
        self.transcript.as_ref().is_some_and(Transcript::is_working)
            || self.session.as_ref().is_some_and(|it| it.status == SessionStatus::Running)
    }

    /// Whether the last turn has left a plan to approve.
    pub fn has_plan(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.plan_ready)
    }

    /// The mode of the running turn, or else of the next.
    pub fn mode(&self) -> Option<&String> {
        let in_force = self.session.as_ref().and_then(|session| session.mode_in_force.as_ref());
        in_force.or(self.options.mode.as_ref())
    }

    /// Its past has been read.
    pub fn catch_up(&mut self) {
        self.is_caught_up = true;
        self.output.is_muted = false;
        self.transcript.iter_mut().for_each(|transcript| transcript.hidden_turns = 0);
    }

    /// Whether anything on the screen moves by itself.
    pub fn is_spinning(&self) -> bool {
        self.transcript.as_ref().is_some_and(Transcript::is_working)
            && self.panel.question().is_none()
    }

    /// Brings what follows from the state up to date, before it is drawn.
    pub fn prepare(&mut self, width: usize, now: Instant) {
        self.output.width = width;
        if let Some(transcript) = self.transcript.as_ref().filter(|_| self.is_caught_up) {
            self.outbox.returned.extend(self.panel.offer(transcript.questions(), now));
        }
        if self.composer.editor.is_empty()
            && let Some(text) = self.outbox.returned.pop_front()
        {
            self.composer.editor.set(&text);
        }
    }

    pub fn handle(&mut self, event: &Event) -> Result<(), Refusal> {
        let Some(transcript) = &mut self.transcript else { return Ok(()) };
        transcript.handle(event, &mut self.output);
        if event.session != transcript.session {
            return Ok(());
        }
        match &event.body {
            EventBody::SessionRemoved if self.is_caught_up => {
                self.transcript = None;
                return Err(Refusal::new(ErrorCode::NotFound, "the session has been removed"));
            }
            EventBody::Prompt(chunk) => self.composer.remember(&chunk.text),
            EventBody::TurnChanges { undone, rewound, .. } => {
                self.are_changes_stale = true;
                // A command of this chat says so itself.
                if (*undone || *rewound) && self.running.is_empty() {
                    let number = event.turn.as_ref().and_then(|turn| transcript.number(turn));
                    let how = if *rewound { "rewound" } else { "undone" };
                    number.inspect(|it| {
                        self.output.note(&paint::dim(format!("turn {it} was {how}")))
                    });
                }
            }
            _ => {}
        }
        self.is_stale |= crate::follow::changes_a_session(&event.body);
        Ok(())
    }

    /// Takes the result of a job.
    pub fn finish(&mut self, done: Done) -> Option<Action> {
        match done {
            Done::Sent(Ok(sent)) => return self.sent(sent),
            Done::Sent(Err(error)) => {
                let may_have_arrived = self.outbox.failed(&error, self.transcript.is_some());
                self.output.error(&match may_have_arrived {
                    true => format!("{error:#}\nIt may have arrived. Sent as it is, it runs once."),
                    false => format!("not sent: {error:#}"),
                });
            }
            Done::Answered(reply) => {
                self.panel.sent(reply).inspect(|problem| self.output.error(problem));
            }
            Done::Refreshed(Ok(snapshot)) => {
                let Snapshot { session, options, queue, changes } = *snapshot;
                self.name = Some(session.name.clone());
                self.session = Some(session);
                self.queue = queue;
                self.changes = changes.unwrap_or(self.changes);
                // Until its agent has started, a session knows less than the agent has said.
                if options.listed || !self.options.listed {
                    self.options = options;
                }
            }
            Done::Offered(Ok(options)) if !self.options.listed => self.options = options,
            Done::Offered(Ok(_)) => {}
            Done::Refreshed(Err(error)) | Done::Offered(Err(error)) | Done::Diff(Err(error)) => {
                self.output.error(&explain(error));
            }
            Done::Files(files) => self.files = files,
            Done::Diff(Ok(changeset)) => {
                self.output.paragraph(&super::diff::changeset(&changeset, self.output.width));
            }
            Done::Ran(label, printed) => {
                let at = self.running.iter().position(|running| *running == label);
                at.map(|at| self.running.remove(at));
                self.is_stale = true;
                match printed {
                    Ok(printed) => self.output.paragraph(printed.trim_end()),
                    Err(problem) => self.output.error(&problem),
                }
            }
        }
        self.suggest();
        None
    }

    fn sent(&mut self, sent: Sent) -> Option<Action> {
        let was_repeated = self.outbox.arrived();
        self.is_stale = true;
        match sent {
            Sent::Prompt(accepted) => {
                if was_repeated && accepted.after == Cursor::default() {
                    self.hint = Some("it had arrived before, and runs only once".to_owned());
                }
                if self.transcript.is_none() {
                    let name = accepted.session_name;
                    self.transcript = Some(Transcript::new(&accepted.turn.session, &name, 0));
                    self.name = Some(name);
                }
            }
            Sent::Steered(SteerDelivery::Queued) => {
                self.hint = Some("no turn could take it, so it is the next prompt".to_owned());
            }
            Sent::Root(name) => return Some(Action::Open(Some(name))),
            // The events tell the rest, and keep the text of a message whose fate is unknown.
            Sent::Steered(_) | Sent::Other => {}
        }
        None
    }

    /// All that has been written and is not known to have arrived.
    pub fn unsent(&self) -> Vec<Draft> {
        self.outbox.unsent([Some(self.composer.editor.text()), self.panel.draft()])
    }
}
