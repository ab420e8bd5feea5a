//! Starting a race.

use super::{Entrant, Race, Share};
use crate::error::refuse;
use crate::id::digest;
use crate::{
    ClientRequestId, GoalSpec, NewSession, Prompt, Reader, Result, SessionId, SessionKey,
    Submission, Tx, WorkspaceId, limits,
};

/// What it takes to start a race.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct NewRace {
    /// What its entrants' names start with.
    pub name: String,
    /// The prompt that each entrant gets, with a goal that has a check.
    pub submission: Submission,
    /// The entrants.
    pub entrants: Vec<NewEntrant>,
}

/// One entrant of a [`NewRace`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct NewEntrant {
    /// Its session, with a worktree, under the key that [`NewRace::key_of`] gives.
    pub session: NewSession,
    /// Its model; by default its agent's.
    pub model: Option<String>,
}

impl NewEntrant {
    /// The entrant that works in `session`, with `model`.
    pub fn new(session: NewSession, model: Option<String>) -> Self {
        Self { session, model }
    }
}

impl NewRace {
    /// A race with no entrants yet.
    pub fn new(name: impl Into<String>, submission: Submission) -> Self {
        Self { name: name.into(), submission, entrants: Vec::new() }
    }

    /// The id of the race that `request` starts.
    pub fn id_of(workspace: &WorkspaceId, request: &ClientRequestId) -> String {
        digest(["race", workspace.as_str(), request.as_str()])
    }

    /// The key of the entrant at `index` in the race that `request` starts.
    pub fn key_of(workspace: &WorkspaceId, request: &ClientRequestId, index: usize) -> SessionKey {
        let race = Self::id_of(workspace, request);
        SessionKey::new(workspace, &SessionId::derived([race.as_str(), &index.to_string()]))
    }

    /// Refuses a race that `entrants` of them could not run with `submission`.
    pub fn check(submission: &Submission, entrants: usize) -> Result<()> {
        submission.content.check()?;
        let most = limits::RACE_ENTRANTS;
        if !(2..=most).contains(&entrants) {
            refuse!(InvalidArgument, "a race takes 2 to {most} entrants, and this has {entrants}");
        }
        let Some(goal) = submission.goal.as_ref().filter(|goal| goal.until.is_some()) else {
            refuse!(InvalidArgument, "a race needs a check to judge it; give --until COMMAND");
        };
        if goal.budget.max_turns.is_some_and(|turns| (turns as usize) < entrants) {
            refuse!(
                InvalidArgument,
                "--max-turns counts the turns of all entrants, so it must be at least {entrants}"
            );
        }
        goal.check()
    }

    fn digest(&self) -> String {
        let entrants = self.entrants.iter().map(|it| (&it.session.agent.name, &it.model));
        let asked = serde_json::json!([self.name, self.submission.goal, Vec::from_iter(entrants)]);
        digest([self.submission.content.digest().as_str(), &asked.to_string()])
    }

    /// Its goal. By default the race has as many turns as its entrants would have alone.
    fn goal(&self) -> Option<GoalSpec> {
        let mut goal = self.submission.goal.clone()?;
        goal.budget.max_turns.get_or_insert(limits::GOAL_TURNS * self.entrants.len() as u32);
        Some(goal)
    }
}

/// # Races
impl Reader<'_> {
    /// An entrant of the race that `request` started, unless there is no such race or none is left.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn race_started_by(
        &self,
        workspace: &WorkspaceId,
        request: &ClientRequestId,
    ) -> Result<Option<SessionKey>> {
        for key in (0..limits::RACE_ENTRANTS).map(|it| NewRace::key_of(workspace, request, it)) {
            if self.find_session(&key)?.is_some() {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }
}

/// # Races
impl Tx<'_> {
    /// Stores every entrant of a race with its prompt, and returns the key of one. The transaction
    /// must lock the whole store.
    ///
    /// All worktrees start at the commit of the first. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// - `invalid_argument` if the prompt, the goal or the number of entrants cannot be used.
    /// - `conflict` if the request id was used for another race, or a name is taken.
    pub fn start_race(&mut self, new: &NewRace) -> Result<SessionKey> {
        NewRace::check(&new.submission, new.entrants.len())?;
        let first = &new.entrants[0].session;
        let request = &new.submission.request;
        if let Some(entrant) = self.read().race_started_by(&first.key.workspace, request)? {
            if self.read().session(&entrant)?.race.is_none_or(|race| race.digest != new.digest()) {
                refuse!(
                    Conflict,
                    "the request id {request} was used for another race; use a new id"
                );
            }
            return Ok(entrant);
        }

        let entrant = |it: &NewEntrant| Entrant {
            session: it.session.key.id.clone(),
            goal: Prompt::turn_for(&it.session.key, request).id,
            spent: Share::default(),
        };
        let race = Race {
            id: NewRace::id_of(&first.key.workspace, request),
            name: new.name.clone(),
            entrants: new.entrants.iter().map(entrant).collect(),
            winner: None,
            digest: new.digest(),
        };
        // The branch may have moved while the worktrees were being planned.
        let start = first.worktree.as_ref().and_then(|worktree| worktree.start.clone());
        let mut submission = Submission { goal: new.goal(), ..new.submission.clone() };
        for NewEntrant { session, model } in &new.entrants {
            let mut session = session.clone();
            let Some(worktree) = &mut session.worktree else {
                refuse!(InvalidArgument, "each entrant of a race needs a worktree of its own");
            };
            worktree.start.clone_from(&start);
            self.create_session(&session)?;
            self.edit_session(&session.key, |stored| stored.race = Some(Box::new(race.clone())))?;
            submission.model.clone_from(model);
            self.submit(&session.key, &submission)?;
        }
        Ok(first.key.clone())
    }
}
