//! Telling an agent about its children, in words that say what to do next.

use downbeat_domain::{Agent, Reader, Result, Session, SessionId, SessionKey};
use downbeat_host::LandReport;
use downbeat_ports::AgentListing;

/// How much of the end of a working child's text is shown.
const PROGRESS_BYTES: usize = 16 * 1024;

/// What a tool tells the agent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolReply {
    /// The words for the model.
    pub text: String,
    /// The children whose results are in `text`. Once the agent has it, give them to
    /// [`App::collect_results`](crate::App::collect_results), or they come again with its next prompt.
    pub results_of: Vec<SessionId>,
}

impl ToolReply {
    fn new(text: String) -> Self {
        Self { text, results_of: Vec::new() }
    }
}

pub(super) fn agents(agents: &[AgentListing], own: &Agent) -> ToolReply {
    let line = |agent: &AgentListing| match agent.name.as_str() {
        name if name == own.name => format!("{name}: the same as you"),
        name if !agent.installed => format!("{name}: not installed"),
        name if agent.command.is_empty() => format!("{name}: runs its prompt as a shell command"),
        name => format!("{name}: installed"),
    };
    ToolReply::new(agents.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// What came of landing the work of `child`, or that it is still under way.
pub(super) fn landing(child: &Session, landed: Option<&LandReport>) -> ToolReply {
    let name = &child.name;
    ToolReply::new(match landed {
        Some(LandReport { moved: true, branch, commit, .. }) => {
            format!("The work of \"{name}\" has landed on {branch} as {commit}.")
        }
        Some(LandReport { branch, .. }) => format!("{branch} has all the work of \"{name}\"."),
        None => format!("The work of \"{name}\" is still being checked. Call land again to wait."),
    })
}

/// One line for each session below `parent`.
pub(super) fn tree(store: Reader<'_>, parent: &SessionKey) -> Result<ToolReply> {
    let top = store.session(parent)?.depth();
    let mut lines = Vec::new();
    for child in store.subtree(parent)?.iter().skip(1) {
        let indent = "  ".repeat(child.depth().saturating_sub(top + 1) as usize);
        lines.push(format!("{indent}{}", status_line(store, child)?));
    }
    let text = if lines.is_empty() { "You have no children.".into() } else { lines.join("\n") };
    Ok(ToolReply::new(text))
}

/// The result of each child that has one, and where the others stand.
pub(super) fn results(store: Reader<'_>, children: &[SessionKey]) -> Result<ToolReply> {
    let mut parts = Vec::new();
    let mut results_of = Vec::new();
    for key in children {
        let child = store.session(key)?;
        match result(store, &child)? {
            Some(result) => {
                parts.push(result);
                results_of.push(child.id);
            }
            None if child.active_turn.is_some() => {
                parts.push(format!("{} Call wait to get its result.", status_line(store, &child)?));
            }
            None => parts.push(progress(store, &child)?.text),
        }
    }
    if parts.is_empty() {
        parts.push("No child is working, and you have every result.".into());
    }
    Ok(ToolReply { text: parts.join("\n\n"), results_of })
}

/// The result of `child`, or else where it stands and the end of what it has said.
pub(super) fn progress(store: Reader<'_>, child: &Session) -> Result<ToolReply> {
    if let Some(text) = result(store, child)? {
        return Ok(ToolReply { text, results_of: vec![child.id.clone()] });
    }
    let mut text = status_line(store, child)?;
    if let Some(turn) = &child.last_turn {
        let said = store.turn_view(&child.key().turn(turn))?.text;
        let (cut, end) =
            said.split_at(said.ceil_char_boundary(said.len().saturating_sub(PROGRESS_BYTES)));
        match (cut, end) {
            ("", "") => text.push_str(" It has said nothing."),
            ("", _) => text.push_str(&format!(" It has said:\n\n{end}")),
            _ => text.push_str(&format!(" What it has said ends with:\n\n{end}")),
        }
    }
    Ok(ToolReply::new(text))
}

/// What came of the task that `child` was started for, once that has ended.
fn result(store: Reader<'_>, child: &Session) -> Result<Option<String>> {
    let made = store.find_collaboration(&child.key())?.filter(|made| made.status.is_final());
    Ok(made.map(|made| match &child.worktree {
        Some(worktree) => format!(
            "{}\n\nIts work is in {}, on the branch {}.",
            made.summary(&child.name),
            worktree.path,
            worktree.branch
        ),
        None => made.summary(&child.name),
    }))
}

fn status_line(store: Reader<'_>, child: &Session) -> Result<String> {
    let view = store.session_summary(child)?;
    let state = match view.last_outcome {
        Some(outcome) if view.active_turn.is_none() => format!("has ended: {outcome}"),
        _ if view.stopping => "is being stopped".into(),
        _ if view.pending > 0 => "waits for the user to answer a question".into(),
        _ => "is working".into(),
    };
    Ok(format!("The child \"{}\" ({}) {state}.", view.name, view.agent))
}
