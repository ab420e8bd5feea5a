//! Collaborations: the link from a turn to a session that was made to help it or to carry on.
//!
//! The status follows the first turn of the new session, which is called the target.
//!
//! | From | When the target's first turn | To |
//! |---|---|---|
//! | | is stored by [`Tx::collaborate`](crate::Tx::collaborate) | `Requested` |
//! | | does not exist, as in a fork with no prompt | `Completed` |
//! | `Requested` | reaches its agent | `Running` |
//! | `Requested`, `Running` | completes | `Completed` |
//! | `Requested`, `Running` | fails or is interrupted | `Failed` |
//! | `Requested`, `Running` | is canceled | `Canceled` |
//!
//! The last three are final. The result of a consult or a delegate is then added to the source
//! turn, and is [owed](Collaboration::owed) to the source's agent until that has received it.
//!
//! # Example
//!
//! ```
#![doc = include_str!("../doctest_setup.txt")]
//! let kind = CollaborationKind::Consult;
//! let mut request = CollaborationRequest::new(kind, session.clone(), "review".parse()?);
//! request.content = Some(PromptContent::new("Is this right?"));
//! let consult = tx.collaborate(&request, TreeLimits::default())?;
//! assert_eq!(consult.status, CollaborationStatus::Requested);
//!
//! let child = consult.target_turn_key().unwrap();
//! let ended = Report::Ended { turn: child.to_ref(), result: Outcome::Completed.into() };
//! tx.apply_report(&child.session, &ended)?;
//! let consult = tx.read().find_collaboration(&child.session)?.unwrap();
//! assert!(consult.status == CollaborationStatus::Completed && consult.owed);
//! # Ok(()) }) }
//! ```

mod status;

use serde::{Deserialize, Serialize};

pub use self::status::CollaborationStatus;
use crate::{
    Agent, ClientRequestId, Failure, Policy, ProjectSetup, PromptContent, Rule, SessionId,
    SessionKey, SessionName, Timestamp, TurnId, TurnKey, WorkspaceId, Worktree,
};

/// What the target is for.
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
pub enum CollaborationKind {
    /// A child that may only read, and brings back an answer.
    Consult,
    /// A child that does a task, and brings back the result.
    Delegate,
    /// A new root that carries on from the transcript so far.
    Handoff,
    /// A new root with the history up to and including a settled turn.
    Fork,
}

impl CollaborationKind {
    /// Whether the target is a child of the source turn, and reports back to it.
    pub fn makes_a_child(self) -> bool {
        matches!(self, Self::Consult | Self::Delegate)
    }
}

/// The link from a source turn to a target session. Each target has exactly one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Collaboration {
    /// The workspace.
    pub workspace: WorkspaceId,
    /// What the target is for.
    pub kind: CollaborationKind,
    /// The client's id for it, unique in the source session.
    pub request: ClientRequestId,
    /// A digest of what was asked, which tells a retry from a reused id.
    #[doc(hidden)]
    pub digest: String,
    /// The session that it came from.
    pub source: SessionId,
    /// The turn that it came from, if the source had any.
    pub source_turn: Option<TurnId>,
    /// The session that it made.
    pub target: SessionId,
    /// The target's first turn. A fork with no prompt has none.
    pub target_turn: Option<TurnId>,
    /// How far that turn has got.
    pub status: CollaborationStatus,
    /// The final answer of a consult or a delegate that has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The error that its turn ended with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// Whether it has a result that the source's agent has not received yet.
    #[serde(default)]
    pub owed: bool,
    /// The history that a handoff or a fork starts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub seed: Option<String>,
    /// When it was asked for.
    pub created_at: Timestamp,
}

impl Collaboration {
    /// The key of the session that it made.
    pub fn target_key(&self) -> SessionKey {
        SessionKey::new(&self.workspace, &self.target)
    }

    /// The key of the target's first turn.
    pub fn target_turn_key(&self) -> Option<TurnKey> {
        self.target_turn.as_ref().map(|turn| self.target_key().turn(turn))
    }

