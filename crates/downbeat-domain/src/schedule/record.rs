//! What is stored of a schedule.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Cadence;
use crate::error::refuse;
use crate::options::Choices;
use crate::{
    Agent, ClientRequestId, GoalSpec, NodeId, OptionValues, Policy, PromptContent, QuestionPolicy,
    Result, Rule, ScheduleName, SessionId, SessionKey, SessionName, Submission, Timestamp,
    TurnOrigin, TurnRef, WorkspaceId, Zone, limits, spelling,
};

/// Names one schedule in the store.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScheduleKey {
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The schedule within it.
    pub name: ScheduleName,
}

impl ScheduleKey {
    /// The schedule `name` of `workspace`.
    pub fn new(workspace: &WorkspaceId, name: &ScheduleName) -> Self {
        Self { workspace: workspace.clone(), name: name.clone() }
    }

    /// What its transactions lock, and its events have as their session. No session has this key.
    pub fn as_session(&self) -> SessionKey {
        SessionKey::new(&self.workspace, &SessionId::labeled("schedule", &self.name))
    }
}

/// What each run of a schedule sends, and where.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunTemplate {
    /// The session of every run, which is made if it is new. With none, each run makes its own.
    pub session: Option<SessionName>,
    /// Whether each run goes to the folder's latest session instead.
    pub continue_latest: bool,
    /// The agent of a new session; by default the user's at that time.
    pub agent: Option<Agent>,
    /// The absolute path of the folder of a new session.
    pub cwd: String,
    /// Whether a new session gets a git worktree.
    pub worktree: bool,
    /// The branch, tag or commit that the worktree starts from.
    pub from: Option<String>,
    content: PromptContent,
    policy: Option<Policy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sandbox: Option<crate::SandboxLevel>,
    rules: Vec<Rule>,
    questions: Option<QuestionPolicy>,
    mode: Option<String>,
    model: Option<String>,
    options: OptionValues,
    allow_restart: bool,
    goal: Option<GoalSpec>,
    timeout_ms: Option<u64>,
}

impl RunTemplate {
    /// Runs that send `submission` to a new session in `cwd`. Each has a request id of its own.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if no session would accept it or it has a hold, and `limit_exceeded` if
    /// it is over 1 MiB with its attachments.
    pub fn new(submission: Submission, cwd: impl Into<String>) -> Result<Self> {
        submission.content.check()?;
        submission.goal.as_ref().map_or(Ok(()), GoalSpec::check)?;
        Choices::new(&submission.mode, &submission.model, &submission.options)?;
        if submission.effective_hold().is_some() {
            refuse!(
                InvalidArgument,
                "a schedule has its own times, so it takes no `at` or `after`"
            );
        }
        let PromptContent { text, attachments } = &submission.content;
        let attached: usize = attachments.iter().map(|file| file.data.len()).sum();
        if text.len() + attached > limits::SCHEDULED_BYTES {
            refuse!(LimitExceeded, "a scheduled prompt is over 1 MiB; name a file in it instead");
        }
        // No `..`, so that a new field of a submission cannot be lost here.
        let Submission {
            request: _,
            origin: _,
            hold: _,
            schedule: _,
            content,
            policy,
            sandbox,
            rules,
            questions,
            mode,
            model,
            options,
            allow_restart,
            goal,
            timeout,
        } = submission;
        Ok(Self {
            cwd: cwd.into(),
            content,
            policy,
            sandbox,
            rules,
            questions,
            mode,
            model,
            options,
            allow_restart,
            goal,
            timeout_ms: timeout.map(spelling::millis),
            ..Self::default()
        })
    }

    /// What the prompt says.
    pub fn content(&self) -> &PromptContent {
        &self.content
    }

    /// The goal or budget of each run.
    pub fn goal(&self) -> Option<&GoalSpec> {
        self.goal.as_ref()
    }
}

