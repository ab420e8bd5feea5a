//! Schedules as clients see them.

use serde::{Deserialize, Serialize};

use super::{Cadence, ScheduleKey, ScheduleRecord};
use crate::{
    ErrorCode, GoalSpec, GoalStatus, NodeId, Outcome, PromptState, Reader, Result, ScheduleName,
    Session, SessionId, SessionName, Timestamp, TurnId, TurnKey, WorkspaceId, Zone,
};

/// How much of each prompt a list of schedules holds.
const LISTED_PROMPT_BYTES: usize = 2000;

/// A schedule as clients see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ScheduleView {
    /// Its name.
    pub name: ScheduleName,
    /// The interval between its slots, unless it has a cron line.
    pub every_ms: Option<u64>,
    /// Its cron line.
    pub cron: Option<String>,
    /// The zone of that line.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub time_zone: Zone,
    /// Its next slot.
    pub next_at: Option<Timestamp>,
    /// Whether it waits to be resumed, as it does after the store was restored.
    #[serde(default)]
    pub paused: bool,
    /// What each run sends. A list has only its first 2,000 bytes.
    pub prompt: String,
    /// The agent of a new session, unless that is the default.
    pub agent: Option<String>,
    /// The folder of a new session.
    pub cwd: String,
    /// The session of every run, unless each makes its own.
    pub session: Option<SessionName>,
    /// Whether a new session gets a git worktree.
    pub worktree: bool,
    /// The node that runs it.
    pub node: Option<NodeId>,
    /// The goal or budget of each run.
    pub goal: Option<GoalSpec>,
    /// How many runs it has started.
    pub runs: u64,
    /// How many slots it has skipped, because the last run was still at work.
    pub skipped: u64,
    /// Its latest run.
    pub last: Option<ScheduleRun>,
    /// When it was added.
    pub created_at: Timestamp,
}

/// One run of a schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ScheduleRun {
    /// When it was due.
    pub slot: Timestamp,
    /// Its session.
    pub session: Option<SessionId>,
    /// The name of that session, unless it has been removed.
    pub session_name: Option<SessionName>,
    /// Its first turn.
    pub turn: Option<TurnId>,
    /// How it stands.
    pub status: RunStatus,
    /// Why it could not be started.
    pub error: Option<String>,
}

/// How a run of a schedule stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// Its prompt waits, or its turn or its goal is under way.
    Running,
    /// Its goal passed, or with no goal its turn completed.
    Succeeded,
    /// It ended in another way.
    Failed,
    /// Its goal is paused.
    Paused,
    /// Its session or its prompt was removed.
    Removed,
    /// Its prompt was refused.
    NotStarted,
}

/// # Schedules
impl Reader<'_> {
    /// One schedule.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such schedule.
    pub fn schedule(&self, key: &ScheduleKey) -> Result<ScheduleRecord> {
        self.rows.schedule(key)?.filter(|it| !it.is_removed).ok_or_else(|| {
            ErrorCode::NotFound.because(format!("there is no schedule named {}", key.name))
        })
    }

    /// The schedules of a workspace, by name.
    pub fn schedule_views(&self, workspace: &WorkspaceId) -> Result<Vec<ScheduleView>> {
        let mut views = Vec::new();
        for schedule in self.rows.schedules(workspace)?.iter().filter(|it| !it.is_removed) {
            let mut view = self.schedule_view(schedule)?;
            view.prompt.truncate(view.prompt.floor_char_boundary(LISTED_PROMPT_BYTES));
            views.push(view);
        }
        Ok(views)
    }

    /// The `limit` schedules of `node` that are [due](ScheduleRecord::due) soonest, in that order.
    pub fn next_schedules(
        &self,
        node: Option<&NodeId>,
        limit: usize,
    ) -> Result<Vec<ScheduleRecord>> {
        self.rows.next_schedules(node, limit)
    }

    /// `schedule` as clients see it.
    pub fn schedule_view(&self, schedule: &ScheduleRecord) -> Result<ScheduleView> {
        let run = &schedule.run;
        let (every_ms, cron) = match &schedule.cadence {
            Cadence::EveryMs(every) => (Some(*every), None),
            Cadence::Cron(line) => (None, Some(line.clone())),
        };
        Ok(ScheduleView {
            name: schedule.key.name.clone(),
            every_ms,
            cron,
            time_zone: schedule.zone.clone(),
            next_at: schedule.next_at,
            paused: schedule.is_paused,
            prompt: run.content().text.clone(),
            agent: run.agent.as_ref().map(|agent| agent.name.clone()),
            cwd: run.cwd.clone(),
            session: run.session.clone(),
            worktree: run.worktree,
            node: schedule.node.clone(),
            goal: run.goal().cloned(),
            runs: schedule.runs,
            skipped: schedule.skipped,
            last: self.last_run(schedule)?,
            created_at: schedule.created_at,
        })
    }

    pub(super) fn last_run(&self, schedule: &ScheduleRecord) -> Result<Option<ScheduleRun>> {
        let Some(last) = &schedule.last else { return Ok(None) };
        let mut run = ScheduleRun {
            slot: last.slot,
            session: last.turn.as_ref().map(|turn| turn.session.clone()),
            session_name: None,
            turn: last.turn.as_ref().map(|turn| turn.turn.clone()),
            status: RunStatus::NotStarted,
            error: last.error.clone(),
        };
        if let Some(turn) = last.turn.as_ref().map(|turn| turn.key(&schedule.key.workspace)) {
            let found = self.find_session(&turn.session).and_then(|session| match session {
                Some(session) => Ok((self.run_status(&session, &turn)?, Some(session.name))),
                None => Ok((RunStatus::Removed, None)),
            });
            (run.status, run.session_name) = match found {
                // One bad row must not stop the runs after it.
                Err(error) if error.code == ErrorCode::StoreDamaged => (RunStatus::Failed, None),
                found => found?,
            };
        }
        Ok(Some(run))
    }

    fn run_status(&self, session: &Session, key: &TurnKey) -> Result<RunStatus> {
        let Some(turn) = self.rows.turn(key)? else {
            return Ok(match self.rows.prompt(key)?.map(|prompt| prompt.state) {
                // A cancel has paused it, and that must not stop the later slots.
                Some(PromptState::Paused) if session.paused_goal().is_none() => RunStatus::Paused,
                Some(PromptState::Paused | PromptState::Queued) => RunStatus::Running,
                _ => RunStatus::Removed,
            });
        };
        let goal = session.goal.as_ref().filter(|goal| goal.id == turn.id);
        Ok(match goal.map(|goal| goal.status) {
            _ if !turn.is_over() => RunStatus::Running,
            Some(GoalStatus::Active) => RunStatus::Running,
            Some(GoalStatus::Paused) => RunStatus::Paused,
            Some(status) if status.is_success() => RunStatus::Succeeded,
            None if turn.outcome() == Some(Outcome::Completed) => RunStatus::Succeeded,
            _ => RunStatus::Failed,
        })
    }
}