    pub(crate) fn source_key(&self) -> SessionKey {
        SessionKey::new(&self.workspace, &self.source)
    }

    /// Its result as text, for the source's transcript and agent.
    pub fn summary(&self, target_name: &SessionName) -> String {
        let mut text = format!("The {} \"{target_name}\" {}", self.kind, self.status.as_ending());
        if let Some(error) = &self.error {
            text.push_str(&format!(" ({}: {error})", error.code));
        }
        match &self.answer {
            Some(answer) => format!("{text}:\n\n{answer}"),
            None => format!("{text}."),
        }
    }
}

/// Who asks for a collaboration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Asker {
    /// A person, or a program acting for one.
    User,
    /// The source's own agent. It needs an open turn, and cannot widen permissions.
    Agent,
}

/// What it takes to start a collaboration.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CollaborationRequest {
    /// What the target is for.
    pub kind: CollaborationKind,
    /// The session that it comes from.
    pub source: SessionKey,
    /// The client's id for it. A repeat returns the same collaboration.
    pub request: ClientRequestId,
    /// Who asks.
    pub asker: Asker,
    /// The target's first prompt. A handoff and a fork can do without.
    pub content: Option<PromptContent>,
    /// The target's agent; by default the source's.
    pub agent: Option<Agent>,
    /// The target's name.
    pub name: Option<SessionName>,
    /// The target's folder; by default the source's.
    pub cwd: Option<String>,
    /// The git worktree that `cwd` lies in, if it is the target's own.
    pub worktree: Option<Worktree>,
    /// Whether the host has yet to make `worktree`. It does so before anything else.
    pub make_worktree: bool,
    /// What the host is to run in the worktree once it has made it.
    pub setup: Option<ProjectSetup>,
    /// The target's policy; by default the source's.
    pub policy: Option<Policy>,
    /// The target's sandbox; by default the source's, which a child can only narrow.
    pub sandbox: Option<crate::SandboxLevel>,
    /// The permission rules for a user's request. An agent's child gets those of its parent.
    pub rules: Vec<Rule>,
    /// The target's model.
    pub model: Option<String>,
    /// The target's options.
    pub options: crate::OptionValues,
    /// The last turn that a fork keeps; by default the latest.
    pub through: Option<TurnId>,
}

impl CollaborationRequest {
    /// A user's request for a collaboration of `kind` from `source`.
    pub fn new(kind: CollaborationKind, source: SessionKey, request: ClientRequestId) -> Self {
        Self {
            kind,
            source,
            request,
            asker: Asker::User,
            content: None,
            agent: None,
            name: None,
            cwd: None,
            worktree: None,
            make_worktree: false,
            setup: None,
            policy: None,
            sandbox: None,
            rules: Vec::new(),
            model: None,
            options: crate::OptionValues::new(),
            through: None,
        }
    }

    /// The key that its target has, or will have.
    pub fn target(&self) -> SessionKey {
        let SessionKey { workspace, id } = &self.source;
        let parts = ["target", workspace.as_str(), id.as_str(), self.request.as_str()];
        SessionKey::new(workspace, &SessionId::derived(parts))
    }

    pub(crate) fn digest(&self) -> String {
        let content = self.content.as_ref().map(PromptContent::digest).unwrap_or_default();
        crate::id::digest([
            self.kind.into(),
            content.as_str(),
            self.agent.as_ref().map_or("", |agent| &agent.name),
            self.name.as_ref().map_or("", SessionName::as_str),
            self.through.as_ref().map_or("", TurnId::as_str),
        ])
    }
}

/// How far a tree of hosted children may grow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TreeLimits {
    /// The deepest that a hosted child may lie. A root is at 0.
    pub depth: u32,
    /// The most hosted children that may have an open turn under one root turn.
    pub open_children: usize,
}

impl Default for TreeLimits {
    fn default() -> Self {
        Self { depth: 4, open_children: 16 }
    }
}
