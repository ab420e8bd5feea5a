//! Restarts of the daemon and of agents.

use std::fs;

use scripted_agent::Entry;

use crate::harness::{World, answer_in, each, eventually, of_type, process};

/// Shuts the agent of the session `a` down, so that the next prompt starts another.
fn restart_agent(world: &World) {
    world.ok("daemon stop --all");
}

#[test]
fn f03_a_turn_outlives_the_daemon_and_is_interrupted_by_a_reboot() {
    let world = World::new();
    let prompts =
        ["[[say a]] [[touch one]] [[wait go]] [[say b]] [[touch said]]", "[[say c]] [[hang]]"];
    world.detach("a", prompts[0]);
    world.until_touched("one");
    world.kill_daemon();
    world.touch("go");
    world.until_touched("said");
    assert_eq!(world.json("wait a")["text"], "ab");

    world.detach("a", prompts[1]);
    eventually("the second answer", || world.turns("a", "text") == ["ab", "c"]);
    let everything = world.processes();
    everything.iter().copied().for_each(process::suspend);
    everything.into_iter().for_each(process::kill);

    let session = world.json("show a");
    assert_eq!(session["status"], "idle", "it is never shown as running");
    assert_eq!(world.turns("a", "outcome"), ["completed", "interrupted"]);
    world.run("wait a").exits(1);
    world.ok("run -s a '[[count]]'").prints("count=3");
    assert_eq!(world.agent.prompts(), [prompts[0], prompts[1], "[[count]]"]);
}

#[test]
fn f06_a_replayed_history_is_not_recorded_again() {
    for way in ["load", "resume"] {
        let world = World::new();
        world.ok(&format!(
            "run -s a {} '[[say first]]'",
            world.agent_with(&format!("--restore {way}"))
        ));
        restart_agent(&world);
        assert_eq!(world.ok("run -s a '[[count]]'").stdout, "count=2\n");

        let restored =
            |entry: &Entry| matches!(entry, Entry::Session { method, .. } if method.ends_with(way));
        assert!(world.agent.entries().iter().any(restored));
        let log = world.events();
        assert_eq!(answer_in(&log), "firstcount=2");
        assert_eq!(each(&of_type(&log, "prompt"), "text"), ["[[say first]]", "[[count]]"]);
    }
}

#[test]
fn f07_a_restored_agent_gets_its_mode_back_and_a_lost_context_is_never_silent() {
    let world = World::new();
    world.ok("run -s a --mode read-only --model large hi");
    restart_agent(&world);
    world.ok("run -s a '[[settings]] [[forget]]'").prints("mode=read-only model=large");
    restart_agent(&world);

    world.run("run -s a unsent").exits(1).says("context_lost").says("--allow-restart");
    assert_eq!(world.agent.prompts().len(), 2);
    let fresh = world.ok("run -s a --allow-restart '[[count]] [[settings]]'");
    fresh.prints("count=1mode=read-only").says("fresh");
}

#[test]
fn f15_a_stale_pid_is_never_signaled_and_a_second_daemon_refuses() {
    let world = World::new();
    let mut bystander = world.program("sleep");
    bystander.arg("600");
    let mut bystander = world.launch(bystander, b"");
    world.ok("ls");
    world.kill_daemon();
    let left = fs::read_dir(&world.home).unwrap().map(|entry| entry.unwrap().path());
    let left: Vec<_> = left
        .filter(|path| path.to_str().unwrap().ends_with("lock") || path.ends_with("pid"))
        .collect();
    assert!(!left.is_empty());
    left.iter().for_each(|file| fs::write(file, bystander.pid().to_string()).unwrap());

    world.ok("run hi");
    let daemon = world.daemon();
    world.run("serve").exits(1).says("already running");
    assert_eq!(world.daemon(), daemon);
    world.ok("daemon stop --all");
    assert!(bystander.is_running());
}
