//! Options, commands, titles, MCP servers and URIs, on their way through the bridge.

use scripted_agent::Entry;
use serde_json::{Value, json};

use super::Editor;
use crate::harness::{World, items, string};
use crate::options::world_with;

/// A world whose default agent has options and commands.
fn world(flags: &str) -> World {
    let world = world_with(flags);
    let path = world.home.join("config.toml");
    let settings = std::fs::read_to_string(&path).unwrap();
    let settings = settings.replace("default_agent = \"scripted\"", "default_agent = \"rich\"");
    std::fs::write(path, settings).unwrap();
    world
}

fn values(message: &Value) -> String {
    let value = |it: &Value| format!("{}={}", string(&it["id"]), string(&it["currentValue"]));
    items(&message["configOptions"]).iter().map(value).collect::<Vec<_>>().join(" ")
}

impl Editor {
    fn until_update(&mut self, kind: &str, fits: impl Fn(&Value) -> bool) {
        while !self.of_kind(kind).pop().is_some_and(&fits) {
            assert_eq!(self.read(), None);
        }
    }

    fn set(&mut self, session: &Value, id: &str, value: &str) -> Value {
        let params = json!({ "sessionId": session, "configId": id, "value": value });
        self.call("session/set_config_option", params)
    }
}

#[test]
fn options_pass_both_ways() {
    let world = world("");
    let mut editor = Editor::start(&world);
    let opened = editor.call("session/new", json!({ "cwd": world.folder, "mcpServers": [] }));
    let session = &opened["result"]["sessionId"];
    assert_eq!(values(&opened["result"]), "mode=default model=small thinking=medium");
    assert_eq!(opened["result"]["configOptions"][2]["category"], "thought_level");
    assert_eq!(editor.set(session, "model", "huge")["error"]["code"], -32602);
    assert_eq!(editor.set(session, "warp", "on")["error"]["code"], -32602);

    editor.set(session, "model", "large");
    let set = editor.set(session, "thinking", "high");
    assert_eq!(values(&set["result"]), "mode=default model=large thinking=high");
    world.kill_daemon();
    editor.prompt(session, "[[settings]] [[options]] [[set thinking low]]");
    editor.next();
    assert_eq!(
        editor.text("agent_message_chunk"),
        "mode=default model=largethinking=high fast=off"
    );
    let now = "mode=default model=large thinking=low fast=off";
    editor.until_update("config_option_update", |update| values(update) == now);
    assert_eq!(values(&Editor::start(&world).load(session)["result"]), now);
}

#[test]
fn commands_follow_the_reply_that_opens_a_session_and_titles_reach_it() {
    let world = world("");
    let mut editor = Editor::start(&world);
    let session = editor.open();
    let sees_commands = |editor: &mut Editor| {
        assert_eq!(editor.of_kind("available_commands_update").len(), 0, "they would be dropped");
        let review = json!([{ "name": "review", "description": "Reviews", "input": { "hint": "a branch" } }]);
        editor.until_update("available_commands_update", |it| it["availableCommands"] == review);
    };
    sees_commands(&mut editor);
    let title = json!({ "sessionUpdate": "session_info_update", "title": "Fix\nthe tests" });
    editor.prompt(&session, &format!("[[update {title}]] [[say ok]]"));
    editor.next();
    editor.until_update("session_info_update", |it| it["title"] == "Fix the tests");

    world.kill_daemon();
    for method in ["session/load", "session/resume"] {
        let mut next = Editor::start(&world);
        next.call(method, json!({ "sessionId": session, "cwd": world.folder }));
        sees_commands(&mut next);
        next.until_update("session_info_update", |it| it["title"] == "Fix the tests");
    }
    let listed = editor.call("session/list", json!({}));
    assert!(string(&listed["result"]["sessions"][0]["title"]).starts_with("Fix the tests ("));
    assert_eq!(editor.call("session/list", json!({ "cursor": "lost" }))["error"]["code"], -32602);
}

#[test]
fn an_http_mcp_server_reaches_the_agent_and_one_that_it_cannot_take_costs_only_itself() {
    let world = world("--http-mcp");
    let mut editor = Editor::start(&world);
    let headers = json!([{ "name": "authorization", "value": "hush-hush" }]);
    let http =
        json!({ "type": "http", "name": "docs", "url": "http://docs.invalid", "headers": headers });
    let sse = json!({ "type": "sse", "name": "old", "url": "http://old.invalid" });
    let servers = json!([http, sse, { "name": "broken" }]);
    let opened = editor.call("session/new", json!({ "cwd": world.folder, "mcpServers": servers }));
    editor.prompt(&opened["result"]["sessionId"], "hi");
    assert_eq!(editor.next()["result"]["stopReason"], "end_turn");

    let given = world.agent.entries().into_iter().find_map(|entry| match entry {
        Entry::Session { mcp_servers, .. } => Some(mcp_servers),
        _ => None,
    });
    assert_eq!(given, Some(json!([http])));
    let notes = editor.text("agent_thought_chunk");
    assert!(notes.contains("\"old\" is left out") && notes.contains("\"broken\" is left out"));
    assert!(!json!(world.events()).to_string().contains("hush-hush"));
}

#[test]
fn a_uri_reaches_the_agent_as_the_editor_wrote_it() {
    let world = World::new();
    let mut editor = Editor::start(&world);
    let session = editor.open();
    let uris =
        ["https://a.example/b%20c?d=e", "zed:///thread/1", "file:///a.rs#L1:9", "file:///b%20c"];
    let blocks =
        uris.map(|uri| json!({ "type": "resource", "resource": { "uri": uri, "text": "x" } }));
    editor.call("session/prompt", json!({ "sessionId": session, "prompt": blocks }));
    let given = world.agent.entries().into_iter().find_map(|entry| match entry {
        Entry::Prompt { others, .. } => Some(others),
        _ => None,
    });
    let given = given.unwrap();
    assert_eq!(Vec::from_iter(given.iter().map(|block| string(&block["resource"]["uri"]))), uris);
}

#[test]
fn an_editor_that_draws_terminals_gets_a_commands_output_and_exit_code() {
    let world = World::new();
    let mut editor = Editor::start(&world);
    let draws = json!({ "_meta": { "terminal_output": true } });
    editor.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": draws }));
    let session = editor.open();
    let call = json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "kind": "execute" });
    let output = json!({ "terminal_output_delta": { "data": "boom" } });
    let exit = json!({ "terminal_exit": { "exit_code": 3 } });
    let update = |status: &str, meta: Value| json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "status": status, "_meta": meta });
    let steps = [call, update("in_progress", output), update("failed", exit)];
    editor.prompt(&session, &steps.map(|step| format!("[[update {step}]]")).concat());
    editor.next();

    assert!(editor.of_kind("tool_call")[0]["_meta"]["terminal_info"].is_object());
    let updates = editor.of_kind("tool_call_update");
    assert!(updates.iter().any(|update| update["_meta"]["terminal_output"]["data"] == "boom"));
    assert_eq!(updates.last().unwrap()["_meta"]["terminal_exit"]["exit_code"], 3);
}
