//! What a person sees and types, on a real pseudo-terminal.

use rustix::process::Signal;

use crate::harness::{World, eventually, found, process};

/// Leaves the home folder, in which a turn's last line says that it has no snapshot.
const IN_A_PROJECT: &str = "mkdir project; cd project";

/// The screen's lines, without the times at their ends.
fn untimed(screen: &str) -> Vec<&str> {
    let is_time =
        |word: &str| word.ends_with('s') && word.starts_with(|c: char| c.is_ascii_digit());
    let untimed = |line| match str::rsplit_once(line, ' ') {
        Some((text, last)) if is_time(last) => text,
        _ => line,
    };
    screen.lines().map(untimed).collect()
}

#[test]
fn a_question_shows_the_exact_command_and_takes_one_key() {
    let world = World::new();
    let run = "exec downbeat run -s a --agent shell 'echo one\necho two'";
    let mut terminal = world.terminal(&format!("{IN_A_PROJECT}; {run}"));
    terminal.until_it_shows("press y/n");
    terminal.press("y");
    let expected = [
        "new session a: shell in ~/project",
        "? a wants to run",
        "  $ echo one",
        "  > echo two",
        "  [y] Run it   [n] Don't run it   [m] No, and say why",
        "  allowed",
        "one",
        "two",
        "✓ $ echo one echo two",
        "✓ completed",
    ];
    assert_eq!(untimed(&terminal.exits(0)), expected);
    assert!(terminal.is_as_found());
}

#[test]
fn an_edit_shows_its_diff_and_is_asked_even_if_the_prompt_was_piped() {
    let world = World::new();
    let mut terminal = world.terminal("echo '[[edit f.txt old new]]' | downbeat run");
    assert!(terminal.until_it_shows("press y/n/m/a").contains("\n  -old\n  +new\n"));
    terminal.press("n");
    assert!(terminal.exits(0).contains("denied"));
    assert!(!world.folder.join("f.txt").exists());
}

#[test]
fn what_was_typed_ahead_answers_nothing_and_questions_come_one_by_one() {
    let world = World::new();
    let mut terminal = world.terminal("downbeat run '[[say ready]] [[wait go]] [[ask one & two]]'");
    terminal.until_it_shows("ready");
    terminal.press("yyy");
    eventually("the keys to be echoed", || terminal.raw().contains("yyy"));
    world.touch("go");
    terminal.until_it_shows("1 more to come");
    terminal.press("n");
    terminal.until_it_shows("wants to run\n  $ two");
    terminal.press("a");
    terminal.exits(0);
    assert_eq!(world.agent.answers(), ["one: no", "two: always"]);
}

#[test]
fn a_question_that_is_answered_elsewhere_goes_away() {
    let world = World::new();
    let mut terminal = world.terminal("downbeat run '[[ask make]]'");
    terminal.until_it_shows("press y/n");
    let [id] = world.questions();
    world.ok(&format!("answer {id} deny"));
    let screen = terminal.exits(0);
    assert!(screen.contains("denied") && !screen.contains("press"), "{screen}");
}

#[test]
fn a_denial_says_why_and_the_rest_of_one_that_came_too_late_answers_nothing() {
    let world = World::new();
    let terminal = world.terminal("downbeat run -s a '[[ask one]] [[ask two]]'");
    terminal.until_it_shows("press y/n");
    terminal.press_for("m", "What should it do instead?");
    let [id] = world.questions();
    world.ok(&format!("answer {id} allow"));
    terminal.until_it_shows("it has closed meanwhile");
    terminal.press_for("a", "\na");
    terminal.press_for("\n", "press y/n");
    terminal.press("m");
    eventually("a second line", || terminal.screen().matches("do instead?").count() == 2);
    terminal.press("try three\n");
    eventually("the reason", || world.turns("a", "prompt").ends_with(&["try three".into()]));
    assert_eq!(world.agent.answers(), ["one: yes", "two: no"]);
}

