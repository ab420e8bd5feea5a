//! Records from their columns.

use std::str::FromStr;

use downbeat_domain::{
    Collaboration, Interaction, Message, Node, Operation, OperationRow, Prompt, PromptContent,
    RequestId, Runtime, Session, SessionId, SessionKey, Subject, Timestamp, Turn,
};
use tokio_postgres::Row;

/// A value, or why a row does not hold one.
pub(super) type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

/// What a row decodes to.
pub(super) trait Stored: Clone + 'static {
    const TABLE: &'static str;

    fn decode(row: &Row) -> Decoded<Self>;
}

macro_rules! stored_as_json {
    ($($record:ty => $table:literal,)+) => {$(
        impl Stored for $record {
            const TABLE: &'static str = $table;

            fn decode(row: &Row) -> Decoded<Self> {
                Ok(serde_json::from_str(row.try_get(0)?)?)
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
    PromptContent => "prompts",
    Runtime => "runtimes",
    Session => "sessions",
    Turn => "turns",
}

impl Stored for SessionId {
    const TABLE: &'static str = "sessions";

    fn decode(row: &Row) -> Decoded<Self> {
        parsed(row, "id")
    }
}

impl Stored for Operation {
    const TABLE: &'static str = "operations";

    fn decode(row: &Row) -> Decoded<Self> {
        let session =
            SessionKey { workspace: parsed(row, "workspace")?, id: parsed(row, "session")? };
        let subject = Subject {
            turn: session.turn(&parsed(row, "turn")?),
            kind: parsed(row, "kind")?,
            request: row.try_get::<_, Option<&str>>("request")?.map(RequestId::new).transpose()?,
        };
        Ok(Self::from(OperationRow {
            id: parsed(row, "id")?,
            subject,
            open: row.try_get("open")?,
            created_at: Timestamp::from_millis(row.try_get("created_at")?),
            progress: row.try_get("progress")?,
            payload: row.try_get("payload")?,
        }))
    }
}

pub(super) fn parsed<T>(row: &Row, column: &str) -> Decoded<T>
where
    T: FromStr<Err: std::error::Error + 'static>,
{
    Ok(row.try_get::<_, &str>(column)?.parse()?)
}
