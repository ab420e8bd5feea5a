//! What survives the loss of a host, a keeper or an agent.

use std::collections::BTreeSet;
use std::future::pending;

use downbeat_domain::{
    Context, ErrorCode, FailureCode, InteractionStatus, MessageKind, OperationKind,
    OperationResult, Outcome, Phase, PlanStep, PromptContent, Task, TurnKey,
};
use downbeat_host::Caller;
use downbeat_ports::RuntimeError;

use super::{CANCELED, COMPLETED, UNKNOWN, asking, call_times, finish};
use crate::terms::{allow, deny, id, prompt, refusal, said, session};
use crate::{Fault, Fixture, Method, Mishap, Stage, block_on, eventually};

/// A report is acknowledged only after its commit, and one that was committed is skipped.
pub fn replayed_reports_apply_once(fixture: &dyn Fixture) {
    let mut stage = Stage::new(fixture);
    let (turn, agents) = (stage.run("s", "count"), stage.agents().clone());
    let chunk = |text| said(&turn, "answer", text);
    let text = |stage: &Stage<'_>| stage.store().message(&turn.session, "answer").text;
    ["1", "2"].into_iter().for_each(|text| stage.report(&turn, chunk(text)));
    agents.inject(Fault::new(Method::Acknowledge, Mishap::Hangs));
    agents.report(&turn.session, chunk("3"));
    eventually(|| text(&stage) == "123");
    stage.crash();
    assert_eq!(agents.acknowledged(&turn.session), 2);

    agents.heal();
    agents.inject(Fault::new(Method::Reports, Mishap::Replays));
    agents.report(&turn.session, chunk("4"));
    stage.open();
    stage.await_report(&turn.session, 4);
    assert_eq!(text(&stage), "1234");

    stage.crash_during(0, async |_| {
        agents.report(&turn.session, chunk("5"));
        pending().await
    });
    assert_eq!((text(&stage).as_str(), agents.acknowledged(&turn.session)), ("1234", 4));
    stage.open();
    stage.await_report(&turn.session, 5);
    assert_eq!(text(&stage), "12345");
}

/// A repeat adds nothing, and the pause outlives the host.
pub fn queue_is_ordered_durable_and_paused_by_cancel(fixture: &dyn Fixture) {
    let (mut stage, key) = (Stage::new(fixture), session("s"));
    let a = stage.run("s", "A");
    let [b, c] = ["B", "C"].map(|text| stage.submit(&key, prompt(text)).unwrap());

    assert_eq!(stage.store().without_events(|| stage.submit(&key, prompt("B"))), Ok(b.clone()));
    let mut reused = prompt("B");
    reused.content = PromptContent::new("not B");
    assert_eq!(refusal(stage.submit(&key, reused)), ErrorCode::Conflict);

    stage.cancel(&a);
    assert_eq!(stage.store().ending(&a), CANCELED);
    stage.crash();
    stage.open();
    stage.step();
    assert_eq!(stage.store().session(&key).active_turn, None);
    assert_eq!(stage.prompts(), ["A"]);

    assert_eq!(block_on(stage.host().resume_queue(&key)), Ok(2));
    for turn in [b, c] {
        stage.step();
        finish(&stage, &turn, "done");
        assert_eq!(stage.store().ending(&turn), COMPLETED);
    }
    stage.step();
    assert_eq!(stage.prompts(), ["A", "B", "C"]);
}

