//! The operation that makes a session's worktree.

use downbeat_conformance::terms::{collaboration, ms, prompt, refusal, session};
use downbeat_domain::{
    Agent, CollaborationKind, ErrorCode, Failure, FailureCode, Lease, NewSession, OperationKind,
    Outcome, ProjectSetup, Schedule, Scope, SessionKey, TurnKey, Worktree, WorktreeCreated,
    WorktreeCreation,
};

use crate::store::Store;

fn with_worktree() -> NewSession {
    let mut new = NewSession::new(session("main"), Agent::named("agent"), "/tree");
    new.worktree = Some(Worktree::new("/repo".into(), "/tree".into(), "topic".into()));
    new.make_worktree = true;
    new
}

/// A session with a first turn, whose worktree is being made under the lease.
fn making() -> (Store, TurnKey, Lease) {
    let (store, new) = (Store::new(), with_worktree());
    store.must(|tx| tx.create_session(&new));
    let turn = store.send(&new.key, "first");
    let creation = store.ask(|read| read.worktree_creation(&new.key)).unwrap();
    let lease = store.claim(&creation, "worker", 100);
    (store, turn, lease)
}

fn ready(store: &Store) -> Vec<OperationKind> {
    let open = store.ask(|read| read.rows().open_operations(&Scope::Store));
    Schedule::new(open, ms(1)).ready.iter().map(|operation| operation.subject.kind).collect()
}

fn hook_failed() -> Failure {
    FailureCode::WorktreeFailed.because("the hook failed")
}

fn hand_off(store: &Store, source: &SessionKey) -> ErrorCode {
    refusal(store.collaborate(collaboration(CollaborationKind::Handoff, source, "go on")))
}

#[test]
fn nothing_uses_a_worktree_until_it_is_made() {
    let (store, turn, lease) = making();
    assert_eq!(ready(&store), []);
    assert_eq!(hand_off(&store, &turn.session), ErrorCode::SubjectState);

    store.must(|tx| tx.complete(&lease, &WorktreeCreated));
    assert_eq!(ready(&store), [OperationKind::DeliverPrompt]);
    assert!(!store.must(|tx| tx.abandon_session(&turn.session, Some(&turn))));
}

#[test]
fn a_worktree_is_made_and_set_up_before_a_prompt_that_the_clock_makes_older() {
    let store = Store::new();
    let mut new = with_worktree();
    new.setup = Some(ProjectSetup::new("make".into(), true));
    store.must(|tx| tx.create_session(&new));
    store.send(&new.key, "first");
    let mut open = store.ask(|read| read.rows().open_operations(&Scope::Store));
    open.reverse();

    for kind in [OperationKind::CreateWorktree, OperationKind::Setup, OperationKind::DeliverPrompt]
    {
        let ready = Schedule::new(open.clone(), ms(1)).ready;
        assert_eq!(Vec::from_iter(ready.iter().map(|it| it.subject.kind)), [kind]);
        open.retain(|it| it.subject.kind != kind);
    }
}

#[test]
fn a_failure_ends_the_turn_and_its_own_caller_may_abandon_the_session() {
    let (store, turn, lease) = making();
    store.must(|tx| tx.fail(&lease, &hook_failed()));
    assert_eq!(store.turn(&turn).result().unwrap().error, Some(hook_failed()));
    assert_eq!(hand_off(&store, &turn.session), ErrorCode::SubjectState);

    assert!(!store.must(|tx| tx.abandon_session(&turn.session, None)));
    assert!(store.must(|tx| tx.abandon_session(&turn.session, Some(&turn))));
    assert_eq!(store.ask(|read| read.find_session(&turn.session)), None);
}

#[test]
fn a_session_that_took_another_prompt_is_kept_and_starts_no_agent() {
    let (store, first, lease) = making();
    let second = store.submit(&first.session, prompt("second")).unwrap().key();
    store.must(|tx| tx.fail(&lease, &hook_failed()));
    assert_eq!(store.turn(&first).outcome(), Some(Outcome::Failed));
    assert_eq!(store.ask(|read| read.conversation_for(&second, None)), Err(hook_failed()));

    let delivery = store.lease(&second, OperationKind::DeliverPrompt);
    store.must(|tx| tx.fail(&delivery, &hook_failed()));
    for own in [&first, &second] {
        assert!(!store.must(|tx| tx.abandon_session(&first.session, Some(own))));
    }
}

#[test]
fn a_session_is_kept_while_part_of_its_worktree_may_be_left() {
    let (store, turn, lease) = making();
    store.must(|tx| tx.fail(&lease, &FailureCode::Quarantined.because("it kept crashing")));
    assert!(!store.must(|tx| tx.abandon_session(&turn.session, Some(&turn))));

    let again = store
        .attempt(|tx| tx.prepare_for_session(&turn.session, None, WorktreeCreation::default()));
    assert_eq!(refusal(again), ErrorCode::SubjectState, "an attempt would empty the folder");
}
