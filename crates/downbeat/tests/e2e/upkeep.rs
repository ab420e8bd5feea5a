//! Renaming, the trash, pruning, and moving the record to PostgreSQL.

use std::fs;

use scratch_postgres::Database;
use serde_json::json;

use crate::harness::{World, each, eventually, items, string};

fn names(world: &World, line: &str) -> Vec<String> {
    each(items(&world.json(line)), "name")
}

fn is_stored(world: &World, text: &str) -> bool {
    let files = ["downbeat.db", "downbeat.db-wal"].map(|name| fs::read(world.home.join(name)));
    files.iter().flatten().any(|bytes| bytes.windows(text.len()).any(|it| it == text.as_bytes()))
}

#[test]
fn a_running_session_that_is_removed_by_mistake_comes_back_and_goes_on() {
    let world = World::new();
    world.script("mkdir project");
    world.ok("run -s a --cwd project zebrafish");
    for _ in 0..2 {
        assert_eq!(world.json("rename a b --request-id r")["name"], "b");
    }
    world.refused("rename b ..", 2, "invalid_argument");
    world.detach("b", "[[touch made]] [[hang]]");
    world.until_touched("project/made");

    world.ok("rm b --request-id first").prints("30 days, `downbeat restore b`");
    world.ok("run -s b other");
    world.ok("rm b --request-id first");
    assert_eq!([names(&world, "ls"), names(&world, "ls --deleted")], [["b"], ["b"]]);
    assert_eq!(world.json("search zebra"), json!([]));
    world.ok("ls --deleted").prints("zebrafish");

    assert!(world.refused("restore b", 6, "conflict").contains("--name"));
    for _ in 0..2 {
        world.ok("restore b --name c --request-id back");
    }
    world.refused("rm c --request-id first", 6, "conflict");
    world.refused("restore c", 4, "not_found");
    assert_eq!(world.turns("c", "outcome"), ["completed", "canceled"]);
    world.ok("undo c");
    assert!(!world.folder.join("project/made").exists());
    world.ok("run -s c '[[count]]'").prints("count=3");
    world.ok("attach c");

    world.ok("rm c");
    assert!(is_stored(&world, "ebrafish"));
    world.ok("rm c --purge");
    assert!(!is_stored(&world, "ebrafish"));
    world.refused("rm c --purge", 4, "not_found");

    world.ok("rm b");
    world.set_settings("trash_keep = \"1ms\"");
    eventually("the trash to be emptied", || world.json("ls --deleted") == json!([]));
}

#[test]
fn a_restore_brings_back_all_that_a_worktree_held_even_if_its_branch_was_taken() {
    let world = World::in_repository();
    world
        .work("a", "echo staged >a; git add a; echo edited >>a; echo new >b; echo '*' >.gitignore");
    let state =
        "cd \"$(downbeat path $0)\"; git status --short --ignored; git diff; git show :a; cat b";
    let state = |name: &str| world.script(&state.replace("$0", name));
    let before = state("a");

    world.ok("rm a --force");
    assert_eq!(world.script("git gc -q --prune=now; git worktree prune; git branch"), "* main");
    world.ok("restore a").prints("downbeat/a");
    assert_eq!(state("a"), before);

    world.ok("rm a --force");
    world.work("a", "git commit -qm other --allow-empty");
    let restored = world.json("restore a --name old");
    assert!(string(&restored["worktree"]["branch"]).starts_with("downbeat/restored-"));
    assert_eq!(state("old"), before);
    world.ok("land old");
    assert_eq!(world.script("cat a"), "staged\nedited");

    world.ok("rm old --force");
    world.ok("rm old --purge");
    let left = "git for-each-ref refs/downbeat; ls .git/downbeat-trash; ls $DOWNBEAT_HOME/worktrees/.trash";
    assert_eq!(world.script(left), "");
}

#[test]
fn prune_purges_only_what_is_old_idle_and_holds_no_work() {
    let world = World::in_repository();
    world.ok("run -s old '[[flood 4M]]'");
    world.ok("run -s binned hi");
    world.ok("rm binned");
    world.work("dirty", "touch new");
    world.detach("busy", "[[hang]]");
    let pruned = |flags: &str| {
        let report = world.json(&format!("prune {flags}"));
        ["pruned", "skipped"].map(|list| each(items(&report[list]), "name").join(" "))
    };

    world.run("prune --older-than 0.001").exits(2).says("90d");
    assert_eq!(pruned("--older-than 1h"), ["", ""]);
    for flags in ["--older-than 0s --dry-run", "--older-than 0s"] {
        assert_eq!(pruned(flags), ["old binned", "dirty"]);
    }

    assert_eq!(names(&world, "ls"), ["busy", "dirty"]);
    assert_eq!(world.json("ls --deleted"), json!([]));
    assert!(fs::metadata(world.home.join("downbeat.db")).unwrap().len() < 1 << 20);

    world.ok("rm dirty --force");
    assert_eq!(pruned("--older-than 0s"), ["", "dirty"]);
    world.ok("restore dirty");
}

#[test]
#[ignore = "needs a database server"]
fn a_copied_store_goes_on_as_a_node_whose_trash_any_other_can_use() {
    let (mut world, database) = (World::new(), Database::default());
    let copy = format!("store copy --to {}", database.url());
    world.ok("run -s a parseConfigFile");
    world.ok("run -s binned hi");
    world.ok("rm binned");
    world.detach("a", "[[hang]]");
    assert!(world.refused(&copy, 1, "subject_state").contains("session a"));
    world.ok("cancel a");
    let turns = world.json("show a")["turns"].take();

    assert_eq!(world.json(&copy)["rows"]["sessions"], 2);
    world.refused(&copy, 6, "conflict");

    world.ok("daemon stop");
    world.store = Some(database.url());
    assert_eq!(world.json("show a")["turns"], turns);
    world.ok("run -s a '[[count]]'").prints("count=3");
    let [other] = crate::cluster::nodes(&database.url(), ["other"]);
    other.ok("search config").prints("parseConfigFile");
    other.ok("restore binned");
    other.ok("rm a");
    other.ok("rm a --purge");
    assert_eq!(names(&world, "ls"), ["binned"]);
    assert_eq!(database.psql("SELECT count(*) FROM events WHERE body LIKE '%parseConfig%'"), "0");
}

#[test]
fn a_missing_session_is_looked_for_in_the_trash_and_among_near_names() {
    let world = World::new();
    for name in ["login", "z"] {
        world.ok(&format!("run -s {name} hi"));
    }
    let removed = world.ok("rm z z").stdout;
    assert!(removed.ends_with("brings it back\nz is already deleted\n"), "{removed}");

    assert!(world.refused("show z", 4, "not_found").contains("`downbeat restore z`"));
    world.run("close lgoin z").exits(4).says("did you mean login?").says("downbeat restore z");
    assert!(world.refused("show other", 4, "not_found").ends_with("workspace default"));
    assert_eq!(world.ok("rm z z --purge").stdout, "purged z\nz is already purged\n");
}
