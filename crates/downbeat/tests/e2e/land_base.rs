//! What counts as a session's work when it lands, and what a landing must leave alone.

use crate::harness::World;

fn files_on(world: &World, branch: &str) -> String {
    world.script(&format!("git ls-tree --name-only {branch} | xargs"))
}

#[test]
fn commits_that_the_worktree_only_started_on_do_not_land() {
    let world = World::in_repository();
    world.script("git branch release; touch feature; git add .; git commit -qm Feature");
    world.work("one", "touch fix");
    world.ok("land one --into release");
    assert_eq!(files_on(&world, "release"), "a fix");

    world.work("two", "touch new");
    world.script("git tag dropped; git reset -q --hard HEAD~");
    world.ok("land two");
    assert_eq!(files_on(&world, "main"), "a new");

    world.ok("run -s three --worktree --from dropped '[[touch more]]'");
    assert!(world.refused("land three", 2, "invalid_argument").contains("--into"));
    world.ok("land three --into main");
    assert_eq!(files_on(&world, "main"), "a more new");
}

#[test]
fn a_second_landing_brings_what_the_branch_lacks_whatever_became_of_the_first() {
    let world = World::in_repository();
    world.work("amended", "touch debug b");
    world.ok("land amended");
    world.script("git commit -q --amend -m Better");
    world.work("amended", "rm debug");
    world.ok("land amended");
    assert_eq!(files_on(&world, "main"), "a b");

    world.work("switched", "git switch -qc own; touch debug c");
    world.ok("land switched");
    world.work("switched", "rm debug");
    world.ok("land switched");
    assert_eq!(files_on(&world, "main"), "a b c");

    world.work("dropped", "touch d");
    world.ok("land dropped");
    world.script("git reset -q --hard HEAD~");
    world.work("dropped", "touch e");
    world.ok("land dropped");
    assert_eq!(files_on(&world, "main"), "a b c d e");
}

#[test]
fn markers_never_land_in_a_file_that_git_does_not_diff() {
    let world = World::in_repository();
    world.script(
        "echo 'a -diff conflict-marker-size=32' >.gitattributes; git add .; git commit -qm A",
    );
    world.ok("run -s one --worktree '[[run sed -i s/1/agent/ a]]'");
    world.script("sed -i s/1/user/ a; git commit -qam User");
    world.refused("land one --fix", 6, "conflict");
    assert_eq!(world.script("head -1 a"), "user");
}

#[test]
fn no_fix_is_asked_for_where_it_would_overrule_the_user() {
    let world = World::in_repository();
    world.script("git branch develop");
    world.ok("run -s deleted --worktree '[[run sed -i s/1/agent/ a]]'");
    world.ok("run -s moved --worktree '[[run git switch -q develop; sed -i s/1/agent/ a]]'");
    world.work("shell", "touch new");
    world.script("git rm -q a; git commit -qm User");

    assert!(world.refused("land deleted --fix", 6, "conflict").contains("yourself: a"));
    world.refused("land deleted", 6, "conflict");
    assert!(world.refused("land moved --fix", 6, "conflict").contains("has left its branch"));
    assert_eq!(world.script("git log --format=%s develop"), "start");
    assert!(world.refused("land shell --fix", 2, "invalid_argument").contains("shell"));
}

#[test]
fn hooks_in_an_ignored_folder_apply() {
    let world = World::in_repository();
    world.work("one", "touch new");
    world.script(
        r"mkdir .husky; echo '*' >.husky/.gitignore; git config core.hooksPath .husky
          printf '#!/bin/sh\necho bad style >&2; false' >.husky/pre-commit; chmod +x .husky/*",
    );
    assert!(world.refused("land one", 1, "subject_state").contains("bad style"));
}

#[test]
fn a_locked_branch_leaves_its_checkout_as_it_was() {
    let world = World::in_repository();
    world.work("one", "touch new");
    world.script("touch .git/refs/heads/main.lock");
    assert!(world.refused("land one", 6, "conflict").contains("main.lock"));
    assert_eq!(world.script("git status --short"), "");
}

#[test]
fn a_cloned_repository_does_not_land_as_a_broken_submodule() {
    let world = World::in_repository();
    world.work("one", "git clone -q ~ vendor");
    assert!(world.refused("land one", 1, "subject_state").contains("vendor is a repository"));
}

#[test]
fn files_that_git_does_not_look_at_are_neither_overwritten_nor_removed() {
    let world = World::in_repository();
    world.work("hidden", "git update-index --assume-unchanged a; echo precious >a");
    assert!(world.refused("rm hidden", 1, "subject_state").contains("nowhere else: a"));

    world.work("ignored", "echo .env >.gitignore; echo precious >.env");
    world.script("echo shared >.env; git add .; git commit -qm Env");
    world.ok("land ignored");
    assert_eq!(world.script("cat \"$(downbeat path ignored)/.env\""), "precious");

    world.script(
        "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm Sub",
    );
    world.work("stray", "echo precious >sub/new");
    for command in ["land stray", "rm stray"] {
        assert!(world.refused(command, 1, "subject_state").contains("submodule sub"));
    }
}

#[test]
fn a_childs_landing_has_the_check_of_a_settings_file_that_is_not_committed() {
    let world = World::in_repository();
    world.script("echo 'check = \"false\"' >.downbeat.toml; downbeat trust");
    world.work("parent", "true");
    world.ok("delegate parent --name kid --worktree 'touch new'");
    assert!(world.refused("land kid", 1, "subject_state").contains("the check"));
}
