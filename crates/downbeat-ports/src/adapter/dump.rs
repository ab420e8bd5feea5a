//! All the rows of an SQL store, in a form that another can load.

use downbeat_domain::Result;

/// One row: the value of each column, by its name.
pub type DumpRow = serde_json::Map<String, serde_json::Value>;

/// The rows of a store, as of one moment.
///
/// Only Downbeat's own SQL stores can read each other's: the columns follow their schemas.
pub trait Dump {
    /// Calls `visit` for each row of `table`, in order. A second call gives the same rows.
    ///
    /// # Errors
    ///
    /// The first that `visit` returns, and `store_damaged` for a row that cannot be read.
    fn for_each(&self, table: Table, visit: &mut dyn FnMut(DumpRow) -> Result<()>) -> Result<()>;
}

/// A kind of row in a [`Dump`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the table of that name")]
#[non_exhaustive]
pub enum Table {
    Nodes,
    Sessions,
    Turns,
    Prompts,
    Messages,
    Interactions,
    Runtimes,
    Collaborations,
    Operations,
    Schedules,
    Events,
    Outbox,
    Head,
}

impl Table {
    /// Every table, each after those that it refers to.
    pub const ALL: &[Self] = &[
        Self::Nodes,
        Self::Sessions,
        Self::Turns,
        Self::Prompts,
        Self::Messages,
        Self::Interactions,
        Self::Runtimes,
        Self::Collaborations,
        Self::Operations,
        Self::Schedules,
        Self::Events,
        Self::Outbox,
        Self::Head,
    ];

    /// Its name in SQL.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}
