//! A session: one conversation with one agent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::tx::QueueEdit;
use crate::{
    Agent, AgentCommand, AgentInfo, AgentOption, ConversationStart, NodeId, OperationId,
    OptionValues, Policy, ProjectSetup, RuntimeId, SandboxLevel, SessionId, SessionKey,
    SessionName, Timestamp, TurnId, TurnKey, TurnRef, Usage, WorkspaceId,
};

/// The mode id that means plan mode on every agent that has one.
pub(crate) const PLAN_MODE: &str = "plan";

/// One conversation with one agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Session {
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The id, unique in the workspace.
    pub id: SessionId,
    /// What people call it, unique in the workspace.
    pub name: SessionName,
    /// Its agent.
    pub agent: Agent,
    /// The folder that the agent works in.
    pub cwd: String,
    /// The node that has that folder, where several share the store. This never changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeId>,
    /// The git worktree that was made for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Worktree>,
    /// Its place in a tree. A root has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
    /// What happens to an approval that no rule decides, for prompts submitted from now on.
    pub policy: Policy,
    /// Whether it is a consult, or lies below one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// The sandbox that prompts submitted from now on must run in.
    #[serde(default, skip_serializing_if = "SandboxLevel::is_off")]
    pub sandbox: SandboxLevel,
    /// Whether the user named the sandbox `off` for it, so that being read-only does not confine it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandbox_waived: bool,
    /// The mode that the user chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// The mode that was chosen before plan mode. Approving the plan goes back to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) mode_before_plan: Option<String>,
    /// The mode that its agent has moved to since its latest prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reported_mode: Option<String>,
    /// The question that settled its latest plan, until a new plan or an ordinary prompt follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answered_plan: Option<crate::InteractionId>,
    /// The model that the user chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Whether it was the agent that last changed `model`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) agent_set_model: bool,
    /// The options that the user chose, or that the agent changed since.
    #[serde(default, skip_serializing_if = "OptionValues::is_empty")]
    pub options: OptionValues,
    /// The slash commands that its agent last listed.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub commands: Arc<[AgentCommand]>,
    /// What its agent calls the conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Whether its agent has yet to be given the transcript, which a slash command could not carry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) owes_seed: bool,
    /// What its agent said about itself when it last started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub info: Option<AgentInfo>,
    /// The conversation that a new agent process would have to resume.
    #[serde(default)]
    pub context: ConversationStart,
    /// The agent's id for the conversation that it was imported from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<String>,
    /// Whether its agent has ever produced anything that a restart would forget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub has_output: bool,
    /// Whether no caller has given it an environment, so that it lacks nothing with the host's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub uses_host_environment: bool,
    /// Its live agent process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<RuntimeId>,
    /// How many agent processes it has had.
    #[serde(default)]
    #[doc(hidden)]
    pub runtimes_started: u64,
    /// Its one open turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_turn: Option<TurnId>,
    /// Its latest turn, open or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<TurnId>,
    /// When a prompt of it that was held back was last removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hold_removed_at: Option<Timestamp>,
    /// Its latest turn that failed or was interrupted, or after which a goal gave up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) failed_turn: Option<TurnId>,
    /// Its task, or the empty text for none. It is kept here once the first turn is not the last,
    /// so that a list need not look for that turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) task: Option<String>,
    /// Operations that are about to put a prompt at the front of the queue, which waits for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub reservations: Vec<OperationId>,
    /// The latest edits of its queue, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) queue_edits: Vec<QueueEdit>,
    /// Its latest landing that moved a branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed: Option<Box<crate::Candidate>>,
    /// The undos that a redo can take back, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) undos: Vec<OperationId>,
    /// What its agent is to be told with the next prompt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
    /// Its latest goal or budget. Only a root has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<Box<crate::goal::Goal>>,
    /// The race that it was made for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<Box<crate::race::Race>>,
    /// The agents that it had before a usage limit handed it on, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) former_agents: Vec<FormerAgent>,
    /// The schedule that last sent it a prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<crate::ScheduleName>,
    /// Whether it was closed, and has had no prompt since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub closed: bool,
    /// Set once it has been removed. Only the queries of the [trash](crate::trash) then find it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted: Option<Box<crate::trash::Deletion>>,
    /// Whether it has been in the trash and come back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_restored: bool,
    /// The latest requests that renamed, removed or restored it, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) upkeep_requests: Vec<crate::ClientRequestId>,
    /// What its own turns have used.
    #[serde(default)]
    pub usage: Usage,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it last took a prompt, or a turn of it began or ended.
    pub updated_at: Timestamp,
}

