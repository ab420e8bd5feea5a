//! Losing the terminal or the daemon, and sends that fail.

use rustix::process::Signal;

use super::*;
use crate::harness::process;

#[test]
fn a_lost_terminal_stops_nothing_and_the_next_chat_picks_up_with_the_draft() {
    let world = World::new();
    let mut first = chat(&world, "a '[[say half]] [[wait go]] [[say -whole]] [[ask make]]'");
    first.until_it_shows("● half");
    first.press_for("not yet sent", "› not yet sent");
    first.hang_up();
    first.exits(143);

    let mut second = chat(&world, "--continue");
    second.until_it_shows("● half");
    second.until_it_shows("─\n› not yet sent");
    world.touch("go");
    second.until_it_shows("● half-whole");
    second.until_it_shows("wants to run");
    process::signal(second.pid(), Signal::TERM);
    assert!(second.exits(143).contains("it works on") && second.is_as_found());
    world.questions::<1>();
}

#[test]
fn a_draft_follows_its_session_through_a_rename_and_the_trash_and_is_erased_with_it() {
    let world = World::new();
    let count = || std::fs::read_dir(world.home.join("drafts")).unwrap().count();
    for name in ["a", "purged", "pruned", "expired"] {
        world.ok(&format!("run -s {name} hi"));
        let mut terminal = chat(&world, name);
        terminal.press_for(&format!("for {name}"), &format!("› for {name}"));
        terminal.hang_up();
        terminal.exits(143);
    }
    world.ok("rename a b");
    world.ok("rm b");
    world.ok("rm purged --purge");
    assert_eq!(count(), 3);

    world.ok("restore b --name c");
    world.ok("rm expired");
    world.set_settings("trash_keep = \"1ms\"");
    world.ok("ls --deleted");
    eventually("the expired session's draft to go", || count() == 2);
    let mut terminal = chat(&world, "c");
    terminal.until_it_shows("─\n› for a");
    terminal.hang_up();
    terminal.exits(143);

    world.ok("prune --older-than 0s --dry-run");
    assert_eq!(count(), 2);
    world.ok("prune --older-than 0s");
    assert_eq!(count(), 0);
}

#[test]
fn a_draft_outlasts_a_daemon_on_another_store() {
    let world = World::new();
    let leave_draft = |name: &str| {
        world.ok(&format!("run -s {name} hi"));
        let mut terminal = chat(&world, name);
        terminal.press_for("unsent", "› unsent");
        terminal.hang_up();
        terminal.exits(143);
    };
    leave_draft("a");
    world.ok("daemon stop --all");
    std::fs::rename(world.home.join("downbeat.db"), world.folder.join("first.db")).unwrap();

    leave_draft("expired");
    world.ok("rm expired");
    world.set_settings("trash_keep = \"1ms\"");
    world.ok("ls --deleted");
    let count = || std::fs::read_dir(world.home.join("drafts")).unwrap().count();
    eventually("the expired session's draft to go", || count() < 2);

    world.ok("backup --restore first.db");
    chat(&world, "a").until_it_shows("─\n› unsent");
}

#[test]
fn keys_that_arrive_with_a_resize_or_in_a_long_burst_are_all_read() {
    let world = World::new();
    let terminal = chat(&world, "a");
    for columns in [90, 80, 70, 60] {
        process::suspend(terminal.pid());
        terminal.resize(30, columns);
        process::signal(terminal.pid(), Signal::CONT);
        terminal.press_for(&format!("{columns},"), &format!("{columns},"));
    }
    terminal.press_for(&format!("{}the-end", "word ".repeat(400)), "the-end");
}

#[test]
fn a_restart_of_the_daemon_loses_and_repeats_nothing() {
    let world = World::new();
    let terminal = chat(&world, "a '[[say one-]] [[wait go]] [[say two]]'");
    terminal.until_it_shows("● one-");
    terminal.until_it_shows("a · scripted · small");
    world.ok("daemon stop");
    terminal.until_it_shows("waiting for the daemon to come back");
    world.touch("go");
    world.ok("ls");
    terminal.until_it_shows("● one-two\n\n✓ completed");
    terminal.until_it_hides("waiting for the daemon");

    // The prompt is on its way when the daemon dies.
    let daemon = world.daemon();
    process::signal(daemon, Signal::STOP);
    terminal.enter("[[count]]", "sending [[count]]");
    process::kill(daemon);
    terminal.until_it_shows("count=2");
    assert_eq!(world.turns("a", "outcome").len(), 2);
}

#[test]
fn a_prompt_that_is_refused_comes_back_with_its_settings() {
    let world = World::new();
    let terminal = chat(&world, "a --agent nobody --model large");
    terminal.enter("[[settings]]", "✗ not sent: ");
    terminal.until_it_shows("─\n› [[settings]]");
    terminal.press_for(CTRL_C, IDLE);
    terminal.enter("/agent scripted", "a · scripted");
    terminal.press_for(&UP.repeat(2), "─\n› [[settings]]");
    terminal.enter("", "model=large");
    terminal.until_it_shows("✓ completed turn 1");
    terminal.until_it_shows(IDLE);
    terminal.enter("/retry", "✓ completed turn 2");
    assert_eq!(world.turns("a", "prompt"), ["[[settings]]"; 2]);
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_until_fg() {
    let world = World::new();
    let mut terminal = world.terminal("set -m; downbeat chat; echo suspended; read line; fg");
    terminal.until_it_shows(IDLE);
    terminal.press_for("draft", "› draft");
    terminal.press_for("\x1a", "suspended");
    assert!(terminal.is_as_found());
    terminal.enter("", "› draft");
    terminal.press_for(CTRL_C, IDLE);
    terminal.press_for(CTRL_C, "Ctrl-C again leaves");
    terminal.press(CTRL_C);
    terminal.exits(0);
    assert!(terminal.is_as_found());
}
