//! Whatever an agent writes, its reports survive the spool, obey the rules and can be read back.

use std::collections::HashSet;
use std::sync::Arc;

use downbeat_domain::{
    Action, Agent, Cursor, Event, NewSession, NumberedReport, OperationId, Outcome, Phase,
    PromptContent, Report, RequestId, Scope, SessionId, SessionKey, TurnId, TurnRef, WorkspaceId,
};
use downbeat_memory::MemoryStore;
use downbeat_ports::{PromptCall, Store};
use futures_util::FutureExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Conversation;
use crate::{Profile, limits};

#[derive(Clone)]
enum Step {
    Line(Vec<u8>),
    Prompt,
    Cancel,
    Deny,
}

impl std::fmt::Debug for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&match self {
            Self::Line(line) => String::from_utf8_lossy(line),
            Self::Prompt => "prompt".into(),
            Self::Cancel => "cancel".into(),
            Self::Deny => "deny".into(),
        })
    }
}

fn messages() -> Vec<Value> {
    let text = |text| json!({ "type": "text", "text": text });
    let tool = |kind, status| {
        json!({
            "sessionUpdate": kind, "toolCallId": "t", "status": status, "title": "Run",
            "kind": "execute", "rawInput": { "command": ["a", "b"] }, "rawOutput": "out",
            "locations": [{ "path": "/p" }], "_meta": { "terminal_output": { "data": "o" } },
            "content": [{ "content": text("é1") }, { "path": "/p", "oldText": "a", "newText": "b" }],
        })
    };
    let subagent = |session, state| {
        json!({
            "sessionUpdate": "subagent_update", "sessionId": session, "title": "Help",
            "state": { "state": state, "stopReason": "end_turn" }, "capabilities": { "cancel": {} },
        })
    };
    let updates = [
        json!({ "sessionUpdate": "agent_message_chunk", "messageId": "m", "content": text("hi") }),
        json!({ "sessionUpdate": "agent_thought_chunk", "content": text("hm") }),
        tool("tool_call", "pending"),
        tool("tool_call_update", "completed"),
        json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "rawInput": {} }),
        json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "in_progress", "rawOutput": "é12" }),
        json!({ "sessionUpdate": "plan", "entries": [{ "content": "a", "status": "pending" }] }),
        json!({ "sessionUpdate": "notice", "title": "a", "description": "b" }),
        json!({ "sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": { "amount": 1e308, "currency": "USD" } }),
        json!({ "sessionUpdate": "current_mode_update", "currentModeId": "plan" }),
        json!({ "sessionUpdate": "config_option_update", "configOptions": [{ "id": "mode", "category": "mode", "currentValue": "a", "options": [{ "value": "a" }] }] }),
        json!({ "sessionUpdate": "config_option_update", "configOptions": [{ "id": "model", "currentValue": "b" }, { "id": "fast", "currentValue": true }] }),
        json!({ "sessionUpdate": "available_commands_update", "availableCommands": [{ "name": "a", "input": { "hint": "b" } }] }),
        json!({ "sessionUpdate": "session_info_update", "title": "a" }),
        json!({ "sessionUpdate": "of_the_future", "more": [1] }),
        subagent("child", "running"),
        subagent("child", "idle"),
        subagent("other", "running"),
        subagent("other", "gone"),
    ];
    let options = json!([{ "optionId": "no", "name": "No", "kind": "reject_once" }]);
    let mut messages = vec![
        json!({ "method": "$/cancel_request", "params": { "requestId": 7 } }),
        json!({ "id": 8, "method": "fs/read_text_file", "params": {} }),
    ];
    for (id, session) in [(1, "own"), (2, "own"), (3, "child")] {
        let update = |update| json!({ "sessionId": session, "update": update });
        let notify = |params| json!({ "method": "session/update", "params": params });
        messages.extend(updates.iter().map(update).map(notify));
        let call = json!({ "toolCallId": "q", "title": "Ask", "rawInput": { "plan": "p" } });
        let question = json!({ "sessionId": session, "toolCall": call, "options": options });
        let usage = json!({ "inputTokens": 1, "cachedReadTokens": u64::MAX, "outputTokens": 2 });
        messages.extend([
            json!({ "id": 7, "method": "session/request_permission", "params": question }),
            json!({ "id": id, "result": { "stopReason": "end_turn", "usage": usage } }),
            json!({ "id": id, "result": { "stopReason": "cancelled" } }),
            json!({ "id": id, "error": { "code": -32000, "message": "no", "data": "why" } }),
        ]);
    }
    messages
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let line = fuzz::json_bytes(messages()).prop_map(Step::Line);
    let call = select(vec![Step::Prompt, Step::Prompt, Step::Cancel, Step::Deny]);
    vec(prop_oneof![6 => line, 1 => call], 1..40)
}

