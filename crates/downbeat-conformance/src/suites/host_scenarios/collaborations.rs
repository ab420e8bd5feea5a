//! Children, consults, handoffs and forks.

use downbeat_domain::{
    Action, CollaborationKind, CollaborationStatus, Decider, ErrorCode, FailureCode, MessageKind,
    Outcome, Phase, Supervision, ToolKind, TurnKey,
};
use downbeat_ports::RuntimeError;

use super::{CANCELED, COMPLETED, finish};
use crate::terms::{approval, asked, collaboration, ended, refusal, said};
use crate::{Fault, FaultEffect, Fixture, Harness, Method};

/// No commit leaves the child settled and the root open.
pub fn held_root_settles_on_every_path(fixture: &dyn Fixture) {
    type Path = fn(&mut Harness<'_>, &TurnKey);
    let paths: [(&str, Outcome, Path); 5] = [
        ("report", Outcome::Completed, |harness, child| {
            harness.step();
            finish(harness, child, "done");
        }),
        ("cancel", Outcome::Canceled, |harness, child| {
            harness.step();
            harness.cancel(child);
        }),
        ("death", Outcome::Failed, |harness, child| {
            harness.step();
            let cause = FailureCode::AgentExited.because("signal 9");
            harness.await_report(&child.session, harness.agents().exit(&child.session, cause));
        }),
        ("delivery", Outcome::Failed, |harness, _| {
            let missing = RuntimeError::Refused(FailureCode::AgentNotFound.because("no such"));
            harness
                .agents()
                .inject(Fault::new(Method::Start, FaultEffect::Fails(missing)).times(1));
            harness.step();
        }),
        ("start-up", Outcome::Interrupted, |harness, child| {
            harness.step();
            harness.crash();
            harness.agents().kill_keeper(&child.session);
            harness.open();
        }),
    ];
    let mut harness = Harness::new(fixture);
    for (name, outcome, settle_child) in paths {
        let root = harness.run(name, name);
        let task = collaboration(CollaborationKind::Delegate, &root.session, "task");
        let child = harness.collaborate(task).unwrap().target_turn_key().unwrap();
        let turns = [root.clone(), child.clone()];
        let outcomes = harness.trace(move |read| {
            Ok((read.turn(&turns[0])?.outcome(), read.turn(&turns[1])?.outcome()))
        });
        harness.report(&root, ended(&root, Outcome::Completed));
        assert_eq!(harness.store().turn(&root).phase(), Phase::Waiting, "{name}");

        settle_child(&mut harness, &child);

        let together = (Some(Outcome::Completed), Some(outcome));
        assert_eq!(outcomes.values(), [(None, None), together], "{name}");
    }
}

/// Its status moves in the same transaction as its turn.
pub fn consult_denies_writes_and_returns_answer(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    let source = harness.run("source", "refactor");
    let request = collaboration(CollaborationKind::Consult, &source.session, "Is this safe?");
    let target = request.target();
    let progress = harness.trace(move |read| {
        let Some(made) = read.rows().collaboration(&target)? else { return Ok(None) };
        Ok(Some((made.status, read.turn(&made.target_turn_key().unwrap())?.phase())))
    });

    let made = harness.collaborate(request.clone()).unwrap();
    assert_eq!(harness.collaborate(request).as_ref(), Ok(&made));
    assert_eq!(
        harness.store().read(&source.session, |read, key| read.rows().children(key)).len(),
        1
    );
    let child = made.target_turn_key().unwrap();
    harness.step();
    assert_eq!(harness.prompts(), ["refactor", "Is this safe?"]);
    assert_eq!(harness.agents().settings().last().unwrap().supervision, Supervision::ReadOnly);

    harness.report(&child, asked(&child, approval("edit", ToolKind::Edit)));
    assert_eq!(harness.store().interaction(&child, "edit").decided, Some(Decider::Consult));
    harness.step();
    let answers = harness.agents().answers();
    assert_eq!(
        answers.iter().map(|call| call.answer.action).collect::<Vec<_>>(),
        [Some(Action::Deny)]
    );

    harness.report(&child, said(&child, "aside", "Let me look."));
    finish(&harness, &child, "It is safe.");
    let expected = [
        (CollaborationStatus::Requested, Phase::Submitted),
        (CollaborationStatus::Running, Phase::Running),
        (CollaborationStatus::Completed, Phase::Settled),
    ];
    assert_eq!(progress.values().into_iter().flatten().collect::<Vec<_>>(), expected);
    assert_eq!(harness.store().collaboration(&child.session).answer.unwrap(), "It is safe.");
    let results = harness.store().texts(&source, MessageKind::CollaborationResult);
    assert!(matches!(&results[..], [one] if one.ends_with(":\n\nIt is safe.")), "{results:?}");
}

/// Neither changes its source, nor is it stopped with it.
pub fn handoff_and_fork_make_independent_roots(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    let [first, _] = ["one", "two"].map(|word| {
        let turn = harness.run("source", &format!("ask {word}"));
        finish(&harness, &turn, &format!("reply {word}"));
        turn
    });
    let open = harness.run("source", "ask three");
    let before = harness.store().session(&open.session);
    let request = |kind, text, through: Option<&TurnKey>| {
        let mut request = collaboration(kind, &open.session, text);
        request.through = through.map(|turn| turn.id.clone());
        request
    };
    let history_given = |request| {
        let turn = harness.collaborate(request).unwrap().target_turn_key().unwrap();
        harness.step();
        assert_eq!(harness.store().session(&turn.session).lineage, None);
        let preamble = harness.agents().prompts().pop().unwrap().preamble.unwrap();
        let said = ["ask one", "reply one", "ask two", "reply two", "ask three"];
        (turn, said.map(|text| preamble.contains(text)))
    };

    let (_, history) = history_given(request(CollaborationKind::Fork, "fork", Some(&first)));
    assert_eq!(history, [true, true, false, false, false]);
    let too_early = harness.collaborate(request(CollaborationKind::Fork, "early", Some(&open)));
    assert_eq!(refusal(too_early), ErrorCode::SubjectState);
    let (handoff, history) = history_given(request(CollaborationKind::Handoff, "go on", None));
    assert_eq!(history, [true; 5]);
    assert_eq!(harness.store().session(&open.session), before);

    harness.cancel(&open);
    assert_eq!(harness.store().ending(&open), CANCELED);
    assert_eq!(harness.store().turn(&handoff).phase(), Phase::Running);
    finish(&harness, &handoff, "carried on");
    assert_eq!(harness.store().ending(&handoff), COMPLETED);
}
