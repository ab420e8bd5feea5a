//! `downbeat acp`, as an editor talks to it.

mod options;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};

use serde_json::{Value, json};

use crate::forms;
use crate::harness::{PATIENCE, World, each, items, streamed, string};

/// Dropping it kills the bridge, as a crash of the editor would.
struct Editor {
    bridge: Child,
    messages: Receiver<Value>,
    updates: Vec<Value>,
    last_id: u64,
    cwd: Value,
}

impl Editor {
    fn start(world: &World) -> Self {
        let mut bridge =
            world.command("acp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(bridge.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, messages) = sync_channel(16);
        std::thread::spawn(move || {
            lines.map(|line| serde_json::from_str(&line).unwrap()).try_for_each(|m| sender.send(m))
        });
        let mut editor =
            Self { bridge, messages, updates: Vec::new(), last_id: 0, cwd: json!(world.folder) };
        let about = editor.call("initialize", json!({ "protocolVersion": 1 }));
        assert_eq!(about["result"]["agentCapabilities"]["loadSession"], true);
        editor
    }

    fn send(&mut self, message: Value) {
        writeln!(self.bridge.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        );
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.next()
    }

    fn open(&mut self) -> Value {
        let opened = self.call("session/new", json!({ "cwd": self.cwd, "mcpServers": [] }));
        json!(string(&opened["result"]["sessionId"]))
    }

    fn load(&mut self, session: &Value) -> Value {
        self.call(
            "session/load",
            json!({ "sessionId": session, "cwd": self.cwd, "mcpServers": [] }),
        )
    }

    fn prompt(&mut self, session: &Value, text: &str) {
        self.request(
            "session/prompt",
            json!({ "sessionId": session, "prompt": [{ "type": "text", "text": text }] }),
        );
    }

    fn choose(&mut self, question: &Value, outcome: Value) {
        assert_eq!(question["method"], "session/request_permission", "{question}");
        self.send(
            json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "outcome": outcome } }),
        );
    }

    /// Reads one message. An update is kept, and any other is returned.
    fn read(&mut self) -> Option<Value> {
        let mut message = self.messages.recv_timeout(PATIENCE).expect("the bridge is silent");
        if message["method"] != "session/update" {
            return Some(message);
        }
        self.updates.push(message["params"]["update"].take());
        None
    }

    /// The next message that is no update.
    fn next(&mut self) -> Value {
        std::iter::repeat_with(|| self.read()).flatten().next().unwrap()
    }

    fn until_answer_has(&mut self, text: &str) {
        while !self.text("agent_message_chunk").contains(text) {
            assert_eq!(self.read(), None);
        }
    }

    fn of_kind(&self, kind: &str) -> Vec<&Value> {
        self.updates.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn text(&self, kind: &str) -> String {
        self.of_kind(kind).iter().map(|update| string(&update["content"]["text"])).collect()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.bridge.kill().and_then(|()| self.bridge.wait()).ok();
    }
}

#[test]
fn an_editor_has_the_last_version_of_a_growing_tool_call_while_it_runs_and_on_loading() {
    use crate::tool_versions::{fenced, growing_call};

    let output = |editor: &Editor| {
        let last = editor.of_kind("tool_call_update").pop();
        last.map(|update| update["content"][0]["content"]["text"].clone()).unwrap_or_default()
    };
    let world = World::new();
    let mut editor = Editor::start(&world);
    let session = editor.open();
    editor.prompt(&session, &(growing_call(80) + "[[wait go]]"));
    while output(&editor) != fenced(80) {
        assert_eq!(editor.read(), None);
    }
    world.touch("go");
    assert_eq!(editor.next()["result"]["stopReason"], "end_turn");

    let mut second = Editor::start(&world);
    second.load(&session);
    assert_eq!(output(&second), fenced(80));
}

fn selected(option: &str) -> Value {
    json!({ "outcome": "selected", "optionId": option })
}

