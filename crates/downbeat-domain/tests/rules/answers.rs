//! Questions, and their answers.

use downbeat_conformance::terms::{
    allow, approval, asked, collaboration, deny, ended, id, question, refusal,
};
use downbeat_domain::{
    Action, Answer, CollaborationKind, Decider, Disposition, ErrorCode, FailureCode, FollowUp,
    InteractionStatus, Lease, Outcome, Phase, Policy, Report, Task, ToolKind, TurnKey,
};

use crate::store::Store;

/// A store whose turn waits on the approval `edit`.
fn waiting() -> (Store, TurnKey) {
    let (store, turn) = Store::running();
    store.accept(&turn, asked(&turn, approval("edit", ToolKind::Edit)));
    (store, turn)
}

/// Denies `edit` with a follow-up, and takes that as far as its checkpoint.
fn deny_with_follow_up(store: &Store, turn: &TurnKey) -> Lease {
    let denial = store.answer(turn, "edit", deny(Some("Instead.")), None).unwrap();
    let operation = denial.operation.unwrap();
    let lease = store.claim(&operation, "worker", 100);
    let Task::Answer(mut task) = operation.task else { unreachable!("it is an answer") };
    task.follow_up = Some(FollowUp::new(&operation.id, "Instead.".into(), Disposition::Answered));
    store.checkpoint(&lease, Task::Answer(task)).unwrap();
    lease
}

#[test]
fn an_answer_picks_an_offered_option_and_only_a_denial_brings_a_prompt() {
    let (store, turn) = waiting();
    let (mut unoffered, mut talkative) = (allow(), allow());
    unoffered.option = Some("maybe".to_owned());
    talkative.follow_up = Some("And more.".to_owned());
    for answer in [unoffered, talkative, deny(Some(" "))] {
        assert_eq!(refusal(store.answer(&turn, "edit", answer, None)), ErrorCode::InvalidArgument);
    }

    store.accept(
        &turn,
        asked(&turn, {
            let mut single = approval("single", ToolKind::Edit);
            single.options.drain(..2);
            single
        }),
    );
    let answered = store.answer(&turn, "single", allow(), None).unwrap().interaction;
    assert_eq!(answered.decided, Some(Decider::User));
    assert_eq!(Answer::from(Action::Deny).action, Some(Action::Deny));
}

#[test]
fn only_the_winning_answer_is_sent_again_and_only_after_it_failed() {
    let (store, turn) = waiting();
    let answer = |answer| {
        let answered = store.answer(&turn, "edit", answer, None).unwrap();
        (answered.disposition, answered.operation)
    };
    let give_up = |operation: Option<_>| {
        let lease = store.claim(&operation.unwrap(), "worker", 100);
        store.fail(&lease, FailureCode::RuntimeUnavailable.because("no reply")).unwrap();
    };

    let (_, first) = answer(allow());
    assert_eq!(answer(allow()), (Disposition::Answered, None));
    give_up(first);
    assert_eq!(answer(deny(None)), (Disposition::Superseded, None));
    give_up(answer(allow()).1);
    store.finish(&turn);
    assert_eq!(answer(allow()), (Disposition::Answered, None));
}

#[test]
fn a_turn_waits_until_its_last_question_is_closed() {
    let (store, turn) = waiting();
    store.accept(&turn, asked(&turn, question("other")));
    let withdraw =
        |name| store.report(&turn, Report::Withdrawn { turn: turn.to_ref(), request: id(name) });

    assert_eq!(withdraw("edit"), Ok(true));
    assert_eq!(store.interaction(&turn, "edit").status, InteractionStatus::Superseded);
    assert_eq!(store.without_events(|| withdraw("edit")), Ok(false));
    assert_eq!(store.turn(&turn).phase(), Phase::Waiting);
    let head = store.head();
    assert_eq!(withdraw("other"), Ok(true));
    assert_eq!(store.event_names_after(head), ["interaction_closed", "turn_phase"]);
    assert_eq!(store.turn(&turn).phase(), Phase::Running);
}

