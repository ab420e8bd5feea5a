//! Stopping a turn, and the commands that it runs.

use downbeat_domain::{Action, Disposition, FailureCode, MessageKind, Outcome, TurnRef};
use downbeat_ports::CancelVerdict::{Confirmed, DeliveryUnconfirmed, TargetAbsent};
use downbeat_ports::{RuntimeController, Stop};
use rustix::process::Signal;
use scripted_agent::Entry;

use crate::process::{self, is_alive, until};
use crate::rig::{Rig, cancel, detach, prompt, refusal, turn};

tests! {
    BOTH: [
        a_cancel_kills_the_turns_commands_wherever_they_went,
        a_cancel_touches_no_other_process,
        a_cancel_kills_a_command_that_keeps_forking,
        a_command_is_killed_though_its_call_was_read_late,
        an_ignored_cancel_stays_unconfirmed_until_the_agent_is_stopped,
        an_error_in_reply_to_a_cancel_is_canceled,
        a_turn_that_finishes_instead_is_not_called_canceled,
        a_cancel_declines_the_open_questions,
        a_cancel_that_overtakes_its_prompt_refuses_it,
        a_repeated_cancel_never_reaches_the_next_turn,
    ],
    KEEPERS: [a_command_is_killed_though_the_keeper_slept_through_its_start],
}

/// Sends `script`, then runs a command that has a child, and an orphan in another session.
async fn run_commands(rig: &mut Rig, script: &str) -> (TurnRef, [u32; 3]) {
    let command = format!("{}; sleep 600 & echo $! >child; echo $$ >shell; wait", detach("orphan"));
    let turn = rig.send(&format!("{script} [[run {command}]]")).await;
    (turn, [rig.pid_in("orphan").await, rig.pid_in("child").await, rig.pid_in("shell").await])
}

/// Longer than a command may precede its call.
async fn outlast_the_allowed_lag() {
    tokio::time::sleep(std::time::Duration::from_millis(2500)).await;
}

async fn a_cancel_kills_the_turns_commands_wherever_they_went(rig: &mut Rig) {
    rig.start(&[]).await;
    let (turn, commands) = run_commands(rig, "").await;

    assert_eq!(rig.cancel(&[&turn]).await, Confirmed(vec![turn.clone()]));
    assert_eq!(commands.map(is_alive), [false; 3]);
    assert_eq!(rig.seen.end(&turn).unwrap().outcome, Outcome::Canceled);
    assert_eq!(rig.reply_to("[[count]]").await, "count=2");
}

async fn a_cancel_touches_no_other_process(rig: &mut Rig) {
    let mut launch = rig.launch(&[]);
    launch.mcp_servers = vec![crate::start::mcp_server()];
    rig.try_start(launch).await.unwrap();
    rig.run(&format!("[[run {}]]", detach("of-an-earlier-turn"))).await;
    let earlier = rig.pid_in("of-an-earlier-turn").await;
    let turn = rig
        .send(&format!(
            "[[tool t]] [[spawn {}]] [[wait born]] [[tool-end]] [[say ended]] [[wait go]] \
             [[tool open]] [[mcp starts-the-server]] [[run echo $$ >shell; exec sleep 600]]",
            detach("of-an-ended-call")
        ))
        .await;
    let ended = rig.pid_in("of-an-ended-call").await;
    rig.touch("born");
    rig.see_text(&turn, "ended").await;
    rig.touch("go");
    let shell = rig.pid_in("shell").await;
    let mut stranger = tokio::process::Command::new("sleep");
    let stranger = stranger.arg("600").kill_on_drop(true).spawn().unwrap();
    let server = rig.log.commands()[2];

    rig.cancel(&[&turn]).await;
    assert!(!is_alive(shell));
    let others = [rig.agent(), server, earlier, ended, stranger.id().unwrap()];
    assert_eq!(others.map(is_alive), [true; 5]);

    rig.runtime.stop(&rig.id, Stop::Now).await.unwrap();
    assert_eq!(others.map(is_alive), [false, false, false, false, true]);
}

async fn a_cancel_kills_a_command_that_keeps_forking(rig: &mut Rig) {
    rig.start(&[]).await;
    let forks = "trap '' TERM HUP; for n in $(seq 300); do setsid sleep 600 & echo $! >>pids; done";
    let turn = rig.send(&format!("[[run {forks}; wait]]")).await;
    until(|| rig.has_file("pids")).await;

    rig.cancel(&[&turn]).await;
    let pids = std::fs::read_to_string(rig.folder.join("pids")).unwrap();
    assert_eq!(pids.lines().find(|pid| is_alive(pid.parse().unwrap())), None);
}

