//! Short ways to write the keys, requests and reports that scenarios are made of.

use std::fmt::Debug;
use std::str::FromStr;

use downbeat_domain::{
    Answer, CollaborationKind, CollaborationRequest, ErrorCode, InteractionKind, InteractionOption,
    InteractionRequest, MessageKind, MessageUpdate, NativeChild, OptionKind, Phase, PromptContent,
    Report, Result, Role, SessionKey, Submission, Timestamp, ToolCall, ToolKind, TurnKey,
    TurnResult, WorkspaceId,
};

/// The id, of any kind, that is written `text`.
#[track_caller]
pub fn id<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// The time `millis`.
pub fn ms(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

/// The workspace `ws-1`, which scenarios use by default.
pub fn workspace() -> WorkspaceId {
    id("ws-1")
}

/// The session `name` of [`workspace`].
pub fn session(name: &str) -> SessionKey {
    SessionKey::new(&workspace(), &id(name))
}

/// The turn `name` of the session `of`.
pub fn turn(of: &str, name: &str) -> TurnKey {
    session(of).turn(&id(name))
}

/// The code that `result` was refused with.
#[track_caller]
pub fn refusal<T: Debug>(result: Result<T>) -> ErrorCode {
    result.unwrap_err().code
}

/// The prompt `text`, which is also its request id.
pub fn prompt(text: &str) -> Submission {
    Submission::new(id(text), PromptContent::new(text))
}

/// A user's request for a collaboration with the prompt `text`, which is also its request id.
pub fn collaboration(
    kind: CollaborationKind,
    from: &SessionKey,
    text: &str,
) -> CollaborationRequest {
    let mut request = CollaborationRequest::new(kind, from.clone(), id(text));
    request.content = Some(PromptContent::new(text));
    request
}

/// A question with no options.
pub fn question(request: &str) -> InteractionRequest {
    InteractionRequest::new(id(request), InteractionKind::Question, "Which one?")
}

/// A request to use a tool of this `kind`, with the options `always`, `no` and `yes`.
pub fn approval(request: &str, kind: ToolKind) -> InteractionRequest {
    let mut tool = ToolCall::default();
    tool.kind = Some(kind);
    let mut request = InteractionRequest::new(id(request), InteractionKind::Approval, "Use a tool");
    request.tool = Some(tool.into());
    request.options = vec![
        InteractionOption::new("always", "Always", OptionKind::AllowAlways),
        InteractionOption::new("no", "No", OptionKind::RejectOnce),
        InteractionOption::new("yes", "Yes", OptionKind::AllowOnce),
    ];
    request
}

/// The answer that allows an [`approval`] once.
pub fn allow() -> Answer {
    approval("any", ToolKind::Other).choose("allow").unwrap()
}

/// The answer that denies an [`approval`], and may bring a prompt.
pub fn deny(follow_up: Option<&str>) -> Answer {
    let mut answer = approval("any", ToolKind::Other).choose("deny").unwrap();
    answer.follow_up = follow_up.map(str::to_owned);
    answer
}

/// An update of the assistant's message `name`.
pub fn update(name: &str, kind: MessageKind) -> MessageUpdate {
    MessageUpdate::new(id(name), Role::Assistant, kind)
}

/// The report that `turn` is in `phase`.
pub fn entered(turn: &TurnKey, phase: Phase) -> Report {
    Report::Phase { turn: turn.to_ref(), phase }
}

/// The report that the agent has ended `turn`.
pub fn ended(turn: &TurnKey, result: impl Into<TurnResult>) -> Report {
    Report::Ended { turn: turn.to_ref(), result: result.into() }
}

/// The report of a message.
pub fn wrote(turn: &TurnKey, update: MessageUpdate) -> Report {
    Report::Message { turn: turn.to_ref(), update }
}

/// The report of more `text` in the answer `message`.
pub fn said(turn: &TurnKey, message: &str, text: &str) -> Report {
    wrote(turn, update(message, MessageKind::Text).appending(text))
}

/// The report that the agent asks `request`.
pub fn asked(turn: &TurnKey, request: InteractionRequest) -> Report {
    Report::Asked { turn: turn.to_ref(), request }
}

/// The report that `tool_call` of `parent` started the sub-agent `child`.
pub fn spawned(parent: &TurnKey, child: &TurnKey, tool_call: &str) -> Report {
    Report::ChildStarted(NativeChild::new(parent.to_ref(), child.to_ref(), tool_call))
}
