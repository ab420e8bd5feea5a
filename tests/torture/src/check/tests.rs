//! Each check can fail: a sound history is corrupted in one way, and that is found.

use scripted_agent::Entry;
use serde_json::json;

use super::Breach::{self, Gap, Lost, Stray, Stuck, Twice, Untrue};
use crate::history::{History, Reply, Turn};
use crate::power::Data;
use crate::script::{Ending, Script, Step};

const PARENT: usize = 0;
const CHILD: usize = 1;

/// A parent that asks and completes, and its child, which hangs and is canceled.
fn sound() -> History {
    let steps = vec![Step::Ask, Step::Stream { chunks: 2, pause_millis: 0 }];
    let scripts = vec![
        Script { steps, ..Script::plain("p0".into()) },
        Script { ending: Ending::Hang, ..Script::plain("p1".into()) },
    ];
    let turn = |id: &str, script: &Script, outcome: &str| Turn {
        id: id.into(),
        parent: (id == "child").then(|| "parent".into()),
        prompt: script.prompt(),
        phase: "settled".into(),
        outcome: outcome.into(),
        error: String::new(),
    };
    let question = json!({ "title": "p0-q0", "answer": { "option": "yes" } });
    let mut log = vec![
        json!({ "type": "operation_changed", "operation": "o" }),
        json!({ "type": "delivery_completed", "operation": "o" }),
        json!({ "type": "interaction_closed", "interaction": question }),
        json!({ "type": "text", "turn": "parent", "text": "p0:p0-q0: yes\n0 " }),
        json!({ "type": "text", "turn": "parent", "text": "1 " }),
        json!({ "type": "cancel_requested", "turn": "child" }),
        json!({ "type": "turn_settled", "turn": "child", "outcome": "canceled" }),
        json!({ "type": "turn_settled", "turn": "parent", "outcome": "completed" }),
    ];
    log.iter_mut().zip(1..).for_each(|(event, cursor)| event["cursor"] = cursor.into());
    History {
        agents_were_spared: true,
        replies: vec![
            Reply::Accepted { script: "p0".into(), session: "s".into(), turn: "parent".into() },
            Reply::Answer { question: "p0-q0".into(), choice: "yes".into(), won: true },
            Reply::Answer { question: "p0-q0".into(), choice: "no".into(), won: false },
            Reply::Cancel { turn: "child".into(), status: "settled".into() },
            Reply::Printed { turn: "parent".into(), text: "p0:p0-q0: yes\n0 1 ".into() },
            Reply::Ended { turn: "parent".into(), outcome: "completed".into() },
        ],
        readers: vec![log.clone()],
        received: vec![prompt(&scripts[PARENT]), answer("yes"), prompt(&scripts[CHILD])],
        finished: ["p0".into()].into(),
        turns: vec![
            turn("parent", &scripts[PARENT], "completed"),
            turn("child", &scripts[CHILD], "canceled"),
        ],
        scripts,
        log,
        ..History::default()
    }
}

fn prompt(script: &Script) -> Entry {
    let (session, others, mode, model) = Default::default();
    Entry::Prompt { session, text: script.prompt(), others, mode, model }
}

fn answer(choice: &str) -> Entry {
    Entry::Answer { title: "p0-q0".into(), choice: choice.into() }
}

fn fail(turn: &mut Turn, error: &str) {
    (turn.outcome, turn.error) = ("failed".into(), error.into());
}

#[track_caller]
fn finds<T>(breach: Breach, words: &str, corrupt: impl FnOnce(&mut History) -> T) {
    let mut history = sound();
    corrupt(&mut history);
    let found = super::all(&history);
    assert!(found.iter().any(|it| it.breach == breach && it.detail.contains(words)), "{found:#?}");
}

#[test]
fn a_sound_history_passes() {
    let found = super::all(&sound());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn what_is_lost_is_found() {
    finds(Lost, "was accepted as parent", |it| it.turns[PARENT].id = "other".into());
    finds(Lost, "an agent got p1", |it| it.turns.remove(CHILD));
    finds(Lost, "yes won", |it| it.log.remove(2));
    finds(Lost, "16 of its 18 bytes", |it| it.log.remove(4));
    finds(Lost, "the cancel of child", |it| it.log.remove(5));
    finds(Lost, "the cancel of parent", |it| {
        it.replies.push(Reply::Cancel { turn: "parent".into(), status: "removed".into() });
    });
    finds(Lost, "no end of child", |it| it.log.remove(6));
    finds(Lost, "a power cut", |it| it.losses.push((Data::Undo, "a file is empty".into())));
    finds(Lost, "not harmed", |it| fail(&mut it.turns[CHILD], "execution_status_unknown"));
}

#[test]
fn what_happens_twice_is_found() {
    finds(Twice, "p0 has 2 turns", |it| it.turns.push(it.turns[PARENT].clone()));
    finds(Twice, "got p0 2 times", |it| it.received.push(prompt(&it.scripts[PARENT])));
    finds(Twice, "two answers", |it| it.received.push(answer("yes")));
    finds(Twice, "closed twice", |it| it.log.push(it.log[2].clone()));
    finds(Twice, "settled more than once", |it| it.log.push(it.log[7].clone()));
}

#[test]
fn a_false_record_is_found() {
    finds(Untrue, "did not say", |it| it.log.push(it.log[4].clone()));
    finds(Untrue, "did not say", |it| it.received.remove(0));
    finds(Untrue, "never said", |it| it.finished.clear());
    finds(Untrue, "never said", |it| it.turns[CHILD].outcome = "completed".into());
    finds(Untrue, "never said", |it| fail(&mut it.turns[PARENT], "agent_error"));
    finds(Untrue, "nobody asked", |it| it.replies.remove(3));
    finds(Untrue, "an agent got p1", |it| it.turns[CHILD].phase = "removed".into());
    finds(Untrue, "an agent got p1", |it| fail(&mut it.turns[CHILD], "agent_start_failed"));
    finds(Untrue, "changed after its end", |it| it.log[6]["outcome"] = "failed".into());
    finds(Untrue, "still open when its parent", |it| it.log[6]["cursor"] = 9.into());
    finds(Untrue, "the agent got always", |it| it.received[1] = answer("always"));
}

#[test]
fn a_false_reply_is_found() {
    finds(Untrue, "was refused", |it| it.replies.push(Reply::Refused { script: "p1".into() }));
    finds(Untrue, "no lost", |it| it.received[1] = answer("no"));
    finds(Untrue, "said to be completed", |it| it.turns[PARENT].outcome = "canceled".into());
    finds(Untrue, "printed other text", |it| it.log[4]["late"] = true.into());
    finds(Untrue, "500", |it| it.replies.push(Reply::Unexpected("500".into())));
}

#[test]
fn what_is_stuck_or_left_over_is_found() {
    finds(Stuck, "still running", |it| it.turns[CHILD].phase = "running".into());
    finds(Stuck, "the operation o", |it| it.log.remove(1));
    finds(Stuck, "the users", |it| it.overdue.push("the users".into()));
    finds(Stray, "a keeper", |it| it.strays.push("a keeper".into()));
}

#[test]
fn a_reader_that_misses_or_repeats_an_event_is_found() {
    finds(Gap, "parts from the log at 3", |it| it.readers[0].remove(2));
    finds(Gap, "parts from the log at 8", |it| it.readers[0].pop());
    finds(Gap, "parts from the log at 2", |it| it.readers[0].insert(1, it.log[0].clone()));
    finds(Gap, "parts from the log at 4", |it| it.readers[0][3]["text"] = "other".into());
    finds(Gap, "do not grow", |it| it.log.swap(0, 1));
}
