//! Answering in place, and the accidents that must not.

use serde_json::json;

use super::*;
use crate::forms::{SECRET, form, received};

#[test]
fn typing_on_and_pasting_answer_nothing() {
    let world = World::new();
    let terminal = chat(&world, "a '[[wait go]] [[ask git push --force]] [[hang]]'");
    terminal.until_it_shows(WORKING);
    terminal.press_for("fix ", "› fix");
    world.touch("go");
    terminal.until_it_shows("│   $ git push --force");
    terminal.until_it_shows("Tab to answer");
    terminal.press_for("a", "› fix a");
    terminal.press_for("y", "› fix ay");
    terminal.enter("", "queued #2 fix ay");

    terminal.choose("Allow");
    terminal.paste("y\r\t\r");
    terminal.until_it_shows("─\n› y\n");
    terminal.press_for(CTRL_C, WORKING);
    terminal.until_it_shows("Tab to answer");
    // As a terminal that does not mark its pastes sends one.
    terminal.press("\t\r");
    terminal.until_it_sleeps();
    terminal.choose("Allow");
    terminal.press_for("y", "─\n› y");
    terminal.enter("", "that would be a prompt");
    world.questions::<1>();

    terminal.choose("Reject");
    terminal.enter("", "? $ git push --force: denied");
    eventually("the answer", || world.agent.answers() == ["git push --force: no"]);
}

#[test]
fn a_denial_says_why_and_one_that_comes_too_late_answers_no_other_question() {
    let world = World::new();
    let terminal = chat(&world, "a '[[ask one]] [[ask two]]'");
    terminal.choose("No, and say why");
    terminal.enter("", "What should it do instead?");
    terminal.press_for("leave ", "┃ › leave");
    let [one] = world.questions();
    world.ok(&format!("answer {one} allow"));
    terminal.until_it_shows("Not sent: the question has closed");
    eventually("the next question", || world.questions() != [one.clone()]);
    terminal.press_for("a\t", "┃ › leave a");
    terminal.enter("", "─\n› leave a");

    terminal.choose("No, and say why");
    terminal.enter("", "What should it do instead?");
    terminal.enter("try three", "› try three\n\n● ok");
    assert_eq!(world.agent.answers(), ["one: yes", "two: no"]);
}

#[test]
fn a_form_is_filled_in_with_its_secret_unseen() {
    let world = World::new();
    std::fs::write(world.folder.join("prompt"), form()).unwrap();
    let terminal = chat(&world, "a --approve all --file prompt");
    terminal.until_it_shows("Tab to answer");
    for (keys, shown) in [
        ("\t", "1/4 Color"),
        ("\r", "this field is required"),
        (UP, "❯ Blue"),
        ("\r", "2/4 extras"),
        (DOWN, "❯ [ ] logs"),
        (" ", "❯ [x] logs"),
        (DOWN, "❯ [ ] docs"),
        (" ", "❯ [x] docs"),
        ("\r", "3/4 port"),
        ("80\r", "at least 1024"),
        ("80\r", "4/4 token"),
        (SECRET, "•••••••••••••••"),
    ] {
        terminal.press_for(keys, shown);
    }
    assert!(!terminal.raw().contains("hunter2"));
    terminal.enter("", "✓ completed");
    let values = json!({ "color": "b", "extras": ["logs", "docs"], "port": 8080, "token": SECRET });
    assert_eq!(received(&world), values);
}

#[test]
fn a_plan_that_is_taller_than_the_screen_is_shown_whole_and_exactly() {
    let world = World::new();
    let steps: String = (1..=90).map(|number| format!("step {number} src/*/gen/*.rs\n")).collect();
    std::fs::write(world.folder.join("prompt"), format!("[[ask-plan {steps}]]")).unwrap();
    let terminal = chat(&world, "a --mode plan --file prompt");
    terminal.until_it_shows("more lines below (PgDn)");
    assert!(terminal.history().contains("\n  step 90 src/*/gen/*.rs\n"));
    terminal.press_for("\x1b[6~", "│   step 90 src/*/gen/*.rs");
    terminal.until_it_shows("Tab to answer");
    terminal.press_for("\t", "┃ ❯ ");
    terminal.enter("", "✓ completed");
    assert!(world.agent.answers()[0].ends_with(": yes"));
}
