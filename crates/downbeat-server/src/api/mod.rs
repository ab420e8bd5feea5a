//! The bodies and queries of the HTTP API, beside the objects that come from `downbeat-domain`.
//!
//! These types are the `downbeat` command's own, and not part of the crate's API. Their JSON is.
//!
//! Every route takes `?workspace=`. A `{session}` is a name, an id or a unique prefix of an id.

mod queries;
mod requests;
mod responses;

pub use self::queries::{
    EventsQuery, MessagesQuery, PendingQuery, RemoveQuery, SearchQuery, SessionQuery,
    SessionsQuery, WaitQuery,
};
pub use self::requests::{
    AnswerRequest, BackupRequest, CallerFields, CancelRequest, CollaborateRequest,
    ImplementRequest, ListenRequest, LoseRequest, McpServerSpec, OpenRequest, StopRequest,
    TurnRequest,
};
pub use self::responses::{
    Accepted, AgentListing, CancelResponse, CancelState, CollaborateResponse, DaemonInfo,
    ErrorBody, ErrorDetail, Listening, QueueChange, Removed, Ticket, Waited,
};

/// The largest request body: room for the largest prompt, escaped, with its attachments.
pub const BODY_BYTES: usize = 64 << 20;
/// The request header that makes a retry harmless.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// The response header of the event stream that holds the cursor it starts after.
pub const START_CURSOR: &str = "downbeat-cursor";
