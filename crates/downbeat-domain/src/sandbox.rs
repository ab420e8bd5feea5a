//! How far the operating system confines an agent, and whatever runs that agent's code.
//!
//! # Invariant: no prompt goes to an agent that is confined less than its turn asks
//!
//! A runtime is given a [`SandboxSpec`], and confirms it with a [`Confinement`]. One that knows
//! nothing of sandboxes confirms nothing, so [`Reader::sandbox_fit`] refuses its agent.

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{
    Failure, FailureCode, Permissions, Reader, Result, RuntimeState, Session, TurnKey, Worktree,
};

/// What an agent may write. A greater level is a narrower one.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum SandboxLevel {
    /// All that the user may.
    #[default]
    Off,
    /// Its folder, a temporary folder, its own state and the paths in the settings.
    Workspace,
    /// The same, less its folder.
    ReadOnly,
}

impl SandboxLevel {
    /// Whether it confines nothing.
    pub fn is_off(&self) -> bool {
        *self == Self::Off
    }

    /// The level of a child that asks for `asked`, below a turn at this level.
    pub(crate) fn narrowed_to(self, asked: Option<Self>) -> Result<Self> {
        let level = asked.unwrap_or(self);
        if level < self {
            refuse!(
                InvalidArgument,
                "a child can only narrow its parent's sandbox, so it cannot have {level} below {self}"
            );
        }
        Ok(level)
    }

    /// The level of a new root that names none. A project can narrow the user's, and never widen it.
    pub fn default_of(user: Self, project: Self) -> Self {
        user.max(project)
    }
}

/// What enforces a sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum SandboxMechanism {
    /// Namespaces, through the program `bwrap`.
    Bubblewrap,
    /// The kernel's Landlock, which needs no namespace.
    Landlock,
}

/// What holds for every sandbox of a host. A path is absolute, or starts with `~/`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SandboxSettings {
    /// More paths that can be written.
    pub write: Vec<String>,
    /// Paths that can be read, although they would be hidden.
    pub read: Vec<String>,
    /// More paths that cannot be read. A relative one is in the session's folder.
    pub hide: Vec<String>,
    /// The host's own files. They are hidden, even if `write` or `read` names them.
    pub private: Vec<String>,
    /// The hosts that can be reached, besides the agent's provider. With no list, all can.
    pub allow_hosts: Option<Vec<String>>,
    /// The one mechanism to use; by default the first that works.
    pub mechanism: Option<SandboxMechanism>,
    /// The latest version of Landlock to use, to test as on an older kernel.
    pub landlock_abi: Option<u8>,
    /// A private folder for temporary files and caches; by default
    /// `~/.local/state/downbeat-sandbox`.
    pub state_dir: Option<String>,
}

/// The sandbox that a program is to run in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SandboxSpec {
    /// Its level, which is never `off`.
    pub level: SandboxLevel,
    /// Whether the program runs unconfined where the system has no sandbox, as a consult does.
    pub is_optional: bool,
    /// The folder that the level is about.
    pub folder: String,
    /// The branch that commits there go to, if the host made the folder as a worktree.
    pub branch: Option<String>,
    /// The host's settings.
    pub settings: SandboxSettings,
}

impl SandboxSpec {
    /// The sandbox at `level` around `folder`.
    pub fn new(level: SandboxLevel, folder: impl Into<String>, settings: SandboxSettings) -> Self {
        Self { level, is_optional: false, folder: folder.into(), branch: None, settings }
    }

    fn around(session: &Session, level: SandboxLevel, settings: &SandboxSettings) -> Option<Self> {
        let worktree = session.worktree.as_ref();
        let folder = worktree.map_or(&session.cwd, |it| &it.path);
        (!level.is_off()).then(|| Self {
            branch: worktree.map(|it| it.branch.clone()),
            ..Self::new(level, folder, settings.clone())
        })
    }

    /// The same sandbox for work that has to write in `folder`, such as a set-up.
    #[must_use]
    pub fn writing_in(self, folder: impl Into<String>) -> Self {
        Self { level: SandboxLevel::Workspace, folder: folder.into(), ..self }
    }

    fn digest(&self) -> String {
        crate::id::digest([serde_json::json!(self).to_string().as_str()])
    }
}

/// A runtime's word on the sandbox that it was asked for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Confinement {
    /// The level that is in force.
    pub level: SandboxLevel,
    /// What enforces it.
    pub mechanism: Option<SandboxMechanism>,
    /// Why an optional sandbox is not in force.
    pub unavailable: Option<String>,
    /// A digest of the spec.
    spec: String,
}

impl Confinement {
    /// Says that `mechanism` enforces all of `spec`.
    pub fn enforced(spec: &SandboxSpec, mechanism: SandboxMechanism) -> Self {
        let (level, mechanism) = (spec.level, Some(mechanism));
        Self { level, mechanism, unavailable: None, spec: spec.digest() }
    }

    /// Says that nothing enforces `spec`, and `why`.
    pub fn unavailable(spec: &SandboxSpec, why: impl Into<String>) -> Self {
        let unavailable = Some(why.into());
        Self { level: SandboxLevel::Off, mechanism: None, unavailable, spec: spec.digest() }
    }
}

/// Whether a running agent has the sandbox that a turn asks for.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum SandboxFit {
    /// It has.
    Fits,
    /// It has none and may go on, as a consult may. The turn is to say so with this notice.
    Unenforced(String),
    /// It has not. The turn fails like this, unless a new agent would do better.
    Differs(Failure),
}

