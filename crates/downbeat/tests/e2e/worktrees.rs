//! Making a worktree, through failures and crashes.

use serde_json::json;

use crate::harness::{World, process, string};

/// A world whose folder is a repository with this `post-checkout` hook.
fn with_hook(script: &str) -> World {
    let world = World::new();
    let commit = "git -c user.name=t -c user.email=t@example.com commit -qm one --allow-empty";
    world.sh(&format!("git init -q . && {commit} && mkdir -p .git/hooks")).exits(0);
    let hook = format!("#!/bin/sh\nproject='{}'\n{script}\n", world.folder.display());
    std::fs::write(world.folder.join(".git/hooks/post-checkout"), hook).unwrap();
    world.sh("chmod +x .git/hooks/post-checkout").exits(0);
    world
}

/// A hook that says that it has begun, and waits for the file `go`.
const WAITS: &str = r#"touch "$project/begun"; until [ -e "$project/go" ]; do sleep 0.02; done"#;

/// How many worktrees and branches the repository has, beside its own.
fn extras(world: &World) -> [usize; 2] {
    ["git worktree list", "git branch"].map(|list| world.sh(list).stdout.lines().count() - 1)
}

#[test]
fn a_hook_that_fails_leaves_no_worktree_branch_or_session() {
    let world = with_hook("echo no licence >&2; exit 1");
    let message = world.refused("run -s a --worktree hi", 1, "io");
    assert!(message.contains("post-checkout") && message.contains("no licence"), "{message}");
    assert_eq!(world.json("ls"), json!([]));

    world.ok("run -s parent hi");
    for line in ["delegate parent --worktree hi", "fork parent --worktree"] {
        assert!(world.refused(line, 1, "io").contains("no licence"));
    }
    assert_eq!(world.json("ls").as_array().unwrap().len(), 1);
    assert_eq!(extras(&world), [0, 0]);
}

#[test]
fn a_hook_gets_the_callers_environment() {
    let world = with_hook(r#"echo "$MARK" > "$project/mark""#);
    world.ok("ls");
    let mut run = world.command("run --worktree hi");
    run.env("MARK", "from the caller");
    world.launch(run, b"").finish().exits(0);
    world.sh("cat mark").prints("from the caller");
}

#[test]
fn a_worktree_that_a_crash_cut_off_is_finished_though_its_client_is_gone() {
    let world = with_hook(WAITS);
    let client = world.start("run -s a --worktree '[[touch made]]'");
    world.until_touched("begun");
    process::kill(client.pid());
    world.kill_daemon();
    world.touch("go");

    world.ok("wait a");
    let session = world.json("show a");
    assert!(std::path::Path::new(string(&session["cwd"])).join("made").exists());
    assert_eq!(extras(&world), [1, 1]);
    world.ok("rm a --force");
    assert_eq!(extras(&world), [0, 0]);
}

#[test]
fn a_turn_can_be_canceled_while_its_worktree_is_being_made() {
    let world = with_hook(WAITS);
    let client = world.start("run -s a --worktree '[[touch made]]'");
    world.until_touched("begun");
    world.ok("cancel a");
    assert_eq!(world.turns("a", "outcome"), ["canceled"]);
    world.touch("go");

    client.finish().exits(130);
    world.ok("rm a");
    assert_eq!(extras(&world), [0, 0]);
}