#[test]
fn a_question_may_be_repeated_but_not_changed() {
    let (store, turn) = waiting();
    let ask = |kind| store.report(&turn, asked(&turn, approval("edit", kind)));
    assert_eq!(store.without_events(|| ask(ToolKind::Edit)), Ok(false));
    assert_eq!(refusal(ask(ToolKind::Delete)), ErrorCode::Conflict);
}

#[test]
fn an_agent_that_gives_up_unasked_is_interrupted_and_a_denial_says_why() {
    for (answer, cause) in [(allow(), None), (deny(None), Some(FailureCode::PermissionDenied))] {
        let (store, turn) = waiting();
        store.answer(&turn, "edit", answer, None).unwrap();
        store.accept(&turn, ended(&turn, Outcome::Canceled));
        assert_eq!(store.ending(&turn), Some((Outcome::Interrupted, cause)));
    }
}

#[test]
fn with_no_option_to_allow_once_a_person_is_asked_but_a_consult_denies() {
    let (store, root) = Store::running();
    let decided_in = |kind, name| {
        let mut request = collaboration(kind, &root.session, name);
        request.policy = Some(Policy::All);
        let turn = store.collaborate(request).unwrap().target_turn_key().unwrap();
        let mut read = approval("read", ToolKind::Read);
        read.options.pop();
        store.accept(&turn, asked(&turn, read));
        store.interaction(&turn, "read").answer
    };
    assert_eq!(decided_in(CollaborationKind::Delegate, "task"), None);
    assert_eq!(decided_in(CollaborationKind::Consult, "advice"), Some(deny(None)));
}

#[test]
fn a_follow_up_goes_ahead_of_the_queue_even_if_the_turn_ends_first() {
    let (store, turn) = waiting();
    let queued = ["first", "second"].map(|text| store.send(&turn.session, text));
    let lease = deny_with_follow_up(&store, &turn);
    store.finish(&turn);
    assert_eq!(store.session(&turn.session).active_turn, None, "the queue is held for it");
    assert!(!store.ask(|read| read.is_at_rest(&turn.session)));

    store.must(|tx| tx.submit_follow_up(&lease));
    let next = store.session(&turn.session).active_turn_key().unwrap();
    assert_eq!(store.ask(|read| read.prompt_content(&next)).text, "Instead.");
    store.finish(&next);
    assert_eq!(store.session(&turn.session).active_turn_key().as_ref(), queued.first());
}

#[test]
fn a_follow_up_takes_a_place_of_its_own_at_the_front() {
    let (store, turn) = waiting();
    for text in ["first", "second"] {
        store.send(&turn.session, text);
    }
    let lease = deny_with_follow_up(&store, &turn);
    store.must(|tx| tx.submit_follow_up(&lease));

    let queue = store.ask(|read| read.queue_view(&turn.session));
    assert!(queue.iter().map(|it| &it.prompt).eq(["Instead.", "first", "second"]));
    let rows = store.ask(|read| read.rows().queue(&turn.session));
    assert!(rows.is_sorted_by(|a, b| a.position < b.position), "no store has to break a tie");
}

#[test]
fn a_follow_up_becomes_a_notice_once_its_turn_has_a_cancel() {
    let (store, turn) = waiting();
    let lease = deny_with_follow_up(&store, &turn);
    store.cancel(&turn);
    store.must(|tx| tx.submit_follow_up(&lease));
    store.without_events(|| store.must(|tx| tx.submit_follow_up(&lease)));

    assert!(store.ask(|read| read.queue_view(&turn.session)).is_empty());
    let notices = store.texts(&turn, downbeat_domain::MessageKind::Notice);
    assert!(notices[0].ends_with("the turn was canceled. It said:\nInstead."), "{notices:?}");
}
