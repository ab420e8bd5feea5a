//! The chat's own commands, and the agent's.

use super::*;

#[test]
fn a_change_is_seen_undone_redone_and_landed() {
    let world = World::in_repository();
    let terminal = chat(&world, "fix --worktree --approve all");
    terminal.enter("[[edit b.rs old new]]", "1 file +1 -0\n");
    terminal.until_it_shows("- old\n  + new");
    eventually("the status", || terminal.screen().trim_end().ends_with("1 file +1 -0"));
    terminal.enter("/diff", "added  b.rs  +1 -0");
    terminal.enter("/diff --turn 1", "diff --git a/b.rs");
    terminal.enter("/undo", "undid turn 1: 1 file");
    terminal.enter("/redo", "redid turn 1: 1 file");
    terminal.enter("/land --check false", "✗ ");
    terminal.enter("/land --check 'test -e b.rs'", "landed fix on main");
    chat(&world, "fix").until_it_shows("turn 1 was undone");
    assert_eq!(world.script("git status --short; cat b.rs"), "new");
}

#[test]
fn settings_plans_and_the_agents_commands_are_at_hand() {
    let world = World::new();
    let terminal = chat(&world, &format!("a {}", world.agent_with("--settings dependent")));
    terminal.press_for("/", "❯ /help");
    terminal.press_for("mod", "❯ /model");
    terminal.enter("", "❯ small  set now");
    terminal.press_for(DOWN, "❯ large");
    terminal.enter("", "a · large");
    terminal.enter("/effort high", "a · large · high");
    terminal.enter("/mode plan", "high effort · plan mode");
    let commands = r#"[{"name":"compact","description":"Shorten it"},{"name":"undo","description":"Its own"}]"#;
    let update = format!(
        r#"{{"sessionUpdate":"available_commands_update","availableCommands":{commands}}}"#
    );
    terminal.enter(&format!("[[update {update} ]] [[settings]] [[options]]"), "/implement carries");
    terminal.until_it_shows("mode=plan model=largethinking=high");
    terminal.enter("/implement", "› Implement the plan.");
    terminal.until_it_shows("high effort · default mode");
    terminal.press_for("\x1b[Z", "auto mode (next)");

    terminal.enter("/model huge", "choose one of: small, large");
    terminal.press_for(CTRL_C, "─\n›  ");
    terminal.press_for("/comp", "❯ /compact  Shorten it");
    terminal.press_for("\t", "─\n› /compact ");
    terminal.enter("now", "› /compact now\n\n");
    terminal.enter("//undo", "› /undo\n\n");
    assert_eq!(world.turns("a", "prompt")[2..], ["/compact now", "/undo"]);
}

#[test]
fn a_goal_runs_its_rounds_and_a_child_reports_and_can_be_opened() {
    let world = World::in_repository();
    let terminal = chat(&world, "a");
    terminal.enter("/goal --until 'test -e done' --max-turns 1", "next prompt begins this goal");
    terminal.enter("try", "goal paused (max_turns)");
    terminal.until_it_shows("✗ $ test -e done");
    world.touch("done");
    terminal.enter("/goal --resume --max-turns 3", "✓ goal passed");

    terminal.enter("/delegate scripted [[ask make]] [[say from below]]", "below]]) wants to run");
    terminal.choose("Allow");
    terminal.enter("", "↲ ");
    terminal.until_it_shows("make: yes");
    terminal.enter("/children", "scripted (delegate)");
    terminal.enter("/fork b", "downbeat · b ·");
    terminal.enter("/open a", "to come back: downbeat chat b");
}