#[test]
fn the_terminal_is_left_as_it_was_found_after_ctrl_c_or_a_signal() {
    let world = World::new();
    for code in [130, 143] {
        let mut terminal = world.terminal("exec downbeat run '[[ask make]]'");
        terminal.until_it_shows("press y/n");
        assert!(!terminal.is_as_found());
        match code {
            130 => terminal.press("\x03"),
            _ => process::signal(terminal.pid(), Signal::TERM),
        }
        terminal.exits(code);
        assert!(terminal.is_as_found());
    }
    world.questions::<1>();
}

#[test]
fn the_status_says_how_to_force_a_cancel_that_is_ignored() {
    let world = World::with_settings("cancel_grace = \"1h\"");
    let mut terminal =
        world.terminal("exec downbeat run -s a '[[on-cancel ignore]] [[say begun]] [[hang]]'");
    terminal.until_it_shows("begun");
    terminal.press("\x03");
    terminal.until_it_shows("a second Ctrl-C forces it");
    terminal.press("\x03");
    assert!(terminal.exits(130).contains("■ canceled"));
}

#[test]
fn a_running_tool_and_a_child_show_live_and_leave_no_trace() {
    let world = World::new();
    let prompt = "[[run echo compiling; until test -e go; do sleep 0.1; done]] [[say done]]";
    let mut terminal = world.terminal(&format!("downbeat run -s a '{prompt}'"));
    terminal.until_it_shows("\n  compiling\n");
    world.ok("delegate a -d --name kid '[[tool Reading]] [[wait go]]'");
    terminal.until_it_shows("· Reading");
    let first_line =
        || terminal.screen().lines().find(|line| line.starts_with("▸ $ echo")).map(str::to_owned);
    let before = found("the tool's line", first_line);
    eventually("its time to move on", || first_line().is_some_and(|line| line != before));
    world.touch("go");
    let screen = terminal.exits(0);
    assert_eq!((screen.lines().count(), screen.contains('▸')), (6, false), "{screen}");
}

#[test]
fn silence_shows_beneath_an_unfinished_line_which_then_goes_on() {
    let world = World::new();
    let run = "downbeat run -s a '[[say half ]] [[wait ../go]] [[say whole]]'";
    let mut terminal = world.terminal(&format!("{IN_A_PROJECT}; {run}"));
    terminal.until_it_shows("silent for 1");
    world.ok("ls").prints("running, silent");
    world.touch("go");
    assert_eq!(untimed(&terminal.exits(0))[1..], ["half whole", "✓ completed"]);
}

#[test]
fn no_control_sequence_of_an_agent_reaches_the_terminal() {
    let world = World::new();
    let dirty = "a\x1b]52;c;evil\x07b\x1b[2J\u{9b}c";
    let script = format!("[[say {dirty}]] [[tool {dirty}]] [[ask {dirty}]] [[error {dirty}]]");
    std::fs::write(world.folder.join("prompt"), script).unwrap();
    let others = [
        "show a --full",
        "show a --json",
        "export a",
        "watch --no-follow",
        "wait a",
        "search evil",
    ];
    let others = others.map(|line| format!("downbeat {line}")).join("; ");
    let mut terminal = world.terminal(&format!("downbeat run -s a -f prompt; {others}"));
    terminal.until_it_shows(r"$ a\u{1b}]52;c;evil\u{7}b\u{1b}[2J\u{9b}c");
    terminal.press("y");
    terminal.exits(0);
    let raw = terminal.raw();
    assert!(
        raw.contains("abc")
            && !raw.contains("\x1b]")
            && !raw.contains("\x1b[2J")
            && !raw.contains(['\x07', '\u{9b}'])
    );
}

#[test]
fn no_color_is_honoured() {
    let world = World::new();
    for (variable, has_colour) in [("", true), ("export NO_COLOR=1;", false)] {
        let mut terminal =
            world.terminal(&format!("{variable} downbeat run '[[run true]]'; downbeat ls"));
        terminal.exits(0);
        assert_eq!(terminal.raw().contains("\x1b[0m"), has_colour);
    }
}
