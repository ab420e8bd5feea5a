//! What survives the loss of a host, a keeper or an agent.

use std::collections::BTreeSet;
use std::future::pending;

use downbeat_domain::{
    ConversationStart, ErrorCode, FailureCode, InteractionStatus, MessageKind, OperationKind,
    OperationResult, Outcome, Phase, PlanStep, PromptContent, Task, TurnKey,
};
use downbeat_host::Caller;
use downbeat_ports::RuntimeError;

use super::{CANCELED, COMPLETED, UNKNOWN, asking, call_times, finish};
use crate::terms::{allow, deny, id, prompt, refusal, said, session};
use crate::{Fault, FaultEffect, Fixture, Harness, Method, block_on, eventually};

/// A report is acknowledged only after its commit, and one that was committed is skipped.
pub fn replayed_reports_apply_once(fixture: &dyn Fixture) {
    let mut harness = Harness::new(fixture);
    let (turn, agents) = (harness.run("s", "count"), harness.agents().clone());
    let chunk = |text| said(&turn, "answer", text);
    let text = |harness: &Harness<'_>| harness.store().message(&turn.session, "answer").text;
    ["1", "2"].into_iter().for_each(|text| harness.report(&turn, chunk(text)));
    agents.inject(Fault::new(Method::Acknowledge, FaultEffect::Hangs));
    agents.report(&turn.session, chunk("3"));
    eventually(|| text(&harness) == "123");
    harness.crash();
    assert_eq!(agents.acknowledged(&turn.session), 2);

    agents.heal();
    agents.inject(Fault::new(Method::Reports, FaultEffect::Replays));
    agents.report(&turn.session, chunk("4"));
    harness.open();
    harness.await_report(&turn.session, 4);
    assert_eq!(text(&harness), "1234");

    harness.crash_during(0, async |_| {
        agents.report(&turn.session, chunk("5"));
        pending().await
    });
    assert_eq!((text(&harness).as_str(), agents.acknowledged(&turn.session)), ("1234", 4));
    harness.open();
    harness.await_report(&turn.session, 5);
    assert_eq!(text(&harness), "12345");
}

/// A repeat adds nothing, and the pause outlives the host.
pub fn queue_is_ordered_durable_and_paused_by_cancel(fixture: &dyn Fixture) {
    let (mut harness, key) = (Harness::new(fixture), session("s"));
    let a = harness.run("s", "A");
    let [b, c] = ["B", "C"].map(|text| harness.submit(&key, prompt(text)).unwrap());

    assert_eq!(harness.store().without_events(|| harness.submit(&key, prompt("B"))), Ok(b.clone()));
    let mut reused = prompt("B");
    reused.content = PromptContent::new("not B");
    assert_eq!(refusal(harness.submit(&key, reused)), ErrorCode::Conflict);

    harness.cancel(&a);
    assert_eq!(harness.store().ending(&a), CANCELED);
    harness.crash();
    harness.open();
    harness.step();
    assert_eq!(harness.store().session(&key).active_turn, None);
    assert_eq!(harness.prompts(), ["A"]);

    assert_eq!(block_on(harness.host().resume_queue(&key)), Ok(2));
    for turn in [b, c] {
        harness.step();
        finish(&harness, &turn, "done");
        assert_eq!(harness.store().ending(&turn), COMPLETED);
    }
    harness.step();
    assert_eq!(harness.prompts(), ["A", "B", "C"]);
}