/// Only a runtime that is certain it never got the prompt is sent it again.
pub fn uncertain_prompt_is_never_resent(fixture: &dyn Fixture) {
    let mut stage = Stage::empty(fixture);
    let mut sends_after_crash = |name: &str, mishap, keeper_dies| {
        let sends = |stage: &Stage<'_>| call_times(stage, Method::Prompt).len();
        let before = sends(&stage);
        stage.agents().inject(Fault::new(Method::Prompt, mishap).times(1));
        stage.start();
        let turn = stage.submit(&session(name), prompt(name)).unwrap();
        eventually(|| sends(&stage) > before);
        stage.crash();
        assert!(stage.store().turn(&turn).dispatched);
        if keeper_dies {
            stage.agents().kill_keeper(&turn.session);
        }

        stage.open();
        stage.step();
        stage.crash();
        (sends(&stage) - before - 1, stage.store().turn(&turn).phase(), stage.store().ending(&turn))
    };

    assert_eq!(sends_after_crash("arrived", Mishap::HangsAfter, false), (0, Phase::Running, None));
    assert_eq!(sends_after_crash("lost", Mishap::Hangs, false), (1, Phase::Running, None));
    assert_eq!(sends_after_crash("gone", Mishap::Hangs, true), (0, Phase::Settled, UNKNOWN));
    assert_eq!(stage.prompts(), ["arrived", "lost"]);
    assert_eq!(call_times(&stage, Method::Start).len(), 3, "no agent is started to try again");
}

/// Whether the agent has no way to resume, or tries and fails.
pub fn lost_context_is_never_silent(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    for (name, can_resume) in [("unable", false), ("forgetful", true)] {
        stage.agents().describe_agents(|info| info.can_resume = can_resume);
        let send = |submission| {
            if can_resume {
                let lost = RuntimeError::Refused(FailureCode::ContextLost.because("not found"));
                stage.agents().inject(Fault::new(Method::Start, Mishap::Fails(lost)).times(1));
            }
            let turn = stage.submit(&session(name), submission).unwrap();
            stage.step();
            turn
        };
        let first = stage.run(name, "Remember 42.");
        finish(&stage, &first, "I will.");
        stage.agents().kill_keeper(&first.session);
        let sent = stage.prompts();

        let refused = send(prompt("Which number?"));
        let told = block_on(stage.host().wait_for_turn(&refused)).unwrap();
        assert_eq!(told.outcome, Some(Outcome::Failed), "{name}");
        assert_eq!(told.error.unwrap().code, FailureCode::ContextLost, "{name}");
        assert_eq!(stage.prompts(), sent, "{name}");

        let mut allowing = prompt("Which number was it?");
        allowing.allow_restart = true;
        let restarted = send(allowing);
        assert_eq!(stage.agents().launches().pop().unwrap().context, Context::Fresh, "{name}");
        let call = stage.agents().prompts().pop().unwrap();
        assert_eq!(call.turn, restarted.to_ref(), "{name}");
        assert!(call.preamble.unwrap().contains("User: Remember 42.\n\nAssistant: I will."));
        let notices = stage.store().texts(&restarted, MessageKind::Notice);
        assert!(matches!(&notices[..], [one] if one.contains("fresh agent")), "{notices:?}");
    }
}

/// A turn whose keeper lives on does not notice the restart.
pub fn startup_interrupts_only_unattached_turns(fixture: &dyn Fixture) {
    let mut stage = Stage::new(fixture);
    let [kept, lost] = ["kept", "lost"].map(|name| asking(&stage, name, &["edit"]));
    stage.crash();
    stage.agents().kill_keeper(&lost.session);

    // Start-up is safe to run again.
    stage.open();
    stage.crash();
    stage.open();

    let store = stage.store();
    assert_eq!(store.turn(&lost).outcome(), Some(Outcome::Interrupted));
    assert_eq!(store.texts(&lost, MessageKind::Notice).len(), 1);
    assert_eq!(store.interaction(&lost, "edit").status, InteractionStatus::Superseded);

    block_on(stage.host().answer(&store.interaction(&kept, "edit").id, allow())).unwrap();
    assert_eq!(answers_to(&stage, &kept), 1);
    finish(&stage, &kept, "edited");
    assert_eq!(store.ending(&kept), COMPLETED);
    assert_eq!(store.texts(&kept, MessageKind::Notice).len(), 0);
}

