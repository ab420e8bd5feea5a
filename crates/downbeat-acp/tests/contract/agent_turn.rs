//! Work that an agent begins by itself, between prompts.

use downbeat_domain::{Action, MessageKind, Outcome, Report, SessionId, TurnRef};
use downbeat_ports::{CancelVerdict, RuntimeController};
use serde_json::json;

use crate::process::is_alive;
use crate::rig::Rig;

tests! {
    IN_PROCESS: [
        a_question_after_the_turns_end_opens_a_turn_that_ends_in_silence,
        a_question_after_a_cancel_is_declined,
        a_prompt_waits_for_announced_work_and_old_output_stays_where_it_was,
        a_cancel_under_another_session_kills_its_command_and_drops_the_waiting_prompt,
    ],
}

const CLAUDE: &[&str] = &["--name", "claude-agent-acp"];

fn state(state: &str) -> String {
    let event = json!({ "type": "system", "subtype": "session_state_changed", "state": state });
    format!("[[claude {event}]]")
}

fn wake() -> String {
    state("running") + r#"[[claude {"type":"system","subtype":"init"}]]"#
}

async fn own_turn(rig: &mut Rig) -> TurnRef {
    let started = |report: &Report| match report {
        Report::AgentTurnStarted { turn, .. } => Some(turn.clone()),
        _ => None,
    };
    rig.see(|seen| seen.all(started).pop()).await
}

async fn a_question_after_the_turns_end_opens_a_turn_that_ends_in_silence(rig: &mut Rig) {
    rig.start(&[]).await;
    let (first, _) = rig.run("[[say done]] [[end]] [[ask make]]").await;
    let own = own_turn(rig).await;
    let question = rig.question(0).await;
    rig.answer(&own, &question, Action::Approve).await;

    assert_eq!(rig.end_of(&own).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.text(&own), "make: yes\n");
    assert_eq!((rig.seen.calls(&first).len(), rig.seen.calls(&own).len()), (0, 1));
}

async fn a_question_after_a_cancel_is_declined(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[on-cancel ignore]] [[wait go]] [[end]] [[ask make]]").await;
    let call = crate::rig::cancel(&[&turn]);
    tokio::join!(rig.runtime.cancel(&rig.id, call), async { rig.touch("go") }).0.unwrap();
    rig.see_text(&turn, "make: cancelled").await;
    assert!(rig.seen.asked().is_empty());
}

async fn a_prompt_waits_for_announced_work_and_old_output_stays_where_it_was(rig: &mut Rig) {
    rig.start(CLAUDE).await;
    let result = r#"[[claude {"type":"result","usage":{"output_tokens":7}}]]"#;
    let work = format!("{} [[wait go]] [[say woke]] {result} {}", wake(), state("idle"));
    let script = format!("[[tool old]] [[end]] {work} [[wait later]] [[tool-end out]]");
    let (first, _) = rig.run(&script).await;
    let own = own_turn(rig).await;
    let next = rig.send("[[say next]]").await;
    assert_eq!(rig.runtime.has_prompt(&rig.id, &next).await, Ok(true));

    rig.touch("go");
    assert_eq!(rig.end_of(&next).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.end(&own).unwrap().outcome, Outcome::Completed);
    assert_eq!([rig.seen.text(&own), rig.seen.text(&next)], ["woke", "next"]);
    assert_eq!(rig.seen.usage(&own)[0].output_tokens, Some(7));

    rig.touch("later");
    rig.see(|seen| (seen.text_of(&first, MessageKind::ToolCall) == "out").then_some(())).await;
}

async fn a_cancel_under_another_session_kills_its_command_and_drops_the_waiting_prompt(
    rig: &mut Rig,
) {
    rig.start(&[]).await;
    rig.run("[[say done]] [[end]] [[ask make]] [[run echo $$ >pid; exec sleep 600]]").await;
    let own = own_turn(rig).await;
    let nested = TurnRef { session: SessionId::new("child").unwrap(), ..own.clone() };
    let question = rig.question(0).await;
    rig.answer(&nested, &question, Action::Approve).await;
    let command = rig.pid_in("pid").await;
    let waiting = rig.send("never").await;

    let verdict = rig.cancel(&[&nested, &waiting]).await;
    assert_eq!(verdict, CancelVerdict::Confirmed(vec![nested, waiting]));
    assert_eq!(rig.seen.end(&own).unwrap().outcome, Outcome::Canceled);
    assert!(!is_alive(command));
    rig.reply_to("next").await;
    assert_eq!(rig.log.prompts()[1..], ["next"]);
}
