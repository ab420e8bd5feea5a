//! Which snapshots show the changes of a turn or a session.

use super::{SnapshotId, Span};
use crate::error::refuse;
use crate::read::BATCH;
use crate::text::cut;
use crate::{CollaborationKind, Message, Page, Reader, Result, Session, SessionKey, Turn, TurnKey};

/// How much of a prompt a consult is told.
const TASK_BYTES: usize = 16_000;
/// How much of the diff it is told.
const PATCH_BYTES: usize = 100_000;

/// What to compare, to show some changes.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct DiffSource {
    /// The spans in which something changed, oldest first.
    pub spans: Vec<Span>,
    /// The opening snapshot of a turn that has no closing one yet. Its changes so far come last.
    pub open: Option<SnapshotId>,
    /// Why they may hold more or less than the agent did, in sentences for a person.
    pub warnings: Vec<String>,
}

/// What a consult is told of the session that asks it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Briefing {
    /// That session's changes so far.
    pub changes: DiffSource,
    /// Its folder, which is not the consult's if that has a worktree.
    pub folder: String,
    /// Its first prompt and, if that is another, its latest.
    tasks: Vec<String>,
}

impl Briefing {
    /// The text for the agent, with the patch of [`Briefing::changes`] or why there is none.
    pub fn text(&self, patch: Result<Vec<u8>, String>) -> String {
        let mut text = "You are consulted about another agent's work in this folder.".to_owned();
        for (task, which) in self.tasks.iter().zip(["Its task was", "Its latest prompt was"]) {
            text += &format!("\n\n{which}:\n<task>\n{task}\n</task>");
        }
        match patch {
            Ok(patch) if patch.is_empty() => text += "\n\nNo change to a file is on record so far.",
            Ok(patch) => {
                let mut patch = without_binary_data(&String::from_utf8_lossy(&patch));
                if cut(&mut patch, PATCH_BYTES) {
                    patch += "\n[The rest of the diff is left out. Read the files.]\n";
                }
                text += &format!("\n\nIts changes so far:\n<diff>\n{patch}</diff>");
            }
            Err(reason) => text += &format!("\n\nIts changes so far are not known: {reason}."),
        }
        self.changes.warnings.iter().fold(text, |text, warning| format!("{text}\nNote: {warning}."))
    }
}

/// The data would crowd out the changes that can be read.
fn without_binary_data(patch: &str) -> String {
    let mut is_data = false;
    let lines = patch.split_inclusive('\n').filter(|line| {
        let is_kept = !is_data || line.starts_with("diff --git ");
        is_data = !is_kept || *line == "GIT binary patch\n";
        is_kept
    });
    lines.collect()
}

