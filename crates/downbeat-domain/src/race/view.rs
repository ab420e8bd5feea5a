//! A race as clients see it.

use serde::{Deserialize, Serialize};

use super::Race;
use crate::goal::Spent;
use crate::{
    Cursor, GoalStatus, GoalView, NodeStatus, Reader, Result, Session, SessionId, SessionKey,
    SessionName,
};

/// Where a race stands.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum RaceStatus {
    /// An entrant is at work, or has yet to be seen to stop.
    Active,
    /// An entrant has passed, and the others have stopped.
    Won,
    /// None has passed, and one is paused and can be resumed.
    Paused,
    /// None has passed, and none is left to go on.
    GaveUp,
    /// It was stopped on request.
    Canceled,
}

/// A race with all its entrants.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RaceView {
    /// The id.
    pub id: String,
    /// What its entrants' names start with.
    pub name: String,
    /// Where it stands.
    pub status: RaceStatus,
    /// The session that passed first.
    pub winner: Option<SessionId>,
    /// That session's name, unless it has been removed.
    pub winner_name: Option<SessionName>,
    /// Its entrants, less those that have been removed.
    pub entrants: Vec<EntrantView>,
    /// How many turns have started in all.
    pub turns: u32,
    /// What those have cost, as far as their agents report it.
    pub cost: f64,
    /// Their input and output tokens.
    pub tokens: u64,
    /// The place in the log that this reflects.
    pub cursor: Cursor,
}

/// One entrant of a [`RaceView`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct EntrantView {
    /// Its session.
    pub session: SessionId,
    /// That session's name.
    pub name: SessionName,
    /// Its agent.
    pub agent: String,
    /// The model that was chosen for it.
    pub model: Option<String>,
    /// The status of `goal`.
    pub status: Option<GoalStatus>,
    /// Its goal, unless its session has been given another since.
    pub goal: Option<GoalView>,
}

/// The race that a session is an entrant of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RaceSummary {
    /// The id.
    pub id: String,
    /// What its entrants' names start with.
    pub name: String,
    /// Their sessions.
    pub entrants: Vec<SessionId>,
    /// The one that passed first.
    pub winner: Option<SessionId>,
}

impl Race {
    pub(crate) fn summary(&self) -> RaceSummary {
        RaceSummary {
            id: self.id.clone(),
            name: self.name.clone(),
            entrants: self.entrants.iter().map(|entrant| entrant.session.clone()).collect(),
            winner: self.winner.clone(),
        }
    }

    fn status(&self, entrants: &[EntrantView], node: NodeStatus) -> RaceStatus {
        let any = |status| entrants.iter().any(|entrant| entrant.status == Some(status));
        let goals = entrants.iter().filter_map(|entrant| entrant.goal.as_ref());
        let last = goals.max_by_key(|goal| goal.ended_at);
        match self.winner {
            _ if any(GoalStatus::Active) => RaceStatus::Active,
            Some(_) => RaceStatus::Won,
            // The review that names it has yet to run. On a lost node it never will.
            None if any(GoalStatus::Passed) && node != NodeStatus::Lost => RaceStatus::Active,
            None if any(GoalStatus::Paused) => RaceStatus::Paused,
            None if last.is_some_and(|it| it.status == GoalStatus::Canceled) => {
                RaceStatus::Canceled
            }
            None => RaceStatus::GaveUp,
        }
    }
}

/// # Races
impl Reader<'_> {
    /// The race that the session `key` is an entrant of.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, or it is no entrant.
    pub fn race_view(&self, key: &SessionKey) -> Result<RaceView> {
        let (session, race) = self.race_of(key)?;
        let sessions = self.entrants(&session, &race)?;
        let entrants =
            sessions.iter().map(|it| self.entrant_view(it)).collect::<Result<Vec<_>>>()?;
        let winner = entrants.iter().find(|it| Some(&it.session) == race.winner.as_ref());
        let Spent { turns, cost, tokens, .. } =
            race.entrants.iter().fold(Spent::default(), |sum, it| it.spent.added_to(sum));
        Ok(RaceView {
            status: race.status(&entrants, self.node_status(&session)?),
            winner_name: winner.map(|winner| winner.name.clone()),
            id: race.id,
            name: race.name,
            winner: race.winner,
            entrants,
            turns,
            cost,
            tokens,
            cursor: self.rows.head()?,
        })
    }

    fn entrant_view(&self, session: &Session) -> Result<EntrantView> {
        let goal = session.racing_goal();
        // The session has a model only once its agent has accepted that.
        let first = goal.filter(|_| session.former_agents.is_empty());
        let first =
            first.map(|goal| self.rows.prompt(&session.key().turn(&goal.id))).transpose()?;
        Ok(EntrantView {
            session: session.id.clone(),
            name: session.name.clone(),
            agent: session.agent.name.clone(),
            model: session.model.clone().or_else(|| first.flatten()?.model),
            status: goal.map(|goal| goal.status),
            goal: goal.map(|goal| goal.view(session)),
        })
    }
}
