//! The shared budget of a race, its winner, and its cancel.

use super::{Race, Share};
use crate::error::refuse;
use crate::goal::{Spent, Stop};
use crate::operation::RaceReview;
use crate::{EventBody, GoalStatus, NodeStatus, Reader, Result, Session, SessionKey, Tx};

/// The `reason` of a goal that was canceled because another entrant had won.
pub const LOST_RACE: &str = "lost_race";

impl Reader<'_> {
    /// `own`, which the goal of `session` has spent, plus what its rivals have if it is in a race.
    pub(crate) fn with_rivals(&self, session: &Session, own: Spent) -> Result<Spent> {
        let Some(race) = session.race.as_ref().filter(|_| session.racing_goal().is_some()) else {
            return Ok(own);
        };
        let mut rivals = self.brought_up_to_date(session, race)?.entrants;
        rivals.retain(|entrant| entrant.session != session.id);
        Ok(rivals.iter().fold(own, |spent, rival| rival.spent.added_to(spent)))
    }

    /// The session `key`, and its race with what each entrant has spent by now.
    pub(super) fn race_of(&self, key: &SessionKey) -> Result<(Session, Race)> {
        let session = self.session(key)?;
        let Some(race) = &session.race else {
            refuse!(NotFound, "{} is no entrant of a race", session.name);
        };
        let race = self.brought_up_to_date(&session, race)?;
        Ok((session, race))
    }

    /// The sessions of the entrants of `race`, which is that of `one`, less those that were removed.
    pub(super) fn entrants(&self, one: &Session, race: &Race) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for entrant in &race.entrants {
            sessions.extend(self.find_session(&SessionKey::new(&one.workspace, &entrant.session))?);
        }
        Ok(sessions)
    }

    fn brought_up_to_date(&self, one: &Session, race: &Race) -> Result<Race> {
        let sessions = self.entrants(one, race)?;
        let mut race = race.clone();
        for entrant in &mut race.entrants {
            let session = sessions.iter().find(|session| session.id == entrant.session);
            entrant.spent = session.and_then(Session::racing_goal).map_or(entrant.spent, Share::of);
        }
        Ok(race)
    }
}

/// # Races
impl Tx<'_> {
    /// Cancels the goal of each entrant in the race of `key`. The transaction must lock the whole
    /// store. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, or it is no entrant.
    pub fn cancel_race(&mut self, key: &SessionKey, force: bool) -> Result<()> {
        let (session, race) = self.read().race_of(key)?;
        for entrant in self.read().entrants(&session, &race)? {
            if entrant.racing_goal().is_some() {
                self.cancel_goal(&entrant.key(), Stop::requested(), force)?;
            }
        }
        Ok(())
    }

    /// Has the race of a session reviewed, if its goal is in one.
    pub(crate) fn request_race_review(&mut self, key: &SessionKey) -> Result<()> {
        let session = self.read().session(key)?;
        // All entrants are on one node, and a lost one runs nothing.
        if session.racing_goal().is_some() && self.read().node_status(&session)? != NodeStatus::Lost
        {
            let name = self.name_goal_operation(key)?;
            self.prepare_for_session(key, None, RaceReview { name })?;
        }
        Ok(())
    }

    /// Has the rivals of a session stopped too, if what it has just used has spent their budget.
    pub(crate) fn charge_race(&mut self, key: &SessionKey) -> Result<()> {
        let session = self.read().session(key)?;
        let Some((race, goal)) = session.race.as_ref().zip(session.racing_goal()) else {
            return Ok(());
        };
        let spent = self.read().spent(&session, goal, self.now)?;
        let is_over_budget = |rival: &Session| {
            let goal = rival.racing_goal().filter(|goal| goal.is_active() && rival.id != key.id);
            goal.is_some_and(|goal| goal.spec.budget.stops_a_turn(&spent).is_some())
        };
        match self.read().entrants(&session, race)?.iter().any(is_over_budget) {
            true => self.request_race_review(key),
            false => Ok(()),
        }
    }

    /// Names the winner and cancels the others, if an entrant has passed and none has won yet.
    /// Otherwise it holds each entrant to the budget.
    pub(crate) fn review_race(&mut self, key: &SessionKey) -> Result<()> {
        let (session, mut race) = self.read().race_of(key)?;
        let entrants = self.read().entrants(&session, &race)?;
        let passed = entrants.iter().filter_map(|entrant| {
            let goal = entrant.racing_goal().filter(|goal| goal.status == GoalStatus::Passed)?;
            Some((goal.ended_at, entrant))
        });
        let first = passed.min_by_key(|(at, _)| *at).map(|(_, entrant)| entrant);
        let new_winner = first.filter(|_| race.winner.is_none());
        if let Some(winner) = new_winner {
            race.winner = Some(winner.id.clone());
        }

        for entrant in &entrants {
            let key = entrant.key();
            self.edit_session(&key, |stored| stored.race = Some(Box::new(race.clone())))?;
            let Some(winner) = new_winner else {
                self.enforce_budget(&key)?;
                continue;
            };
            let won = EventBody::RaceWon { race: race.id.clone(), winner: winner.id.clone() };
            self.emit(&key, None, won)?;
            if entrant.racing_goal().is_some() {
                let lost = Stop::new(LOST_RACE, format!("{} passed first", winner.name));
                self.cancel_goal(&key, lost, false)?;
            }
        }
        Ok(())
    }
}
