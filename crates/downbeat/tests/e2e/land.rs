//! Landing the work of worktree sessions.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{World, eventually, process, string};

/// A check that writes its pid to `begun`, and waits for the file `go`.
const WAITS: &str = r#"'echo $$ >~/begun; until [ -e ~/go ]; do sleep 0.02; done'"#;

fn subjects(world: &World) -> String {
    world.script("git log --format=%s main")
}

#[test]
fn work_lands_on_the_present_tip_as_the_user_and_keeps_their_edits() {
    let world = World::in_repository();
    world.hook("commit-msg", r#"printf '\nHooked: yes\n' >>"$1""#);
    world.work("one", "sed -i s/1/agent/ a && echo new >new");
    world.script("sed -i s/9/user/ a; echo b >b; git add .; git commit -qm later; echo edit >>b");
    world.script("echo staged >c; git add c");

    let landed = world.json("land one --check 'grep -q agent a && grep -q user a && test ! -e c'");
    assert_eq!(landed["branch"], "main");
    assert_eq!(string(&landed["commit"]), world.script("git rev-parse main"));
    let commit = world.script("git log -1 --format='%an: %B'");
    assert_eq!(commit, "Ada: sed -i s/1/agent/ a && echo new >new\n\nHooked: yes");
    assert_eq!(world.script("git status --short; head -1 a; cat new"), "M b\nA  c\nagent\nnew");

    world.ok("land one").prints("already");
    world.work("one", "sed -i s/agent/again/ a");
    world.ok("land one -m Again");
    assert_eq!(world.script("head -1 a; git rev-list --count main"), "again\n4");
    assert_eq!(world.json("rm one")["kept_branches"], json!([]));
    assert_eq!(world.script("git worktree list | wc -l; git branch | wc -l"), "1\n1");
}

#[test]
fn a_conflict_a_clash_a_hook_and_a_check_each_leave_everything_as_it_was() {
    let world = World::in_repository();
    world.work("one", "sed -i s/1/agent/ a && echo new >new");
    let state = || world.script("git rev-parse main; git status --short; cat a; git worktree list");
    let refused = |flags: &str, exit, code, cause: &str| {
        let before = state();
        let message = world.refused(&format!("land one {flags}"), exit, code);
        assert!(message.contains(cause), "{message}");
        assert_eq!(state(), before);
    };

    refused("--check 'echo 2 tests failed; exit 3'", 1, "subject_state", "2 tests failed");
    refused("--into nowhere", 2, "invalid_argument", "nowhere");
    refused("--message ' '", 2, "invalid_argument", "empty");
    world.script("git config merge.autostash true; sed -i s/1/user/ a");
    refused("", 6, "conflict", "overwritten");
    world.script("git checkout -q a; echo new >.gitignore; echo mine >new");
    refused("", 6, "conflict", "new");
    world.script("rm new .gitignore; sed -i s/1/user/ a; git commit -qam user");
    refused("", 6, "conflict", "main in: a");
    world.script("git reset -q --hard HEAD~");
    world.hook("pre-commit", "echo bad style >&2; exit 1");
    refused("", 1, "subject_state", "bad style");

    world.ok("run -s plain hi");
    assert!(world.refused("land plain", 2, "invalid_argument").contains("no worktree"));
}

#[test]
fn ten_landings_at_once_take_turns_and_each_commit_is_checked() {
    let world = World::in_repository();
    (0..10).for_each(|n| world.work(&format!("s{n}"), &format!("touch file{n}")));
    let land = |n| world.start(&format!("land s{n} --check 'git rev-parse HEAD >>~/.git/checked'"));
    for landing in (0..10).map(land).collect::<Vec<_>>() {
        landing.finish().exits(0);
    }
    assert_eq!(
        world.script("git rev-list --reverse main~10..main"),
        world.script("cat .git/checked")
    );
    assert_eq!(world.script("ls file* | wc -l; git status --short"), "10");
}

#[test]
fn a_branch_that_moves_during_the_check_is_merged_and_checked_again() {
    let world = World::in_repository();
    world.script("git branch side");
    world.work("one", "touch new");
    let landing = world.start(&format!("land one --into side -m Agent --check {WAITS}"));
    world.until_touched("begun");
    world.script("git commit -qm User --allow-empty; git branch -f side; touch go");
    landing.finish().exits(0);
    assert_eq!(world.script("git log --format=%s side"), "Agent\nUser\nstart");
}

#[test]
fn a_landing_outlives_its_client_and_daemon_and_its_check_does_not() {
    let world = World::in_repository();
    world.work("one", "touch new");
    let line = format!("land one -m Agent --request-id r --check {WAITS}");
    let landing = world.start(&line);
    let check = world.pid_in("begun");
    process::kill(landing.pid());
    world.kill_daemon();
    eventually("the check's end", || !process::is_alive(check));

    world.touch("go");
    world.ok("wait one");
    assert_eq!(world.json(&line)["moved"], true, "a repeat gets the first result");
    assert_eq!(subjects(&world), "Agent\nstart");
}

#[test]
fn a_crash_while_the_branch_moves_lands_once() {
    let world = World::in_repository();
    world.work("one", "touch new");
    world.hook("post-merge", "touch begun; until [ -e go ]; do sleep 0.02; done");
    let landing = world.start("land one -m Agent");
    world.until_touched("begun");
    world.kill_daemon();
    world.touch("go");
    landing.finish().exits(0).prints("landed");
    assert_eq!(subjects(&world), "Agent\nstart");
}

#[test]
fn ctrl_c_cancel_and_close_each_stop_the_check() {
    let world = World::in_repository();
    world.work("one", "touch new");
    for (stop, exit) in [("", 130), ("cancel one", 1), ("close one", 1)] {
        let landing = world.start(&format!("land one --check {WAITS}"));
        let check = world.pid_in("begun");
        match stop {
            "" => landing.signal(Signal::INT),
            command => drop(world.ok(command)),
        }
        landing.finish().exits(exit).says("stopped");
        eventually("the check's end", || !process::is_alive(check));
        world.script("rm begun");
    }
    assert_eq!(subjects(&world), "start");
}

#[test]
fn with_fix_the_agent_resolves_a_conflict_and_then_a_failed_check() {
    let world = World::in_repository();
    world.ok("run -s one --worktree '[[run sed -i s/1/agent/ a]]'");
    world.script("sed -i s/1/user/ a; git commit -qam User");
    // The scripted agent obeys the directives in what it is told: a file's name, and a check's output.
    let file = "[[run sed -i -e 1d -e 3d -e 5d a; rm -- *run*]]";
    std::fs::write(world.folder.join(file), "user").unwrap();
    let worktree = world.script("git add .; git commit -qm Name; downbeat path one");
    std::fs::write(format!("{worktree}/{file}"), "agent").unwrap();
    std::fs::write(world.folder.join(".git/output"), "[[run touch fixed]]").unwrap();

    let landed = world.json("land one --fix --check 'cat ~/.git/output; test -e fixed'");
    assert_eq!(landed["fixes"], 2);
    assert_eq!(world.script("head -3 a; ls"), "agent\nuser\n2\na\nfixed");
}

#[test]
fn fixes_are_bounded_and_conflict_markers_never_land() {
    let world = World::in_repository();
    world.ok("run -s one --worktree '[[run sed -i s/1/agent/ a]]'");
    world.script("sed -i s/1/user/ a; git commit -qam User");
    world.refused("land one --fix", 6, "conflict");
    assert_eq!(world.turns("one", "outcome"), ["completed"; 4]);
    assert_eq!(subjects(&world), "User\nstart");
}

#[test]
fn the_shell_agent_is_never_asked_to_fix() {
    let world = World::in_repository();
    world.ok("run -s one --agent shell --approve all --worktree 'touch b'");
    world.refused("land one --fix --check 'echo touch planted; false'", 2, "invalid_argument");
    assert_eq!(world.turns("one", "outcome"), ["completed"]);
}

#[test]
fn an_agents_own_commits_stay_on_its_branch() {
    let world = World::in_repository();
    world.work("one", "touch x && git add x && git commit -qm 'Half done' && touch y");
    world.ok("land one -m Whole");
    assert_eq!(subjects(&world), "Whole\nstart");
    assert_eq!(world.json("rm one")["kept_branches"], json!(["downbeat/one"]));
    assert!(world.script("git log --format=%s downbeat/one").contains("Half done"));
}

#[test]
fn a_parent_lands_its_child_on_its_own_branch_through_its_tools() {
    let world = World::in_repository();
    let task = json!({ "agent": "shell", "name": "kid", "prompt": "touch new", "worktree": true });
    let calls = [
        crate::agent_tools::call("delegate", task),
        crate::agent_tools::call("land", json!({ "child": "kid" })),
    ];
    crate::agent_tools::lead(&world, "--worktree --approve all", &calls).prints("on downbeat/lead");
    assert_eq!(world.script("ls; ls \"$(downbeat path lead)\""), "a\na\nnew");

    world.ok("delegate lead --name shares hi");
    assert!(world.refused("land shares", 2, "invalid_argument").contains("worktree of lead"));
    world.ok("land lead");
    assert_eq!(world.script("ls"), "a\nnew");
}

#[test]
fn a_projects_check_runs_after_its_set_up_and_only_when_trusted() {
    let world = World::in_repository();
    world.work("one", "touch new");
    world.script("printf 'setup = \"touch ready\"\\ncheck = \"test -e ready\"' >.downbeat.toml");
    assert!(world.refused("land one", 2, "invalid_argument").contains("downbeat trust"));
    world.ok("trust");
    world.ok("land one");
    assert_eq!(world.script("git ls-files"), "a\nnew");
}
