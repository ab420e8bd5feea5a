//! `daemon`, `serve`, `agents`, `doctor`, `backup` and `completions`.

use std::fs;

use rustix::process::Signal;

use crate::harness::http::Api;
use crate::harness::{World, each, eventually, items, process};

#[test]
fn status_starts_nothing_and_any_other_command_starts_the_daemon() {
    let world = World::new();
    assert_eq!(world.json("daemon status")["running"], false);
    world.ok("daemon stop").prints("not running");
    assert!(world.processes().is_empty());
    world.ok("ls");
    assert_eq!(world.json("daemon status")["running"], true);
    assert_eq!(world.processes(), [world.daemon()]);
}

#[test]
fn stop_leaves_agents_working_and_connected_clients_waiting() {
    let world = World::new();
    let mut run =
        world.start("run -s a '[[say one]] [[wait go]] [[say two]] [[sleep 1000]] [[touch done]]'");
    run.until_it_prints("one");
    world.ok("daemon stop").prints("stopped");
    world.touch("go");
    world.until_touched("done");
    assert!(run.is_running());
    assert_eq!(world.json("daemon status")["running"], false);
    world.ok("ls");
    assert_eq!(run.finish().exits(0).stdout, "onetwo\n");
}

#[test]
fn ctrl_c_still_cancels_after_a_stop() {
    let world = World::new();
    let mut run = world.start("run '[[say begun]] [[hang]]'");
    run.until_it_prints("begun");
    world.ok("daemon stop");
    run.signal(Signal::INT);
    run.finish().exits(130);
}

#[test]
fn a_mistake_in_the_settings_keeps_nobody_from_stopping_work_after_a_crash() {
    let world = World::new();
    world.detach("a", "[[touch a]] [[hang]]");
    // Only settings that were edited while the daemon ran know this agent.
    world.set_settings("[agents.later]\nprofile = \"shell\"");
    world.ok("run --detach -s b -a later --approve all 'touch b; sleep 600'");
    world.ok("run --detach -s b 'echo queued'");
    ["a", "b"].iter().for_each(|name| world.until_touched(name));
    world.set_settings("cancel_grase = 1");
    world.kill_daemon();

    world.ok("cancel a");
    assert_eq!(world.turns("a", "outcome"), ["canceled"]);
    world.run("run hi").exits(2).says("cancel_grase");
    world.ok("cancel b --force");
    world.ok("queue resume b");
    world.ok("wait b");
    assert_eq!(world.turns("b", "outcome"), ["canceled", "completed"]);

    world.kill_daemon();
    world.run("serve").exits(2).says("cancel_grase");
    world.ok("daemon stop --all");
    eventually("every process to end", || world.processes().is_empty());
}

#[test]
fn restart_disturbs_no_turn() {
    let world = World::new();
    let mut run = world.start("run -s a '[[say one]] [[wait go]] [[say two]]'");
    run.until_it_prints("one");
    let (waiting, before) = (world.start("wait a"), world.daemon());
    assert_ne!(world.json("daemon restart")["pid"], before);
    world.touch("go");
    assert_eq!(run.finish().exits(0).stdout, "onetwo\n");
    waiting.finish().exits(0);
}

#[test]
fn stop_all_ends_every_agent_and_command() {
    let world = World::new();
    world.ok("run -s idle hi");
    world.detach("a", "[[run echo $$ > pid; exec sleep 600]]");
    let command = world.pid_in("pid");
    world.ok("daemon stop --all");
    assert!(!process::is_alive(command));
    eventually("every process to end", || world.processes().is_empty());
    assert_eq!(world.turns("a", "outcome"), ["canceled"]);
}

#[test]
fn a_home_too_deep_for_a_socket_path_works() {
    let mut world = World::new();
    world.home = world.home.join("dëep".repeat(50));
    world.ok("run --agent shell --approve all 'echo hello'").prints("hello");
}

#[test]
fn serve_prints_its_port_and_serves_the_same_sessions() {
    let world = World::new();
    let api = Api::serve(&world);
    world.ok("run -s a hi");
    assert_eq!(api.call("GET /v1/sessions/a", &[], "").json(200), world.json("show a"));
    world.ok("daemon status").prints(&api.address);
    world.ok("daemon stop");
    api.daemon.finish().exits(0);
    world.start("serve --json --listen 0").until_it_prints(r#"{"address":"127.0.0.1:"#);
}

#[test]
fn agents_says_what_is_installed_and_how_to_get_the_rest() {
    let world = World::new();
    let mut without_path = world.command("agents --json");
    without_path.env("PATH", &world.folder);
    let agents = world.launch(without_path, b"").finish().exits(0).json();
    assert_eq!(
        each(items(&agents), "name"),
        ["claude", "codex", "gemini", "opencode", "shell", "scripted"]
    );
    assert_eq!(
        each(items(&agents), "installed"),
        ["false", "false", "false", "false", "true", "true"]
    );
    world.ok("agents").prints("scripted (default)");
    assert!(agents[0]["install"].to_string().contains("npm install"));
}

#[test]
fn doctor_exits_1_if_anything_is_wrong() {
    let world = World::new();
    world.ok("run hi");
    assert_eq!(world.json("doctor")["ok"], true);
    world.set_settings("[agents.mine]\ncommand = \"no-such-program\"");
    world.run("doctor").exits(1).prints("✗ agent mine").prints("✓ store");
    for (program, exit, mark) in [("sh", 0, "✓ notify"), ("no-such-program", 1, "✗ notify")] {
        world.set_settings(&format!("[notify]\ncommand = \"{program} -c true\""));
        world.run("doctor").exits(exit).prints(mark);
    }
}

#[test]
fn doctor_ticks_no_absent_agent_and_warns_of_a_sandbox_path_that_names_nothing() {
    let world = World::new();
    world.set_settings("[sandbox]\nwrite = ['/', '/no/such']\nhide = ['.env', '~/Documnets']");
    let printed = world.ok("doctor").prints("- agent gemini").prints("✓ agent shell").stdout;
    let warnings = printed.lines().filter_map(|line| line.strip_prefix("! "));
    let warnings: Vec<Vec<_>> =
        warnings.map(|it| it.split_whitespace().take(2).collect()).collect();
    assert_eq!(warnings, [["sandbox.write", "/no/such"], ["sandbox.hide", "~/Documnets"]]);
}

#[test]
fn a_backup_taken_during_a_turn_is_a_store_that_works() {
    let world = World::new();
    world.ok("run -s a '[[say kept]]'");
    world.detach("busy", "[[stream 100000 1]]");
    world.ok("backup ~/copy.db");
    world.refused("backup copy.db", 6, "conflict");

    let restored = World::new();
    fs::copy(world.folder.join("copy.db"), restored.home.join("downbeat.db")).unwrap();
    assert_eq!(restored.turns("a", "text"), ["kept"]);
    restored.ok("doctor");
}

#[test]
fn completions_load_in_a_shell() {
    let world = World::new();
    world.sh("bash -c 'source <(downbeat completions bash) && complete -p downbeat'").exits(0);
    let fish = world.sh("DOWNBEAT_COMPLETE=fish downbeat -- downbeat ''").exits(0);
    let fish = fish.prints("\ndelegate\t").prints("\n--workspace\t").stdout;
    assert!(!fish.contains("launch"), "it offers a hidden command");
    assert!(world.processes().is_empty());
}