/// Only a runtime that is certain it never got the prompt is sent it again.
pub fn uncertain_prompt_is_never_resent(fixture: &dyn Fixture) {
    let mut harness = Harness::empty(fixture);
    let mut sends_after_crash = |name: &str, fault_effect, keeper_dies| {
        let sends = |harness: &Harness<'_>| call_times(harness, Method::Prompt).len();
        let before = sends(&harness);
        harness.agents().inject(Fault::new(Method::Prompt, fault_effect).times(1));
        harness.start();
        let turn = harness.submit(&session(name), prompt(name)).unwrap();
        eventually(|| sends(&harness) > before);
        harness.crash();
        assert!(harness.store().turn(&turn).dispatched);
        if keeper_dies {
            harness.agents().kill_keeper(&turn.session);
        }

        harness.open();
        harness.step();
        harness.crash();
        (
            sends(&harness) - before - 1,
            harness.store().turn(&turn).phase(),
            harness.store().ending(&turn),
        )
    };

    assert_eq!(
        sends_after_crash("arrived", FaultEffect::HangsAfter, false),
        (0, Phase::Running, None)
    );
    assert_eq!(sends_after_crash("lost", FaultEffect::Hangs, false), (1, Phase::Running, None));
    assert_eq!(sends_after_crash("gone", FaultEffect::Hangs, true), (0, Phase::Settled, UNKNOWN));
    assert_eq!(harness.prompts(), ["arrived", "lost"]);
    assert_eq!(call_times(&harness, Method::Start).len(), 3, "no agent is started to try again");
}

/// Whether the agent has no way to resume, or tries and fails.
pub fn lost_context_is_never_silent(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    for (name, can_resume) in [("unable", false), ("forgetful", true)] {
        harness.agents().describe_agents(|info| info.can_resume = can_resume);
        let send = |submission| {
            if can_resume {
                let lost = RuntimeError::Refused(FailureCode::ContextLost.because("not found"));
                harness
                    .agents()
                    .inject(Fault::new(Method::Start, FaultEffect::Fails(lost)).times(1));
            }
            let turn = harness.submit(&session(name), submission).unwrap();
            harness.step();
            turn
        };
        let first = harness.run(name, "Remember 42.");
        finish(&harness, &first, "I will.");
        harness.agents().kill_keeper(&first.session);
        let sent = harness.prompts();

        let refused = send(prompt("Which number?"));
        let told = block_on(harness.host().wait_for_turn(&refused)).unwrap();
        assert_eq!(told.outcome, Some(Outcome::Failed), "{name}");
        assert_eq!(told.error.unwrap().code, FailureCode::ContextLost, "{name}");
        assert_eq!(harness.prompts(), sent, "{name}");

        let mut allowing = prompt("Which number was it?");
        allowing.allow_restart = true;
        let restarted = send(allowing);
        assert_eq!(
            harness.agents().launches().pop().unwrap().context,
            ConversationStart::Fresh,
            "{name}"
        );
        let call = harness.agents().prompts().pop().unwrap();
        assert_eq!(call.turn, restarted.to_ref(), "{name}");
        assert!(call.preamble.unwrap().contains("User: Remember 42.\n\nAssistant: I will."));
        let notices = harness.store().texts(&restarted, MessageKind::Notice);
        assert!(matches!(&notices[..], [one] if one.contains("fresh agent")), "{notices:?}");
    }
}

/// A turn whose keeper lives on does not notice the restart.
pub fn startup_interrupts_only_unattached_turns(fixture: &dyn Fixture) {
    let mut harness = Harness::new(fixture);
    let [kept, lost] = ["kept", "lost"].map(|name| asking(&harness, name, &["edit"]));
    harness.crash();
    harness.agents().kill_keeper(&lost.session);

    // Start-up is safe to run again.
    harness.open();
    harness.crash();
    harness.open();

    let store = harness.store();
    assert_eq!(store.turn(&lost).outcome(), Some(Outcome::Interrupted));
    assert_eq!(store.texts(&lost, MessageKind::Notice).len(), 1);
    assert_eq!(store.interaction(&lost, "edit").status, InteractionStatus::Superseded);

    block_on(harness.host().answer(&store.interaction(&kept, "edit").id, allow())).unwrap();
    assert_eq!(answers_to(&harness, &kept), 1);
    finish(&harness, &kept, "edited");
    assert_eq!(store.ending(&kept), COMPLETED);
    assert_eq!(store.texts(&kept, MessageKind::Notice).len(), 0);
}

