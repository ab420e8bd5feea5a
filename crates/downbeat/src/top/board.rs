//! The sessions in their order, and what each key does to them.
//!
//! Rows move by themselves. So the selection is a session and never a place, and both an answer
//! and a stop name their target on the screen before they count.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Instant;

use downbeat_api::AnswerRequest;
use downbeat_domain::{
    Event, EventBody, GoalStatus, Interaction, InteractionId, MessageStatus, SessionId,
    SessionName, SessionStatus, SessionView,
};

use super::Listing;
use crate::ask::{Panel, Reaction, Stillness};
use crate::display;
use crate::follow::changes_a_session;
use crate::terminal::{Key, Press};

const PAGE_ROWS: isize = 10;

pub enum Action {
    Leave,
    /// Chat in that session, or in a new one.
    Open(Option<SessionName>),
    Suspend,
    Answer(InteractionId, AnswerRequest),
    Stop {
        session: SessionId,
        force: bool,
    },
}

/// A stop that waits for Enter.
pub struct Stopping {
    pub session: SessionView,
    pub stillness: Stillness,
}

#[derive(Default)]
pub struct Board {
    pub sessions: Vec<SessionView>,
    pub selected: Option<SessionId>,
    /// The first row that shows.
    pub scroll: usize,
    /// The tool call that each session is in.
    pub doing: HashMap<SessionId, String>,
    pub panel: Panel,
    pub stopping: Option<Stopping>,
    /// A line that shows until the next key.
    pub notice: Option<String>,
    questions: Vec<Interaction>,
    /// Whether the selection has been moved by hand. Until then it goes to what waits.
    is_steered: bool,
    /// When text was last typed. What follows it closely is more text, and no shortcut.
    typing: Stillness,
}

impl Board {
    /// Takes `listing` after a time in which nothing was watched.
    pub fn reset(&mut self, listing: Listing) {
        self.panel = Panel::default();
        self.doing.clear();
        self.update(listing);
    }

    pub fn update(&mut self, (mut sessions, questions): Listing) {
        sessions.sort_by_cached_key(|session| {
            let asked = questions.iter().filter(|question| question.session == session.id);
            let asked_at = asked.map(|question| question.created_at).min();
            let is_paused = session.paused > 0
                || session.goal.as_ref().is_some_and(|goal| goal.status == GoalStatus::Paused);
            // Those at work keep their order, so that they do not change places at every turn.
            let since = if is_at_work(session) { session.created_at } else { session.updated_at };
            (asked_at.is_none(), asked_at, !is_paused, !is_at_work(session), Reverse(since))
        });
        (self.sessions, self.questions) = (sessions, questions);
        self.doing.retain(|id, _| self.sessions.iter().any(|it| it.id == *id && is_at_work(it)));
        let is_held = self.is_steered || self.panel.question().is_some() || self.stopping.is_some();
        if self.position().is_none() || !is_held {
            self.selected = self.sessions.first().map(|first| first.id.clone());
        }
    }

    /// Returns whether the list must be read again.
    pub fn handle(&mut self, event: &Event) -> bool {
        if let Some(session) = self.sessions.iter_mut().find(|it| it.id == event.session) {
            session.last_event_at = event.at;
        }
        match &event.body {
            EventBody::ToolCall { status: MessageStatus::Open, tool, .. } => {
                self.doing.insert(event.session.clone(), display::tool_label(tool));
            }
            EventBody::ToolCall { .. } => drop(self.doing.remove(&event.session)),
            EventBody::InteractionClosed { interaction, .. } => {
                self.questions.retain(|question| question.id != interaction.id);
            }
            _ => {}
        }
        changes_a_session(&event.body)
    }

    pub fn position(&self) -> Option<usize> {
        self.sessions.iter().position(|session| Some(&session.id) == self.selected.as_ref())
    }

    pub fn question_of(&self, session: &SessionView) -> Option<&Interaction> {
        self.questions.iter().find(|question| question.session == session.id)
    }

    pub fn has_running_clock(&self) -> bool {
        self.sessions.iter().any(is_at_work)
    }

    /// Gives the panel the questions of the selected session.
    pub fn prepare(&mut self, now: Instant) {
        if let Some(text) = self.offer_questions(now) {
            self.notice = Some(format!("not sent: {text}"));
        }
    }

