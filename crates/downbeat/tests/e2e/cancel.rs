//! `cancel`: it leaves no command of the turn alive, and touches no other process.

use serde_json::json;

use crate::harness::{World, process};

/// Writes its pid to the file `name`, and sleeps through any signal that can be ignored.
fn sleeper(name: &str) -> String {
    format!("sh -c 'trap \"\" TERM HUP INT; echo $$ > {name}; exec sleep 600'")
}

/// Cancels a turn that takes a cancel `how`, while it runs commands that try to get away.
fn cancel_kills_only_the_turns_commands(how: &str, flags: &str) {
    let world = World::with_settings("cancel_grace = \"1s\"");
    let mut bystander = world.program("sleep");
    bystander.arg("600");
    let mut bystander = world.launch(bystander, b"");
    world.detach("other", &format!("[[run {}]]", sleeper("other")));
    let other = world.pid_in("other");

    let [plain, session, orphan] = ["plain", "session", "orphan"].map(sleeper);
    let command = format!("setsid {session} & (setsid {orphan} &); {plain}");
    world.detach("a", &format!("[[on-cancel {how}]] [[run {command}]]"));
    let commands = ["plain", "session", "orphan"].map(|name| world.pid_in(name));

    assert_eq!(world.json(&format!("cancel a {flags}"))["outcome"], "canceled");
    assert_eq!(commands.map(process::is_alive), [false; 3]);
    assert!(bystander.is_running() && process::is_alive(other));
    assert_eq!(world.turns("other", "phase"), ["running"]);
    world.ok("run -s a '[[count]]'").prints("count=2");
}

#[test]
fn no_command_survives_a_cancel_that_the_agent_confirms() {
    cancel_kills_only_the_turns_commands("confirm", "");
}

#[test]
fn no_command_survives_a_cancel_that_the_agent_ignores() {
    cancel_kills_only_the_turns_commands("ignore", "");
}

#[test]
fn no_command_survives_a_forced_cancel() {
    cancel_kills_only_the_turns_commands("ignore", "--force");
}

#[test]
fn no_command_of_the_shell_agent_survives() {
    let world = World::new();
    let command = format!("(setsid {} &); {}", sleeper("orphan"), sleeper("plain"));
    world.ok(&format!(
        "run -d -s a --agent shell --approve all {}",
        shlex::try_quote(&command).unwrap()
    ));
    let commands = ["plain", "orphan"].map(|name| world.pid_in(name));
    world.ok("cancel a");
    assert_eq!(commands.map(process::is_alive), [false; 2]);
}

#[test]
fn a_background_process_of_an_earlier_turn_is_spared() {
    let world = World::new();
    world.ok(&format!(
        "run -s a {}",
        shlex::try_quote(&format!("[[spawn {}]]", sleeper("server"))).unwrap()
    ));
    let server = world.pid_in("server");
    world.detach("a", &format!("[[run {}]]", sleeper("command")));
    let command = world.pid_in("command");
    world.ok("cancel a");
    assert_eq!([server, command].map(process::is_alive), [true, false]);
}

#[test]
fn a_cancel_from_another_shell_ends_the_run_with_130_and_closes_its_question() {
    let world = World::new();
    let run = world.start("run -s a '[[ask make]]'");
    world.questions::<1>();
    assert_eq!(world.ok("cancel a").json()["outcome"], "canceled");
    run.finish().exits(130);
    assert_eq!(world.json("pending"), json!([]));
}

#[test]
fn with_nothing_running_it_says_so_and_exits_0() {
    let world = World::new();
    world.ok("run -s a hi");
    assert_eq!(world.ok("cancel a").says("nothing is running").stdout, "");
    assert_eq!(world.json("cancel a"), json!(null));
    let ended = &world.turns("a", "id")[0];
    assert_eq!(world.json(&format!("cancel a --turn {ended}"))["outcome"], "completed");
}

#[test]
fn naming_a_queued_prompt_removes_only_that() {
    let world = World::new();
    let [_, second, _] = ["[[wait go]]", "two", "three"].map(|prompt| world.detach("a", prompt));
    assert_eq!(world.json(&format!("cancel a --turn {second}"))["phase"], "removed");
    world.run(&format!("wait a --turn {second}")).exits(130);
    world.touch("go");
    world.ok("wait a");
    assert_eq!(world.agent.prompts(), ["[[wait go]]", "three"]);
}
