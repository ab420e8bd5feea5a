//! What agents report, in their numbered order.

use downbeat_conformance::terms::{
    ended, entered, id, ms, prompt, refusal, said, spawned, turn, update, wrote,
};
use downbeat_domain::{
    ErrorCode, FailureCode, MessageKind, MessageStatus, NativeChild, NumberedReport, Outcome,
    Phase, Report, ToolCall, TurnKey, Usage,
};

use crate::store::{Store, capable, sub_agent};

fn numbered(first: u64, reports: impl IntoIterator<Item = Report>) -> Vec<NumberedReport> {
    (first..).zip(reports).map(|(number, it)| NumberedReport::new(number, ms(1), it)).collect()
}

#[test]
fn only_plain_appends_to_one_message_share_an_event() {
    let (store, turn) = Store::running();
    let runtime = store.start_agent(&turn.session, capable());
    let more = |name, text| update(name, MessageKind::Text).appending(text);
    let updates = [
        more("a", "1"),
        more("a", "2"),
        more("b", "3"),
        more("b", "4").with_tool(ToolCall::default()),
        more("b", "5"),
        more("b", "6").with_plan(Vec::new()),
        more("b", "7"),
        more("b", "8").with_status(MessageStatus::Completed),
    ];
    let (head, reports) = (store.head(), numbered(1, updates.map(|it| wrote(&turn, it))));

    assert_eq!(store.must(|tx| tx.apply_reports(&runtime, &reports)), Some(8));
    let events = store.events_after(head);
    let chunks: Vec<_> = events.iter().filter_map(|it| Some(&*it.body.chunk()?.text)).collect();
    assert_eq!(chunks, ["12", "3", "4", "5", "6", "7", "8"]);
}

#[test]
fn an_agent_reports_on_its_own_session_and_its_sub_agents_only() {
    let (store, own) = Store::running();
    let (child, other) = (sub_agent("child"), turn("other", "turn"));
    store.create_running(&other);
    let runtime = store.start_agent(&own.session, capable());
    let apply = |reports: Vec<_>| store.attempt(|tx| tx.apply_reports(&runtime, &reports));

    let lawful = [spawned(&own, &child, "spawn"), said(&child, "text", "Hi.")];
    assert_eq!(apply(numbered(1, lawful)), Ok(Some(2)));
    let foreign = [said(&other, "text", "Hi.")];
    assert_eq!(refusal(apply(numbered(3, foreign))), ErrorCode::InvalidArgument);
}

#[test]
fn a_rejected_report_is_stepped_over_once_and_a_rejected_end_fails_its_turn() {
    let (store, own) = Store::running();
    let runtime = store.start_agent(&own.session, capable());
    let ends = [&turn("main", "other"), &own].map(|turn| ended(turn, Outcome::Completed));
    let ends = numbered(1, ends);
    let reject = |report| store.must(|tx| tx.reject_report(&runtime, report, "it is malformed"));

    assert_eq!(store.without_events(|| reject(&ends[1])), Some(0), "it is not the next");
    assert_eq!((reject(&ends[0]), store.ending(&own)), (Some(1), None));
    assert_eq!(store.without_events(|| reject(&ends[0])), Some(1));
    assert_eq!(reject(&ends[1]), Some(2));
    assert_eq!(store.ending(&own), Some((Outcome::Failed, Some(FailureCode::Rejected))));
}

#[test]
fn any_report_on_a_dispatched_turn_proves_that_the_agent_has_it() {
    let (store, key) = Store::idle();
    let (first, second) = (store.send(&key, "first"), store.send(&key, "second"));
    let runtime = store.start_agent(&key, capable());
    let progress = |turn| (store.turn(turn).taken, store.turn(turn).phase());

    store.accept(&first, said(&first, "early", "Hm."));
    assert_eq!(progress(&first), (false, Phase::Submitted));
    store.dispatch(&first, &runtime);
    store.accept(&first, said(&first, "answer", "Hi."));
    assert_eq!(progress(&first), (true, Phase::Running));

    store.finish(&first);
    store.dispatch(&second, &runtime);
    assert_eq!(store.report(&second, entered(&second, Phase::Running)), Ok(true));
    assert_eq!(progress(&second), (true, Phase::Running));
}

#[test]
fn a_sub_agent_belongs_to_one_turn_and_takes_no_prompt() {
    let (store, root) = Store::running();
    let (child, other) = (sub_agent("child"), turn("other", "turn"));
    store.create_running(&other);
    let mut started = NativeChild::new(root.to_ref(), child.to_ref(), "spawn");
    started.task = "Look.".to_owned();
    let start = || store.report(&root, Report::ChildStarted(started.clone()));

    assert_eq!(start(), Ok(true));
    assert_eq!(store.without_events(start), Ok(false));
    assert_eq!(store.texts(&child, MessageKind::Text), ["Look."]);
    for (parent, taken) in [(&other, &child), (&root, &other)] {
        assert_eq!(refusal(store.report(parent, spawned(parent, taken, "x"))), ErrorCode::Conflict);
    }
    assert_eq!(refusal(store.submit(&child.session, prompt("Hi."))), ErrorCode::SubjectState);
}

#[test]
fn a_change_of_mode_is_followed_only_if_the_user_chose_one() {
    let (store, key) = Store::idle();
    let change = || {
        let report = Report::ModeChanged { mode: "edit".to_owned() };
        (store.must(|tx| tx.apply_report(&key, &report)), store.session(&key).mode)
    };
    assert_eq!(change(), (false, None));

    let mut chosen = prompt("Go.");
    chosen.mode = Some("ask".to_owned());
    store.converse(&key, chosen, "Done.");
    let head = store.head();
    assert_eq!(change(), (true, Some("edit".to_owned())));
    assert_eq!(store.event_names_after(head), ["session_changed"]);
}

#[test]
fn a_diagnostic_is_logged_on_its_turn_if_it_has_one() {
    let (store, turn) = Store::running();
    let head = store.head();
    for about in [Some(turn.to_ref()), None] {
        store.accept(&turn, Report::Diagnostic { turn: about, text: "noise".to_owned() });
    }
    assert!(store.events_after(head).into_iter().map(|it| it.turn).eq([Some(id("turn")), None]));
}

#[test]
fn a_session_adds_up_the_usage_of_its_turns() {
    let (store, key) = Store::idle();
    let report = |turn: &TurnKey, tokens| {
        let mut usage = Usage::default();
        usage.output_tokens = Some(tokens);
        store.report(turn, Report::Usage { turn: turn.to_ref(), usage })
    };
    let (first, second) = (store.send(&key, "first"), store.send(&key, "second"));
    assert_eq!(report(&first, 10), Ok(true));
    store.finish(&first);
    assert_eq!(report(&second, 5), Ok(true));
    assert_eq!(store.without_events(|| report(&second, 5)), Ok(false));
    assert_eq!(store.session(&key).usage.output_tokens, Some(15));
}
