//! Which migrations a store has, lacks, or has from a later version.

use std::fmt;

use downbeat_domain::{ErrorCode, Result};

/// One step in the history of a schema.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Migration {
    /// Its number, from 1.
    pub version: i64,
    /// What it is called.
    pub name: String,
    /// Whether the store has it.
    pub state: MigrationState,
}

/// Where a store stands with one migration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum MigrationState {
    /// The store has it.
    Applied,
    /// It will be applied when the store is next opened.
    Pending,
    /// A later version of Downbeat applied it, so this one cannot open the store.
    Unknown,
}

impl fmt::Display for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            MigrationState::Applied => "applied",
            MigrationState::Pending => "pending",
            MigrationState::Unknown => "unknown",
        };
        write!(f, "{:04}  {state}  {}", self.version, self.name)
    }
}

/// The text of one migration. It can run again on a schema that already has it.
#[derive(Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Script {
    /// Its number, from 1.
    pub version: i64,
    /// What it is called.
    pub name: &'static str,
    /// What it does.
    pub sql: &'static str,
}

impl Script {
    /// The migration `version`.
    pub const fn new(version: i64, name: &'static str, sql: &'static str) -> Self {
        Self { version, name, sql }
    }

    fn matches(&self, (version, name): &(i64, String)) -> bool {
        self.version == *version && self.name == name
    }
}

/// All of an adapter's migrations, in order. `recorded` is the number and name of each that a
/// store has.
#[derive(Debug)]
#[doc(hidden)]
pub struct Scripts(pub &'static [Script]);

impl Scripts {
    /// The scripts that the store lacks, or `store_too_new` if it has one that is not among these.
    pub fn pending(&self, recorded: &[(i64, String)]) -> Result<Vec<&'static Script>> {
        if let Some((version, name)) = self.unknown(recorded).next() {
            return Err(ErrorCode::StoreTooNew.because(format!(
                "a later version of Downbeat has used this store (migration {version}, {name}); \
                 upgrade Downbeat"
            )));
        }
        Ok(self.0.iter().filter(|script| !recorded.iter().any(|row| script.matches(row))).collect())
    }

    /// The state of each script, followed by the migrations that only the store knows.
    pub fn status(&self, recorded: &[(i64, String)]) -> Vec<Migration> {
        let known = self.0.iter().map(|script| {
            let is_applied = recorded.iter().any(|row| script.matches(row));
            let state = if is_applied { MigrationState::Applied } else { MigrationState::Pending };
            Migration { version: script.version, name: script.name.to_owned(), state }
        });
        let unknown = |(version, name)| Migration { version, name, state: MigrationState::Unknown };
        known.chain(self.unknown(recorded).cloned().map(unknown)).collect()
    }

    fn unknown<'r>(&self, rows: &'r [(i64, String)]) -> impl Iterator<Item = &'r (i64, String)> {
        rows.iter().filter(|row| !self.0.iter().any(|script| script.matches(row)))
    }
}
