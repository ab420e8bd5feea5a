//! However an agent ends, its output is kept and nothing under it lives on.

use downbeat_domain::{Action, Agent, FailureCode};
use downbeat_ports::{RuntimeController, RuntimeError, Stop};

use crate::process::{self, is_alive, until};
use crate::rig::{Rig, answer, assert_failure, cancel, detach, prompt, turn};

tests! {
    BOTH: [
        a_killed_agent_is_reported_with_its_signal_after_its_output,
        an_exit_is_reported_with_its_status_and_stderr,
        every_call_to_a_dead_agent_is_gone,
        an_agent_that_closes_its_stdout_is_ended,
        a_gentle_stop_lets_the_agent_exit_by_itself,
        a_gentle_stop_lets_its_children_finish_and_kills_those_that_stay,
        a_gentle_stop_kills_an_agent_that_stays,
        a_stop_does_not_wait_for_reports_to_be_taken,
        a_killed_guard_leaves_nothing_running,
    ],
    IN_PROCESS: [agents_end_with_their_controller, agents_end_when_their_host_is_killed],
}

/// Starts a stubborn agent that has left an orphan in another session, and returns that.
pub async fn agent_with_an_orphan(rig: &mut Rig) -> u32 {
    rig.start(&["--ignore-eof"]).await;
    let turn = rig.send(&format!("[[spawn {}]] [[say kept]] [[hang]]", detach("orphan"))).await;
    rig.see_text(&turn, "kept").await;
    rig.pid_in("orphan").await
}

/// A shell script that gets through the handshake, and goes on with `rest`.
async fn start_script(rig: &Rig, rest: &str) {
    let handshake = r#"read -r _; echo '{"id":1,"result":{}}'
        read -r _; echo '{"id":2,"result":{"sessionId":"s"}}'"#;
    let command = vec!["sh".into(), "-c".into(), format!("{handshake}; {rest}")];
    rig.try_start(rig.launch_of(Agent::from_command(command))).await.unwrap();
}

async fn a_killed_agent_is_reported_with_its_signal_after_its_output(rig: &mut Rig) {
    let orphan = agent_with_an_orphan(rig).await;
    process::kill(rig.agent()).await;
    let cause = rig.see(|seen| seen.exit()).await;
    assert_failure(&cause, FailureCode::AgentExited, &["SIGKILL"]);
    assert!(!is_alive(orphan));
}

async fn an_exit_is_reported_with_its_status_and_stderr(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[flood 1M]] [[stderr out of memory]] [[exit 3]]").await;
    rig.drain().await;
    let mentions = ["status 3", "out of memory"];
    assert_failure(&rig.seen.exit().unwrap(), FailureCode::AgentExited, &mentions);
    assert_eq!((rig.seen.text(&turn).len(), rig.seen.end(&turn)), (1 << 20, None));
}

async fn every_call_to_a_dead_agent_is_gone(rig: &mut Rig) {
    rig.start(&[]).await;
    let asking = rig.send("[[ask make]]").await;
    let question = rig.question(0).await;
    process::kill(rig.agent()).await;
    rig.drain().await;

    let Rig { runtime, id, .. } = &*rig;
    let gone = Some(RuntimeError::Gone);
    assert_eq!(runtime.prompt(id, prompt(&turn(9), "hello")).await.err(), gone);
    assert_eq!(runtime.has_prompt(id, &asking).await.err(), gone);
    assert_eq!(runtime.answer(id, answer(&asking, &question, Action::Approve)).await.err(), gone);
    assert_eq!(runtime.cancel(id, cancel(&[&asking])).await.err(), gone);
    assert_eq!(runtime.configure(id, Default::default()).await.err(), gone);
    assert_eq!(runtime.stop(id, Stop::Gently).await, Ok(rig.seen.last()));
    while runtime.is_alive(id).await {}
}

async fn an_agent_that_closes_its_stdout_is_ended(rig: &mut Rig) {
    start_script(rig, "read -r _; echo $$ >agent; exec sleep 600 >&-").await;
    rig.send("hello").await;
    rig.drain().await;
    assert_failure(&rig.seen.exit().unwrap(), FailureCode::AgentExited, &["closed its stdout"]);
    assert!(!is_alive(rig.pid_in("agent").await));
}

async fn a_gentle_stop_lets_the_agent_exit_by_itself(rig: &mut Rig) {
    start_script(rig, "read -r _; : >saved").await;
    assert_eq!(rig.runtime.stop(&rig.id, Stop::Gently).await, Ok(1));
    assert!(rig.has_file("saved"));
}

async fn a_gentle_stop_lets_its_children_finish_and_kills_those_that_stay(rig: &mut Rig) {
    let saves_later = "(while kill -0 $$; do sleep 0.1; done; sleep 0.1; : >saved) &";
    start_script(rig, &format!("{}; {saves_later} read -r _", detach("orphan"))).await;
    let orphan = rig.pid_in("orphan").await;
    rig.runtime.stop(&rig.id, Stop::Gently).await.unwrap();
    assert!(rig.has_file("saved"));
    assert!(!is_alive(orphan));
}

async fn a_gentle_stop_kills_an_agent_that_stays(rig: &mut Rig) {
    let orphan = agent_with_an_orphan(rig).await;
    let guard = rig.guard();
    let last = rig.runtime.stop(&rig.id, Stop::Gently).await.unwrap();
    assert_eq!([rig.agent(), guard, orphan].map(is_alive), [false; 3]);

    rig.drain().await;
    assert_eq!(rig.seen.last(), last);
    assert_failure(&rig.seen.exit().unwrap(), FailureCode::AgentExited, &["was stopped"]);
}

async fn a_stop_does_not_wait_for_reports_to_be_taken(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[flood 1M]] [[touch begun]] [[flood 4000M]]").await;
    until(|| rig.has_file("begun")).await;
    let last = rig.runtime.stop(&rig.id, Stop::Now).await.unwrap();
    rig.assert_all_dead();

    rig.drain().await;
    assert_eq!(rig.seen.last(), last);
    assert!(rig.seen.text(&turn).len() >= 1 << 20);
}

async fn a_killed_guard_leaves_nothing_running(rig: &mut Rig) {
    let orphan = agent_with_an_orphan(rig).await;
    process::kill(rig.guard()).await;
    let cause = rig.see(|seen| seen.exit()).await;
    assert_failure(&cause, FailureCode::AgentExited, &["guard"]);
    assert_eq!([rig.agent(), orphan].map(is_alive), [false; 2]);
}

async fn agents_end_with_their_controller(rig: &mut Rig) {
    let orphan = agent_with_an_orphan(rig).await;
    rig.replace_host();
    until(|| !is_alive(orphan) && rig.alive().is_empty()).await;
}

async fn agents_end_when_their_host_is_killed(rig: &mut Rig) {
    let mut host = rig.spawn_host(&format!("[[spawn {}]] [[hang]]", detach("orphan")));
    let (orphan, guard) = (rig.pid_in("orphan").await, rig.guard());
    host.kill().unwrap();
    host.wait().unwrap();
    until(|| !is_alive(guard)).await;
    assert_eq!([rig.agent(), orphan].map(is_alive), [false; 2]);
}
