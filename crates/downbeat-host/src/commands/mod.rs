//! What callers ask of the host. Each command commits its intent before it returns.

mod answer;
mod cancel;
mod close;
mod collaborate;
mod diff;
mod goal;
mod import;
mod land;
mod open;
mod options;
mod race;
mod report;
mod secrets;
mod steer;
mod submit;
mod undo;
mod worktree;

use std::sync::Arc;

use downbeat_domain::{ClientRequestId, Operation, Result, Tx};
use downbeat_ports::{Environment, McpServer};

pub use self::cancel::{CancelReport, CancelStatus};
pub use self::diff::DiffRequest;
pub use self::land::LandReport;
pub use self::submit::{Destination, Submit};
use crate::core::Core;

/// A request id that nobody has used. Keep it to retry the request safely.
pub fn new_request_id() -> ClientRequestId {
    ClientRequestId::labeled("auto", uuid::Uuid::new_v4().simple())
}

/// What a caller wants the session's agent to have when it next starts. It is never stored.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Caller {
    /// The environment. If there is none, the previous caller's is kept.
    pub environment: Option<Environment>,
    /// MCP servers beside the host's own. If there are none, the previous caller's are kept.
    pub mcp_servers: Vec<McpServer>,
}

impl From<Environment> for Caller {
    fn from(environment: Environment) -> Self {
        Self { environment: Some(environment), ..Self::default() }
    }
}

impl Core {
    /// Makes the first attempt at `claimed`, if there is one, and returns `operation` as it then
    /// stands.
    async fn attempt_and_reload(
        self: &Arc<Self>,
        operation: Operation,
        claimed: Option<Operation>,
    ) -> Result<Operation> {
        if let Some(claimed) = claimed {
            self.attempt(claimed).await;
        }
        self.read(move |store| store.operation(&operation.session().workspace, &operation.id)).await
    }

    /// A rule that claims a command's operation in the transaction that stores it, if it is next.
    ///
    /// The command then makes the first attempt itself, and does not race the worker for it.
    fn first_claim(
        &self,
    ) -> impl Fn(&mut Tx<'_>, Option<&Operation>) -> Result<Option<Operation>> + use<> {
        let worker = self.worker.clone();
        let lease = self.timing().lease;
        move |tx, operation| match operation {
            Some(operation) => tx.claim_in_order(operation, &worker, tx.now() + lease),
            None => Ok(None),
        }
    }
}