/// What it takes to add a schedule.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct NewSchedule {
    /// Its key.
    pub key: ScheduleKey,
    /// The client's id for adding it. A repeat returns the same schedule.
    pub request: ClientRequestId,
    /// When it runs.
    pub cadence: Cadence,
    /// The zone of its cron line.
    pub zone: Zone,
    /// What it runs.
    pub run: RunTemplate,
    /// The node that has its folder; by default the one that adds it.
    pub node: Option<NodeId>,
}

impl NewSchedule {
    /// A schedule in UTC, on the node that adds it.
    pub fn new(
        key: ScheduleKey,
        request: ClientRequestId,
        cadence: Cadence,
        run: RunTemplate,
    ) -> Self {
        Self { key, request, cadence, zone: Zone::default(), run, node: None }
    }
}

/// A schedule as it is stored. One that was removed stays, without its prompt, so that a repeat of
/// either request is recognised.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScheduleRecord {
    /// Its key.
    pub key: ScheduleKey,
    /// The node that runs it, where several share the store.
    pub node: Option<NodeId>,
    pub(super) request: ClientRequestId,
    pub(super) cadence: Cadence,
    pub(super) zone: Zone,
    pub(super) run: RunTemplate,
    /// The next slot that has not been taken.
    pub(super) next_at: Option<Timestamp>,
    /// The slot that was taken, until its prompt is known to be stored or refused.
    pub(super) starting: Option<Timestamp>,
    pub(super) last: Option<LastRun>,
    pub(super) runs: u64,
    pub(super) skipped: u64,
    pub(super) created_at: Timestamp,
    pub(super) is_removed: bool,
    /// Whether it has no next slot until it is resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_paused: bool,
    /// The request that last removed a schedule of this name.
    pub(super) last_removal: Option<ClientRequestId>,
}

/// The latest slot that was not skipped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LastRun {
    pub slot: Timestamp,
    pub turn: Option<TurnRef>,
    /// Why it has no turn.
    pub error: Option<String>,
}

impl ScheduleRecord {
    /// When its node next has to act on it, if ever. A store indexes this.
    pub fn due(&self) -> Option<Timestamp> {
        self.starting.or(self.next_at)
    }

    pub(super) fn slot(&self, at: Timestamp) -> Slot {
        let ScheduleKey { workspace, name } = &self.key;
        let parts = [workspace.as_str(), name.as_str(), self.request.as_str(), &at.to_string()];
        let request = ClientRequestId::labeled("slot", ClientRequestId::derived(parts));
        let run = self.run.clone();
        let submission = Submission {
            policy: run.policy,
            sandbox: run.sandbox,
            rules: run.rules,
            questions: run.questions,
            mode: run.mode,
            model: run.model,
            options: run.options,
            allow_restart: run.allow_restart,
            goal: run.goal,
            timeout: run.timeout_ms.map(Duration::from_millis),
            origin: TurnOrigin::Schedule,
            schedule: Some(name.clone()),
            ..Submission::new(request, run.content)
        };
        Slot { schedule: self.key.clone(), at, run: self.run.clone(), submission }
    }
}

/// A slot that was taken, and whose prompt is to be submitted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Slot {
    /// Its schedule.
    pub schedule: ScheduleKey,
    /// When it was due.
    pub at: Timestamp,
    /// Where it runs.
    pub run: RunTemplate,
    /// Its prompt, with a request id that only this slot has.
    pub submission: Submission,
}

impl Slot {
    /// The name of its session: the schedule's choice, or else one such as `nightly-20270105T030000Z`.
    ///
    /// It is in UTC, because a local time can occur twice.
    pub fn session_name(&self) -> String {
        let time = Zone::default().local(self.at).strftime("%Y%m%dT%H%M%SZ");
        let own = || format!("{}-{time}", self.schedule.name);
        self.run.session.as_ref().map_or_else(own, SessionName::to_string)
    }
}
