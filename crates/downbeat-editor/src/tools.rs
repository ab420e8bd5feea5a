//! Tool calls and their output, as session updates.

use downbeat_domain::{MessageStatus, ToolCall, ToolKind, TurnId};
use serde_json::{Value, json};

use crate::acp::{self, SessionUpdate, ToolCallContent};

/// An update replaces a tool call's content, so only this much of the end of its output is shown.
const OUTPUT_BYTES: usize = 64 << 10;

/// One tool call, as far as the editor has been told of it.
pub struct ShownCall {
    id: String,
    tool: ToolCall,
    output: Output,
}

enum Output {
    /// The end of the output, which is sent again whenever it grows.
    Text(String),
    /// The editor draws a terminal, whose id is the call's, and is sent only what is new.
    Terminal,
}

impl ShownCall {
    /// A new call, and the update that announces it.
    pub fn announce(
        id: String,
        tool: ToolCall,
        status: MessageStatus,
        draws_terminals: bool,
    ) -> (Self, SessionUpdate) {
        let runs_command = tool.kind == Some(ToolKind::Execute) || tool.command.is_some();
        let output = match draws_terminals && runs_command {
            true => Output::Terminal,
            false => Output::Text(String::new()),
        };
        let call = Self { id, tool, output };
        let mut announcement = acp::ToolCall::new(call.id.clone(), call.tool.label());
        announcement.update(call.fields(status));
        let meta = call.terminal_meta("terminal_info", json!({}));
        let exit = call.exit_meta(status).into_iter().flatten();
        announcement.meta = meta.map(|meta| meta.into_iter().chain(exit).collect());
        (call, SessionUpdate::ToolCall(announcement))
    }

    pub fn update(&mut self, newer: ToolCall, status: MessageStatus) -> SessionUpdate {
        self.tool = std::mem::take(&mut self.tool).updated(newer);
        let update = acp::ToolCallUpdate::new(self.id.clone(), self.fields(status));
        SessionUpdate::ToolCallUpdate(update.meta(self.exit_meta(status)))
    }

    pub fn append(&mut self, text: &str) -> SessionUpdate {
        let mut fields = acp::ToolCallUpdateFields::new();
        if let Output::Text(output) = &mut self.output {
            output.push_str(text);
            output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)));
            fields.content = Some(self.content());
        }
        let meta = self.terminal_meta("terminal_output", json!({ "data": text }));
        SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(self.id.clone(), fields).meta(meta))
    }

    /// Shows `text` in place of the output. A terminal cannot take any back, so it gives way.
    pub fn replace(&mut self, text: &str) -> SessionUpdate {
        self.output = Output::Text(String::new());
        self.append(text)
    }

    /// Takes a later version of the call, which leaves its status as it is.
    pub fn revise(&mut self, newer: ToolCall) -> SessionUpdate {
        self.tool = std::mem::take(&mut self.tool).updated(newer);
        let fields = fields(&self.tool).content(self.content());
        SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(self.id.clone(), fields))
    }

    /// Whether each update from [`Self::append`] makes the one before it needless.
    pub fn resends_output(&self) -> bool {
        matches!(self.output, Output::Text(_))
    }

    fn fields(&self, status: MessageStatus) -> acp::ToolCallUpdateFields {
        fields(&self.tool).content(self.content()).status(match status {
            MessageStatus::Open => acp::ToolCallStatus::InProgress,
            MessageStatus::Completed => acp::ToolCallStatus::Completed,
            _ => acp::ToolCallStatus::Failed,
        })
    }

    fn content(&self) -> Vec<ToolCallContent> {
        let output = match &self.output {
            Output::Text(text) => (!text.is_empty()).then(|| text.clone().into()),
            Output::Terminal => {
                Some(ToolCallContent::Terminal(acp::Terminal::new(self.id.clone())))
            }
        };
        diffs(&self.tool).chain(output).collect()
    }

    fn exit_meta(&self, status: MessageStatus) -> Option<acp::Meta> {
        if status == MessageStatus::Open {
            return None;
        }
        self.terminal_meta(
            "terminal_exit",
            json!({ "exit_code": self.tool.exit_code, "signal": null }),
        )
    }

    /// `body` under `name`, if this call has a terminal. ACP's schema has no types for these.
    fn terminal_meta(&self, name: &str, mut body: Value) -> Option<acp::Meta> {
        let Output::Terminal = self.output else { return None };
        body["terminal_id"] = self.id.clone().into();
        Some(acp::Meta::from_iter([(name.to_owned(), body)]))
    }
}

/// The editor's id for a call. It includes the turn, because an agent that was restarted may use an
/// id again, and children have agents of their own.
pub fn call_id(turn: Option<&TurnId>, tool: &ToolCall) -> Option<String> {
    Some(format!("{}:{}", turn?, tool.call.as_ref()?))
}

/// What `tool` does, without its status or output.
pub fn fields(tool: &ToolCall) -> acp::ToolCallUpdateFields {
    let mut fields = acp::ToolCallUpdateFields::new().title(tool.label());
    fields.kind = tool.kind.map(kind);
    fields.locations = Some(tool.paths.iter().map(acp::ToolCallLocation::new).collect());
    fields.content = (!tool.diffs.is_empty()).then(|| diffs(tool).collect());
    fields.raw_input.clone_from(&tool.input);
    fields
}

fn diffs(tool: &ToolCall) -> impl Iterator<Item = ToolCallContent> {
    tool.diffs.iter().map(|diff| {
        acp::Diff::new(&diff.path, &diff.new_text).old_text(diff.old_text.clone()).into()
    })
}

fn kind(kind: ToolKind) -> acp::ToolKind {
    match kind {
        ToolKind::Read => acp::ToolKind::Read,
        ToolKind::Edit => acp::ToolKind::Edit,
        ToolKind::Delete => acp::ToolKind::Delete,
        ToolKind::Move => acp::ToolKind::Move,
        ToolKind::Search => acp::ToolKind::Search,
        ToolKind::Execute => acp::ToolKind::Execute,
        ToolKind::Think => acp::ToolKind::Think,
        ToolKind::Fetch => acp::ToolKind::Fetch,
        ToolKind::SwitchMode => acp::ToolKind::SwitchMode,
        _ => acp::ToolKind::Other,
    }
}
