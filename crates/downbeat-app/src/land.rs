//! Landing a session's work, under its project's settings.

use downbeat_domain::{Check, ClientRequestId, Landing, Result, SessionKey};
use downbeat_host::{Caller, LandReport};

use crate::App;
use crate::app::invalid;
use crate::nodes::only_on;

/// How many times `fix` asks the agent.
const MAX_FIXES: u32 = 3;

/// How a session's work is to be landed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LandOptions {
    /// The client's id for it. A repeat joins the same landing.
    pub request: ClientRequestId,
    /// A command that the merged commit must pass; by default the project's.
    pub check: Option<String>,
    /// The branch; by default the one that the worktree came from.
    pub into: Option<String>,
    /// The commit's message; by default the first line of the session's first prompt.
    pub message: Option<String>,
    /// Whether the agent is asked, up to three times, to fix a conflict or a failed check.
    pub fix: bool,
    /// Whose environment hooks and commands get.
    pub caller: Caller,
}

impl LandOptions {
    /// The request with the id `request`, and every default.
    pub fn new(request: ClientRequestId) -> Self {
        Self {
            request,
            check: None,
            into: None,
            message: None,
            fix: false,
            caller: Caller::default(),
        }
    }
}

impl App {
    /// Commits a worktree session's work onto the tip of a branch, if it passes the check there.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the project's check is needed and is not trusted, or the worktree is on
    /// another node; and those of [`Host::land`](downbeat_host::Host::land).
    pub async fn land(&self, key: &SessionKey, options: LandOptions) -> Result<LandReport> {
        let lookup = key.clone();
        let session = self.host.read(move |store| store.session(&lookup)).await?;
        if let Some(node) = self.other_node(&session.node) {
            return Err(only_on(node, "land a worktree"));
        }
        let mut landing = Landing::new(options.request);
        landing.into = options.into;
        landing.message = options.message;
        landing.max_fixes = if options.fix { MAX_FIXES } else { 0 };
        landing.check = options.check.map(|command| Check::new(command, false));

        if let Some(worktree) = &session.worktree {
            // The folder that it came from may have been another session's worktree.
            let origin = self.existing_folder(session.started_in()).await;
            let origin = origin.unwrap_or_else(|_| worktree.repository.clone());
            let project = self.project(&origin, &worktree.repository).await?;
            if project.is_trusted {
                landing.setup = project.setup;
                let projects = project.check.map(|command| Check::new(command, true));
                landing.check = landing.check.or(projects);
            } else if let (None, Some(check)) = (&landing.check, project.check) {
                return Err(invalid(format!(
                    "the project's check is not trusted: {check}\n\
                     Run `downbeat trust` in {origin}, or give a check with --check"
                )));
            }
        }
        self.host.land(key, landing, &options.caller).await
    }
}
