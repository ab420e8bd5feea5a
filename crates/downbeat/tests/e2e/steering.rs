//! `steer`, the editing of the queue, and the ways to name a turn.

use serde_json::json;

use crate::harness::http::Api;
use crate::harness::{World, each, eventually, items, string};

/// A world whose session `a` runs `script`, on a scripted agent with `flags`.
fn running(flags: &str, script: &str) -> World {
    let world = World::new();
    let agent = world.agent_with(flags);
    world.ok(&format!("run --detach -s a {agent} '[[touch began]] {script}'"));
    world.until_touched("began");
    world
}

#[test]
fn a_message_joins_the_running_turn_once_and_in_its_place() {
    let world = World::new();
    let mut run = world.start("run -s a '[[say before]] [[steered]] [[wait go]]'");
    run.until_it_prints("before");
    let steered = world.json("steer a --request-id hint 'go left'");
    assert_eq!(steered, json!({ "delivery": "injected", "turn": world.turns("a", "id")[0] }));
    world.touch("go");
    assert_eq!(run.finish().exits(0).says("> go left").stdout, "before\nsteered: go left\n");

    assert_eq!(world.json("steer a --request-id hint 'go left'"), steered);
    world.refused("steer a --request-id hint 'go right'", 6, "conflict");
    assert_eq!(world.agent.steering(), ["go left"]);
    assert_eq!(world.agent.prompts().len(), 1);
    world.ok("show a").prints("before\n> go left\nsteered: go left");
    world.refused("steer a ' '", 2, "invalid_argument");
    world.refused("steer nobody hello", 4, "not_found");
}

#[test]
fn messages_that_the_agent_cannot_take_are_the_next_prompts_in_order() {
    for (flags, offered) in [("--steering none", 0), ("--steering refuse", 2)] {
        let world = running(flags, "[[wait go]]");
        world.detach("a", "ordinary");
        let steered = ["one", "two"].map(|text| world.json(&format!("steer a {text}")));
        assert_eq!(each(&steered, "delivery"), ["queued", "queued"]);
        world.touch("go");
        world.ok("wait a");

        assert_eq!(world.agent.prompts()[1..], ["one", "two", "ordinary"]);
        assert_eq!(world.turns("a", "id")[1..3], each(&steered, "turn"));
        assert_eq!(world.turns("a", "outcome"), ["completed"; 4], "nothing was canceled");
        assert_eq!(world.agent.steering().len(), offered);
    }
}

#[test]
fn with_no_turn_running_a_message_is_a_prompt() {
    let world = World::new();
    world.ok("run -s a hello");
    let steered = world.json("steer a --request-id late '[[count]]'");
    assert_eq!(steered["delivery"], "queued");
    assert_eq!(world.json("wait a")["text"], "count=2");
    assert_eq!(world.json("steer a --request-id late '[[count]]'"), steered);
    assert_eq!(world.turns("a", "id")[1..], [string(&steered["turn"])]);
}

#[test]
fn a_message_on_its_way_survives_a_kill_and_holds_up_no_answer() {
    let world = running("--steering slow", "[[ask deploy]] [[steered]]");
    let [question] = world.questions();
    let steer = world.start("--json steer a hint");
    eventually("the agent to be sent it", || !world.agent.steering().is_empty());
    world.kill_daemon();
    world.ok(&format!("answer {question} allow"));
    eventually("the agent to be answered", || !world.agent.answers().is_empty());
    world.touch("take-steering");

    assert_eq!(steer.finish().exits(0).json()["delivery"], "injected");
    assert_eq!(world.json("wait a")["text"], "deploy: yes\nsteered: hint");
    assert_eq!(world.agent.steering(), ["hint"]);
}

#[test]
fn a_message_whose_agent_dies_with_it_is_unknown_and_not_sent_again() {
    let world = running("--steering exit", "[[hang]]");
    assert_eq!(world.json("steer a 'last words'")["delivery"], "unknown");
    world.run("wait a").exits(1);
    assert_eq!(world.turns("a", "outcome"), ["failed"]);
    world.ok("show a").prints("may or may not have reached the agent").prints("last words");
}

#[test]
fn one_waiting_prompt_is_edited_or_dropped() {
    let world = running("", "[[wait go]]");
    let ids = ["second", "third", "fourth"].map(|text| world.detach("a", text));
    let edited = world.json("queue edit a 2 --request-id edit 'second, mended'");
    assert_eq!((string(&edited["id"]), string(&edited["prompt"])), (&*ids[0], "second, mended"));
    world.ok(&format!("queue edit a {} 'second, again'", &ids[0][..8]));
    for _ in 0..2 {
        assert_eq!(world.json("queue drop a --turn 3 --request-id drop")["count"], 1);
    }
    world.kill_daemon();
    world.ok("queue edit a 2 --request-id edit 'second, mended'");
    assert_eq!(each(items(&world.json("queue ls a")), "prompt"), ["second, again", "fourth"]);

    world.refused("queue edit a 1 late", 6, "conflict");
    world.refused("queue drop a --turn 1", 6, "conflict");
    world.refused(&format!("queue edit a {} late", ids[1]), 6, "conflict");
    world.refused("queue edit a 3 --request-id edit other", 6, "conflict");
    world.refused("queue edit a 9 none", 4, "not_found");
    world.refused("queue edit a last ' '", 2, "invalid_argument");
    world.touch("go");
    world.ok("wait a");
    assert_eq!(world.agent.prompts()[1..], ["second, again", "fourth"]);
    assert_eq!(world.turns("a", "outcome"), ["completed"; 3]);
}

#[test]
fn a_turn_is_named_by_its_id_a_prefix_its_number_or_as_the_last() {
    let world = World::new();
    let api = Api::serve(&world);
    for text in ["one", "two"] {
        world.ok(&format!("run -s a '[[say {text}]]'"));
    }
    let id = world.turns("a", "id").remove(1);
    for name in [id.as_str(), &id[..8], "2", "last"] {
        let get = |path: String| api.call(&format!("GET /v1/sessions/a/{path}"), &[], "").json(200);
        assert_eq!(world.json(&format!("wait a --turn {name}"))["id"], id);
        assert_eq!(world.json(&format!("cancel a --turn {name}"))["id"], id);
        assert_eq!(get(format!("turns/{name}"))["id"], id);
        assert_eq!(get(format!("wait?turn={name}"))["turn"]["id"], id);
        assert_eq!(get(format!("messages?turn={name}"))["messages"][1]["text"], "two");
        let body = json!({ "turn": name }).to_string();
        assert_eq!(api.call("POST /v1/sessions/a/cancel", &[], body).json(200)["turn"]["id"], id);
    }
    world.ok("show a").prints(&format!("turn 2 · {id}\n> [[say two]]"));
    world.refused("wait a --turn 3", 4, "not_found");
    world.refused("fork a --turn 3", 4, "not_found");

    let fork = "fork a --name b --turn last --request-id copy";
    let forked = world.json(fork);
    world.ok("run -s a --mode plan '[[plan x]]'");
    assert_eq!(world.json(fork)["id"], forked["id"], "a repeat means the turn that it first did");
    world.ok("fork a --name c --turn 1");
    api.call("POST /v1/sessions/a/implement", &[], r#"{"turn":"3"}"#).json(200);
}