#[test]
fn an_editor_that_shows_forms_fills_one_in_and_is_asked_again_after_a_misfit() {
    let world = World::new();
    let mut editor = Editor::start(&world);
    let capabilities = json!({ "elicitation": { "form": {} } });
    editor.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": capabilities }));
    let session = editor.open();
    editor.prompt(&session, &format!("{} [[steered]]", forms::form()));
    let values = json!({ "color": "b", "token": forms::SECRET });
    for content in [json!({ "color": "green" }), values.clone()] {
        let form = editor.next();
        assert_eq!(form["method"], "elicitation/create");
        assert_eq!(form["params"]["requestedSchema"]["required"], json!(["color"]));
        let result = json!({ "action": "accept", "content": content });
        editor.send(json!({ "jsonrpc": "2.0", "id": form["id"], "result": result }));
    }
    editor.until_answer_has("[secret]");
    world.ok(&format!("steer {} 'go left'", string(&session)));

    assert_eq!(editor.next()["result"]["stopReason"], "end_turn");
    assert_eq!(forms::received(&world), values);
    assert!(editor.text("agent_thought_chunk").contains("one of: r, b"));
    assert_eq!(editor.text("user_message_chunk"), "go left");
}

#[test]
fn an_editor_that_shows_no_forms_picks_a_choice_or_declines() {
    let world = World::new();
    let mut editor = Editor::start(&world);
    let session = editor.open();
    let choice = json!({ "properties": { "size": { "type": "string", "enum": ["s", "l"] } } });
    editor.prompt(&session, &format!("[[form {choice}]] {}", forms::form()));
    for (offered, picked) in [(&["s", "l", "Decline"][..], 1), (&["Decline"], 0)] {
        let question = editor.next();
        let options = items(&question["params"]["options"]);
        assert_eq!(each(options, "name"), offered);
        editor.choose(&question, selected(string(&options[picked]["optionId"])));
    }

    assert_eq!(editor.next()["result"]["stopReason"], "end_turn");
    assert_eq!(world.agent.answers(), [r#"form: {"size":"l"}"#, "form: decline"]);
    assert!(editor.text("agent_thought_chunk").contains("`downbeat pending`"));
}

#[test]
fn a_turn_passes_through_with_its_thoughts_plan_diff_and_question() {
    let world = World::new();
    let mut editor = Editor::start(&world);
    let session = editor.open();
    editor.prompt(
        &session,
        "[[think hm]] [[plan a | b]] [[edit note.txt old new]] [[run echo ran]] [[say done]]",
    );
    let question = editor.next();
    let call = &question["params"]["toolCall"];
    assert_eq!(call["content"][0]["newText"], "new");
    editor.choose(&question, selected("yes"));

    assert_eq!(editor.next()["result"]["stopReason"], "end_turn");
    assert_eq!(std::fs::read_to_string(world.folder.join("note.txt")).unwrap(), "new");
    assert!(editor.text("agent_message_chunk").ends_with("done"));
    assert_eq!([editor.text("agent_thought_chunk"), editor.text("user_message_chunk")], ["hm", ""]);
    assert_eq!(editor.of_kind("plan")[0]["entries"][1]["content"], "b");
    let last = editor.of_kind("tool_call_update").pop().unwrap();
    assert_eq!(
        (&last["status"], &last["content"][0]["content"]["text"]),
        (&json!("completed"), &json!("ran\n"))
    );
    assert_eq!(world.agent.agents().len(), 1, "the agent that was opened took the prompt");
}

#[test]
fn a_turn_outlives_its_editor_and_the_daemon_and_the_next_editor_joins_it() {
    let world = World::new();
    let mut first = Editor::start(&world);
    let (session, prompt) = (first.open(), "[[stream 50]] [[ask go]] [[wait more]] [[say end]]");
    first.prompt(&session, prompt);
    let question = first.next();
    first.choose(&question, json!({ "outcome": "cancelled" }));
    drop(first);

    let mut second = Editor::start(&world);
    let listed = second.call("session/list", json!({ "cwd": world.folder }));
    assert_eq!(each(items(&listed["result"]["sessions"]), "sessionId"), [string(&session)]);
    assert!(second.load(&session)["result"].is_object());
    assert_eq!(second.text("user_message_chunk"), prompt);
    assert_eq!(second.text("agent_message_chunk"), streamed(50));
    let question = second.next();
    second.choose(&question, selected("yes"));
    second.until_answer_has("go: yes");
    world.kill_daemon();
    world.touch("more");
    second.until_answer_has("end");
    assert_eq!(second.text("agent_message_chunk"), streamed(50) + "go: yes\nend");
}

#[test]
fn a_question_that_is_answered_elsewhere_is_withdrawn_and_a_late_reply_does_nothing() {
    let world = World::new();
    let mut editor = Editor::start(&world);
    let session = editor.open();
    editor.prompt(&session, "[[ask rm]] [[wait go]]");
    let question = editor.next();
    let [id] = world.questions();
    world.ok(&format!("answer {id} deny"));

    let withdrawal = editor.next();
    assert_eq!(
        (&withdrawal["method"], &withdrawal["params"]["requestId"]),
        (&json!("$/cancel_request"), &question["id"])
    );
    editor.choose(&question, selected("yes"));
    world.touch("go");
    assert_eq!(editor.next()["result"]["stopReason"], "end_turn");
    assert_eq!(editor.text("agent_message_chunk"), "rm: no\n");
}

#[test]
fn a_session_from_the_command_line_loads_by_name_with_its_childs_question() {
    let world = World::new();
    world.detach("api", "[[say working]] [[hang]]");
    world.ok("delegate api --detach '[[say private]] [[ask deploy]]'");
    world.questions::<1>();

    let (mut editor, session) = (Editor::start(&world), json!("api"));
    editor.load(&session);
    assert_eq!(editor.next()["params"]["toolCall"]["title"], "A child asks: deploy");
    editor.send(
        json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": session } }),
    );
    assert_eq!(world.run("--json wait api").exits(130).json()["outcome"], "canceled");
    assert!(!editor.text("agent_message_chunk").contains("private"));
}

#[test]
fn a_cancel_and_a_failure_end_the_prompt_as_what_they_are() {
    let world = World::new();
    let mut editor = Editor::start(&world);
    let session = editor.open();
    editor.prompt(&session, "[[say began]] [[hang]]");
    editor.until_answer_has("began");
    editor.send(
        json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": session } }),
    );
    assert_eq!(editor.next()["result"]["stopReason"], "cancelled");

    editor.prompt(&session, "[[error out of quota]]");
    assert!(string(&editor.next()["error"]["message"]).contains("out of quota"));
    editor.prompt(&session, "[[say cut]] [[stop max_tokens]]");
    assert_eq!(editor.next()["result"]["stopReason"], "max_tokens");
}

#[test]
fn modes_and_the_editors_mcp_servers_reach_the_agent() {
    let world = World::with_settings("agent_tools = false");
    let mut editor = Editor::start(&world);
    let report = json!({ "name": "own", "command": "sh", "args": ["-c", "echo $PID > mcp.pid"], "env": [{ "name": "PID", "value": "7" }] });
    let opened = editor.call("session/new", json!({ "cwd": world.folder, "mcpServers": [report] }));
    let (session, modes) = (&opened["result"]["sessionId"], &opened["result"]["modes"]);
    assert_eq!(modes["currentModeId"], "default");
    assert_eq!(
        each(items(&modes["availableModes"]), "id"),
        ["default", "auto", "read-only", "plan"]
    );

    let set = |mode| json!({ "sessionId": session, "modeId": mode });
    assert_eq!(editor.call("session/set_mode", set("warp"))["error"]["code"], -32602);
    assert_eq!(editor.call("session/set_mode", set("plan"))["result"], json!({}));
    editor.prompt(session, "[[settings]] [[mcp-tools]]");
    editor.next();
    assert!(editor.text("agent_message_chunk").starts_with("mode=plan"));
    assert_eq!(world.pid_in("mcp.pid"), 7);
}

#[test]
fn bad_requests_get_errors_and_an_agent_that_cannot_start_leaves_no_session() {
    let world = World::new();
    std::fs::write(
        world.home.join("config.toml"),
        "[agents.claude]\ncommand = \"sh -c 'echo broken >&2'\"",
    )
    .unwrap();
    let mut editor = Editor::start(&world);
    let failed = editor.call("session/new", json!({ "cwd": world.folder, "mcpServers": [] }));
    assert!(string(&failed["error"]["message"]).contains("broken"), "{failed}");
    assert_eq!(world.json("ls"), json!([]));

    assert_eq!(editor.load(&json!("nowhere"))["error"]["code"], -32002);
    assert_eq!(editor.call("session/new", json!({}))["error"]["code"], -32602);
    assert_eq!(editor.call("session/teleport", json!({}))["error"]["code"], -32601);
    editor.send(json!("no message"));
    assert_eq!(editor.next()["error"]["code"], -32700);
}
