//! Schedules: checking one before it is stored, and sending the prompt of each slot.

use downbeat_domain::{
    Agent, Cadence, NewSchedule, NodeId, Result, RunTemplate, ScheduleKey, ScheduleName,
    ScheduleView, SessionKey, Slot, TurnKey, Zone,
};
use downbeat_host::Caller;

use crate::app::{invalid, session_name};
use crate::{App, NewWorktree, RunRequest, RunTarget};

impl App {
    /// Stores a schedule that sends `request` at each slot of `cadence` in `zone`.
    ///
    /// It is checked as [`App::run`] would check it now. Each run gets the user's permission rules
    /// of its own time. A repeat of the request id returns the same schedule.
    ///
    /// # Errors
    ///
    /// Those of [`App::run`], [`RunTemplate::new`] and
    /// [`Host::add_schedule`](downbeat_host::Host::add_schedule).
    pub async fn add_schedule(
        &self,
        name: ScheduleName,
        cadence: Cadence,
        zone: Zone,
        request: RunRequest,
    ) -> Result<ScheduleView> {
        if session_name(name.as_str()).is_err() {
            return Err(invalid(format!("{name:?} cannot be a schedule's name")));
        }
        let key = ScheduleKey::new(&request.workspace, &name);
        let (cwd, node) = self.check_scheduled(&key, &request).await?;
        let id = request.submission.request.clone();
        let mut run = RunTemplate::new(request.submission, cwd)?;
        match &request.target {
            RunTarget::Named(name) => run.session = Some(session_name(name)?),
            RunTarget::Latest => run.continue_latest = true,
            RunTarget::New => {}
            RunTarget::NewNamed(_) => {
                return Err(invalid("a schedule names its new sessions itself"));
            }
        }
        run.agent = request.agent;
        run.worktree = request.worktree.is_some();
        run.from = request.worktree.and_then(|worktree| worktree.from);

        let caller =
            if self.other_node(&node).is_none() { request.caller } else { Caller::default() };
        let mut new = NewSchedule::new(key, id, cadence, run);
        new.zone = zone;
        new.node = node;
        self.host.add_schedule(new, &caller).await
    }

    /// Starts each slot of this node's schedules when it is due, until the host stops.
    pub async fn run_schedules(self) {
        self.host.run_schedules(|slot, caller| self.start_slot(slot, caller)).await;
    }

    /// Refuses what could not run now. Returns the folder and the node of the runs.
    async fn check_scheduled(
        &self,
        key: &ScheduleKey,
        request: &RunRequest,
    ) -> Result<(String, Option<NodeId>)> {
        let default_agent = self.platform.preferences().await?.default_agent;
        let unmade = SessionKey::made_by(&key.workspace, None, &request.submission.request);
        if let Some(session) = self.find_target(request, &unmade).await? {
            self.check_fits(&session, request).await?;
            self.check_goal_of(request, &session.agent).await?;
            return Ok((session.started_in().to_owned(), session.node));
        }
        let agent = request.agent.clone().unwrap_or_else(|| Agent::named(default_agent));
        self.check_goal_of(request, &agent).await?;
        // Another node makes the worktree itself when the time comes, so there is none to plan.
        let mut request = request.clone();
        request.worktree.take_if(|_| self.other_node(&request.node).is_some());
        let new = self.new_session(unmade, None, agent, &request).await?;
        let origin = new.worktree.and_then(|worktree| worktree.origin);
        Ok((origin.unwrap_or(new.cwd), new.node))
    }

    async fn start_slot(&self, slot: Slot, caller: Caller) -> Result<TurnKey> {
        let name = slot.session_name();
        let Slot { schedule, run, submission, .. } = slot;
        let mut request = RunRequest::new(submission);
        request.workspace = schedule.workspace;
        request.target =
            if run.continue_latest { RunTarget::Latest } else { RunTarget::Named(name) };
        request.agent = run.agent;
        request.caller_cwd = Some(run.cwd);
        request.worktree = run.worktree.then_some(NewWorktree { from: run.from });
        request.caller = caller;
        Ok(self.run(request).await?.turn)
    }
}
