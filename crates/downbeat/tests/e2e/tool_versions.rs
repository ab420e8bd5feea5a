//! A tool call that its agent sends again and again, a little longer each time.

use serde_json::{Value, json};

use crate::harness::http::Api;
use crate::harness::{World, eventually, items, of_type, string};

/// An output in a code fence, whose lines are all the same.
pub fn fenced(lines: usize) -> String {
    format!("```\n{}```", "the same line of output, again\n".repeat(lines))
}

/// Directives for a call whose output and input grow, and that stays open.
pub fn growing_call(versions: usize) -> String {
    let version = |lines| {
        let text = json!({ "type": "text", "text": fenced(lines) });
        let update = json!({
            "sessionUpdate": if lines == 1 { "tool_call" } else { "tool_call_update" },
            "toolCallId": "call", "title": "grow", "status": "in_progress",
            "rawInput": { "steps": "step ".repeat(lines) },
            "content": [{ "type": "content", "content": text }],
        });
        format!("[[update {update}]]")
    };
    (1..=versions).map(version).collect()
}

#[test]
fn only_the_last_version_of_a_growing_call_is_shown_and_few_are_stored() {
    const VERSIONS: usize = 200;
    let world = World::new();
    let api = Api::serve(&world);
    let prompt = json!({ "prompt": growing_call(VERSIONS) + "[[wait go]]", "cwd": world.folder });
    let json = ["Content-Type: application/json"];
    assert!(api.call("POST /v1/sessions/a/turns", &json, prompt.to_string()).status < 300);
    let (output, input) = (fenced(VERSIONS), json!({ "steps": "step ".repeat(VERSIONS) }));
    let call = || -> Option<Value> {
        let page = api.call("GET /v1/sessions/a/messages", &[], "").json(200);
        items(&page["messages"]).iter().find(|message| message["kind"] == "tool_call").cloned()
    };

    eventually("the last version", || call().is_some_and(|call| call["text"] == output));
    let open = call().unwrap();
    assert_eq!((&open["tool"]["input"], &open["revisions"]), (&input, &Value::Null));
    let revised = of_type(&world.events(), "tool_call_revised").pop().unwrap();
    assert_eq!((string(&revised["output"]), &revised["tool"]["input"]), (&*output, &input));

    world.touch("go");
    world.ok("wait a");
    assert_eq!(call().unwrap()["text"], output);
    for line in ["show a --full", "export a"] {
        let shown = world.ok(line).stdout;
        let lines = shown.lines().filter(|line| line.ends_with("of output, again"));
        assert_eq!(lines.count(), VERSIONS, "{line}");
    }
    let events = world.events();
    let logged = [of_type(&events, "tool_output"), of_type(&events, "tool_call")].concat();
    let bytes = json!(logged).to_string().len();
    assert!(bytes < 20 * output.len(), "{bytes}");
}
