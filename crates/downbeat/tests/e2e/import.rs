//! Adopting conversations that began outside.

use serde_json::{Value, json};

use crate::harness::{World, each, items, string};

/// A world whose agent has two conversations that its store knows nothing of.
fn with_conversations() -> World {
    let world = World::new();
    for line in ["run -s old one", "run -s old two", "run -s new three", "rm old", "rm new"] {
        world.ok(line);
    }
    world
}

#[test]
fn a_conversation_is_listed_adopted_once_and_carried_on() {
    let world = with_conversations();
    let listed = world.json("import --agent scripted");
    assert_eq!(each(items(&listed), "title"), ["three", "one"]);
    assert_eq!(listed[1]["session"], Value::Null);

    let id = string(&listed[1]["id"]);
    assert_eq!(world.ok(&format!("import -a scripted {id} --name a")).stdout, "a\n");
    world.kill_daemon();
    world.ok(&format!("import -a scripted {id} --name b")).prints("a\n").says("keeps its name");
    let session = world.json("show a");
    assert_eq!(session["agent_session"], json!(id));
    assert_eq!(world.json("import -a scripted")[1]["session"], session["id"]);

    world.ok("run -s a '[[count]]'").prints("count=3");
    assert_eq!(world.turns("a", "origin"), ["import", "import", "user"]);
    assert_eq!(world.turns("a", "prompt")[..2], ["one", "two"]);
    assert_eq!(world.turns("a", "text")[..2], ["replayed", "replayed"]);
}

#[test]
fn last_is_the_newest_and_a_request_id_pins_it() {
    let world = with_conversations();
    let first = world.json("import -a scripted last --request-id r");
    assert_eq!(first["turns"][0]["prompt"], "three");
    world.ok("run -s own newer");
    assert_eq!(world.json("import -a scripted last --request-id r")["id"], first["id"]);
    assert_eq!(world.json("import -a scripted last")["name"], "own");
    world.refused("import -a scripted other --request-id r", 6, "conflict");
}

#[test]
fn what_cannot_be_imported_is_refused_and_leaves_nothing() {
    let world = World::new();
    world.refused("import -a scripted last", 4, "not_found");
    world.refused("import -a scripted nonsense", 4, "not_found");
    let forgetful = world.agent_with("--restore none");
    assert!(world.refused(&format!("import {forgetful}"), 2, "invalid_argument").contains("list"));
    assert!(
        world.refused(&format!("import {forgetful} x"), 2, "invalid_argument").contains("replay")
    );
    assert_eq!(world.json("ls"), json!([]));
    crate::harness::eventually("only the daemon", || world.processes() == [world.daemon()]);
}
