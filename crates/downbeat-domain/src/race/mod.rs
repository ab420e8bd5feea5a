//! Races: several agents or models work towards the same goal, and the first to pass wins.
//!
//! Each entrant is a root session with a worktree and a [goal](crate::goal) of its own. Each holds
//! a copy of the [`Race`], so any of them can be removed. Their goals count the turns, cost and
//! tokens of all entrants against their budgets.
//!
//! # Invariant: a race has at most one winner, whose check has passed
//!
//! An entrant's transactions lock only its own tree. So when its goal stops, or it spends the
//! budget, it stores a [`RaceReview`](crate::operation::RaceReview). That completes with the whole
//! store locked, and is the only rule that names a winner.

mod rules;
mod start;
mod view;

use serde::{Deserialize, Serialize};

pub use self::rules::LOST_RACE;
pub use self::start::{NewEntrant, NewRace};
pub use self::view::{EntrantView, RaceStatus, RaceSummary, RaceView};
use crate::goal::{Goal, Spent};
use crate::{Session, SessionId, TurnId};

/// A race, as each of its entrants holds it. Clients see a [`RaceView`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Race {
    /// The id, unique in the workspace.
    pub id: String,
    /// What its entrants' names start with.
    pub name: String,
    /// Its entrants, in the order in which they were given.
    pub entrants: Vec<Entrant>,
    /// The entrant that passed first.
    pub winner: Option<SessionId>,
    /// A digest of what was asked, which tells a retry from a reused id.
    pub(crate) digest: String,
}

/// One session's part in a [`Race`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entrant {
    /// The session.
    pub session: SessionId,
    /// The id of its goal. A later goal of that session is no part of the race.
    pub goal: TurnId,
    /// What it had spent at the last review. That still counts once its session or goal is gone.
    pub(crate) spent: Share,
}

/// The part of an entrant's spending that counts for all. Time does not: it passes for all at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Share {
    turns: u32,
    cost: f64,
    tokens: u64,
}

impl Share {
    fn of(goal: &Goal) -> Self {
        let Spent { turns, cost, tokens, .. } = goal.own_spending(goal.started_at);
        Self { turns, cost, tokens }
    }

    fn added_to(self, spent: Spent) -> Spent {
        Spent {
            turns: spent.turns.saturating_add(self.turns),
            cost: spent.cost + self.cost,
            tokens: spent.tokens.saturating_add(self.tokens),
            ..spent
        }
    }
}

impl Session {
    /// Its goal, while that is the one with which it entered a race.
    pub fn racing_goal(&self) -> Option<&Goal> {
        let entrant = self.race.as_ref()?.entrants.iter().find(|it| it.session == self.id)?;
        self.goal.as_deref().filter(|goal| goal.id == entrant.goal)
    }
}