/// A conversation whose reports go into a store, as a host would put them there.
struct Hosted {
    conversation: Conversation,
    stdin: mpsc::Receiver<Vec<u8>>,
    store: Arc<dyn Store>,
    session: SessionKey,
    prompts: Vec<TurnRef>,
    questions: Vec<(TurnRef, RequestId)>,
    ended: HashSet<TurnRef>,
    applied: u64,
}

impl Hosted {
    fn new(profile: Option<Profile>) -> Self {
        let (sender, stdin) = mpsc::channel(limits::UNSENT_LINES);
        let mut conversation =
            Conversation { profile, session: "own".into(), ..Default::default() };
        conversation.peer.open(sender);
        let session = SessionKey::new(&WorkspaceId::default(), &SessionId::derived(["session"]));
        let store: Arc<dyn Store> = Arc::new(MemoryStore::new());
        let new = NewSession::new(session.clone(), Agent::named("fuzzed"), "/project");
        ready(store.transact(&session, Default::default(), move |tx| tx.create_session(&new)))
            .unwrap();
        let (prompts, questions, ended) = Default::default();
        Self { conversation, stdin, store, session, prompts, questions, ended, applied: 0 }
    }

    fn take(&mut self, step: &Step) {
        let conversation = &mut self.conversation;
        match step {
            Step::Line(line) => conversation.receive(line),
            Step::Prompt if conversation.is_idle() => {
                let id = TurnId::labeled("turn", self.prompts.len() as u64);
                let turn = self.session.turn(&id).to_ref();
                let (operation, content) = (OperationId::derived(["o"]), PromptContent::new("hi"));
                conversation
                    .prompt(PromptCall::new(operation, turn.clone(), content), &[])
                    .unwrap();
                self.prompts.push(turn.clone());
                self.apply(Report::Phase { turn, phase: Phase::Running });
            }
            Step::Prompt => {}
            Step::Cancel => conversation.cancel(&self.prompts).unwrap(),
            Step::Deny => {
                if let Some((turn, request)) = self.questions.pop() {
                    let Conversation { questions, peer, outbox, .. } = conversation;
                    questions.answer(&turn, &request, &Action::Deny.into(), peer, outbox).unwrap();
                }
            }
        }
        if self.conversation.has_stopped_turns() {
            self.conversation.report_stopped(String::new);
        }
        for numbered in self.conversation.outbox.batch(self.applied) {
            self.applied += 1;
            assert_eq!(numbered.number, self.applied);
            let spooled = serde_json::to_vec(&numbered).unwrap();
            assert_eq!(serde_json::from_slice::<NumberedReport>(&spooled).unwrap(), numbered);
            self.apply(numbered.report);
        }
    }

    fn apply(&mut self, report: Report) {
        match &report {
            Report::Asked { turn, request } => {
                self.questions.push((turn.clone(), request.request.clone()));
            }
            Report::Ended { turn, .. } => assert!(self.ended.insert(turn.clone()), "a second end"),
            _ => {}
        }
        let (session, copy) = (self.session.clone(), report.clone());
        let applied = self.store.transact(&self.session, Default::default(), move |tx| {
            tx.apply_report(&session, &copy)
        });
        assert_eq!(ready(applied).err(), None, "{report:?}");
    }

    fn events(&self) -> Vec<Event> {
        let page = self.store.query(|read| read.events(&Scope::Store, Cursor::default(), 10_000));
        ready(page).unwrap().events
    }
}

/// The store in memory never waits.
fn ready<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn any_output_makes_a_sound_record(
        profile in proptest::option::of(select(Profile::ALL.to_vec())),
        steps in steps(),
    ) {
        let mut hosted = Hosted::new(profile);
        [Step::Prompt].iter().chain(&steps).for_each(|step| hosted.take(step));

        for event in hosted.events() {
            let sent = serde_json::to_vec(&event).unwrap();
            prop_assert_eq!(serde_json::from_slice::<Event>(&sent).unwrap(), event);
        }
        while let Ok(line) = hosted.stdin.try_recv() {
            prop_assert!(serde_json::from_slice::<Value>(&line).is_ok());
            prop_assert_eq!(line.iter().position(|&byte| byte == b'\n'), Some(line.len() - 1));
        }
        let key = hosted.session.clone();
        let session = ready(hosted.store.query(move |read| read.session(&key))).unwrap();
        prop_assert_eq!(session.active_turn.is_none(), hosted.conversation.is_idle());

        let says = |step: &Step, word: &str| format!("{step:?}").contains(word);
        let completed = |turn: &super::Turn| {
            turn.parent().is_none() && turn.stage == super::turns::Stage::Ended(Outcome::Completed)
        };
        let ends = steps.iter().filter(|step| says(step, "end_turn")).count();
        prop_assert!(hosted.conversation.turns.iter().filter(|turn| completed(turn)).count() <= ends);
    }
}