impl Session {
    /// Whether its agent runs each prompt as a command, and so must never be sent prose.
    ///
    /// Once the agent has started, its profile says so, whatever it is called.
    pub(crate) fn runs_its_prompts(&self) -> bool {
        self.info.as_ref().map_or_else(|| self.agent.is_shell(), |info| info.is_shell)
    }

    /// Its key.
    pub fn key(&self) -> SessionKey {
        SessionKey::new(&self.workspace, &self.id)
    }

    /// The root of its tree, which may be itself.
    pub fn root(&self) -> &SessionId {
        self.lineage.as_ref().map_or(&self.id, |lineage| &lineage.root.session)
    }

    /// How many turns lie above it.
    pub fn depth(&self) -> u32 {
        self.lineage.as_ref().map_or(0, |lineage| lineage.depth)
    }

    /// The name of the agent that ran its `turn`. That is not `agent` once a usage limit has handed
    /// the session on.
    pub fn agent_of(&self, turn: &crate::Turn) -> &str {
        // A turn with no number is older than any hand-off.
        let mut former = self.former_agents.iter();
        let former = former.find(|agent| turn.number.unwrap_or(0) <= agent.last_turn);
        former.map_or(&self.agent.name, |agent| &agent.name)
    }

    /// The key of its open turn.
    pub fn active_turn_key(&self) -> Option<TurnKey> {
        self.active_turn.as_ref().map(|turn| self.key().turn(turn))
    }

    /// The key of the turn that it is a child of.
    pub fn parent_key(&self) -> Option<TurnKey> {
        self.lineage.as_ref().map(|lineage| lineage.parent.key(&self.workspace))
    }

    pub(crate) fn is_native(&self) -> bool {
        self.lineage.as_ref().is_some_and(|lineage| lineage.kind == ChildKind::Native)
    }

    /// Whether its chosen mode is one in which the agent plans and does not act.
    pub fn is_in_plan_mode(&self) -> bool {
        let own_name = self.info.as_ref().and_then(|info| info.plan_mode.as_deref());
        self.mode.as_deref().is_some_and(|mode| mode == PLAN_MODE || Some(mode) == own_name)
    }

    /// Its chosen mode, or in plan mode the one that was chosen before.
    pub(crate) fn acting_mode(&self) -> Option<String> {
        if self.is_in_plan_mode() { &self.mode_before_plan } else { &self.mode }.clone()
    }

    /// Chooses `mode`. If that is plan mode, the mode that it replaces is remembered.
    pub(crate) fn choose_mode(&mut self, mode: Option<String>) {
        let acting = self.acting_mode();
        self.mode = mode;
        self.mode_before_plan = acting.filter(|_| self.is_in_plan_mode());
    }

    /// The mode in which its agent asks, which it gets when none is chosen.
    pub(crate) fn default_mode(&self) -> Option<&str> {
        self.info.as_ref()?.default_mode.as_deref()
    }

    /// The mode of its open turn, or else of its next. `None` if the runtime picks one.
    pub(crate) fn mode_in_force(&self) -> Option<String> {
        let reported = self.reported_mode.as_deref().filter(|_| self.active_turn.is_some());
        let usual = self.default_mode().filter(|_| self.policy != Policy::All);
        let set = self.mode.as_deref().or(usual).filter(|_| !self.read_only);
        reported.or(set).map(str::to_owned)
    }

