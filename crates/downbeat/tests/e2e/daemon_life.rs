//! How a daemon is replaced, and when it must not be started or must not stay.

use std::fs;
use std::time::{Duration, SystemTime};

use crate::harness::{World, eventually, process, streamed};

#[test]
fn an_older_daemon_is_replaced_under_a_streaming_client_and_a_newer_one_is_kept() {
    let world = World::new();
    // By `cp`, because a file that this process had open for writing could not be run at once.
    world.sh("cp \"$(command -v downbeat)\" old").exits(0);
    let old = world.folder.join("old");
    fs::File::open(&old)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))
        .unwrap();
    let mut client = world.program(old.to_str().unwrap());
    client.args(["run", "[[stream 20]] [[wait go]] [[say end]]"]);
    let mut client = world.launch(client, b"");
    client.until_it_prints("19 ");
    let before = world.daemon();

    world.ok("ls");
    let after = world.daemon();
    assert_ne!(before, after);
    world.touch("go");
    assert_eq!(client.finish().exits(0).stdout.trim_end(), streamed(20) + "end");
    world.sh("./old ls").exits(0);
    assert_eq!((world.daemon(), world.agent.prompts().len()), (after, 1));
}

#[test]
fn a_deleted_home_ends_its_daemon_and_its_agents() {
    let world = World::new();
    world.detach("api", "[[touch began]] [[hang]]");
    world.until_touched("began");
    eventually("the home to be deleted", || fs::remove_dir_all(&world.home).is_ok());
    eventually("every process to end", || world.processes().is_empty());
}

#[test]
fn an_agents_own_command_starts_no_daemon_that_would_end_with_it() {
    let world = World::new();
    world
        .detach("api", "[[touch began]] [[wait go]] [[run downbeat ls > said 2>&1]] [[touch ran]]");
    world.until_touched("began");
    let daemon = world.daemon();
    process::kill(daemon);
    world.touch("go");
    world.until_touched("ran");
    assert!(fs::read_to_string(world.folder.join("said")).unwrap().contains("cannot start it"));
    assert_eq!(world.json("daemon status")["running"], false);
}

#[test]
fn a_daemon_keeps_no_pipe_of_the_shell_that_started_it() {
    World::new().sh("(downbeat ls 3>&1 >/dev/null) | cat").exits(0);
}

#[test]
fn a_daemon_is_no_descendant_of_the_client_that_started_it() {
    let world = World::new();
    let mut client = world.start("run '[[say began]] [[hang]]'");
    client.until_it_prints("began");
    assert_ne!(process::parent(world.daemon()), client.pid());
}