    fn offer_questions(&mut self, now: Instant) -> Option<String> {
        let Some(session) = self.position().map(|at| &self.sessions[at]) else {
            return self.panel.offer([], now);
        };
        let task = session.parent.as_ref().and(session.title.as_ref().or(session.task.as_ref()));
        let name = session.name.as_str();
        let asker = task.map_or_else(|| name.to_owned(), |it| display::question::child(name, it));
        let open = self.questions.iter().filter(|question| question.session == session.id);
        let open = open.map(|question| (question, asker.as_str()));
        self.panel.offer(open, now)
    }

    pub fn drawn(&mut self, now: Instant) {
        self.panel.drawn(now);
        self.stopping.iter_mut().for_each(|stopping| stopping.stillness.shown(now));
    }

    pub fn wakes_at(&self, now: Instant) -> Option<Instant> {
        let stop = self.stopping.as_ref().and_then(|stopping| stopping.stillness.still_at());
        stop.filter(|&at| at > now).into_iter().chain(self.panel.wakes_at(now)).min()
    }

    pub fn press(&mut self, press: &Press) -> Option<Action> {
        self.notice = None;
        if let Some(Stopping { session, stillness }) = self.stopping.take() {
            let is_meant =
                press.key == Key::Enter && press.is_alone && stillness.is_still(press.at);
            self.notice = (!is_meant).then(|| "nothing was stopped".to_owned());
            return is_meant
                .then_some(Action::Stop { session: session.id, force: session.stopping });
        }
        let is_shortcut = matches!(press.key, Key::Char('j' | 'k' | 'q' | 'x'))
            && !self.panel.has_focus()
            && !self.typing.is_typing(press.at);
        if press.key.is_text() && !is_shortcut {
            self.typing.typed(press.at);
        }
        match self.panel.press(press) {
            Reaction::Passed => self.press_in_list(press),
            Reaction::Taken => None,
            Reaction::Answer(id, answer) => {
                self.is_steered = false;
                Some(Action::Answer(id, answer))
            }
            Reaction::Unsent(text) => {
                self.notice = Some(format!("not sent: {text}"));
                None
            }
        }
    }

    fn press_in_list(&mut self, Press { key, is_alone, at }: &Press) -> Option<Action> {
        let session = self.position().map(|at| &self.sessions[at]);
        match key {
            Key::Char(_) | Key::Enter if self.typing.is_typing(*at) => {}
            Key::Up | Key::Char('k') => self.step(-1),
            Key::Down | Key::Char('j') => self.step(1),
            Key::PageUp => self.step(-PAGE_ROWS),
            Key::PageDown => self.step(PAGE_ROWS),
            Key::Ctrl('c' | 'd') => return Some(Action::Leave),
            Key::Ctrl('z') => return Some(Action::Suspend),
            _ if !is_alone => {}
            Key::Char('q') => return Some(Action::Leave),
            Key::Ctrl('n') => return Some(Action::Open(None)),
            Key::Enter => return Some(Action::Open(Some(session?.name.clone()))),
            Key::Char('x') if session.is_some_and(has_work) => {
                self.stopping =
                    Some(Stopping { session: session?.clone(), stillness: Stillness::default() });
            }
            Key::Char('x') => self.notice = Some("nothing is running there".to_owned()),
            Key::Tab => {
                self.selected = Some(self.questions.first()?.session.clone());
                self.is_steered = true;
            }
            _ => {}
        }
        // The next key of the same burst must not find the question of the row before.
        self.prepare(*at);
        None
    }

    fn step(&mut self, rows: isize) {
        let last = self.sessions.len().saturating_sub(1);
        let at = self.position().unwrap_or(0).saturating_add_signed(rows).min(last);
        self.selected = self.sessions.get(at).map(|session| session.id.clone());
        self.is_steered = true;
    }
}

pub fn is_at_work(session: &SessionView) -> bool {
    matches!(session.status, SessionStatus::Running | SessionStatus::Waiting)
}

/// Whether a cancel would find anything to end.
fn has_work(session: &SessionView) -> bool {
    let has_goal = session.goal.as_ref().is_some_and(|goal| goal.status.is_open());
    is_at_work(session) || has_goal || session.landing || session.hold.is_some()
}
