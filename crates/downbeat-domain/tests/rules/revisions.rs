//! Tool calls that their agent keeps replacing, and text that is too long for one chunk.

use downbeat_conformance::terms::{refusal, said, update, workspace, wrote};
use downbeat_domain::{
    Cursor, Diff, ErrorCode, Event, EventBody, MessageKind, MessageStatus, MessageUpdate, ToolCall,
};
use serde_json::json;

use crate::store::Store;

/// A client of the event stream.
#[derive(Debug, Default, PartialEq)]
struct Shown {
    call: ToolCall,
    output: String,
}

impl Shown {
    fn take(&mut self, events: Vec<Event>) {
        for event in events {
            match event.body {
                EventBody::ToolCall { tool, .. } => self.call = self.call.clone().updated(*tool),
                EventBody::ToolOutput(chunk) => self.output += &chunk.text,
                EventBody::ToolOutputCleared { .. } => self.output.clear(),
                EventBody::ToolCallRevised { tool, output, .. } => {
                    self.call = tool.map_or(self.call.clone(), |tool| *tool);
                    self.output = output.unwrap_or(self.output.clone());
                }
                _ => {}
            }
        }
    }
}

fn call() -> MessageUpdate {
    update("tool", MessageKind::ToolCall)
}

fn version(lines: usize) -> Shown {
    let body = "the same line of output, again and again\n".repeat(lines);
    let mut call = ToolCall::default();
    call.command = Some(body.clone());
    call.input = Some(json!({ "content": body }));
    call.diffs = vec![Diff::new("a".into(), None, body.clone())];
    Shown { call, output: format!("{lines} lines\n```\n{body}```") }
}

/// Sends `count` versions, checks what every reader sees, and returns the size of the log.
fn grow(count: usize) -> usize {
    let (store, turn) = Store::running();
    let mut live = Shown::default();
    let stored = || {
        let view = store.message(&turn.session, "tool");
        Shown { call: view.message.tool.unwrap(), output: view.text }
    };
    for lines in 1..=count {
        let mut expected = version(lines);
        let before = store.head();
        let next = call().with_tool(expected.call.clone()).replacing(&expected.output);
        store.accept(&turn, wrote(&turn, next));
        if lines % 7 == 0 {
            store.accept(&turn, wrote(&turn, call().appending("more")));
            expected.output += "more";
        }
        let mut events = store.events_after(before);
        store.ask(|read| read.fill_in_revisions(&mut events));
        live.take(events);
        assert!(live == expected && stored() == expected, "version {lines}");
    }
    store.accept(&turn, wrote(&turn, call().with_status(MessageStatus::Completed)));

    let log = store.events_after(Cursor(0));
    let mut replayed = Shown::default();
    replayed.take(log.clone());
    assert!(replayed == version(count) && stored() == replayed, "the log has the last version");
    let appended: String = log.iter().filter_map(|it| Some(&*it.body.chunk()?.text)).collect();
    assert!(
        appended.ends_with(&format!("\n{}", replayed.output)),
        "for a client that only appends"
    );
    let hits = store.ask(|read| read.search(&workspace(), &format!("{count} lines"), 9));
    assert_eq!(hits.len(), 1);
    serde_json::to_vec(&log).unwrap().len()
}

#[test]
fn every_reader_has_the_last_version_and_the_log_grows_with_the_number_of_updates() {
    let (few, many) = (grow(30), grow(300));
    assert!(many <= 10 * few, "{few} bytes grew to {many}");
}

#[test]
fn only_a_tools_output_can_be_replaced() {
    let (store, turn) = Store::running();
    let answer = update("answer", MessageKind::Text).replacing("other");
    assert_eq!(refusal(store.report(&turn, wrote(&turn, answer))), ErrorCode::InvalidArgument);
}

#[test]
fn a_long_text_is_logged_in_chunks_of_at_most_a_mebibyte() {
    let (store, turn) = Store::running();
    let text = "€".repeat(1 << 20);
    store.accept(&turn, said(&turn, "answer", &text));
    let log = store.events_after(Cursor(0));
    let sizes: Vec<_> = log.iter().filter_map(|it| Some(it.body.chunk()?.text.len())).collect();
    assert_eq!(sizes, [(1 << 20) - 1, (1 << 20) - 1, (1 << 20) - 1, 3]);
    assert!(store.message(&turn.session, "answer").text == text);
}