/// The host crashes after each commit in turn.
pub fn deny_follow_up_is_sent_once(fixture: &dyn Fixture) {
    let mut harness = Harness::new(fixture);
    let mut crash_points = BTreeSet::new();
    for writes in 1.. {
        let name = format!("after-{writes}");
        let turn = asking(&harness, &name, &["edit"]);
        let (asked, before) =
            (harness.store().interaction(&turn, "edit").id, harness.prompts().len());
        let was_cut = harness.crash_during(writes, async |host| {
            host.answer(&asked, deny(Some("Use smaller steps."))).await.unwrap();
        });
        let denial =
            harness.store().operation_on(&turn, OperationKind::AnswerInteraction, Some("edit"));
        let Task::Answer(task) = &denial.task else { panic!("{denial:?}") };
        let queue = harness.store().read(&turn.session, |read, key| read.rows().queue(key));
        crash_points.extend(was_cut.then_some((task.follow_up.is_some(), queue.len())));

        harness.open();
        harness.step();
        assert_eq!(harness.store().reread(&denial).result(), Some(OperationResult::Answered));
        assert_eq!(harness.prompts().len(), before, "the follow-up waits for the turn to settle");
        finish(&harness, &turn, "stopped");
        harness.step();
        finish(
            &harness,
            &harness.store().session(&turn.session).active_turn_key().unwrap(),
            "done",
        );
        harness.step();
        assert_eq!(answers_to(&harness, &turn), 1, "{name}");
        assert_eq!(call_times(&harness, Method::Answer).len(), writes, "{name}");
        assert_eq!(harness.prompts()[before..], ["Use smaller steps."], "{name}");
        if !was_cut {
            break;
        }
    }
    assert_eq!(crash_points, [(false, 0), (true, 0), (true, 1)].into());
}

/// The host crashes after each commit in turn.
pub fn plan_decision_sends_one_prompt(fixture: &dyn Fixture) {
    let (mut harness, caller) = (Harness::new(fixture), Caller::default());
    let mut crash_points = BTreeSet::new();
    for writes in 1.. {
        let mut planning = prompt("Make a plan.");
        planning.mode = Some("plan".to_owned());
        let turn = harness.submit(&session(&format!("after-{writes}")), planning).unwrap();
        harness.step();
        finish(&harness, &turn, "1. Do it.");
        let (before, agents, key) =
            (harness.prompts().len(), harness.agents().clone(), turn.clone());
        // Whether the agent and the session are in plan mode, and whether the prompt is stored.
        let progress = harness.trace(move |read| {
            let session = read.session(&key.session)?;
            let agent_plans = agents.settings().last().unwrap().mode.is_some();
            Ok((agent_plans, session.mode.is_some(), session.last_turn.as_ref() != Some(&key.id)))
        });
        let was_cut = harness.crash_during(writes, async |host| {
            host.approve_plan(&turn, id("key"), &caller).await.unwrap();
        });
        let decision = harness.store().operation_on(&turn, OperationKind::PlanDecision, None);
        let Task::ApprovePlan(task) = &decision.task else { panic!("{decision:?}") };
        crash_points.extend(was_cut.then_some(task.step));

        harness.open();
        harness.step();
        finish(&harness, &decision.implementing_turn().unwrap(), "done");
        let approve = |key| block_on(harness.host().approve_plan(&turn, id(key), &caller));
        let repeat = approve("key").unwrap();
        assert_eq!((&repeat.id, repeat.result()), (&decision.id, Some(OperationResult::Applied)));
        assert_eq!(refusal(approve("another key")), ErrorCode::Conflict);
        harness.step();
        assert_eq!(harness.prompts()[before..], ["Implement the plan."]);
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

fn answers_to(harness: &Harness<'_>, turn: &TurnKey) -> usize {
    harness.agents().answers().iter().filter(|call| call.turn == turn.to_ref()).count()
}
