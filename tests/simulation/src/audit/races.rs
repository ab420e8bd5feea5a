//! What must hold of races.

use downbeat_domain::race::Race;
use downbeat_domain::{GoalStatus, Session, SessionKey, Turn};

use super::{Audit, Checked, require};

impl Audit {
    /// `session` is about to be written.
    pub(super) fn check_winner(&self, session: &Session) -> Checked {
        let Some(race) = &session.race else { return Ok(()) };
        let before = self.record.sessions.get(&session.key()).and_then(|it| it.race.as_ref());
        match (before.and_then(|race| race.winner.as_ref()), &race.winner) {
            (Some(first), now) => {
                require!(OneWinner, now.as_ref() == Some(first), "{first} had won {race:?}");
            }
            (None, Some(winner)) => {
                let mut entrants = self.entrants(session, race);
                let has_won = entrants.any(|it| &it.id == winner && has_passed(it));
                require!(OneWinner, has_won, "{winner} wins {race:?} and has not passed");
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// `session` has been written, and its transaction has committed.
    pub(super) fn check_entrants_agree(&self, session: &Session) -> Checked {
        let Some(race) = &session.race else { return Ok(()) };
        let winners = self.entrants(session, race).map(|it| it.race.as_ref().map(|it| &it.winner));
        let agreeing = winners.filter(|winner| *winner == Some(&race.winner)).count();
        require!(OneWinner, agreeing == race.entrants.len(), "the entrants differ on {race:?}");
        Ok(())
    }

    /// `turn` is about to be opened. In a race that must be undecided, and have budget left.
    pub(super) fn check_race_goes_on(&self, turn: &Turn) -> Checked {
        let record = &self.record;
        let root_of = |turn: &Turn| record.sessions[&turn.key().session].root().clone();
        let root = &record.sessions[&SessionKey::new(&turn.workspace, &root_of(turn))];
        let has_prompt = |turn: &Turn| record.prompts.contains_key(&turn.key());
        let goal = root.racing_goal().filter(|goal| turn.goal.as_ref() == Some(&goal.id));
        let Some((race, goal)) = root.race.as_ref().zip(goal).filter(|_| has_prompt(turn)) else {
            return Ok(());
        };
        // A loser's children go on until its cancel has reached them.
        let may_run = race.winner.is_none() || goal.resumes > 0 || turn.parent.is_some();
        require!(OneWinner, may_run, "{turn:?} starts though {race:?} is won");

        // An entrant whose goal was replaced counts with what it had spent at the last review.
        let racing = Vec::from_iter(self.entrants(root, race).filter_map(|entrant| {
            Some((entrant.id.clone(), Some(entrant.racing_goal()?.id.clone())))
        }));
        let is_in_it = |it: &&Turn| racing.contains(&(root_of(it), it.goal.clone()));
        let earlier = Vec::from_iter(record.turns.values().filter(is_in_it));
        let turns = earlier.iter().filter(|it| has_prompt(it)).count();
        let cost: f64 = earlier.iter().filter_map(|it| it.usage.cost).sum();
        let has_room = goal.spec.budget.max_turns.is_none_or(|limit| turns < limit as usize)
            && goal.spec.budget.max_cost.is_none_or(|limit| cost < limit);
        require!(BudgetsHold, has_room, "{turn:?} starts past the budget of {race:?}");
        Ok(())
    }

    /// Everything has settled.
    pub(super) fn check_races_are_decided(&self) -> Checked {
        let is_undecided = |it: &&Session| it.race.as_ref().is_some_and(|it| it.winner.is_none());
        let unrewarded =
            self.record.sessions.values().filter(is_undecided).find(|it| has_passed(it));
        require!(NothingStuck, unrewarded.is_none(), "nobody has won, and {unrewarded:?} passed");
        Ok(())
    }

    fn entrants(&self, one: &Session, race: &Race) -> impl Iterator<Item = &Session> {
        let keys = race.entrants.iter().map(|it| SessionKey::new(&one.workspace, &it.session));
        keys.filter_map(|key| self.record.sessions.get(&key))
    }
}

fn has_passed(entrant: &Session) -> bool {
    entrant.racing_goal().is_some_and(|goal| goal.status == GoalStatus::Passed)
}
