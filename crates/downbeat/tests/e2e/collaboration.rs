//! `delegate`, `consult`, `handoff` and `fork`, and the trees that they make.

use scripted_agent::Entry;
use serde_json::json;

use crate::harness::{World, answer_in, items, process};

#[test]
fn delegate_streams_a_child_and_leaves_its_result_with_the_parent() {
    let world = World::new();
    world.ok("run -s root --approve all hi");
    for _ in 0..2 {
        let ran =
            world.ok("delegate root --agent shell --name kid --request-id r 'echo $((6 * 7))x'");
        assert_eq!(ran.stdout, "42x\n");
    }
    let (root, kid) = (world.json("show root"), world.json("show kid"));
    assert_eq!((&root["children"], &kid["parent"]), (&json!([kid["id"]]), &root["id"]));
    world.ok("show root").prints("│ 42x").prints("└ kid");
    world.ok("ls").prints("└ kid").prints("shell (delegate)");
    world.refused("delegate root --agent shell --name kid --request-id r other", 6, "conflict");
}

#[test]
fn a_childs_json_and_exit_code_are_those_of_its_own_turn() {
    let world = World::new();
    world.detach("root", "[[stream 100000 20]]");
    let events = world.run("delegate root --json '[[say mine]] [[error broke]]'").exits(1).events();
    assert_eq!(answer_in(&events), "mine");
    assert_eq!(events.last().unwrap()["outcome"], "failed");
}

#[test]
fn a_consult_is_denied_its_writes_and_nobody_is_asked() {
    let world = World::new();
    world.ok("run -s root --approve all hi");
    let ran =
        world.ok(r#"consult root '[[ask-tool {"title":"Read","kind":"read"}]] [[ask rm x]]'"#);
    assert_eq!(ran.says("a consult may only read").stdout, "Read: yes\nrm x: no\n");
}

#[test]
fn run_on_a_root_shows_its_children_and_their_questions_and_waits_for_them() {
    let world = World::new();
    let mut root = world.start("run -s root '[[say mine]] [[wait go]]'");
    root.until_it_prints("mine");
    world.ok("delegate root -d --name kid '[[wait go]] [[say hers]]'");
    world.ok("delegate kid -d --name grandkid '[[ask make]]'");
    let [id] = world.questions();
    assert!(root.until_it_says(&id).contains("? grandkid wants to run"));
    assert_eq!(world.json("pending root")[0]["id"], id);
    world.touch("go");
    world.ok(&format!("answer {id} allow"));
    let ran = root.finish().exits(0).says("↳ kid").says("↲ grandkid scripted ✓ completed");
    assert_eq!(ran.says("↲ kid").stdout, "mine\n");
}

#[test]
fn canceling_the_root_stops_the_whole_tree() {
    let world = World::new();
    world.detach("root", "[[hang]]");
    let kid = world.start("delegate root --name kid '[[touch begun]] [[hang]]'");
    world.until_touched("begun");
    world.ok("delegate kid -d --name grandkid '[[run echo $$ > pid; exec sleep 600]]'");
    let command = world.pid_in("pid");
    world.ok("cancel root");
    kid.finish().exits(130);
    assert!(!process::is_alive(command));
    assert_eq!(
        ["root", "kid", "grandkid"].map(|name| world.turns(name, "outcome")),
        [["canceled"]; 3]
    );
    world.ok("rm root").prints("2 sessions below it");
}

#[test]
fn a_child_that_cannot_be_started_is_refused_and_stores_nothing() {
    let world = World::with_settings("max_depth = 1");
    world.detach("root", "[[hang]]");
    world.ok("delegate root -d --name kid '[[hang]]'");
    world.refused("delegate kid deeper", 2, "limit_exceeded");
    world.refused("consult root --agent nobody hi", 2, "invalid_argument");
    world.refused("delegate root --name kid hi", 6, "conflict");
    assert_eq!(items(&world.json("ls")).len(), 2);
}

#[test]
fn handoff_starts_a_new_root_from_the_transcript() {
    let world = World::new();
    world.ok("run -s a --agent shell --approve all 'echo $((6 * 7))x'");
    world.ok("handoff a --agent scripted --name b").prints("ok");
    let Some(Entry::Prompt { others, .. }) = world.agent.entries().pop() else {
        panic!("no prompt")
    };
    assert!(json!(others).to_string().contains("42x"), "{others:?}");
    assert_eq!((&world.json("show b")["parent"], world.turns("a", "id").len()), (&json!(null), 1));
    world.ok("handoff b '[[say asked]]'").prints("asked").says("session ");
}

#[test]
fn fork_copies_the_history_and_the_two_then_differ() {
    let world = World::new();
    world.ok("run -s a one");
    assert_eq!(world.ok("fork a --name b").stdout, "b\n");
    world.ok("run -s b '[[count]]'").prints("count=2");
    world.ok("run -s b '[[count]]'").prints("count=3");
    world.ok("run -s a '[[count]]'").prints("count=2");
    assert_eq!(world.json("fork a --name c")["turns"], json!([]));
    world.detach("a", "[[hang]]");
    world.refused("fork a", 1, "subject_state");
}
