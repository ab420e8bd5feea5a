//! `top`.

use super::*;

#[test]
fn what_waits_comes_first_and_rows_that_move_get_no_answer() {
    let world = World::new();
    world.detach("busy", "[[tool Compiling]] [[hang]]");
    world.detach("first", "[[ask one]]");
    let [one] = world.questions();
    world.detach("second", "[[ask two]] [[ask three]] [[hang]]");
    world.questions::<2>();
    world.ok("run -s done hello");
    let terminal = world.terminal("exec downbeat top");
    let screen = terminal.until_it_shows("q quit");
    assert!(screen.contains("2 waiting for you · 1 working · 4 sessions"), "{screen}");
    let places = ["❯ first", "  second", "  busy", "  done"].map(|name| screen.find(name).unwrap());
    assert!(places.is_sorted(), "{screen}");

    // The second row slides into the place of the one that is aimed at.
    terminal.choose("Allow");
    world.ok(&format!("answer {one} deny"));
    terminal.until_it_shows("second wants to run");
    assert!(!terminal.until_it_shows("Tab to answer").contains("┃"), "the aim has not passed on");
    eventually("the denial", || world.agent.answers() == ["one: no"]);

    terminal.choose("Allow");
    terminal.enter("", "│   $ three");
    terminal.choose("No, and say why");
    terminal.enter("", "What should it do instead?");
    terminal.press_for("q", "┃ › q");
    terminal.press_for("x", "┃ › qx");
    terminal.press("\r");
    eventually("the answers", || world.agent.answers() == ["one: no", "two: yes", "three: no"]);
}

#[test]
fn a_session_is_stopped_or_opened_and_the_selection_follows_it() {
    let world = World::new();
    let mut terminal = world.terminal("mkdir here; cd here; exec downbeat top");
    terminal.until_it_shows("no sessions yet");
    world.detach("a", "[[say begun]] [[tool Compiling]] [[hang]]");
    terminal.until_it_shows("  Compiling");
    terminal.press_for("x", "Stop a?");
    terminal.press_for("y", "nothing was stopped");

    terminal.press_for("x", "Stop a? Enter does");
    world.detach("b", "[[hang]]");
    terminal.until_it_shows("2 working");
    terminal.enter("", "idle, canceled");
    assert_eq!(world.turns("b", "outcome"), ["null"]);
    world.ok("cancel b");
    terminal.until_it_hides("working");
    terminal.until_it_sleeps();

    terminal.press_for(DOWN, "❯ a");
    terminal.enter("", "● begun");
    terminal.press_for(CTRL_D, "downbeat top");
    terminal.press_for("\x0e", "downbeat · a new session · ~/here");
    terminal.press_for(CTRL_D, "downbeat top");
    terminal.press("q");
    assert!(terminal.exits(0).contains("■ canceled") && terminal.is_as_found());
}
