//! Restoring a backup, by the command or by a plain copy.

use std::fs;

use crate::harness::{World, each, eventually, items, process};

/// Has a turn, a queued prompt, a goal and a schedule at work.
fn begin_work(world: &World) {
    world.detach("a", "[[touch began]] [[wait go]] [[flood 3M]]");
    world.detach("a", "[[say queued]]");
    world.ok("run -d -s goal --until 'test -e done' '[[touch aimed]] [[wait go]] [[touch done]]'");
    world.ok("schedule add nightly --every 1d hi");
    ["began", "aimed"].iter().for_each(|name| world.until_touched(name));
}

/// Lets that work end, and starts an agent that the copy does not know. Returns all agents.
fn move_on(world: &World) -> Vec<u32> {
    world.touch("go");
    world.ok("wait a");
    world.ok("wait goal");
    world.detach("later", "[[touch later]] [[hang]]");
    world.until_touched("later");
    world.agent.agents()
}

fn assert_paused_and_usable(world: &World, agents: &[u32]) {
    assert_eq!(each(items(&world.json("ls")), "name"), ["goal", "a"]);
    assert!(agents.iter().all(|&agent| !process::is_alive(agent)));
    let turns = world.json("show a")["turns"].take();
    assert_eq!(turns[0]["error"]["code"], "execution_status_unknown");
    assert_eq!(turns[1]["paused"], true);
    let goal = world.run("--json goal goal").json();
    assert_eq!([&goal["status"], &goal["reason"]], ["paused", "restored"]);
    assert_eq!(world.json("schedule ls")[0]["paused"], true);
    assert_eq!(world.agent.prompts().len(), 4, "nothing ran a second time");

    assert!(world.json("schedule resume nightly")["next_at"].is_string());
    world.ok("daemon restart");
    assert_eq!(world.json("schedule ls")[0]["paused"], false, "a restore is acted on once");
    world.ok("queue resume a");
    assert_eq!(world.json("wait a")["text"], "queued");
    world.ok("goal goal --resume");
    eventually("the goal to pass", || world.run("--json goal goal").json()["status"] == "passed");
}

#[test]
fn a_restored_backup_comes_back_paused_and_the_old_store_is_kept() {
    let world = World::new();
    begin_work(&world);
    world.ok("backup copy.db");
    let agents = move_on(&world);

    fs::write(world.folder.join("junk.db"), [b'?'; 4096]).unwrap();
    world.refused("backup --restore junk.db", 1, "store_damaged");
    world.refused("backup --restore missing.db", 4, "not_found");
    assert!(process::is_alive(*agents.last().unwrap()));

    let restored = world.json("backup --restore copy.db");
    assert_paused_and_usable(&world, &agents);
    world.ok(&format!("backup --restore {}", restored["replaced"]));
    world.ok("ls").prints("later");
}

#[test]
fn a_backup_that_is_copied_over_the_store_of_a_killed_daemon_is_noticed() {
    let world = World::new();
    begin_work(&world);
    world.ok("backup copy.db");
    let agents = move_on(&world);
    world.kill_daemon();
    world.sh("cd $DOWNBEAT_HOME; rm high-water; cp ~/copy.db downbeat.db").exits(0);
    assert_paused_and_usable(&world, &agents);
}

#[test]
fn a_plain_copy_of_the_stores_file_is_noticed() {
    let world = World::new();
    begin_work(&world);
    world.sh("downbeat daemon stop && cp $DOWNBEAT_HOME/downbeat.db copy.db").exits(0);
    let agents = move_on(&world);
    world.sh("downbeat daemon stop && cp copy.db $DOWNBEAT_HOME/downbeat.db").exits(0);
    assert_paused_and_usable(&world, &agents);
}

#[test]
fn a_restored_trash_starts_its_time_again() {
    let world = World::new();
    world.ok("run -s binned hi");
    world.ok("rm binned");
    world.ok("backup copy.db");
    let expiry = || world.json("ls --deleted")[0]["expires_at"].as_str().unwrap().to_owned();
    let before = expiry();
    world.ok("backup --restore copy.db");
    assert!(expiry() > before);
}