impl Session {
    /// Takes the level that the user has named. For a consult, `off` is more than naming none.
    pub(crate) fn choose_sandbox(&mut self, level: SandboxLevel) {
        (self.sandbox, self.sandbox_waived) = (level, self.read_only && level.is_off());
    }

    /// The level of whatever runs its agent's code, such as a check or a git hook.
    ///
    /// A prompt that widens the level counts only once an agent has been started for it.
    pub fn command_level(&self) -> SandboxLevel {
        if self.read_only { self.sandbox } else { self.sandbox.max(self.confirmed_level()) }
    }

    /// The sandbox at that level.
    pub fn command_sandbox(&self, settings: &SandboxSettings) -> Option<SandboxSpec> {
        SandboxSpec::around(self, self.command_level(), settings)
    }

    /// Refuses a worktree for a child of its agent, if landing it would reach beyond the sandbox.
    ///
    /// The agent can land its children, and can point its own worktree at any branch.
    ///
    /// # Errors
    ///
    /// `subject_state` if `child` is not made from the session's own branch. With no worktree, the
    /// same if the child's folder `cwd`, and so the session's, is only a part of the checkout.
    pub fn check_child_worktree(&self, child: &Worktree, cwd: &str) -> Result<()> {
        let is_confined = !self.command_level().is_off();
        let is_from = |own: &Worktree| {
            child.repository == own.repository && child.base.as_ref() == Some(&own.branch)
        };
        match &self.worktree {
            Some(own) if is_confined && !is_from(own) => {
                let branch = &own.branch;
                refuse!(SubjectState, "a child's worktree must start from {branch}; check that out")
            }
            None if is_confined && cwd != child.path => refuse!(
                SubjectState,
                "the sandbox covers only a part of this repository; start the child with no worktree"
            ),
            _ => Ok(()),
        }
    }

    /// What its latest agent confirmed.
    pub(crate) fn confinement(&self) -> Option<&Confinement> {
        self.info.as_ref()?.sandbox.as_ref()
    }

    fn confirmed_level(&self) -> SandboxLevel {
        self.confinement().map(|it| it.level).unwrap_or_default()
    }
}

/// # Sandboxes
impl Reader<'_> {
    /// The sandbox that an agent of `session` must be started in, for `turn` or ahead of any.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn agent_sandbox(
        &self,
        session: &Session,
        turn: Option<&TurnKey>,
        settings: &SandboxSettings,
    ) -> Result<Option<SandboxSpec>> {
        let (required, read_only, is_waived) = match turn {
            Some(turn) => {
                let Permissions { sandbox, read_only, sandbox_waived, .. } =
                    self.permissions(turn)?;
                (sandbox, read_only, sandbox_waived)
            }
            None => (session.sandbox, session.read_only, session.sandbox_waived),
        };
        let is_narrowed = read_only && !(is_waived && required.is_off());
        let level = if is_narrowed { SandboxLevel::ReadOnly } else { required };
        let spec = SandboxSpec::around(session, level, settings);
        Ok(spec.map(|spec| SandboxSpec { is_optional: required.is_off(), ..spec }))
    }

    /// Whether the agent of `turn` may start with no sandbox, after it has failed to start in one.
    ///
    /// It may not if anyone asked for one, if it has run in one before, or if its parent runs in one.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn may_start_unconfined(&self, turn: &TurnKey) -> Result<bool> {
        let session = self.session(&turn.session)?;
        let parent = session.parent_key().map(|it| self.process_owner(&it.session)).transpose()?;
        let none_is_confined =
            parent.iter().chain([&session]).all(|it| it.confirmed_level().is_off());
        Ok(none_is_confined && self.permissions(turn)?.sandbox.is_off())
    }

    /// Whether the latest agent of a turn's session has the sandbox that the turn asks for.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn sandbox_fit(&self, turn: &TurnKey, settings: &SandboxSettings) -> Result<SandboxFit> {
        let session = self.session(&turn.session)?;
        let wanted = self.agent_sandbox(&session, Some(turn), settings)?;
        let differs = |why: &str| SandboxFit::Differs(FailureCode::SandboxUnavailable.because(why));
        let unenforced = |why: &str| {
            SandboxFit::Unenforced(format!(
                "This agent is asked only to read, but the system does not enforce that: {why}"
            ))
        };
        Ok(match (wanted, session.confinement()) {
            (None, None) if session.read_only => unenforced("its sandbox was turned off."),
            (None, None) => SandboxFit::Fits,
            (Some(spec), None) if spec.is_optional => unenforced("its runtime has no sandbox."),
            (Some(_), None) => differs(
                "the agent's runtime did not confirm the sandbox; upgrade it, or use --sandbox off",
            ),
            (Some(spec), Some(found)) if found.spec == spec.digest() => match &found.unavailable {
                None => SandboxFit::Fits,
                Some(why) if spec.is_optional => unenforced(why),
                Some(why) => differs(why),
            },
            (_, Some(_)) => differs("the agent's runtime confirmed another sandbox"),
        })
    }

    /// The level that a session's agent runs in, or with no agent, that its next must run in.
    pub(crate) fn sandbox_in_force(&self, session: &Session) -> Result<SandboxLevel> {
        if session.is_native() {
            return self.sandbox_in_force(&self.process_owner(&session.key())?);
        }
        let confirmed = session.confirmed_level();
        if confirmed == session.sandbox {
            return Ok(confirmed);
        }
        let runs = self.runtime_of(session)?.is_some_and(|it| it.state == RuntimeState::Ready);
        Ok(match session.read_only && !session.sandbox_waived {
            _ if runs => confirmed,
            true => confirmed.max(session.sandbox),
            false => session.sandbox,
        })
    }
}
