//! Making a worktree ready, through failures and crashes; and removing it with nothing lost.

use serde_json::json;

use crate::harness::{World, eventually, process, string};

/// A world whose folder is a repository with this `post-checkout` hook.
fn with_hook(script: &str) -> World {
    let world = World::in_repository();
    world.hook("post-checkout", script);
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
    let message = world.refused("run -s a --worktree hi", 2, "invalid_argument");
    assert!(message.contains("post-checkout") && message.contains("no licence"), "{message}");
    assert_eq!(world.json("ls"), json!([]));

    world.ok("run -s parent hi");
    for line in ["delegate parent --worktree hi", "fork parent --worktree"] {
        assert!(world.refused(line, 2, "invalid_argument").contains("no licence"));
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

#[test]
fn a_crash_neither_changes_the_starting_commit_nor_loses_work_done_meanwhile() {
    for (meanwhile, files) in [("true", "a"), ("touch mine", "a\nmine")] {
        let world = with_hook(&format!(r#"pwd >"$project/.git/made"; {WAITS}"#));
        let client = world.start("run -s a --worktree hi");
        world.until_touched("begun");
        process::kill(client.pid());
        world.kill_daemon();
        world.script("touch go later; git add later; git commit -qm later");
        world.script(&format!("cd \"$(cat .git/made)\"; {meanwhile}"));

        world.ok("wait a");
        assert_eq!(world.script("ls \"$(downbeat path a)\""), files);
    }
}

#[test]
fn a_worktree_starts_from_any_commit_and_shows_its_project_and_present_branch() {
    let world = World::in_repository();
    world.script("git branch downbeat; git branch old; touch b; git add b; git commit -qm b");
    world.ok("run -s fix --worktree --from old -a shell --approve all 'ls; git switch -qc mine'");
    let session = world.json("show fix");
    assert_eq!(session["turns"][0]["text"], "a\n");
    assert!(string(&session["cwd"]).contains("/worktrees/work-fix-"), "{session}");
    assert_eq!(session["worktree"]["base"], "old");
    assert_eq!(session["worktree"]["branch"], "mine");
    world.ok("ls").prints("~ (worktree)");
    assert!(world.refused("run --worktree --from nope hi", 2, "invalid_argument").contains("nope"));
}

/// A repository with the submodule `lib`, which holds the file `code`.
fn with_submodule() -> World {
    let world = World::in_repository();
    world.script(
        "git init -q ../upstream; cd ../upstream; touch code; git add .; git commit -qm code
         cd ~; git submodule -q add \"$PWD/../upstream\" lib; git commit -qm lib",
    );
    world
}

#[test]
fn a_worktree_has_its_submodules_and_included_files_or_says_why_not() {
    let world = with_submodule();
    world.script(
        "printf '.env\\n*.log\\n' >.gitignore; printf '.env\\r\\nplain\\r\\n' >.worktreeinclude
         git add .; git commit -qm ignore; echo secret >.env; touch x.log plain
         mv ../upstream ../offline",
    );
    world.work("a", "test -e lib/code -a -e .env -a ! -e x.log -a ! -e plain");
    world.work("a", "git -C lib remote get-url origin | grep upstream");
    world.ok("rm a");

    world.script("git submodule -q deinit lib");
    world.ok("run --worktree hi").says("submodule lib is empty");
}

#[test]
fn the_set_up_runs_only_as_it_was_trusted_and_its_failure_fails_the_turn() {
    let world = World::in_repository();
    let set_up = |command: &str| {
        let text = format!("[project]\nsetup = '{command}'");
        std::fs::write(world.folder.join(".downbeat.toml"), text).unwrap();
    };
    let lacks_it = "run --worktree -a shell --approve all 'test ! -e ready'";
    set_up("touch ready");
    world.ok(lacks_it).says("downbeat trust");
    world.ok("trust").prints("touch ready");
    world.work("trusted", "test -e ready");

    set_up("touch ready; echo no network; exit 1");
    world.ok(lacks_it).says("downbeat trust");
    world.ok("trust");
    world.run("run -s failed --worktree hi").exits(1).says("no network");
    world.ok("run -s failed hi");

    set_up("echo $$ >~/begun; sleep 3600");
    world.ok("trust");
    world.ok("run -s slow --worktree --detach hi");
    let setup = world.pid_in("begun");
    world.ok("cancel slow");
    eventually("the set-up's end", || !process::is_alive(setup));

    world.ok("trust --revoke");
    world.ok(lacks_it).says("downbeat trust");
    world.script("echo 'setpu = 1' >.downbeat.toml");
    world.run("trust").exits(2).says("setpu").says("line 1");
}

#[test]
fn rm_names_whatever_it_would_lose() {
    let world = with_submodule();
    world
        .script("printf '.env\\nnested\\ntarget\\n' >.gitignore; git add .; git commit -qm ignore");
    let commit = "git commit -qm mine --allow-empty";
    let cases = [
        (format!("(cd lib; {commit}); git commit -qam pointer"), "submodule lib"),
        (
            format!("(cd lib; {commit}); git commit -qam p; git submodule deinit lib"),
            "submodule lib",
        ),
        ("git worktree add -q --detach nested; echo edit >nested/a".into(), "nested"),
        ("echo secret >.env".into(), ".env"),
        (format!("{commit}; git update-ref refs/worktree/x @; git reset @~"), "on no branch"),
        (format!("git init -q own; (cd own; {commit}); git add own; {commit}"), "repository own"),
    ];
    for (number, (work, loss)) in cases.iter().enumerate() {
        world.work(&format!("s{number}"), work);
        let message = world.refused(&format!("rm s{number}"), 1, "subject_state");
        assert!(message.contains(loss), "{work}: {message}");
        world.ok(&format!("rm s{number} --force"));
    }
    world.work("built", "mkdir target; touch target/CACHEDIR.TAG target/program");
    world.ok("rm built");
}

#[test]
fn a_session_follows_its_folder_when_told_where_that_went() {
    let world = World::new();
    world.script("mkdir old other");
    world.ok("run -s a --cwd old '[[touch made]]'");
    world.refused("path a --set other", 2, "invalid_argument");
    world.script("mv old new");
    for line in ["run -s a hi", "fork a", "handoff a"] {
        assert!(world.refused(line, 2, "invalid_argument").contains("downbeat path a --set"));
    }

    world.ok("path a --set new").prints("/new\n");
    world.ok("undo a");
    world.ok("run --continue --cwd new '[[touch again]]'").says("session a");
    assert_eq!(world.script("ls new"), "again");
    world.ok("fork a");
}
