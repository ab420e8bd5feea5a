//! Updates of messages, in time and late.

use downbeat_conformance::terms::{ended, refusal, said, update, workspace, wrote};
use downbeat_domain::{
    Diff, ErrorCode, EventBody, MessageKind, MessageStatus, MessageUpdate, Outcome, PlanEntry,
    PlanEntryStatus, ToolCall, ToolKind,
};
use serde_json::json;

use crate::store::Store;

fn tool_update() -> MessageUpdate {
    update("tool", MessageKind::ToolCall)
}

#[test]
fn a_message_keeps_its_kind() {
    let (store, turn) = Store::running();
    store.accept(&turn, said(&turn, "tool", "Text."));
    assert_eq!(refusal(store.report(&turn, wrote(&turn, tool_update()))), ErrorCode::Conflict);
}

#[test]
fn only_the_agents_messages_are_output_and_only_a_plan_is_a_plan() {
    let (store, key) = Store::idle();
    let turn = store.send(&key, "Plan it.");
    let marks = || (store.session(&key).has_output, store.turn(&turn).planned);
    assert_eq!(marks(), (false, false));
    store.accept(&turn, said(&turn, "text", "Here:"));
    assert_eq!(marks(), (true, false));

    let step = PlanEntry::new("Build".to_owned(), PlanEntryStatus::Pending);
    let plan = wrote(&turn, update("plan", MessageKind::Plan).with_plan(vec![step]));
    store.accept(&turn, plan.clone());
    assert_eq!(marks(), (true, true));
    store.without_events(|| store.accept(&turn, plan));
}

#[test]
fn an_event_of_a_tool_call_has_a_large_field_only_when_it_changes() {
    let (store, turn) = Store::running();
    let mut outline = ToolCall::default();
    (outline.call, outline.name) = (Some("call-1".into()), Some("Edit".into()));
    (outline.title, outline.kind) = (Some("Edit a".into()), Some(ToolKind::Edit));
    (outline.command, outline.paths) = (Some("ed a".into()), vec!["a".into()]);
    let mut whole = outline.clone();
    (whole.diffs, whole.input) = (vec![Diff::new("a".into(), None, "b".into())], Some(json!(1)));
    let told = |tool: &ToolCall| {
        let head = store.head();
        store.accept(&turn, wrote(&turn, tool_update().with_tool(tool.clone())));
        store.events_after(head).into_iter().find_map(|event| match event.body {
            EventBody::ToolCall { tool, .. } => Some(*tool),
            _ => None,
        })
    };

    assert_eq!(told(&whole).as_ref(), Some(&whole));
    assert_eq!(told(&whole), None);
    (outline.title, whole.title) = (Some("Edited".into()), Some("Edited".into()));
    assert_eq!(told(&outline), Some(outline));
    assert_eq!(store.message(&turn.session, "tool").message.tool, Some(whole));
}

#[test]
fn late_text_goes_beside_the_answer_in_one_message() {
    let (store, turn) = Store::running();
    store.accept(&turn, said(&turn, "answer", "Done."));
    store.finish(&turn);

    store.without_events(|| store.accept(&turn, said(&turn, "answer", "")));
    store.accept(&turn, said(&turn, "answer", "Also"));
    store.accept(&turn, said(&turn, "answer", " this."));
    assert_eq!(store.texts(&turn, MessageKind::Text), ["Done.", "Also this."]);
    assert_eq!(store.ask(|read| read.search(&workspace(), "this", 10)).len(), 1);
}

#[test]
fn only_a_late_result_replaces_aborted_and_only_a_change_marks_a_message_late() {
    use MessageStatus::{Aborted, Completed};
    let (store, turn) = Store::running();
    let after = |update: MessageUpdate| {
        let name = update.id.clone();
        store.accept(&turn, wrote(&turn, update));
        let message = store.message(&turn.session, name.as_str()).message;
        (message.status, message.late)
    };
    let talker = || update("talker", MessageKind::ToolCall);
    after(talker());
    after(tool_update().with_status(Aborted));
    assert_eq!(after(tool_update().with_status(Completed).appending("x")), (Aborted, false));

    store.accept(&turn, ended(&turn, Outcome::Failed));
    assert_eq!(after(tool_update()), (Aborted, false));
    assert_eq!(after(tool_update().with_status(Completed)), (Completed, true));
    assert_eq!(after(talker().appending("More.")), (Aborted, true));
}