async fn a_command_is_killed_though_its_call_was_read_late(rig: &mut Rig) {
    rig.start(&[]).await;
    // Until this is acknowledged, an agent in-process is not read.
    let turn = rig.send("[[big 3M]] [[wait go]] [[run echo $$ >shell; exec sleep 600]]").await;
    rig.runtime.reports(&rig.id, 0).await.unwrap();
    rig.touch("go");
    let shell = rig.pid_in("shell").await;
    outlast_the_allowed_lag().await;

    rig.cancel(&[&turn]).await;
    assert!(!is_alive(shell));
}

async fn a_command_is_killed_though_the_keeper_slept_through_its_start(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[say a]] [[wait go]] [[run echo $$ >shell; exec sleep 600]]").await;
    rig.see_text(&turn, "a").await;
    let keeper = rig.keeper();
    process::suspend(keeper).await;
    rig.touch("go");
    let shell = rig.pid_in("shell").await;
    outlast_the_allowed_lag().await;
    process::signal(keeper, Signal::CONT);

    rig.cancel(&[&turn]).await;
    assert!(!is_alive(shell));
}

async fn an_ignored_cancel_stays_unconfirmed_until_the_agent_is_stopped(rig: &mut Rig) {
    rig.start(&[]).await;
    let (turn, commands) = run_commands(rig, "[[on-cancel ignore]]").await;
    let reply = rig.runtime.cancel(&rig.id, cancel(&[&turn])).await.unwrap();
    assert_eq!(reply.verdict, DeliveryUnconfirmed);

    rig.runtime.stop(&rig.id, Stop::Now).await.unwrap();
    assert_eq!(commands.map(is_alive), [false; 3]);
    rig.drain().await;
    assert_eq!(rig.seen.end(&turn), None, "the agent never said that it stopped");
}

async fn an_error_in_reply_to_a_cancel_is_canceled(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[on-cancel error]] [[hang]]").await;
    assert_eq!(rig.cancel(&[&turn]).await, Confirmed(vec![turn.clone()]));
    assert_eq!(rig.seen.end(&turn), Some(Outcome::Canceled.into()));
    assert_eq!(rig.reply_to("[[count]]").await, "count=2");
}

async fn a_turn_that_finishes_instead_is_not_called_canceled(rig: &mut Rig) {
    rig.start(&[]).await;
    let (turn, commands) = run_commands(rig, "[[on-cancel finish]]").await;
    assert_eq!(rig.cancel(&[&turn]).await, TargetAbsent);
    assert_eq!(rig.seen.end(&turn).unwrap().outcome, Outcome::Completed);
    assert_eq!(commands.map(is_alive), [false; 3]);
}

async fn a_cancel_declines_the_open_questions(rig: &mut Rig) {
    rig.start(&[]).await;
    // Like Gemini CLI, it waits for its answers whatever else it is told.
    let turn = rig.send("[[on-cancel ignore]] [[ask a & b]] [[ask c]] [[stop cancelled]]").await;
    let question = rig.question(1).await;

    assert_eq!(rig.cancel(&[&turn]).await, Confirmed(vec![turn.clone()]));
    assert_eq!(rig.log.answers(), ["a: cancelled", "b: cancelled", "c: cancelled"]);
    assert_eq!((rig.seen.asked().len(), rig.seen.withdrawn()), (2, 2));
    assert_eq!(rig.answer(&turn, &question, Action::Approve).await, Disposition::Superseded);
}

async fn a_cancel_that_overtakes_its_prompt_refuses_it(rig: &mut Rig) {
    rig.start(&[]).await;
    assert_eq!(rig.cancel(&[&turn(9)]).await, Confirmed(vec![turn(9)]));
    let late = rig.runtime.prompt(&rig.id, prompt(&turn(9), "too late")).await;
    assert_eq!(refusal(late).code, FailureCode::PromptRefused);
    assert_eq!(rig.runtime.has_prompt(&rig.id, &turn(9)).await, Ok(false));

    rig.reply_to("next").await;
    assert_eq!(rig.log.prompts(), ["next"]);
}

async fn a_repeated_cancel_never_reaches_the_next_turn(rig: &mut Rig) {
    rig.start(&[]).await;
    let first = rig.send("[[on-cancel confirm 100]] [[hang]]").await;
    rig.cancel(&[&first]).await;
    let second =
        rig.send("[[run echo $$ >shell; until [ -e go ]; do sleep 0.02; done; echo ok]]").await;
    rig.pid_in("shell").await;

    assert_eq!(rig.cancel(&[&first]).await, Confirmed(vec![first]));
    rig.touch("go");
    assert_eq!(rig.end_of(&second).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.text_of(&second, MessageKind::ToolCall), "ok\n");
    assert!(matches!(rig.log.entries().pop(), Some(Entry::Command { .. })), "no cancel followed");
}
