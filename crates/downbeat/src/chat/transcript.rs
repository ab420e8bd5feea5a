//! A session's events as a conversation. Its past and its present go the same way.

use std::collections::{HashMap, HashSet};

use downbeat_domain::{
    Chunk, Cursor, Diff, Event, EventBody, GoalStatus, GoalView, Interaction, InteractionId,
    InteractionKind, InteractionStatus, MessageId, MessageStatus, Role, SessionId, SessionName,
    Timestamp, TurnId, TurnResult,
};

use super::diff;
use super::output::Output;
use crate::display::{self, join_with_dots, question};
use crate::follow::{ChangeSummary, Progress, TurnTree};
use crate::terminal::{clean, markdown, paint};

pub struct Transcript {
    pub session: SessionId,
    /// The last event that it has seen.
    pub cursor: Cursor,
    pub is_stopping: bool,
    tree: TurnTree,
    progress: Progress,
    /// How many more turns are too old to show.
    pub hidden_turns: u32,
    /// Its turns so far, the first one first.
    turns: Vec<TurnId>,
    /// The latest turn, until its last line is shown.
    turn: Option<Turn>,
    /// The changes of each tool call that is open. Its last event leaves them out.
    diffs: HashMap<MessageId, Vec<Diff>>,
    /// The open questions, with those of the children.
    questions: Vec<Interaction>,
    spelled_out: HashSet<InteractionId>,
    /// What each child is called when it asks.
    askers: HashMap<SessionId, String>,
    goal: Option<GoalView>,
    /// Whether the prose that is being shown is the agent's own answer.
    is_own_prose: bool,
}

struct Turn {
    id: TurnId,
    changes: ChangeSummary,
    /// How and when it settled. Its closing snapshot may still be to come.
    settled: Option<(TurnResult, Timestamp)>,
}

impl Transcript {
    pub fn new(session: &SessionId, name: &SessionName, hidden_turns: u32) -> Self {
        Self {
            session: session.clone(),
            cursor: Cursor::default(),
            is_stopping: false,
            tree: TurnTree::of_session(session, name),
            progress: Progress::default(),
            hidden_turns,
            turns: Vec::new(),
            turn: None,
            diffs: HashMap::new(),
            questions: Vec::new(),
            spelled_out: HashSet::new(),
            askers: HashMap::new(),
            goal: None,
            is_own_prose: false,
        }
    }

    pub fn is_working(&self) -> bool {
        self.turn.is_some() || self.progress.has_children()
    }

    /// The open questions, each with who asks it.
    pub fn questions(&self) -> impl Iterator<Item = (&Interaction, &str)> {
        self.questions.iter().map(|question| (question, self.asker(question)))
    }

    fn asker(&self, question: &Interaction) -> &str {
        let session = &question.session;
        self.askers.get(session).map_or_else(|| self.tree.name_of(session), String::as_str)
    }

    pub fn number(&self, turn: &TurnId) -> Option<usize> {
        self.turns.iter().rposition(|known| known == turn).map(|at| at + 1)
    }

    pub fn children(&self) -> impl Iterator<Item = &str> {
        self.tree.children().iter().map(|child| child.name.as_str())
    }

    /// The rows that say what it and its children are doing.
    pub fn activity(&self) -> Vec<String> {
        if !self.is_working() || !self.questions.is_empty() {
            return Vec::new();
        }
        let mut rows =
            self.progress.status(&self.tree, self.turn.is_none().then(String::new), true);
        rows.retain(|row| !row.is_empty());
        rows
    }

    /// Puts all of `question` into the scrollback, once.
    pub fn spell_out(&mut self, question: &Interaction, output: &mut Output) {
        if self.spelled_out.insert(question.id.clone()) {
            output.paragraph(&question::asked(self.asker(question), &question.asked));
        }
    }

    pub fn handle(&mut self, event: &Event, output: &mut Output) {
        self.cursor = event.cursor;
        let is_own = self.tree.is_own(event);
        if !is_own && !self.tree.track(event) {
            return;
        }
        if is_own && event.body == EventBody::TurnStarted {
            self.end_turn(output);
            output.is_muted = self.hidden_turns > 0;
            self.hidden_turns = self.hidden_turns.saturating_sub(1);
        }
        self.handle_question(event, output);
        let is_shown = is_own && self.handle_text(&event.body, output);
        if !is_shown {
            self.progress.handle(event, &self.tree, output);
        }
        if is_own {
            self.handle_own(event, output);
        }
    }

