//! The daemon itself, and the nodes that share its store.

use downbeat_domain::{NodeId, NodeView, StoreFault};

use super::{Client, Result};
use crate::{BackupRequest, DaemonInfo, ListenRequest, Listening, LoseRequest, Ticket};

impl Client {
    /// What is wrong with the daemon's store, if anything is known to be.
    pub async fn store_fault(&self) -> Result<Option<StoreFault>> {
        Ok(self.get(&["daemon"])?.json::<DaemonInfo>().await?.store_fault)
    }

    /// The nodes, oldest first. A store that is not shared has none.
    pub async fn nodes(&self) -> Result<Vec<NodeView>> {
        self.get(&["nodes"])?.json().await
    }

    /// Gives up a node: its open turns end as `execution_status_unknown`. Returns the nodes.
    ///
    /// # Errors
    ///
    /// It is refused for a node that is up.
    pub async fn lose_node(&self, node: NodeId) -> Result<Vec<NodeView>> {
        self.post(&["nodes", "lose"])?.body(&LoseRequest::new(node))?.json().await
    }

    /// Opens a TCP port, which comes back after a restart. A repeat returns the same one.
    ///
    /// # Errors
    ///
    /// It is refused for an address that cannot be read or bound.
    pub async fn listen(&self, request: &ListenRequest) -> Result<Listening> {
        self.post(&["daemon", "listen"])?.body(request)?.json().await
    }

    /// Makes a ticket, with which one browser can sign in. A repeat makes another.
    pub async fn ticket(&self) -> Result<Ticket> {
        self.post(&["tickets"])?.json().await
    }

    /// Writes a consistent copy of the store to a new file on the daemon's machine.
    ///
    /// # Errors
    ///
    /// It is refused if the file exists, as it does for a repeat, and on PostgreSQL.
    pub async fn backup(&self, request: &BackupRequest) -> Result<BackupRequest> {
        self.post(&["backup"])?.body(request)?.json().await
    }
}
