//! How one prompt's work ended, in a single object for a script.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Tally;
use super::tally::tally_of;
use crate::{
    Changes, Failure, GoalView, Outcome, Reader, Result, Session, SessionId, SessionName,
    Timestamp, Turn, TurnId, TurnKey,
};

/// The answer, the changes and the cost of a turn with its children, or of a whole goal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RunResult {
    /// The session.
    pub session: SessionId,
    /// That session's name.
    pub session_name: SessionName,
    /// The folder that it works in.
    pub cwd: String,
    /// The turn, or the goal's latest.
    pub turn: TurnId,
    /// Whether the goal has passed, or with no goal whether the turn has completed.
    pub succeeded: bool,
    /// The goal's status. With no goal it is the turn's outcome, or else its phase.
    pub status: String,
    /// What the agent said in that turn.
    pub answer: String,
    /// Whether `answer` was cut for size.
    pub truncated: bool,
    /// That turn's error.
    pub error: Option<Failure>,
    /// How much the turn changed, or how the folder differs from when the goal began.
    pub changes: Option<Changes>,
    /// Why `changes` is null.
    pub changes_error: Option<String>,
    /// The cost in US dollars, with all rounds and children, or null if none was reported.
    pub cost: Option<f64>,
    /// Costs in other currencies, by currency.
    pub other_costs: BTreeMap<String, f64>,
    /// Tokens sent to the model, with all rounds and children.
    pub input_tokens: u64,
    /// Tokens that the model produced.
    pub output_tokens: u64,
    /// The goal or budget.
    pub goal: Option<GoalView>,
    /// When the work began.
    pub started_at: Timestamp,
    /// When it ended or paused.
    pub ended_at: Option<Timestamp>,
}

/// # Results
impl Reader<'_> {
    /// The result of the turn `key`, as it stands. If that turn began its session's latest goal, it
    /// is the result of that goal.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn or prompt.
    pub fn run_result(&self, key: &TurnKey) -> Result<RunResult> {
        let session = self.session(&key.session)?;
        let goal = session.goal.as_deref().filter(|goal| goal.id == key.id);
        let last = goal.map_or_else(|| key.clone(), |goal| key.session.turn(&goal.last_turn));
        let turn = self.turn_view(&last)?;
        let own_turns = match goal {
            Some(goal) => self.turns_of_goal(&session, &goal.id)?,
            None => Vec::from_iter(self.rows.turn(key)?),
        };
        let tally = self.tally_with_children(&session, &own_turns)?;
        let of_turn = RunResult {
            session: session.id.clone(),
            session_name: session.name.clone(),
            cwd: session.cwd.clone(),
            turn: turn.id,
            succeeded: turn.outcome == Some(Outcome::Completed),
            status: turn.outcome.map_or_else(|| turn.phase.to_string(), |it| it.to_string()),
            answer: turn.text,
            truncated: turn.truncated,
            error: turn.error,
            changes: turn.changes,
            changes_error: turn.changes_error,
            cost: tally.cost,
            other_costs: tally.other_costs,
            input_tokens: tally.input_tokens,
            output_tokens: tally.output_tokens,
            goal: None,
            started_at: turn.created_at,
            ended_at: turn.settled_at,
        };
        Ok(match goal.and_then(|_| session.goal_view()) {
            Some(goal) => of_turn.of_goal(goal),
            None => of_turn,
        })
    }

    /// The result of a session's latest work: its goal if that is current, or else its last turn.
    ///
    /// # Errors
    ///
    /// `not_found` if it has had no prompt.
    pub fn latest_result(&self, session: &Session) -> Result<RunResult> {
        let key = session.key();
        let goal = session.goal_view().filter(|goal| goal.current).map(|goal| goal.id);
        match goal.or_else(|| session.last_turn.clone()) {
            Some(turn) => self.run_result(&key.turn(&turn)),
            None => self.run_result(&self.resolve_prompt(&key, "last")?),
        }
    }

    fn turns_of_goal(&self, session: &Session, goal: &TurnId) -> Result<Vec<Turn>> {
        let mut turns = self.all_turns(&session.key())?;
        turns.retain(|turn| turn.goal.as_ref() == Some(goal));
        Ok(turns)
    }

    fn tally_with_children(&self, session: &Session, turns: &[Turn]) -> Result<Tally> {
        let mut tally = Tally::default();
        for turn in turns {
            tally.add(&tally_of(session, turn, false));
            for child in self.sessions_below(&turn.key())? {
                for turn in self.all_turns(&child.key())? {
                    tally.add(&tally_of(&child, &turn, true));
                }
            }
        }
        Ok(tally)
    }
}

impl RunResult {
    /// This result of a goal's latest turn, as that of the goal.
    fn of_goal(self, goal: GoalView) -> Self {
        let unknown = || "a snapshot from before the goal is missing".to_owned();
        Self {
            succeeded: goal.status.is_success(),
            status: goal.status.to_string(),
            changes: goal.changes,
            changes_error: goal
                .changes
                .is_none()
                .then(|| self.changes_error.unwrap_or_else(unknown)),
            started_at: goal.started_at,
            ended_at: goal.ended_at,
            goal: Some(goal),
            ..self
        }
    }
}
