//! Each turn's outcome and text are what its agent did, and what its clients were told.

use super::Breach::{Lost, Stuck, Untrue};
use super::Findings;
use crate::history::{History, Reply, Turn};
use crate::script::{Ending, Script};

/// The errors which say that no agent got the prompt.
const NEVER_SENT: [&str; 5] = [
    "agent_not_found",
    "agent_start_failed",
    "context_lost",
    "prompt_refused",
    "runtime_unavailable",
];

pub(super) fn check(history: &History, found: &mut Findings) {
    for turn in &history.turns {
        if !["settled", "removed"].contains(&turn.phase.as_str()) {
            found.add(Stuck, format!("{} is still {}", turn.id, turn.phase));
        } else if is_stopped(turn) && !had_cause_to_stop(history, turn) {
            found.add(Untrue, format!("{} was stopped, though nobody asked", turn.id));
        }
    }
    for script in &history.scripts {
        for turn in history.turns_of(script) {
            against_agent(history, script, turn, found);
        }
    }
    history.replies.iter().for_each(|reply| against_client(history, reply, found));
}

fn is_stopped(turn: &Turn) -> bool {
    turn.outcome == "canceled" || turn.phase == "removed"
}

/// A client canceled it, or a turn above it did not complete.
fn had_cause_to_stop(history: &History, turn: &Turn) -> bool {
    let is_cancel =
        |reply: &Reply| matches!(reply, Reply::Cancel { turn: id, .. } if *id == turn.id);
    let parent = turn.parent.as_deref().and_then(|parent| history.turn(parent));
    history.replies.iter().any(is_cancel)
        || parent.is_some_and(|it| it.outcome != "completed" || had_cause_to_stop(history, it))
}

fn against_agent(history: &History, script: &Script, turn: &Turn, found: &mut Findings) {
    let Turn { id, outcome, error, .. } = turn;
    let name = format!("{} ({id})", script.name);
    let was_received = history.times_received(&turn.prompt) > 0;
    let answer_to = |question: &str| {
        history.answers_received().find(|(asked, _)| *asked == question).map(|(_, choice)| choice)
    };
    let said = if was_received { script.output(answer_to) } else { String::new() };
    let text = history.text_of(id);
    let planned = match script.ending {
        Ending::Complete => ("completed", ""),
        Ending::Error => ("failed", "agent_error"),
        Ending::Exit => ("failed", "agent_exited"),
        Ending::Hang | Ending::Deaf | Ending::Command => ("canceled", ""),
    };
    let ended_by_itself = (outcome.as_str(), error.as_str()) == planned && !script.needs_cancel();
    // A killed agent has exited too, and at any point of its script.
    let is_agents_word = outcome == "completed"
        || error == "agent_error"
        || (error == "agent_exited" && history.agents_were_spared);

    if !said.starts_with(&text) {
        found.add(Untrue, format!("{name} has text that its agent did not say, or not so"));
    } else if is_agents_word && !(ended_by_itself && history.finished.contains(&script.name)) {
        found.add(Untrue, format!("{name} is {outcome} {error}, which its agent never said"));
    } else if is_agents_word && text != said {
        found.add(Lost, format!("{name} has {} of its {} bytes", text.len(), said.len()));
    }
    if was_received && (turn.phase == "removed" || NEVER_SENT.contains(&error.as_str())) {
        found.add(Untrue, format!("an agent got {name}, which is {} {error}", turn.phase));
    }
    if history.agents_were_spared
        && !ended_by_itself
        && ["failed", "interrupted"].contains(&&**outcome)
    {
        found.add(Lost, format!("{name} is {outcome} {error}, though its agent was not harmed"));
    }
}

fn against_client(history: &History, reply: &Reply, found: &mut Findings) {
    match reply {
        Reply::Ended { turn, outcome }
            if history.turn(turn).is_none_or(|it| it.outcome != *outcome) =>
        {
            found.add(Untrue, format!("{turn} was said to be {outcome}; the store differs"));
        }
        Reply::Printed { turn, text } => {
            let in_time = history.events("text", turn).filter(|event| event["late"] != true);
            if *text != in_time.map(|event| crate::string(&event["text"])).collect::<String>() {
                found.add(Untrue, format!("`run` printed other text for {turn} than is stored"));
            }
        }
        Reply::Cancel { turn, status } => {
            let is_stored = match status.as_str() {
                "already_settled" => true,
                "removed" => history.turn(turn).is_some_and(|it| it.phase == "removed"),
                _ => history.events("cancel_requested", turn).next().is_some(),
            };
            if !is_stored {
                found.add(Lost, format!("the cancel of {turn} was {status}, and is not stored"));
            }
        }
        _ => {}
    }
}
