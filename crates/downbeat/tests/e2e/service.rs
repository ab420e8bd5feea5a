//! The daemon as a service. `systemctl` is a decoy, and the test plays the manager's part.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::harness::{Ran, World, eventually};

fn unit(world: &World) -> PathBuf {
    world.folder.join(".config/systemd/user/downbeat.service")
}

/// Runs `daemon COMMAND` with a `systemctl` that is `script`.
fn with_systemctl(world: &World, script: &str, command: &str) -> Ran {
    world.sh(&format!(
        "mkdir -p bin; printf '#!/bin/sh\\n%s\\n' '{script}' > bin/systemctl; chmod +x bin/systemctl
         API_KEY=secret PATH=$PWD/bin:$PATH downbeat --json daemon {command}"
    ))
}

fn status(world: &World) -> Value {
    world.json("daemon status")
}

#[test]
fn install_writes_and_starts_a_unit_and_uninstall_takes_it_away() {
    let world = World::new();
    let daemon = |command| with_systemctl(&world, "echo \"$*\" >> calls", command).exits(0).json();
    assert!(daemon("install --print")["text"].is_string() && !unit(&world).exists());
    assert_eq!(daemon("install --listen 7770")["started"], true);

    let text = fs::read_to_string(unit(&world)).unwrap();
    let home = format!("DOWNBEAT_HOME={}", world.home.display());
    for part in ["serve --service --listen 7770\n", "Restart=always", "KillMode=process", &home] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    assert!(!text.contains("secret"));

    assert_eq!(
        [daemon("uninstall"), daemon("uninstall")].map(|it| it["removed"] == true),
        [true, false]
    );
    assert_eq!(world.sh("find .config ! -type d").exits(0).stdout, "");
    let calls = "daemon-reload|enable downbeat.service|restart downbeat.service|disable --now downbeat.service";
    let called = fs::read_to_string(world.folder.join("calls")).unwrap().replace("--user ", "");
    assert_eq!(called.trim_end().replace('\n', "|"), calls);
}

#[test]
fn install_says_if_the_manager_fails_and_leaves_another_unit_alone() {
    let world = World::new();
    let daemon = |command| with_systemctl(&world, "echo no bus >&2; exit 1", command);
    daemon("install --listen nowhere").exits(2);
    assert_eq!(daemon("install").exits(0).says("no bus").json()["started"], false);
    assert!(unit(&world).with_file_name("default.target.wants/downbeat.service").exists());

    fs::write(unit(&world), "mine").unwrap();
    daemon("install").exits(6);
    daemon("uninstall").exits(6);
    assert_eq!(fs::read_to_string(unit(&world)).unwrap(), "mine");
}

#[test]
fn a_service_takes_over_and_keeps_its_process_and_its_port_through_an_upgrade_and_a_restart() {
    let world = World::new();
    world.sh("cp \"$(command -v downbeat)\" old").exits(0);
    let old = world.folder.join("old");
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1);
    fs::File::open(&old).unwrap().set_modified(long_ago).unwrap();
    world.sh("./old run -d -s api '[[touch began]] [[wait go]] [[say end]]'").exits(0);
    world.until_touched("began");

    let mut serve = world.program(old.to_str().unwrap());
    serve.args(["serve", "--service", "--listen", "0"]);
    let mut service = world.launch(serve, b"");
    service.until_it_prints("listening");
    let mut before = status(&world);
    assert_eq!(before["pid"], service.pid());

    for (command, changes) in [("ls", "built_at"), ("daemon restart", "started_at")] {
        world.ok(command);
        let after = status(&world);
        assert_ne!(after[changes], before[changes], "{command}");
        assert_eq!((&after["pid"], &after["listening"]), (&before["pid"], &before["listening"]));
        before = after;
    }
    world.touch("go");
    assert_eq!(world.json("wait api")["text"], "end");
    world.ok("daemon stop");
    service.finish().exits(0);
}

#[test]
fn a_restart_keeps_the_port_of_a_serve_and_a_stop_forgets_it() {
    let world = World::new();
    let mut serve = world.start("serve --listen 0");
    serve.until_it_prints("listening");
    let port = status(&world)["listening"].take();
    for _ in 0..2 {
        assert_eq!(world.json("daemon restart")["listening"], port);
    }
    eventually("the first daemon to end", || !serve.is_running());

    world.ok("daemon stop");
    world.ok("ls");
    assert_eq!(status(&world)["listening"], Value::Array(Vec::new()));
}
