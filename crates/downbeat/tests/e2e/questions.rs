//! `pending` and `answer`, and questions where there is no terminal.

use serde_json::json;

use crate::harness::{World, each, items};

#[test]
fn with_no_terminal_a_question_stays_open_and_stderr_says_how_to_answer() {
    let world = World::new();
    for flags in ["", "--json"] {
        let mut run = world.start(&format!("run {flags} --agent shell 'echo $((6 * 7))x'"));
        let said = run.until_it_says("allow|deny");
        let [id] = world.questions();
        assert!(
            said.contains("$ echo $((6 * 7))x") && said.contains(&format!("downbeat answer {id} "))
        );
        world.ok(&format!("answer {id} allow")).prints("allowed");
        run.finish().exits(0).prints("42x");
    }
}

#[test]
fn pending_lists_the_interactions_of_all_sessions_or_of_one() {
    let world = World::new();
    assert_eq!(world.json("pending"), json!([]));
    let turn = world.detach("a", "[[ask make]]");
    world.questions::<1>();
    world.detach("b", "[[edit f.txt old new]]");
    let [first, second] = world.questions();

    let open = &world.json("pending")[0];
    let fields = json!(["session", "turn", "kind", "title", "status"].map(|field| &open[field]));
    assert_eq!(fields, json!([world.json("show a")["id"], turn, "approval", "make", "pending"]));
    assert_eq!(open["options"][2], json!({ "id": "yes", "name": "Allow", "kind": "allow_once" }));
    assert_eq!(each(items(&world.json("pending b")), "id"), [second]);
    let shown =
        world.ok("pending").prints("? a wants to run\n  $ make\n").prints("  -old\n  +new\n");
    shown.prints(&format!("downbeat answer {first} allow|deny|always"));
    world.ok("show a").prints(&format!("downbeat answer {first}"));
}

#[test]
fn the_same_answer_again_succeeds_and_another_conflicts() {
    let world = World::new();
    world.detach("a", "[[ask make]]");
    let [id] = world.questions();
    assert!(
        world
            .refused(&format!("answer {id} maybe"), 2, "invalid_argument")
            .contains("always, no, yes")
    );
    world.refused(&format!("answer {id} allow --message why"), 2, "invalid_argument");
    for choice in ["allow", "allow", "yes"] {
        assert_eq!(world.json(&format!("answer {id} {choice}"))["status"], "answered");
    }
    world.refused(&format!("answer {id} deny"), 6, "conflict");
    world.ok("wait a");
    assert_eq!(world.agent.answers(), ["make: yes"]);
}

#[test]
fn a_message_with_a_denial_is_the_next_prompt() {
    let world = World::new();
    world.detach("a", "[[ask make]]");
    world.detach("a", "queued");
    let [id] = world.questions();
    for _ in 0..2 {
        world.ok(&format!("answer {id} deny --message 'use just'"));
    }
    world.ok("wait a");
    assert_eq!(world.agent.prompts(), ["[[ask make]]", "use just", "queued"]);
}

#[test]
fn a_question_that_was_withdrawn_cannot_be_answered() {
    let world = World::new();
    world.detach("a", "[[ask-until go make]]");
    let [id] = world.questions();
    world.touch("go");
    world.questions::<0>();
    world.refused(&format!("answer {id} allow"), 6, "conflict");
}

#[test]
fn wait_says_what_it_is_waiting_for() {
    let world = World::new();
    world.detach("a", "[[ask make]]");
    let [id] = world.questions();
    world.start("wait a").until_it_says(&format!("downbeat answer {id}"));
}
