//! Starting a race: a name, a worktree and a checked agent for each entrant.

use downbeat_domain::{Agent, NewEntrant, NewRace, NewSession, RaceView, Result, SessionKey};

use crate::app::{invalid, session_name};
use crate::{App, RunRequest, RunTarget};

/// How much of its id an unnamed race is called by.
const SHORT_ID_CHARS: usize = 4;
/// How much of an agent's name goes into that of its entrant.
const AGENT_CHARS: usize = 24;

/// A race that is to be started.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StartRace {
    /// What each entrant is to run: a prompt with a goal, for a new session. It names no agent and
    /// no model. Each entrant gets a worktree, whether or not this asks for one.
    pub run: RunRequest,
    /// Who runs it.
    pub entrants: Vec<Contender>,
    /// What the entrants' names start with; by default `race-` and part of its id.
    pub name: Option<String>,
}

/// The agent and the model of one entrant.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Contender {
    /// The agent; by default the user's.
    pub agent: Option<Agent>,
    /// The model; by default the agent's.
    pub model: Option<String>,
}

impl StartRace {
    /// The race of `entrants` at `run`.
    pub fn new(run: RunRequest, entrants: Vec<Contender>) -> Self {
        Self { run, entrants, name: None }
    }
}

impl App {
    /// Stores a race under the user's permission rules, and returns once its worktrees are made.
    ///
    /// An entrant whose worktree cannot be made gives up, and the others go on. A repeat of the
    /// request id returns the same race.
    ///
    /// # Errors
    ///
    /// - `invalid_argument` if the folder, an agent or the goal cannot be used. Nothing is stored.
    /// - Those of [`Host::start_race`](downbeat_host::Host::start_race).
    pub async fn race(&self, request: StartRace) -> Result<RaceView> {
        let StartRace { mut run, entrants, name } = request;
        NewRace::check(&run.submission, entrants.len())?;
        if run.agent.is_some() || run.submission.model.is_some() || run.target != RunTarget::New {
            return Err(invalid(
                "in a race each entrant is a new session, with its own agent and model",
            ));
        }
        run.worktree.get_or_insert_default();
        let preferences = self.platform.preferences().await?;
        let workspace = run.workspace.clone();
        let id = run.submission.request.clone();
        let name = match name {
            Some(name) => session_name(&name)?.to_string(),
            None => format!("race-{:.SHORT_ID_CHARS$}", NewRace::id_of(&workspace, &id)),
        };
        let lookup = (workspace.clone(), id.clone());
        let earlier = self.host.read(move |store| store.race_started_by(&lookup.0, &lookup.1));
        let is_repeat = earlier.await?.is_some();

        let mut race = NewRace::new(&name, run.submission.clone());
        race.submission.rules.splice(..0, preferences.rules);
        for (index, Contender { agent, model }) in entrants.into_iter().enumerate() {
            let agent = agent.unwrap_or_else(|| Agent::named(&preferences.default_agent));
            let key = NewRace::key_of(&workspace, &id, index);
            let session = if is_repeat {
                // It is only compared with the stored race.
                NewSession::new(key, agent, "")
            } else {
                self.check_goal_of(&run, &agent).await?;
                let name = session_name(&format!("{name}-{}{}", index + 1, suffix_for(&agent)))?;
                self.new_session(key, Some(name), agent, &run).await?
            };
            race.entrants.push(NewEntrant::new(session, model));
        }

        let started = self.host.start_race(race, &run.caller).await?;
        for entrant in &started.entrants {
            self.host.wait_for_worktree(&SessionKey::new(&workspace, &entrant.session)).await?;
        }
        Ok(started)
    }
}

/// The end of an entrant's name. A command line would make a poor one.
fn suffix_for(agent: &Agent) -> String {
    if agent.command.is_empty() { format!("-{:.AGENT_CHARS$}", agent.name) } else { String::new() }
}
