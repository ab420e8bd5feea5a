//! Decodes records from the rows of an SQL store, whichever driver fetched them.

use std::borrow::Cow;
use std::str::FromStr;

use downbeat_domain::{
    Collaboration, Error, Interaction, Message, Node, Operation, OperationRow, Prompt,
    PromptContent, RequestId, Runtime, ScheduleKey, ScheduleRecord, Session, SessionId, SessionKey,
    Subject, Timestamp, Turn, TurnKey,
};

use super::damaged;

/// Why a row does not hold the expected value.
pub type DecodeError = Box<dyn std::error::Error>;

/// The columns of one row, by position.
pub trait Columns {
    /// A text column that may be `NULL`.
    fn optional_text(&self, column: usize) -> Result<Option<&str>, DecodeError>;

    /// An integer column.
    fn integer(&self, column: usize) -> Result<i64, DecodeError>;

    /// A boolean column.
    fn boolean(&self, column: usize) -> Result<bool, DecodeError>;

    /// A text column.
    fn text(&self, column: usize) -> Result<&str, DecodeError> {
        self.optional_text(column)?.ok_or_else(|| format!("column {column} is NULL").into())
    }

    /// A text column, with invalid UTF-8 replaced. Only a database that can hold it overrides this.
    fn lossy_text(&self, column: usize) -> Result<Cow<'_, str>, DecodeError> {
        self.text(column).map(Cow::Borrowed)
    }

    /// A text column that holds an id or a name.
    fn parse<T>(&self, column: usize) -> Result<T, DecodeError>
    where
        T: FromStr<Err: std::error::Error + 'static>,
    {
        Ok(self.text(column)?.parse()?)
    }
}

/// A value that one row decodes to.
pub trait Record: Clone + Send + 'static {
    /// The name of the kind of row, for cache keys and error messages.
    const TABLE: &'static str;

    /// Reads the value from `row`.
    fn decode(row: &impl Columns) -> Result<Self, DecodeError>;
}

/// Implements [`Record`] for types that are stored whole, as JSON in the first column.
macro_rules! stored_as_json {
    ($($record:ty => $table:literal,)+) => {$(
        impl Record for $record {
            const TABLE: &'static str = $table;

            fn decode(row: &impl Columns) -> Result<Self, DecodeError> {
                Ok(serde_json::from_str(row.text(0)?)?)
            }
        }
    )+};
}

stored_as_json! {
    Collaboration => "collaborations",
    Interaction => "interactions",
    Message => "messages",
    Node => "nodes",
    Prompt => "prompts",
    PromptContent => "prompt_contents",
    Runtime => "runtimes",
    ScheduleRecord => "schedules",
    Session => "sessions",
    Turn => "turns",
}

impl Record for SessionId {
    const TABLE: &'static str = "sessions";

    fn decode(row: &impl Columns) -> Result<Self, DecodeError> {
        row.parse(0)
    }
}

/// The columns are `workspace, id, session, turn, kind, request, open, created_at, progress,
/// payload`. Damaged JSON in the last two still decodes, so that the operation can be quarantined.
impl Record for Operation {
    const TABLE: &'static str = "operations";

    fn decode(row: &impl Columns) -> Result<Self, DecodeError> {
        let session = SessionKey { workspace: row.parse(0)?, id: row.parse(2)? };
        let subject = Subject {
            turn: session.turn(&row.parse(3)?),
            kind: row.parse(4)?,
            request: row.optional_text(5)?.map(RequestId::new).transpose()?,
        };
        Ok(Self::from(OperationRow {
            id: row.parse(1)?,
            subject,
            open: row.boolean(6)?,
            created_at: Timestamp::from_millis(row.integer(7)?),
            progress: row.lossy_text(8)?.into_owned(),
            payload: row.lossy_text(9)?.into_owned(),
        }))
    }
}

/// Decodes a row that the caller asked for by its key, so that damage is `store_damaged`.
pub fn decode_required<T: Record>(row: &impl Columns) -> Result<T, Error> {
    T::decode(row).map_err(|cause| damaged(format!("a row of {} is unreadable: {cause}", T::TABLE)))
}

/// The values of the columns `workspace, id` of a session's row.
pub fn session_columns(key: &SessionKey) -> [&str; 2] {
    [key.workspace.as_str(), key.id.as_str()]
}

/// The value of the column `name` of a session's row.
///
/// A deleted session has a newline and its id there. No name holds a control character, so that
/// frees its own, and the deleted sessions are those whose column sorts before a space.
pub fn name_column(session: &Session) -> Cow<'_, str> {
    if session.is_live() {
        session.name.as_str().into()
    } else {
        format!("\n{}", session.id).into()
    }
}

/// The values of the columns `workspace, session, id` of a turn's row.
pub fn turn_columns(key: &TurnKey) -> [&str; 3] {
    [key.session.workspace.as_str(), key.session.id.as_str(), key.id.as_str()]
}

/// The values of the columns `workspace, name` of a schedule's row.
pub fn schedule_columns(key: &ScheduleKey) -> [&str; 2] {
    [key.workspace.as_str(), key.name.as_str()]
}
