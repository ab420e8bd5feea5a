//! Finding sessions, questions and events.

use downbeat_conformance::terms::{
    allow, approval, asked, collaboration, id, question, refusal, session, spawned, turn, workspace,
};
use downbeat_domain::{
    Agent, CollaborationKind, Cursor, ErrorCode, NewSession, Scope, SessionKey, ToolKind,
};
use serde_json::json;

use crate::store::{Store, sub_agent};

#[test]
fn a_session_is_found_by_name_by_id_or_by_a_long_enough_unique_prefix() {
    let store = Store::new();
    for key in ["abcd-one-long", "abcd-one-longer", "wxyz-long-id"] {
        store.create(&session(key));
    }
    let resolve = |text| store.try_ask(|read| read.resolve(&workspace(), text)).map(|it| it.id);

    assert_eq!(resolve("abcd-one"), Ok(id("abcd-one-long")), "the first has the short name");
    assert_eq!(resolve("abcd-one-long"), Ok(id("abcd-one-long")), "an id beats a prefix");
    assert_eq!(store.session(&session("abcd-one-longer")).name, id("abcd-one-longer"));
    assert_eq!(resolve("wxyz"), Ok(id("wxyz-long-id")));
    assert_eq!(refusal(resolve("wxy")), ErrorCode::NotFound);
    assert_eq!(refusal(resolve("abcd")), ErrorCode::InvalidArgument);
}

#[test]
fn a_retry_continues_the_root_that_took_it_and_a_new_request_the_latest() {
    let (store, first) = Store::idle();
    let create = |name, cwd| {
        let new = NewSession::new(session(name), Agent::named("agent"), cwd);
        store.at(5).must(|tx| tx.create_session(&new))
    };
    store.send(&first, "retried");
    create("latest", "/project");
    store.send(&create("elsewhere", "/other").key(), "fresh");
    store.collaborate(collaboration(CollaborationKind::Delegate, &first, "fresh")).unwrap();
    let continued = |cwd, request| {
        store.try_ask(|read| read.continued(&workspace(), cwd, &id(request))).map(|it| it.id)
    };

    assert_eq!(continued("/project", "retried"), Ok(id("main")));
    assert_eq!(continued("/project", "fresh"), Ok(id("latest")));
    assert_eq!(refusal(continued("/nowhere", "fresh")), ErrorCode::NotFound);
}

#[test]
fn a_missing_turn_is_named_in_the_refusal() {
    let (store, _) = Store::idle();
    let error = store.try_ask(|read| read.turn_view(&turn("main", "gone"))).unwrap_err();
    assert_eq!(error, ErrorCode::NotFound.because("session main has no turn gone"));
}

#[test]
fn the_questions_within_a_session_are_its_own_and_those_below_it() {
    let (store, root) = Store::running();
    let [child, grandchild, sibling] = ["child", "grandchild", "sibling"].map(sub_agent);
    for (parent, turn) in [(&root, &child), (&child, &grandchild), (&root, &sibling)] {
        store.accept(parent, spawned(parent, turn, "spawn"));
    }
    for turn in [&root, &child, &grandchild, &sibling] {
        store.accept(turn, asked(turn, question("which")));
    }
    let askers = |top: &SessionKey| {
        let pending = store.ask(|read| read.pending_within(&read.session(top)?));
        pending.iter().map(|it| it.session.to_string()).collect::<Vec<_>>()
    };

    assert_eq!(askers(&root.session), ["main", "child", "grandchild", "sibling"]);
    assert_eq!(askers(&child.session), ["child", "grandchild"]);
}

#[test]
fn listed_interactions_are_oldest_first_and_only_pending_ones_have_their_input() {
    let (store, key) = Store::idle();
    let ask = |turn, name| {
        let mut request = approval(name, ToolKind::Edit);
        request.tool.as_mut().unwrap().input = Some(json!("large"));
        store.accept(turn, asked(turn, request));
    };
    let (first, second) = (store.send(&key, "first"), store.send(&key, "second"));
    ask(&first, "superseded");
    store.finish(&first);
    ask(&second, "answered");
    ask(&second, "pending");
    store.answer(&second, "answered", allow(), None).unwrap();

    let listed = store.ask(|read| read.interactions_of(&key));
    let has_input = listed.iter().map(|it| {
        let tool = it.asked.tool.as_ref().unwrap();
        assert_eq!(tool.kind, Some(ToolKind::Edit));
        (it.asked.request.as_str(), tool.input.is_some())
    });
    assert!(has_input.eq([("superseded", false), ("answered", false), ("pending", true)]));
}

#[test]
fn a_scope_covers_its_own_events_and_none_of_a_namesake() {
    let (store, root) = Store::running();
    store.accept(&root, spawned(&root, &sub_agent("child"), "spawn"));
    store.create(&session("other"));
    store.create(&SessionKey::new(&id("ws-2"), &id("main")));
    let events = store.events_after(Cursor(0));
    let covered = |scope: Scope| {
        let covered = events.iter().filter(|event| scope.covers(event));
        let mut names: Vec<_> =
            covered.map(|it| format!("{}/{}", it.workspace, it.session)).collect();
        names.dedup();
        names
    };

    assert_eq!(covered(Scope::Session(root.session.clone())), ["ws-1/main"]);
    assert_eq!(covered(Scope::Tree(root.session)), ["ws-1/main", "ws-1/child"]);
    assert_eq!(covered(Scope::Workspace(id("ws-2"))), ["ws-2/main"]);
    assert_eq!(covered(Scope::Store).len(), 4);
}
