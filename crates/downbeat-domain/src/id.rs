//! Ids, and the keys that place them in their scope.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::refuse;
use crate::{Error, Result, limits};

/// A 128-bit digest of `parts`, in hex. Stored ids depend on it, so it must never change.
pub(crate) fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    format!("{:032x}", u128::from_be_bytes(std::array::from_fn(|index| hash[index])))
}

fn check(what: &str, text: &str) -> Result<()> {
    if text.is_empty() {
        refuse!(InvalidArgument, "a {what} cannot be empty");
    }
    if text.len() > limits::ID_BYTES {
        refuse!(InvalidArgument, "a {what} can be at most {} bytes long", limits::ID_BYTES);
    }
    if text.contains(char::is_control) {
        refuse!(InvalidArgument, "a {what} cannot contain control characters");
    }
    Ok(())
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $what:literal,)+) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            /// Takes `text` as the id, unless it is empty, too long or has control characters.
            pub fn new(text: impl AsRef<str>) -> Result<Self> {
                check($what, text.as_ref()).map(|()| Self(text.as_ref().into()))
            }

            /// The id `label:rest`, or a digest of that if it would not be valid.
            pub fn labeled(label: &str, rest: impl fmt::Display) -> Self {
                let text = format!("{label}:{rest}");
                Self::new(&text).unwrap_or_else(|_| Self::derived([text.as_str()]))
            }

            /// An id of 20 hex digits that the same `parts` always give.
            pub fn derived<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
                Self(digest([$what].into_iter().chain(parts))[..20].into())
            }

            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;
            fn from_str(text: &str) -> Result<Self> {
                Self::new(text)
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;
            fn try_from(text: String) -> Result<Self> {
                Self::new(text)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    )+};
}

ids! {
    /// The scope that owns sessions and their ids.
    WorkspaceId "workspace",
    /// A session's id, unique in its workspace.
    SessionId "session id",
    /// What people call a session, unique in its workspace.
    SessionName "session name",
    /// A turn's id, unique in its session.
    TurnId "turn id",
    /// A message's id, unique in its session.
    MessageId "message id",
    /// What a client calls a request, so that a retry is recognised.
    ClientRequestId "request id",
    /// What the runtime calls an interaction, unique in its turn.
    RequestId "interaction request id",
    /// An interaction's id, unique in the store.
    InteractionId "interaction id",
    /// An operation's id, unique in its workspace.
    OperationId "operation id",
    /// One link to one agent process, unique in the store.
    RuntimeId "runtime id",
    /// The name of one of several hosts that share a store.
    NodeId "node name",
    /// The owner of a lease.
    WorkerId "worker id",
    /// What people call a schedule, unique in its workspace.
    ScheduleName "schedule name",
}

impl Default for WorkspaceId {
    fn default() -> Self {
        Self("default".into())
    }
}

/// Names one session in the store.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionKey {
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The session within it.
    pub id: SessionId,
}

impl SessionKey {
    /// The session `id` of `workspace`.
    pub fn new(workspace: &WorkspaceId, id: &SessionId) -> Self {
        Self { workspace: workspace.clone(), id: id.clone() }
    }

    /// The key of the session that the submit `request` makes. It is derived from the request, so
    /// that a retry finds the same session.
    pub fn made_by(
        workspace: &WorkspaceId,
        name: Option<&SessionName>,
        request: &ClientRequestId,
    ) -> Self {
        let parts = [workspace.as_str(), name.map_or("", SessionName::as_str), request.as_str()];
        Self::new(workspace, &SessionId::derived(parts))
    }

    /// The turn `id` of this session.
    pub fn turn(&self, id: &TurnId) -> TurnKey {
        TurnKey { session: self.clone(), id: id.clone() }
    }
}

/// Names one turn in the store.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TurnKey {
    /// The session.
    pub session: SessionKey,
    /// The turn within it.
    pub id: TurnId,
}

impl TurnKey {
    /// A reference to this turn, which leaves out the workspace.
    pub fn to_ref(&self) -> TurnRef {
        TurnRef { session: self.session.id.clone(), turn: self.id.clone() }
    }
}

/// Names one turn, where the workspace is known.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TurnRef {
    /// The session.
    pub session: SessionId,
    /// The turn within it.
    pub turn: TurnId,
}

impl TurnRef {
    /// The key of this turn in `workspace`.
    pub fn key(&self, workspace: &WorkspaceId) -> TurnKey {
        SessionKey::new(workspace, &self.session).turn(&self.turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorCode;

    #[test]
    fn an_empty_id_is_refused_also_in_json() {
        assert_eq!(TurnId::new("").unwrap_err().code, ErrorCode::InvalidArgument);
        assert!(serde_json::from_str::<TurnId>(r#""""#).is_err());
    }

    #[test]
    fn derived_ids_tell_apart_where_parts_end() {
        assert_ne!(TurnId::derived(["ab", "c"]), TurnId::derived(["a", "bc"]));
    }

    #[test]
    fn a_label_that_would_be_invalid_becomes_a_digest() {
        assert_eq!(MessageId::labeled("tool", 7).as_str(), "tool:7");
        let id = MessageId::labeled("tool", "a\0b");
        assert_eq!(MessageId::new(id.as_str()), Ok(id));
    }
}