/// # Changes to files
impl Reader<'_> {
    /// What shows the changes of one turn with its children.
    ///
    /// # Errors
    ///
    /// `subject_state` if a snapshot of it is missing.
    pub fn turn_diff(&self, key: &TurnKey) -> Result<DiffSource> {
        let turn = self.turn(key)?;
        let mut source = DiffSource::default();
        match self.unknown_changes(&turn)? {
            Some(reason) => refuse!(SubjectState, "{reason}"),
            None => self.add_turn(&mut source, &turn).map(|()| source),
        }
    }

    /// What shows the changes of all a session's turns, less what has been undone.
    ///
    /// # Errors
    ///
    /// `subject_state` if its agent has worked, and no turn has its snapshots.
    pub fn session_diff(&self, key: &SessionKey) -> Result<DiffSource> {
        let mut source = DiffSource::default();
        let mut unknown = Vec::new();
        let turns = self.all_turns(key)?;
        for turn in &turns {
            match self.unknown_changes(turn)? {
                Some(reason) => unknown.push(reason),
                None => self.add_turn(&mut source, turn)?,
            }
            source.spans.extend(turn.files.undos_after.iter().cloned());
        }
        let Some(latest) = unknown.last() else { return Ok(source) };
        if !turns.iter().any(|turn| turn.files.after.is_some() || turn.files.is_open()) {
            refuse!(SubjectState, "{latest}");
        }
        source.warnings.push(match unknown.len() - 1 {
            0 => latest.clone(),
            more => format!("{latest}; nor is it for {more} more"),
        });
        Ok(source)
    }

    /// What the agent of `key` is to be told, if that is the first turn of a consult.
    pub fn briefing(&self, key: &TurnKey) -> Result<Option<Briefing>> {
        let made = self.rows.collaboration(&key.session)?.filter(|made| {
            made.kind == CollaborationKind::Consult && made.target_turn.as_ref() == Some(&key.id)
        });
        let Some(source) = made.map(|made| made.source_key()) else { return Ok(None) };
        // A slash command must reach the agent alone.
        if self.command_of(key)?.is_some() {
            return Ok(None);
        }
        let changes = match self.session_diff(&source) {
            Err(error) if error.is_refusal() => {
                DiffSource { warnings: vec![error.message], ..DiffSource::default() }
            }
            changes => changes?,
        };
        let mut turns = self.all_turns(&source)?;
        turns.retain(|turn| turn.dispatched && !turn.files.rewound);
        let mut tasks = Vec::new();
        for turn in turns.first().into_iter().chain(turns.iter().skip(1).next_back()) {
            let mut task =
                self.rows.message_text(&source, &Message::prompt_id(&turn.id), TASK_BYTES)?;
            if cut(&mut task, TASK_BYTES) {
                task += "\n[The rest of this is left out.]";
            }
            tasks.push(task);
        }
        // Of a session whose agent has never been sent a prompt there is nothing to tell.
        let folder = self.session(&source)?.cwd;
        Ok((!tasks.is_empty()).then_some(Briefing { changes, folder, tasks }))
    }

    /// Says that it is not known what `turn` changed, if it may have changed something.
    pub(crate) fn unknown_changes(&self, turn: &Turn) -> Result<Option<String>> {
        if turn.files.after.is_some() || turn.files.is_open() {
            return Ok(None);
        }
        let reason = match &turn.files.error {
            Some(error) => error,
            None if turn.dispatched => "snapshots were off when it began",
            None if self.session(&turn.key().session)?.is_native() => {
                "the changes of an agent's own sub-agent are those of its parent"
            }
            None if self.is_unprompted_work(turn)? => "Downbeat sent no prompt for it",
            None => return Ok(None),
        };
        let number = self.turn_number(turn)?;
        Ok(Some(format!("it is not known what turn {number} changed: {reason}")))
    }

    /// Whether the agent did something in a turn that has no prompt, and not only its children.
    fn is_unprompted_work(&self, turn: &Turn) -> Result<bool> {
        let key = turn.key();
        if self.rows.prompt(&key)?.is_some() {
            return Ok(false);
        }
        let messages = self.rows.messages(&key.session, Some(&key.id), &Page::oldest(BATCH))?;
        Ok(messages.iter().any(|message| message.tool.is_some()))
    }

    fn add_turn(&self, source: &mut DiffSource, turn: &Turn) -> Result<()> {
        let key = turn.key();
        let span = turn.files.span().filter(|span| !span.is_empty());
        if span.is_some() || turn.files.is_open() {
            source.warnings.extend(self.doubts(&key)?.into_iter().map(|doubt| doubt.reason));
        }
        source.spans.extend(span);
        if turn.files.is_open() && source.open.is_none() {
            source.open.clone_from(&turn.files.before);
        }
        source.warnings.extend(self.children_elsewhere(&key)?);
        Ok(())
    }

    /// A sentence for each child of `turn` that has a folder of its own.
    pub(crate) fn children_elsewhere(&self, turn: &TurnKey) -> Result<Vec<String>> {
        let folder = self.session(&turn.session)?.cwd;
        let mut children = self.sessions_below(turn)?;
        children.retain(|child| child.cwd != folder && !child.is_native());
        let sentence = |child: Session| {
            format!("the child {} has a folder of its own, whose changes are left out", child.name)
        };
        Ok(children.into_iter().map(sentence).collect())
    }

    /// The children of one turn, and every session below those.
    pub(crate) fn sessions_below(&self, turn: &TurnKey) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for child in self.children(&turn.session)? {
            if child.parent_key().as_ref() == Some(turn) {
                sessions.extend(self.subtree(&child.key())?);
            }
        }
        Ok(sessions)
    }

    /// A session's turns, oldest first.
    pub(crate) fn all_turns(&self, key: &SessionKey) -> Result<Vec<Turn>> {
        let mut turns: Vec<Turn> = Vec::new();
        loop {
            let page = Page::oldest(BATCH).beyond(turns.last().map(|turn| turn.id.clone()));
            let batch = self.rows.turns(key, &page)?;
            if batch.is_empty() {
                return Ok(turns);
            }
            turns.extend(batch);
        }
    }
}
