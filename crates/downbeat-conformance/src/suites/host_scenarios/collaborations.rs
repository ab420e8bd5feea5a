//! Children, consults, handoffs and forks.

use downbeat_domain::{
    Action, CollaborationKind, CollaborationStatus, Decider, ErrorCode, FailureCode, MessageKind,
    Outcome, Phase, Supervision, ToolKind, TurnKey,
};
use downbeat_ports::RuntimeError;

use super::{CANCELED, COMPLETED, finish};
use crate::terms::{approval, asked, collaboration, ended, refusal, said};
use crate::{Fault, Fixture, Method, Mishap, Stage};

/// No commit leaves the child settled and the root open.
pub fn held_root_settles_on_every_path(fixture: &dyn Fixture) {
    type Path = fn(&mut Stage<'_>, &TurnKey);
    let paths: [(&str, Outcome, Path); 5] = [
        ("report", Outcome::Completed, |stage, child| {
            stage.step();
            finish(stage, child, "done");
        }),
        ("cancel", Outcome::Canceled, |stage, child| {
            stage.step();
            stage.cancel(child);
        }),
        ("death", Outcome::Failed, |stage, child| {
            stage.step();
            let cause = FailureCode::AgentExited.because("signal 9");
            stage.await_report(&child.session, stage.agents().exit(&child.session, cause));
        }),
        ("delivery", Outcome::Failed, |stage, _| {
            let missing = RuntimeError::Refused(FailureCode::AgentNotFound.because("no such"));
            stage.agents().inject(Fault::new(Method::Start, Mishap::Fails(missing)).times(1));
            stage.step();
        }),
        ("start-up", Outcome::Interrupted, |stage, child| {
            stage.step();
            stage.crash();
            stage.agents().kill_keeper(&child.session);
            stage.open();
        }),
    ];
    let mut stage = Stage::new(fixture);
    for (name, outcome, settle_child) in paths {
        let root = stage.run(name, name);
        let task = collaboration(CollaborationKind::Delegate, &root.session, "task");
        let child = stage.collaborate(task).unwrap().target_turn_key().unwrap();
        let turns = [root.clone(), child.clone()];
        let outcomes = stage.trace(move |read| {
            Ok((read.turn(&turns[0])?.outcome(), read.turn(&turns[1])?.outcome()))
        });
        stage.report(&root, ended(&root, Outcome::Completed));
        assert_eq!(stage.store().turn(&root).phase(), Phase::Waiting, "{name}");

        settle_child(&mut stage, &child);

        let together = (Some(Outcome::Completed), Some(outcome));
        assert_eq!(outcomes.values(), [(None, None), together], "{name}");
    }
}

/// Its status moves in the same transaction as its turn.
pub fn consult_denies_writes_and_returns_answer(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    let source = stage.run("source", "refactor");
    let request = collaboration(CollaborationKind::Consult, &source.session, "Is this safe?");
    let target = request.target();
    let progress = stage.trace(move |read| {
        let Some(made) = read.rows().collaboration(&target)? else { return Ok(None) };
        Ok(Some((made.status, read.turn(&made.target_turn_key().unwrap())?.phase())))
    });

    let made = stage.collaborate(request.clone()).unwrap();
    assert_eq!(stage.collaborate(request).as_ref(), Ok(&made));
    assert_eq!(stage.store().read(&source.session, |read, key| read.rows().children(key)).len(), 1);
    let child = made.target_turn_key().unwrap();
    stage.step();
    assert_eq!(stage.prompts(), ["refactor", "Is this safe?"]);
    assert_eq!(stage.agents().settings().last().unwrap().supervision, Supervision::ReadOnly);

    stage.report(&child, asked(&child, approval("edit", ToolKind::Edit)));
    assert_eq!(stage.store().interaction(&child, "edit").decided, Some(Decider::Consult));
    stage.step();
    let answers = stage.agents().answers();
    assert_eq!(
        answers.iter().map(|call| call.answer.action).collect::<Vec<_>>(),
        [Some(Action::Deny)]
    );

    stage.report(&child, said(&child, "aside", "Let me look."));
    finish(&stage, &child, "It is safe.");
    let expected = [
        (CollaborationStatus::Requested, Phase::Submitted),
        (CollaborationStatus::Running, Phase::Running),
        (CollaborationStatus::Completed, Phase::Settled),
    ];
    assert_eq!(progress.values().into_iter().flatten().collect::<Vec<_>>(), expected);
    assert_eq!(stage.store().collaboration(&child.session).answer.unwrap(), "It is safe.");
    let results = stage.store().texts(&source, MessageKind::CollaborationResult);
    assert!(matches!(&results[..], [one] if one.ends_with(":\n\nIt is safe.")), "{results:?}");
}

/// Neither changes its source, nor is it stopped with it.
pub fn handoff_and_fork_make_independent_roots(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    let [first, _] = ["one", "two"].map(|word| {
        let turn = stage.run("source", &format!("ask {word}"));
        finish(&stage, &turn, &format!("reply {word}"));
        turn
    });
    let open = stage.run("source", "ask three");
    let before = stage.store().session(&open.session);
    let request = |kind, text, through: Option<&TurnKey>| {
        let mut request = collaboration(kind, &open.session, text);
        request.through = through.map(|turn| turn.id.clone());
        request
    };
    let history_given = |request| {
        let turn = stage.collaborate(request).unwrap().target_turn_key().unwrap();
        stage.step();
        assert_eq!(stage.store().session(&turn.session).lineage, None);
        let preamble = stage.agents().prompts().pop().unwrap().preamble.unwrap();
        let said = ["ask one", "reply one", "ask two", "reply two", "ask three"];
        (turn, said.map(|text| preamble.contains(text)))
    };

    let (_, history) = history_given(request(CollaborationKind::Fork, "fork", Some(&first)));
    assert_eq!(history, [true, true, false, false, false]);
    let too_early = stage.collaborate(request(CollaborationKind::Fork, "early", Some(&open)));
    assert_eq!(refusal(too_early), ErrorCode::SubjectState);
    let (handoff, history) = history_given(request(CollaborationKind::Handoff, "go on", None));
    assert_eq!(history, [true; 5]);
    assert_eq!(stage.store().session(&open.session), before);

    stage.cancel(&open);
    assert_eq!(stage.store().ending(&open), CANCELED);
    assert_eq!(stage.store().turn(&handoff).phase(), Phase::Running);
    finish(&stage, &handoff, "carried on");
    assert_eq!(stage.store().ending(&handoff), COMPLETED);
}
