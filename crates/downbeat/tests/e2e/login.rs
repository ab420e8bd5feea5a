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
