//! Landing a worktree session's work on a branch.
//!
//! ```text
//! merge onto the tip ─▶ commit ─▶ check ─▶ record the candidate ─▶ move the branch
//!    ▲   │ conflict                 │ fails                          │ it has moved
//!    │   └────────▶ a turn to fix it ◀┘                              │
//!    └───────────────────┴───────────────────────────────────────────┘
//! ```
//!
//! # Invariant: a branch moves once, and only to a commit that has passed the check
//!
//! The commit is recorded after its check and before the branch moves. A retry that finds it looks
//! whether the branch has it, before it makes another.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{Completion, Ending, Lease, Operation, OperationResult, Subject, Task, Timer};
use crate::error::refuse;
use crate::{
    ClientRequestId, OperationId, Outcome, Prompt, Reader, RequestId, Result, Scope, SessionKey,
    TurnId, TurnKey, Tx,
};

/// Git's own advice for the first line of a commit message.
const SUBJECT_CHARS: usize = 72;

/// The task of committing a worktree session's work onto the tip of a branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Landing {
    /// The client's id for it, which makes a retry harmless.
    pub request: ClientRequestId,
    /// The branch; by default the one that the worktree came from.
    pub into: Option<String>,
    /// The commit's message; by default the first line of the session's first prompt.
    pub message: Option<String>,
    /// The command that makes the merged checkout ready for its hooks and its check.
    pub setup: Option<String>,
    /// What the merged commit must pass.
    pub check: Option<Check>,
    /// How many times the agent may be asked to fix a conflict or a failed check.
    pub max_fixes: u32,
    /// How far it has got.
    pub progress: LandingProgress,
}

/// A command that must succeed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The command, for `sh`.
    pub command: String,
    /// Whether it runs at the top of the repository, and not in the session's part of it.
    pub at_top: bool,
}

/// How far a [`Landing`] has got.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LandingProgress {
    /// The turns in which the agent was asked for a fix.
    pub fixes: Vec<TurnId>,
    /// The latest commit that passed the check.
    pub candidate: Option<Candidate>,
    /// Whether it has been asked to stop.
    pub stopped: bool,
}

/// The commits that one try at landing works with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The branch that is to move.
    pub branch: String,
    /// Where that branch was.
    pub tip: String,
    /// Where it is to be. This is `tip` until there is a commit, or if there is nothing to land.
    pub commit: String,
    /// The commit that the session's worktree had checked out.
    pub head: String,
    /// A commit of all the session's files. This is `head` if nothing was uncommitted.
    pub work: String,
    /// Commits that the branch lacks, and whose changes are not to land: they were not the
    /// session's, or have landed already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bases: Vec<String>,
}

/// The [`Completion`] of a [`Landing`] whose branch has its candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Landed;

impl Landing {
    /// The landing that the client calls `request`, with no check and every default.
    pub fn new(request: ClientRequestId) -> Self {
        Self {
            request,
            into: None,
            message: None,
            setup: None,
            check: None,
            max_fixes: 0,
            progress: LandingProgress::default(),
        }
    }
}

impl Check {
    /// `command`, run at the top of the repository if `at_top` is set.
    pub fn new(command: String, at_top: bool) -> Self {
        Self { command, at_top }
    }
}

impl Operation {
    /// Its task, if it is a landing.
    pub fn landing(&self) -> Option<&Landing> {
        Landing::from_task(&self.task)
    }
}

