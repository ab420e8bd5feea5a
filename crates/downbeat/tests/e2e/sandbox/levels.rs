//! Which level a session gets, and what happens when it cannot be enforced.

use super::{NOTHING, root, shell, world_with};
use crate::harness::{World, each, eventually, items};

const LEVEL: &str = "'[[env DOWNBEAT_SANDBOX]]'";

/// A world whose scripted agent can keep its memory.
fn remembering(table: &str) -> World {
    let world = world_with("");
    world.set_settings(&format!("[sandbox]\n{table}\nwrite = ['{}/agent.log']", root(&world)));
    world
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_level_is_kept_inherited_and_changed_with_the_context() {
    let world = remembering("");
    world.ok("doctor").prints("passed its test");
    assert_eq!(world.ok(&format!("run -s a {LEVEL}")).stdout, "unset\n");
    assert_eq!(world.json("show a")["sandbox"], "off");
    world.ok(&format!("consult a --name asked {LEVEL}")).prints("read-only");
    assert_eq!(world.json("show asked")["sandbox"], "read-only");
    world
        .ok(&format!("consult a --name free --sandbox off {LEVEL}"))
        .prints("unset")
        .says("turned off");

    world
        .ok("run -s a --sandbox workspace '[[count]] [[env DOWNBEAT_SANDBOX]]'")
        .prints("count=2workspace");
    world.ok("show a").prints("sandbox workspace (bubblewrap)");
    for command in ["run -s a", "delegate a", "fork a", "handoff a"] {
        assert_eq!(world.ok(&format!("{command} {LEVEL}")).stdout, "workspace\n", "{command}");
    }
    world.ok(&format!("delegate a --sandbox read-only {LEVEL}")).prints("read-only");
    for command in ["delegate", "consult"] {
        let message =
            world.refused(&format!("{command} a --sandbox off hi"), 2, "invalid_argument");
        assert!(message.contains("can only narrow"), "{message}");
    }
    world.ok(&format!("fork a --sandbox off {LEVEL}")).prints("unset");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_default_is_the_narrower_of_the_users_and_the_projects_and_a_flag_reaches_every_start() {
    let world = remembering("default = 'workspace'");
    for (project, expected) in [("off", "workspace"), ("read-only", "read-only")] {
        world.script(&format!("printf '[sandbox]\\ndefault = \"{project}\"' >.downbeat.toml"));
        world.ok(&format!("run {LEVEL}")).prints(expected);
    }
    world.script("printf '[sandbox]\\nwrite = [\"/\"]' >.downbeat.toml");
    world.run("run hi").exits(2).says("no such setting");
    world.script("rm .downbeat.toml");

    let check = "--until 'test $DOWNBEAT_SANDBOX = read-only'";
    world.ok(&format!("race -a scripted -a scripted --sandbox read-only {check} hi"));
    world.ok("schedule add often --every 1s -s nightly --sandbox read-only hi");
    eventually("a slot", || world.run("show nightly").code == Some(0));
    world.ok("schedule rm often");
    let levels = each(items(&world.json("ls")), "sandbox");
    assert_eq!(levels.iter().filter(|level| *level == "read-only").count(), 4, "{levels:?}");
}

#[test]
fn with_no_mechanism_a_turn_is_refused_and_a_consult_says_so() {
    let world = world_with(NOTHING);
    world.run(&shell("--sandbox read-only", "touch ran")).exits(1).says("needs Linux 6.2");
    assert_eq!(world.json("show s")["last_error"]["code"], "sandbox_unavailable");
    assert!(!world.folder.join("ran").exists());

    world.ok("run -s a hi");
    world.ok("consult a --name asked hi").says("the system does not enforce that");
    assert_eq!(world.json("show asked")["sandbox"], "off");
    world.ok("doctor").prints("not available");
    world.set_settings(&format!("[sandbox]\n{NOTHING}\ndefault = 'workspace'"));
    world.run("doctor").exits(1).prints("✗ sandbox");

    for mistake in ["allow_hosts = ['https://a.example']", "write = ['build']", "hide = ['*.env']"]
    {
        world.set_settings(&format!("[sandbox]\n{mistake}"));
        world.run("run hi").exits(2).says("sandbox.");
    }
}