/// The host crashes after each commit in turn.
pub fn deny_follow_up_is_sent_once(fixture: &dyn Fixture) {
    let mut stage = Stage::new(fixture);
    let mut crash_points = BTreeSet::new();
    for writes in 1.. {
        let name = format!("after-{writes}");
        let turn = asking(&stage, &name, &["edit"]);
        let (asked, before) = (stage.store().interaction(&turn, "edit").id, stage.prompts().len());
        let was_cut = stage.crash_during(writes, async |host| {
            host.answer(&asked, deny(Some("Use smaller steps."))).await.unwrap();
        });
        let denial =
            stage.store().operation_on(&turn, OperationKind::AnswerInteraction, Some("edit"));
        let Task::Answer(task) = &denial.task else { panic!("{denial:?}") };
        let queue = stage.store().read(&turn.session, |read, key| read.rows().queue(key));
        crash_points.extend(was_cut.then_some((task.follow_up.is_some(), queue.len())));

        stage.open();
        stage.step();
        assert_eq!(stage.store().reread(&denial).result(), Some(OperationResult::Answered));
        assert_eq!(stage.prompts().len(), before, "the follow-up waits for the turn to settle");
        finish(&stage, &turn, "stopped");
        stage.step();
        finish(&stage, &stage.store().session(&turn.session).active_turn_key().unwrap(), "done");
        stage.step();
        assert_eq!(answers_to(&stage, &turn), 1, "{name}");
        assert_eq!(call_times(&stage, Method::Answer).len(), writes, "{name}");
        assert_eq!(stage.prompts()[before..], ["Use smaller steps."], "{name}");
        if !was_cut {
            break;
        }
    }
    assert_eq!(crash_points, [(false, 0), (true, 0), (true, 1)].into());
}

/// The host crashes after each commit in turn.
pub fn plan_decision_sends_one_prompt(fixture: &dyn Fixture) {
    let (mut stage, caller) = (Stage::new(fixture), Caller::default());
    let mut crash_points = BTreeSet::new();
    for writes in 1.. {
        let mut planning = prompt("Make a plan.");
        planning.mode = Some("plan".to_owned());
        let turn = stage.submit(&session(&format!("after-{writes}")), planning).unwrap();
        stage.step();
        finish(&stage, &turn, "1. Do it.");
        let (before, agents, key) = (stage.prompts().len(), stage.agents().clone(), turn.clone());
        // Whether the agent and the session are in plan mode, and whether the prompt is stored.
        let progress = stage.trace(move |read| {
            let session = read.session(&key.session)?;
            let agent_plans = agents.settings().last().unwrap().mode.is_some();
            Ok((agent_plans, session.mode.is_some(), session.last_turn.as_ref() != Some(&key.id)))
        });
        let was_cut = stage.crash_during(writes, async |host| {
            host.approve_plan(&turn, id("key"), &caller).await.unwrap();
        });
        let decision = stage.store().operation_on(&turn, OperationKind::PlanDecision, None);
        let Task::ApprovePlan(task) = &decision.task else { panic!("{decision:?}") };
        crash_points.extend(was_cut.then_some(task.step));

        stage.open();
        stage.step();
        finish(&stage, &decision.implementing_turn().unwrap(), "done");
        let approve = |key| block_on(stage.host().approve_plan(&turn, id(key), &caller));
        let repeat = approve("key").unwrap();
        assert_eq!((&repeat.id, repeat.result()), (&decision.id, Some(OperationResult::Applied)));
        assert_eq!(refusal(approve("another key")), ErrorCode::Conflict);
        stage.step();
        assert_eq!(stage.prompts()[before..], ["Implement the plan."]);
        let mut order = progress.values();
        order.retain(|&(_, session_plans, _)| !session_plans);
        assert_eq!(order, [(false, false, false), (false, false, true)]);
        if !was_cut {
            break;
        }
    }
    let steps = [PlanStep::Prepared, PlanStep::PlanModeLeft, PlanStep::PromptSubmitted];
    assert_eq!(crash_points, steps.into());
}

fn answers_to(stage: &Stage<'_>, turn: &TurnKey) -> usize {
    stage.agents().answers().iter().filter(|call| call.turn == turn.to_ref()).count()
}