// There is no `may_become`: a stop is stored with no lease, and a checkpoint would overwrite it.
impl Rules for Landing {
    fn intent(&self) -> Task {
        Self { progress: LandingProgress::default(), ..self.clone() }.into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(RequestId::derived([self.request.as_str()]))
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, id: &OperationId) -> Result<Task> {
        let session = tx.read().session(&turn.session)?;
        let name = &session.name;
        if session.worktree.is_none() {
            refuse!(InvalidArgument, "{name} has no worktree to land; it works in {}", session.cwd);
        }
        if let Some(parent) = session.parent_key()
            && let parent = tx.read().session(&parent.session)?
            && parent.worktree == session.worktree
        {
            refuse!(InvalidArgument, "{name} works in the worktree of {}; land that", parent.name);
        }
        let texts = [&self.message, &self.into, &self.check.clone().map(|check| check.command)];
        if texts.into_iter().flatten().any(|text| text.trim().is_empty() || text.contains('\0')) {
            refuse!(InvalidArgument, "a message, branch or check cannot be empty or hold a NUL");
        }
        if self.max_fixes > 0 && session.runs_its_prompts() {
            refuse!(
                InvalidArgument,
                "the agent shell can fix nothing; it would run the failure's text"
            );
        }
        tx.check_node(&session)?;
        tx.read().check_worktree_made(&session)?;
        if session.active_turn.is_some() || session.active_goal().is_some() {
            refuse!(TurnActive, "{name} is still working; wait for it, or cancel it");
        }
        if tx.read().open_landing(&turn.session)?.is_some() {
            refuse!(SubjectState, "{name} is being landed already");
        }
        tx.reserve_queue(&turn.session, id)?;
        Ok(self.intent())
    }

    fn is_about_a_turn() -> bool {
        false
    }

    // The turns that it starts must not wait for it. It waits for the session itself.
    fn runs_in_order() -> bool {
        false
    }
}

impl Completion for Landed {}

impl Complete for Landed {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        match &operation.task_as::<Landing>()?.progress.candidate {
            Some(found) if found.commit == found.tip => Ok(OperationResult::AlreadySettled.into()),
            Some(found) => {
                let landed = Some(Box::new(found.clone()));
                tx.edit_session(operation.session(), |session| session.landed = landed)?;
                Ok(OperationResult::Applied.into())
            }
            None => refuse!(SubjectState, "operation {} has recorded no commit", operation.id),
        }
    }
}

/// # Landing
///
/// These fail with an error of the store, or with `not_found` if there is no such session.
impl Reader<'_> {
    /// The landing of a session that its client called `request`, if there is one.
    pub fn find_landing(
        &self,
        session: &SessionKey,
        request: &ClientRequestId,
    ) -> Result<Option<Operation>> {
        let subject = Subject {
            request: Landing::new(request.clone()).request(),
            ..Subject::of(&Subject::whole_session(session), Landing::KIND)
        };
        Ok(self.rows.operations_on(&subject)?.pop())
    }

    /// The landing of a session that has yet to end, if there is one.
    pub fn open_landing(&self, session: &SessionKey) -> Result<Option<Operation>> {
        let open = self.rows.open_operations(&Scope::Session(session.clone()))?;
        Ok(open.into_iter().find(|operation| operation.subject.kind == Landing::KIND))
    }

    /// Whether a session has no open turn, and no open operation but a landing or a timer.
    pub fn is_free_to_land(&self, session: &SessionKey) -> Result<bool> {
        let open = self.rows.open_operations(&Scope::Session(session.clone()))?;
        let is_harmless = |it: &Operation| matches!(it.subject.kind, Landing::KIND | Timer::KIND);
        Ok(self.session(session)?.active_turn.is_none() && open.iter().all(is_harmless))
    }

    /// Whether the agent of a session could be asked to fix what keeps `landing` from going through.
    pub fn may_ask_for_fix(&self, key: &SessionKey, landing: &Landing) -> Result<bool> {
        let session = self.session(key)?;
        let LandingProgress { fixes, stopped, .. } = &landing.progress;
        let has_one_left = !stopped && fixes.len() < landing.max_fixes as usize;
        let takes_prompts = session.last_turn.is_some() && session.paused_goal().is_none();
        Ok(has_one_left && takes_prompts && self.may_open_turn(&session)?)
    }

    /// The message of a commit that lands a session's work, when none was given.
    pub fn default_commit_message(&self, key: &SessionKey) -> Result<String> {
        let session = self.session(key)?;
        let first = session.last_turn.map(|_| self.resolve_turn(key, "1")).transpose()?;
        let prompt = first.map(|turn| self.rows.prompt_content(&turn)).transpose()?.flatten();
        let text = prompt.map(|content| content.text).unwrap_or_default();
        Ok(match text.lines().map(str::trim).find(|line| !line.is_empty()) {
            Some(line) => line.chars().filter(|c| !c.is_control()).take(SUBJECT_CHARS).collect(),
            None => format!("Land {}", session.name),
        })
    }
}

