//! Writing prompts and reading answers.

use std::fs;

use super::*;

#[test]
fn an_answer_is_markdown_in_the_scrollback_and_no_control_code() {
    let world = World::new();
    let dirty = "a\x1b]52;c;evil\x07b\x1b[2J\u{9b}c";
    let items: String = (1..=300).map(|number| format!("- item {number}\n")).collect();
    let script = format!("[[tool {dirty}]] [[tool-end]] [[say **bold** {dirty}\n\n{items}\nend]]");
    fs::write(world.folder.join("prompt"), script + "[[usage 10 5 0.25]]").unwrap();
    let mut terminal = chat(&world, "a --file prompt");
    terminal.until_it_shows("✓ completed");
    terminal.until_it_shows("a · scripted · small · default");
    eventually("the cost", || terminal.screen().trim_end().ends_with("$0.25"));
    terminal.until_it_sleeps();
    terminal.press(CTRL_D);
    assert!(terminal.exits(0).ends_with("to come back: downbeat chat a") && terminal.is_as_found());

    let history = terminal.history();
    let answer = history.split_once("● bold abc\n").unwrap().1;
    let listed = answer.lines().filter_map(|row| row.split_once("item ")?.1.parse::<u32>().ok());
    assert!(listed.eq(1..=300), "each row once, in order:\n{answer}");
    assert!(!history.contains(['─', '⠋']), "the live area has left a trace:\n{history}");
    let raw = terminal.raw();
    assert!(
        !raw.contains("\x1b]") && !raw.contains("\x1b[2J") && !raw.contains(['\x07', '\u{9b}'])
    );
}

#[test]
fn the_editor_has_lines_history_pastes_and_files() {
    let world = World::new();
    world.script("mkdir src; echo 'fn main() {}' >src/main.rs; printf 'echo outside >$1' >edit");
    let terminal = world.terminal("EDITOR='sh edit' exec downbeat chat a");
    terminal.until_it_shows(IDLE);
    terminal.press_for("one\\\r", "› one\n");
    terminal.paste("two\rthree\x1b[31m\r");
    terminal.press_for("日本語", "› one\n  two\n  three\n  日本語");
    terminal.enter("", "✓ completed");

    terminal.until_it_shows(IDLE);
    terminal.press_for(UP, "─\n› one\n  two");
    terminal.press_for(CTRL_C, IDLE);
    terminal.paste(&"long\n".repeat(2000));
    terminal.press_for(" @mai", "❯ @src/main.rs");
    terminal.press_for("\t", "› [paste 1: 2000 lines] @src/main.rs");
    terminal.enter("", "Attached: ");

    terminal.press_for("\x07", "─\n› outside");
    let long = "long\n".repeat(2000) + " @src/main.rs ";
    assert_eq!(world.turns("a", "prompt"), ["one\ntwo\nthree\n日本語", &long]);
}

#[test]
fn during_a_turn_enter_queues_and_one_key_steers_and_esc_stops() {
    let world = World::new();
    let terminal = chat(&world, &format!("a {}", world.agent_with("--steering take")));
    terminal.enter("[[say begun]] [[steered]] [[hang]]", "● begun");
    terminal.enter("second", "queued #2 second");
    terminal.enter("third", "queued #3 third");
    terminal.press_for(&format!("go left{CTRL_S}"), "steered: go left");

    terminal.press_for("\x1b[1;3A", "› /edit ");
    terminal.enter(" time", "queued #3 third time");
    terminal.enter("/drop 2", "queued #2 third time");
    terminal.press_for(ESC, "■ canceled");
    terminal.until_it_shows("paused #2 third time");
    terminal.enter("/resume", "✓ completed");
    assert_eq!(world.turns("a", "prompt")[1..], ["third time"]);
}

#[test]
fn a_resize_redraws_the_live_area_and_wraps_wide_characters() {
    let world = World::new();
    let terminal = chat(&world, "a");
    let text = "日本語".repeat(8);
    terminal.press_for(&format!("[[say {text}]]"), "]]");
    terminal.resize(30, 30);
    terminal.until_it_shows(&format!("\n{}\n› [[say 日本語日本語日本語日\n", "─".repeat(29)));
    let screen = terminal.enter("", "✓ completed");
    assert!(
        screen.contains("● 日本語日本語日本語日本語日\n  本語日本語日本語日本語\n"),
        "{screen}"
    );
    terminal.resize(30, 70);
    terminal.until_it_shows(&format!("{0}\n›  Type a prompt", "─".repeat(69)));
    assert_eq!(terminal.history().matches(IDLE).count(), 1);
}

#[test]
fn the_output_of_a_shell_is_no_markdown_and_no_color_keeps_the_cursor() {
    let world = World::new();
    let terminal = world.terminal("NO_COLOR=1 exec downbeat chat -a shell --approve all");
    terminal.until_it_shows(IDLE);
    terminal.enter("echo '# *a*'; echo b", "# *a*\n    b\n");
    assert!(!terminal.raw().contains("\x1b[0m") && terminal.raw().contains("\x1b[7m"));
}

#[test]
fn without_a_terminal_both_commands_name_the_one_to_use() {
    let world = World::new();
    assert!(world.refused("chat", 2, "invalid_argument").contains("downbeat run"));
    world.run("top").exits(2).says("downbeat ls");
}
