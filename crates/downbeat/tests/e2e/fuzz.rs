//! Damaged requests to a real daemon.
//!
//! No body here has a field that names a program, an address or a file to write.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::harness::http::Api;
use crate::harness::{World, of_type, string};

/// Each route with a body that it takes. `NEW` is the name of a session that does not exist yet.
fn requests(world: &World, question: &str) -> Vec<(String, Value)> {
    let file =
        json!({ "path": "a.txt", "media_type": "text/plain", "encoding": "text", "data": "a" });
    let prompt = json!({
        "prompt": "hi", "agent": "scripted", "cwd": world.folder, "approve": "none", "mode": "auto",
        "model": "small", "options": { "model": "small" }, "allow_restart": true, "attachments": [file],
    });
    let fork = json!({ "kind": "fork", "name": "NEW", "approve": "ask", "model": "small" });
    vec![
        ("sessions/NEW/turns".into(), prompt.clone()),
        ("sessions/idle/turns".into(), prompt),
        ("sessions/idle/collaborations".into(), fork),
        ("sessions/idle/collaborations".into(), json!({ "kind": "consult", "prompt": "hi" })),
        ("sessions/idle/cancel".into(), json!({ "turn": "t", "force": true, "wait": false })),
        ("sessions/idle/implement".into(), json!({ "turn": "t" })),
        (format!("interactions/{question}/answer"), json!({ "choice": "no", "message": "why" })),
    ]
}

fn escaped(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

/// The status of a reply that is a success, or else the caller's fault with the usual error.
fn verdict(api: &Api, request: &str, body: &[u8]) -> Result<u16, TestCaseError> {
    let reply = api.call(request, &[], body);
    let (status, text) = (reply.status, reply.text());
    if status != 200 {
        prop_assert!((400..500).contains(&status), "{status} {text}");
        let error = &serde_json::from_str::<Value>(&text)?["error"];
        prop_assert!(error["code"].is_string() && !string(&error["message"]).is_empty(), "{text}");
    }
    Ok(status)
}

#[test]
fn a_damaged_body_is_taken_or_refused_and_a_refusal_leaves_no_session() {
    let world = World::with_settings("idle_timeout = '100ms'");
    let api = Api::serve(&world);
    world.ok("run -s idle hi");
    world.detach("asking", "[[ask make]]");
    let [question] = world.questions();
    let requests = select(requests(&world, &question));
    let requests =
        requests.prop_flat_map(|(path, body)| (Just(path), fuzz::json_bytes(vec![body])));

    let (sent, taken) = (Cell::new(0), Cell::new(0));
    let ran = TestRunner::new(fuzz::config()).run(&requests, |(path, mut body)| {
        let name = format!("{:06}", sent.replace(sent.get() + 1)).replace('0', "z");
        if let Some(at) = body.windows(3).position(|word| word == b"NEW") {
            body.splice(at..at + 3, name.bytes());
        }
        if verdict(&api, &format!("POST /v1/{}", path.replace("NEW", &name)), &body)? == 200 {
            taken.set(taken.get() + 1);
            // Otherwise a long run would have thousands of agents at once.
            verdict(&api, &format!("GET /v1/sessions/{name}/wait"), b"")?;
        } else {
            prop_assert_eq!(verdict(&api, &format!("GET /v1/sessions/{name}"), b"")?, 404);
        }
        Ok(())
    });
    ran.unwrap();
    assert!((1..sent.get()).contains(&taken.get()), "some are taken, and some refused");
    assert_eq!(of_type(&world.events(), "unreadable"), [] as [Value; 0]);
    world.ok("ls");
    world.ok("run -s afterwards hi").prints("ok");
    assert_eq!(world.daemon(), api.daemon.pid());
}

#[test]
fn any_name_or_query_is_answered_or_refused() {
    let world = World::new();
    let api = Api::serve(&world);
    world.ok("run -s a hi");
    let routes = select(vec![
        "sessions/?",
        "sessions/a/turns/?",
        "interactions/?",
        "interactions#session=?",
        "sessions#after=?",
        "sessions#limit=?",
        "sessions#workspace=?",
        "sessions/a/messages#turn=?&after=?",
        "sessions/a/messages#limit=?",
        "sessions/a/wait#timeout_ms=?",
        "events#follow=false&after=?",
        "events#follow=false&session=?",
        "search#q=?",
    ]);
    let words =
        fuzz::value().prop_map(|value| value.as_str().map_or(value.to_string(), Into::into));
    let ran = TestRunner::new(fuzz::config()).run(&(routes, words), |(route, word)| {
        let word = escaped(&word[..word.floor_char_boundary(8000)]);
        verdict(&api, &format!("GET /v1/{}", route.replace('?', &word).replace('#', "?")), b"")
            .map(drop)
    });
    ran.unwrap();
}