/// # Landing
///
/// A method that takes a lease is `lease_lost` if that is not the latest.
impl Tx<'_> {
    /// Keeps queued prompts from starting, and returns the landing for its next try.
    ///
    /// Returns `None`, and changes nothing, unless the session [is free](Reader::is_free_to_land).
    ///
    /// # Errors
    ///
    /// `subject_state` if the turn that was to fix something did not complete.
    pub fn resume_landing(&mut self, lease: &Lease) -> Result<Option<Landing>> {
        let landing = self.leased(lease)?.task_as::<Landing>()?.clone();
        if !self.read().is_free_to_land(&lease.session)? {
            return Ok(None);
        }
        if let Some(fix) = landing.progress.fixes.last() {
            let turn = self.rows.turn(&lease.session.turn(fix))?;
            let outcome = turn.and_then(|turn| turn.outcome()).unwrap_or(Outcome::Canceled);
            if outcome != Outcome::Completed {
                refuse!(SubjectState, "the agent's turn to fix it ended as {outcome}");
            }
        }
        if !self.read().session(&lease.session)?.reservations.contains(&lease.operation) {
            self.reserve_queue(&lease.session, &lease.operation)?;
        }
        Ok(Some(landing))
    }

    /// Records the commit that the branch is about to move to. Commit this before moving it.
    ///
    /// Returns `false`, and changes nothing, if the landing has been stopped.
    pub fn record_candidate(&mut self, lease: &Lease, candidate: &Candidate) -> Result<bool> {
        let operation = self.leased(lease)?;
        if operation.task_as::<Landing>()?.progress.stopped {
            return Ok(false);
        }
        self.edit_landing(operation, |progress| progress.candidate = Some(candidate.clone()))?;
        Ok(true)
    }

    /// Forgets the candidate, once it is certain that the branch has moved elsewhere without it.
    pub fn forget_candidate(&mut self, lease: &Lease) -> Result<()> {
        self.edit_landing(self.leased(lease)?, |progress| progress.candidate = None)
    }

    /// Sends the agent `text`, which says what keeps its work from landing.
    ///
    /// Returns `false`, and changes nothing, if no fix is left or the session can take no prompt.
    pub fn ask_for_fix(&mut self, lease: &Lease, text: &str) -> Result<bool> {
        let operation = self.leased(lease)?;
        let landing = operation.task_as::<Landing>()?;
        let session = self.read().session(&lease.session)?;
        let Some(last) = session.last_turn.as_ref().map(|id| lease.session.turn(id)) else {
            return Ok(false);
        };
        if !self.read().may_ask_for_fix(&lease.session, landing)? {
            return Ok(false);
        }
        let round = landing.progress.fixes.len();
        let request = ClientRequestId::labeled("land", format_args!("{}:{round}", operation.id));
        let turn = Prompt::turn_for(&lease.session, &request).id;
        self.edit_landing(operation, |progress| progress.fixes.push(turn))?;
        self.edit_session(&lease.session, |session| session.closed = false)?;
        self.submit_at_front(&last, &lease.operation, request, text)?;
        Ok(true)
    }

    /// Has a session's open landing stop, unless its branch is moving already. Returns it.
    ///
    /// A turn that it has started goes on until it is canceled.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn stop_landing(&mut self, session: &SessionKey) -> Result<Option<Operation>> {
        let open = self.read().open_landing(session)?;
        if let Some(operation) = &open
            && operation.landing().is_some_and(|landing| !landing.progress.stopped)
        {
            self.edit_landing(operation.clone(), |progress| progress.stopped = true)?;
        }
        Ok(open)
    }

    fn edit_landing(
        &mut self,
        operation: Operation,
        edit: impl FnOnce(&mut LandingProgress),
    ) -> Result<()> {
        let mut landing = operation.task_as::<Landing>()?.clone();
        edit(&mut landing.progress);
        self.save_operation(&Operation { task: landing.into(), ..operation })
    }
}
