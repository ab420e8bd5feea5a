//! Records to and from their columns.

use std::str::FromStr;

use downbeat_domain::{
    Collaboration, Interaction, Message, Node, Operation, OperationRow, Prompt, PromptContent,
    RequestId, Result, Runtime, Session, SessionId, SessionKey, Subject, Timestamp, Turn,
};
use rusqlite::Row;

/// A value, or why a row does not hold one.
pub(super) type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

/// What a row decodes to.
pub(super) trait Stored: Clone + Send + 'static {
    const TABLE: &str;

    fn decode(row: &Row<'_>) -> Decoded<Self>;
}

macro_rules! stored_as_json {
    ($($record:ty => $table:literal,)+) => {$(
        impl Stored for $record {
            const TABLE: &str = $table;

            fn decode(row: &Row<'_>) -> Decoded<Self> {
                Ok(serde_json::from_str(text(row, 0)?)?)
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
    Session => "sessions",
    Turn => "turns",
}

impl Stored for SessionId {
    const TABLE: &str = "sessions";

    fn decode(row: &Row<'_>) -> Decoded<Self> {
        parsed(row, 0)
    }
}

impl Stored for Operation {
    const TABLE: &str = "operations";

    fn decode(row: &Row<'_>) -> Decoded<Self> {
        let session = SessionKey { workspace: parsed(row, 0)?, id: parsed(row, 2)? };
        let subject = Subject {
            turn: session.turn(&parsed(row, 3)?),
            kind: parsed(row, 4)?,
            request: row.get_ref(5)?.as_str_or_null()?.map(RequestId::new).transpose()?,
        };
        Ok(Self::from(OperationRow {
            id: parsed(row, 1)?,
            subject,
            open: row.get(6)?,
            created_at: Timestamp::from_millis(row.get(7)?),
            progress: lossy(row, 8)?.into_owned(),
            payload: lossy(row, 9)?.into_owned(),
        }))
    }
}

pub(super) fn text<'r>(row: &'r Row<'_>, column: usize) -> Decoded<&'r str> {
    Ok(row.get_ref(column)?.as_str()?)
}

/// A column's text, with a mark in place of any bytes that are not UTF-8.
pub(super) fn lossy<'r>(row: &'r Row<'_>, column: usize) -> Decoded<std::borrow::Cow<'r, str>> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes()?))
}

pub(super) fn parsed<T>(row: &Row<'_>, column: usize) -> Decoded<T>
where
    T: FromStr<Err: std::error::Error + 'static>,
{
    Ok(text(row, column)?.parse()?)
}
