//! An open question, as a request for permission.

use downbeat_domain::{Interaction, OptionKind};

use crate::acp::{self, PermissionOption, PermissionOptionKind};
use crate::tools;

pub fn request(
    session: acp::SessionId,
    question: &Interaction,
    is_of_child: bool,
) -> acp::RequestPermissionRequest {
    let tool = question.asked.tool.as_deref().cloned().unwrap_or_default();
    let id = tools::call_id(Some(&question.turn), &tool).unwrap_or(question.id.to_string());
    let title = tool.command.as_ref().unwrap_or(&question.asked.title);
    let title = if is_of_child { format!("A child asks: {title}") } else { title.clone() };
    let call = acp::ToolCallUpdate::new(id, tools::fields(&tool).title(title));

    let offered = question.asked.options.iter();
    let mut options: Vec<_> = offered
        .map(|option| PermissionOption::new(option.id.clone(), &option.name, kind(option.kind)))
        .collect();
    if options.is_empty() {
        options.push(PermissionOption::new("allow", "Allow", PermissionOptionKind::AllowOnce));
        options.push(PermissionOption::new("deny", "Deny", PermissionOptionKind::RejectOnce));
    }
    acp::RequestPermissionRequest::new(session, call, options)
}

/// The option that the person chose. An editor that closes replies `cancelled`, which is no answer.
pub fn choice(response: acp::RequestPermissionResponse) -> Option<String> {
    match response.outcome {
        acp::RequestPermissionOutcome::Selected(selected) => Some(selected.option_id.to_string()),
        _ => None,
    }
}

fn kind(kind: OptionKind) -> PermissionOptionKind {
    match kind {
        OptionKind::AllowOnce => PermissionOptionKind::AllowOnce,
        OptionKind::AllowAlways => PermissionOptionKind::AllowAlways,
        OptionKind::RejectOnce => PermissionOptionKind::RejectOnce,
        // ACP has no other kinds, and this one is never picked without a person.
        _ => PermissionOptionKind::RejectAlways,
    }
}
