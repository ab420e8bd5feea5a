//! `login`.

use serde_json::json;

use crate::harness::{World, each, items};

#[test]
fn an_agent_is_asked_to_log_in_and_no_daemon_starts() {
    let world = World::new();
    let agent = world.agent_with("--login saved");
    assert_eq!(each(items(&world.json(&format!("login {agent} --list"))), "id"), ["token"]);
    let unknown = world.refused(&format!("login {agent} --method pin"), 2, "invalid_argument");
    assert!(unknown.ends_with("choose one of: token") && !world.folder.join("saved").exists());

    assert_eq!(world.json(&format!("login {agent}"))["method"], "token");
    assert_eq!(std::fs::read_to_string(world.folder.join("saved")).unwrap(), "token");
    assert_eq!(world.processes(), [0; 0]);

    let failing = world.agent_with("--login no/such/folder");
    world.refused(&format!("login {failing}"), 1, "auth_required");
    world.refused("login shell", 2, "invalid_argument");
    world.refused("login nobody", 2, "invalid_argument");
    world.refused("login --agent-cmd true", 1, "agent_start_failed");
}

#[test]
fn a_terminal_method_runs_the_agents_program_with_the_persons_input() {
    let world = World::new();
    let method =
        json!({ "id": "code", "type": "terminal", "args": ["ask"], "env": { "CODE": "7" } });
    let about = json!({ "id": 1, "result": { "authMethods": [method] } });
    let script = format!(
        "read -r line\n[ \"$1\" = ask ] || exec echo '{about}'\necho checked\n[ \"$line\" = $CODE ]"
    );
    std::fs::write(world.folder.join("agent.sh"), script).unwrap();
    let login = "downbeat --json login --agent-cmd 'sh agent.sh'";
    let done = world.sh(&format!("echo 7 | {login}")).exits(0).says("checked");
    assert_eq!(done.json()["method"], "code");
    world.sh(&format!("echo 8 | {login}")).exits(1).prints("the login failed");
}

#[test]
fn a_key_is_tried_on_codex_and_never_in_place_of_a_saved_login_of_gemini() {
    let refuses = "--login saved --on-session '[[error -32000 expired]]'";
    for (name, is_tried) in [("codex-acp", true), ("gemini-cli", false), ("other", false)] {
        let world = World::new();
        let agent = world.agent_with(&format!("--name {name} {refuses}"));
        world.run(&format!("run {agent} hi")).exits(1).says("downbeat login");
        assert_eq!(world.folder.join("saved").exists(), is_tried, "{name}");
    }
}

#[test]
fn a_saved_login_of_gemini_that_fails_on_a_restore_is_left_alone() {
    let world = World::new();
    let refusing = "--name gemini-cli --login saved --on-session '[[error -32000 expired]]'";
    let choose = |flags: &str| {
        let command = shlex::split(&world.agent_with(flags)).unwrap().remove(1);
        world.set_settings(&format!("[agents.mine]\ncommand = {command:?}"));
    };
    choose("--name gemini-cli");
    world.ok("run -s a -a mine hi");
    world.ok("close a");
    choose(refusing);
    world.run("run -s a hi").exits(1).says("auth_required");
    assert!(!world.folder.join("saved").exists());
}