    /// `values`, each under the id that its agent has for that option.
    pub(crate) fn by_own_ids(&self, values: &OptionValues) -> OptionValues {
        let offered = self.info.as_ref().and_then(|info| info.options.as_deref()).unwrap_or(&[]);
        let own_id = |id: &String| AgentOption::find(offered, id).map_or(id, |it| &it.id).clone();
        values.iter().map(|(id, value)| (own_id(id), value.clone())).collect()
    }

    /// The folder that it was started in: where it works, or what its worktree was made from.
    pub fn started_in(&self) -> &str {
        self.worktree.as_ref().and_then(|it| it.origin.as_deref()).unwrap_or(&self.cwd)
    }

    /// The agent's own id for the conversation, once it has had a prompt.
    pub fn conversation_id(&self) -> Option<&str> {
        match &self.context {
            ConversationStart::Resume(id) if !id.is_empty() => Some(id),
            _ => None,
        }
    }

    /// The shell command that continues the conversation in the agent's own program.
    pub fn resume_command(&self) -> Option<String> {
        let program = &self.info.as_ref()?.resume_command;
        let id = self.conversation_id().filter(|_| !program.is_empty())?;
        let command = shlex::try_join(program.iter().map(String::as_str).chain([id])).ok()?;
        Some(format!("cd {} && {command}", shlex::try_quote(&self.cwd).ok()?))
    }

    pub(crate) fn can_resume(&self) -> bool {
        self.info.as_ref().is_some_and(|info| info.can_resume)
    }
}

/// An agent that a session had, up to the turn with the number `last_turn`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FormerAgent {
    pub(crate) name: String,
    pub(crate) last_turn: u32,
}

/// The place of a child session in its tree. This never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lineage {
    /// Who runs it.
    pub kind: ChildKind,
    /// The turn at the top of the tree.
    pub root: TurnRef,
    /// The turn that made it.
    pub parent: TurnRef,
    /// The agent's tool call, or the request id of the collaboration, that made it.
    pub made_by: String,
    /// 1 for a child of a root.
    pub depth: u32,
}

/// Who runs a child session.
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
pub enum ChildKind {
    /// The parent's agent, in its own process. Downbeat only gets reports about it.
    Native,
    /// Downbeat, in an agent process of its own.
    Hosted,
}

/// A git worktree that was made for one session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Worktree {
    /// The repository that it belongs to.
    pub repository: String,
    /// Its top folder.
    pub path: String,
    /// Its branch.
    pub branch: String,
    /// The folder that it was made from.
    pub origin: Option<String>,
    /// The branch that it was made from, and lands on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The commit that it started at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
}

impl Worktree {
    /// The worktree of `repository` at `path`, on `branch`.
    pub fn new(repository: String, path: String, branch: String) -> Self {
        Self { repository, path, branch, origin: None, base: None, start: None }
    }
}

/// What it takes to make a session.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct NewSession {
    /// Its key.
    pub key: SessionKey,
    /// Its name. With none, it is named after its id.
    pub name: Option<SessionName>,
    /// Its agent.
    pub agent: Agent,
    /// The folder that the agent works in.
    pub cwd: String,
    /// The node that has that folder; by default the one that makes the session.
    pub node: Option<NodeId>,
    /// The git worktree that `cwd` lies in, if it is this session's own.
    pub worktree: Option<Worktree>,
    /// Whether the host has yet to make `worktree`. It does so before anything else.
    pub make_worktree: bool,
    /// What the host is to run in the worktree once it has made it.
    pub setup: Option<ProjectSetup>,
    /// Whether its caller has no environment to give, as with a browser.
    #[doc(hidden)]
    pub uses_host_environment: bool,
    /// Its sandbox, until a prompt names another.
    pub sandbox: SandboxLevel,
}

impl NewSession {
    /// A session of `agent` in `cwd`.
    pub fn new(key: SessionKey, agent: Agent, cwd: impl Into<String>) -> Self {
        Self {
            key,
            name: None,
            agent,
            cwd: cwd.into(),
            node: None,
            worktree: None,
            make_worktree: false,
            setup: None,
            uses_host_environment: false,
            sandbox: SandboxLevel::Off,
        }
    }
}
