//! The built-in `shell` agent.

use downbeat_domain::{Action, Agent, Context, FailureCode, Outcome, TurnRef};
use downbeat_ports::CancelVerdict::Confirmed;
use downbeat_ports::{RuntimeController, Stop};

use crate::process::{is_alive, until};
use crate::rig::{Rig, assert_failure, detach, prompt, turn};

tests! {
    BOTH: [
        it_asks_and_then_streams_the_output,
        it_runs_nothing_that_is_denied_or_canceled_first,
        a_command_that_fails_fails_its_turn,
        a_cancel_kills_what_the_command_detached,
        a_background_job_outlives_its_turn_but_not_the_agent,
        it_takes_up_any_conversation_and_never_runs_a_preamble,
    ],
}

async fn start(rig: &Rig) {
    rig.try_start(rig.launch_of(Agent::named("shell"))).await.unwrap();
}

async fn answered(rig: &mut Rig, command: &str, action: Action) -> TurnRef {
    let asked = rig.seen.asked().len();
    let turn = rig.send(command).await;
    let question = rig.question(asked).await;
    assert_eq!(question.tool.as_ref().unwrap().command.as_deref(), Some(command));
    rig.answer(&turn, &question, action).await;
    turn
}

async fn it_asks_and_then_streams_the_output(rig: &mut Rig) {
    start(rig).await;
    let command = r"cat; echo é; until [ -e go ]; do sleep 0.02; done; printf '\377!' >&2";
    let turn = answered(rig, command, Action::Approve).await;
    rig.see_text(&turn, "é\n").await;
    rig.touch("go");
    assert_eq!(rig.end_of(&turn).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.text(&turn), "é\n\u{FFFD}!");
}

async fn it_runs_nothing_that_is_denied_or_canceled_first(rig: &mut Rig) {
    start(rig).await;
    let denied = answered(rig, "touch made", Action::Deny).await;
    assert_eq!(rig.end_of(&denied).await.outcome, Outcome::Canceled);
    let canceled = rig.send("touch made").await;
    assert_eq!(rig.cancel(&[&canceled]).await, Confirmed(vec![canceled]));

    let listing = answered(rig, "test ! -e made", Action::Approve).await;
    let result = rig.end_of(&listing).await;
    assert_eq!((result.outcome, result.error), (Outcome::Completed, None));
}

async fn a_command_that_fails_fails_its_turn(rig: &mut Rig) {
    start(rig).await;
    for (command, mention) in [("echo said; exit 7", "status 7"), ("kill -9 $$", "SIGKILL")] {
        let turn = answered(rig, command, Action::Approve).await;
        assert_failure(
            &rig.end_of(&turn).await.error.unwrap(),
            FailureCode::AgentError,
            &[mention],
        );
    }
    assert_eq!(rig.seen.text(&turn(1)), "said\n");
}

async fn a_cancel_kills_what_the_command_detached(rig: &mut Rig) {
    start(rig).await;
    let turn = answered(rig, &format!("{}; yes", detach("orphan")), Action::Approve).await;
    let orphan = rig.pid_in("orphan").await;
    assert_eq!(rig.cancel(&[&turn]).await, Confirmed(vec![turn]));
    assert!(!is_alive(orphan));
}

async fn a_background_job_outlives_its_turn_but_not_the_agent(rig: &mut Rig) {
    start(rig).await;
    let job = "until [ -e go ]; do sleep 0.02; done; echo unheard; touch spoke; exec sleep 600";
    let turn = answered(rig, &format!("({job}) & echo $! >job"), Action::Approve).await;
    rig.end_of(&turn).await;
    rig.touch("go");
    until(|| rig.has_file("spoke")).await;

    rig.runtime.stop(&rig.id, Stop::Gently).await.unwrap();
    assert!(!is_alive(rig.pid_in("job").await));
}

async fn it_takes_up_any_conversation_and_never_runs_a_preamble(rig: &mut Rig) {
    let mut launch = rig.launch_of(Agent::named("shell"));
    launch.context = Context::Resume("from before".into());
    assert_eq!(rig.try_start(launch).await.unwrap().context, "from before");
    let mut call = prompt(&turn(1), "echo new");
    call.preamble = Some("echo old".into());
    rig.runtime.prompt(&rig.id, call).await.unwrap();
    assert_eq!(rig.question(0).await.title, "echo new");
}