    /// Shows prose. Returns `true` for what [`Progress`] would show a second time.
    fn handle_text(&mut self, event: &EventBody, output: &mut Output) -> bool {
        match event {
            EventBody::Prompt(chunk) => output.prompt(&chunk.text),
            EventBody::PlanText(chunk) | EventBody::CollaborationResult(chunk) => {
                self.is_own_prose = false;
                output.answer(&chunk.message, &chunk.text);
            }
            EventBody::Text(chunk) => {
                self.is_own_prose = true;
                output.answer(&chunk.message, &chunk.text);
            }
            EventBody::MessageOpened { role: Role::System, .. } => {}
            EventBody::MessageOpened { .. } | EventBody::TurnSettled(_) => output.end_answer(),
            EventBody::MessageClosed { message, status, .. } if output.is_answering(message) => {
                output.end_answer();
                if self.is_own_prose && *status == MessageStatus::Failed {
                    output.note(&paint::dim("  (the agent took this back)"));
                }
            }
            _ => {}
        }
        matches!(event, EventBody::Prompt(_) | EventBody::PlanText(_))
    }

    fn handle_own(&mut self, event: &Event, output: &mut Output) {
        match &event.body {
            EventBody::TurnStarted => {
                let turn = |id| Turn { id, changes: ChangeSummary::default(), settled: None };
                self.turn = event.turn.clone().map(turn);
                self.turns.extend(event.turn.clone());
                self.is_stopping = false;
            }
            EventBody::SessionCreated { agent, .. } => {
                output.is_plain = !markdown::is_drawn_for(agent);
            }
            EventBody::CancelRequested { .. } => self.is_stopping = true,
            EventBody::ToolCall { message, status, tool, .. } => {
                if !tool.diffs.is_empty() && !output.is_muted {
                    self.diffs.insert(message.clone(), tool.diffs.clone());
                }
                let ended = (*status != MessageStatus::Open).then(|| self.diffs.remove(message));
                let diffs = ended.flatten().filter(|_| *status == MessageStatus::Completed);
                for diff in diffs.iter().flatten() {
                    output.note(&diff::edit(diff, output.width));
                }
            }
            EventBody::GoalChanged { goal, .. } => self.handle_goal(goal, output),
            EventBody::SessionAgentChanged { from, to, .. } => {
                output.is_plain = !markdown::is_drawn_for(to);
                output.note(&display::notice(&format!("{to} has taken over from {from}")));
            }
            _ => {}
        }
        let Some(turn) = self.turn.as_mut().filter(|turn| event.turn.as_ref() == Some(&turn.id))
        else {
            return;
        };
        turn.changes.handle(&event.body);
        if let EventBody::TurnSettled(result) = &event.body {
            turn.settled = Some((result.clone(), event.at));
        }
        if turn.settled.is_some() && !turn.changes.is_awaited() {
            self.end_turn(output);
        }
    }

    fn end_turn(&mut self, output: &mut Output) {
        if let Some(Turn { changes, settled: Some((result, at)), .. }) = self.turn.take() {
            let number = format!("turn {}", self.turns.len());
            let details = join_with_dots([number, self.progress.totals(at), changes.text()]);
            output.paragraph(&display::ending(result.outcome, result.error.as_ref(), &details));
        }
    }

    fn handle_question(&mut self, event: &Event, output: &mut Output) {
        match &event.body {
            EventBody::Prompt(Chunk { text: task, .. })
            | EventBody::SessionTitled { title: Some(task), .. }
                if event.session != self.session =>
            {
                let asker = question::child(self.tree.name_of(&event.session), task);
                self.askers.insert(event.session.clone(), asker);
            }
            EventBody::InteractionOpened { interaction, .. }
                if interaction.status == InteractionStatus::Pending =>
            {
                self.questions.push((**interaction).clone());
            }
            EventBody::InteractionClosed { interaction: closed, .. } => {
                let at = self.questions.iter().position(|open| open.id == closed.id);
                let asked = at.map(|at| self.questions.remove(at));
                if question::was_allowed_by_policy(closed) {
                    return;
                }
                if event.session == self.session {
                    output.end_answer();
                }
                let asked = asked.as_ref().unwrap_or(closed);
                if asked.asked.kind == InteractionKind::Plan {
                    self.spell_out(asked, output);
                }
                let child = self.tree.child(&event.session).map(|it| format!("{}: ", it.name));
                let (subject, decision) =
                    (question::subject(&asked.asked), question::decision(closed));
                let asker = child.unwrap_or_default();
                output.note(&format!("{} {asker}{subject}: {decision}", paint::dim("?")));
            }
            _ => {}
        }
    }

    fn handle_goal(&mut self, goal: &GoalView, output: &mut Output) {
        let before = self.goal.replace(goal.clone()).filter(|before| before.id == goal.id);
        let checked_at = |goal: &GoalView| goal.check.as_ref().and_then(|check| check.at);
        if let Some(check) = &goal.check
            && checked_at(goal) != before.as_ref().and_then(checked_at)
        {
            output.paragraph(&display::goal::check(check));
        }
        let has_stopped = goal.status != GoalStatus::Active
            && before.is_none_or(|before| before.status != goal.status);
        if has_stopped && (goal.check.is_some() || goal.status == GoalStatus::Paused) {
            output.paragraph(&display::goal::line(goal));
            goal.message.iter().for_each(|message| output.note(&clean::text(message)));
            if goal.status == GoalStatus::Paused {
                output.note(&paint::dim("/goal --resume goes on, with any new --max-… limit"));
            }
        }
    }
}
