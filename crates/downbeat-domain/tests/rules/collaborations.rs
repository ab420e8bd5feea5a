//! What a new session takes from its source, and what goes back.

use downbeat_conformance::terms::{collaboration, entered, prompt, refusal, said, session};
use downbeat_domain::CollaborationKind::{Consult, Delegate, Fork, Handoff};
use downbeat_domain::{
    Agent, Asker, CollaborationRequest, Context, Effect, ErrorCode, MessageKind, NewSession, Phase,
    Policy, PromptContent, Rule, RuntimeState, SessionKey, ToolKind,
};

use crate::store::{Store, capable};

fn deny_edits() -> Vec<Rule> {
    vec![Rule::new(Effect::Deny, Some(ToolKind::Edit), None, None).unwrap()]
}

/// A store whose session `main` has had a turn in the mode `edit`, with the policy `reads`.
fn conversed() -> (Store, SessionKey) {
    let (store, key) = (Store::new(), session("main"));
    let new = NewSession::new(key.clone(), Agent::named("agent"), "/project");
    store.must(|tx| tx.create_session_with(&new, Policy::Reads));
    let mut first = prompt("Hello.");
    first.mode = Some("edit".to_owned());
    store.converse(&key, first, "Hi.");
    (store, key)
}

#[test]
fn a_request_id_stands_for_one_request() {
    let (store, root) = Store::running();
    let mut request = collaboration(Delegate, &root.session, "task");
    let made = store.collaborate(request.clone());
    assert_eq!(store.without_events(|| store.collaborate(request.clone())), made);
    request.content = Some(PromptContent::new("Something else."));
    assert_eq!(refusal(store.collaborate(request)), ErrorCode::Conflict);
}

#[test]
fn an_agent_cannot_give_a_child_more_than_it_has_but_a_user_can() {
    let child_of = |asker, mode: &str| {
        let (store, key) = Store::idle();
        let mut guarded = prompt("Work.");
        (guarded.policy, guarded.rules) = (Some(Policy::Reads), deny_edits());
        guarded.mode = Some(mode.to_owned());
        store.deliver(&store.submit(&key, guarded).unwrap().key(), capable());
        let mut request = collaboration(Delegate, &key, "task");
        (request.asker, request.policy) = (asker, Some(Policy::All));
        let turn = store.collaborate(request).unwrap().target_turn_key().unwrap();
        let given = store.ask(|read| read.rows().prompt(&turn)).unwrap().permissions;
        (given.policy, given.rules, given.read_only)
    };

    assert_eq!(child_of(Asker::Agent, "edit"), (Policy::Reads, deny_edits(), false));
    assert_eq!(child_of(Asker::Agent, "plan"), (Policy::Reads, deny_edits(), true));
    assert_eq!(child_of(Asker::Agent, "architect"), (Policy::Reads, deny_edits(), true));
    assert_eq!(child_of(Asker::User, "plan"), (Policy::All, vec![], false));
}

#[test]
fn everything_below_a_consult_is_read_only() {
    let (store, root) = Store::running();
    let consult = store.collaborate(collaboration(Consult, &root.session, "advice")).unwrap();
    let below = store.delegate(&consult.target_turn_key().unwrap(), "task");
    assert!(store.session(&below.session).read_only);
}

#[test]
fn a_result_comes_when_the_child_ends_and_goes_with_one_later_prompt() {
    let (store, root) = Store::running();
    let child = store.delegate(&root, "task");
    store.accept(&child, entered(&child, Phase::Running));
    store.accept(&child, said(&child, "answer", "42"));
    store.finish(&child);
    store.finish(&root);
    let result =
        format!("The delegate \"{}\" completed:\n\n42", store.session(&child.session).name);
    assert_eq!(store.texts(&root, MessageKind::CollaborationResult), [result.as_str()]);

    let preambles = ["next", "last"].map(|text| {
        let turn = store.send(&root.session, text);
        let dispatched = store.deliver(&turn, capable());
        store.finish(&turn);
        store.ask(|read| read.preamble(&turn, &dispatched))
    });
    assert_eq!(preambles, [Some(format!("<child-result>\n{result}\n</child-result>")), None]);
}

#[test]
fn only_a_fork_on_the_same_agent_and_folder_copies_the_agents_own_conversation() {
    let made = |kind, edit: fn(&mut CollaborationRequest)| {
        let (store, key) = conversed();
        let mut request = collaboration(kind, &key, "Go on.");
        edit(&mut request);
        let target = store.session(&store.collaborate(request).unwrap().target_key());
        assert_eq!(target.policy, Policy::Reads);
        (target.context, target.mode.is_some())
    };

    assert_eq!(made(Fork, |_| {}), (Context::Fork("conversation".to_owned()), true));
    assert_eq!(made(Fork, |it| it.cwd = Some("/other".to_owned())), (Context::Fresh, true));
    assert_eq!(made(Fork, |it| it.agent = Some(Agent::named("other"))), (Context::Fresh, false));
    assert_eq!(made(Handoff, |_| {}), (Context::Fresh, false));
}

#[test]
fn the_agents_own_fork_is_given_up_once_the_source_has_moved_on() {
    let (store, key) = conversed();
    let fork = store.collaborate(collaboration(Fork, &key, "Go on.")).unwrap();
    let turn = fork.target_turn_key().unwrap();
    let context = || store.ask(|read| read.conversation_for(&turn, None)).unwrap();
    let copy = context();
    assert_eq!(copy, Context::Fork("conversation".to_owned()));
    let runtime = store.must(|tx| tx.register_runtime(&turn.session, &copy)).id;

    store.send(&key, "More.");
    assert_eq!(context(), Context::Fresh);
    assert!(!store.must(|tx| tx.runtime_ready(&runtime, &capable())));
    assert_eq!(store.ask(|read| read.runtime(&runtime)).state, RuntimeState::Retiring);
}
