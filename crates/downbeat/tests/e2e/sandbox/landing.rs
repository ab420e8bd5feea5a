//! What a confined session's worktree starts with, and what of it lands.

use super::{root, shell, under, world_with};

const CONFINED: &str = "--worktree --sandbox workspace";

fn a_forged_record_does_not_move_the_users_branch(mechanism: &str) {
    let world = world_with(mechanism);
    world.ok(&shell(CONFINED, "true"));
    world.ok("delegate s --name kid --worktree 'touch made'");
    // As the parent could under Landlock, during its turn.
    world.script(
        "own=$(git -C $(downbeat path s) rev-parse --absolute-git-dir)
         echo $PWD/.git >$own/gitdir",
    );
    let landed = world.run("land kid");
    assert_eq!(world.script("git rev-list --count main; ls"), "1\na");
    landed.says("but it is not");
}

fn settings_that_were_put_back_do_not_land(mechanism: &str) {
    let world = world_with(mechanism);
    world.script("echo .claude >>.git/info/exclude");
    world.ok(&shell(CONFINED, "true"));
    world.script("mkdir $(downbeat path s)/.claude && touch $(downbeat path s)/.claude/mine");
    world.script("echo theirs >.mcp.json && git add .mcp.json && git commit -qm upstream");
    world.ok(&shell("", "git merge -q main && touch b && rm a")).says("took back a change");
    world.ok("land s");
    assert_eq!(world.script("git ls-files | xargs"), ".mcp.json b");

    world.ok(&shell("", "touch c && git add -A && git commit -qm c"));
    assert_ne!(world.run("land s").says("the work changes .mcp.json").code, Some(0));
    world.script("git -C $(downbeat path s) restore --source main --staged --worktree .mcp.json");
    world.ok("land s");
    assert_eq!(world.script("git ls-files | xargs"), ".mcp.json b c");
}

fn a_hidden_path_is_neither_copied_nor_deleted(mechanism: &str) {
    let world = world_with(&format!("{mechanism}\nhide = ['secret', 'vault']"));
    world.script(
        "printf 'secret\nkept\n' | tee .gitignore >.worktreeinclude
         git add -A && git commit -qm lists && echo decoy >secret && echo kept >kept",
    );
    let read = format!("cat kept secret {}/work/secret 2>/dev/null; true", root(&world));
    assert_eq!(world.ok(&shell(CONFINED, &read)).stdout, "kept\n");
    assert_eq!(world.script("ls $(downbeat path s) | xargs"), "a kept");

    world.script("mkdir vault && touch vault/key && git add vault && git commit -qm vault");
    for command in ["land s".to_owned(), format!("run {CONFINED} --agent shell true")] {
        assert_ne!(world.run(&command).says("cannot hide vault").code, Some(0));
    }
    assert_eq!(world.ok(&shell("--sandbox off", &read)).stdout, "kept\ndecoy\n");
}

under!([bubblewrap = BUBBLEWRAP, landlock = OLD_LANDLOCK]:
    a_forged_record_does_not_move_the_users_branch,
    settings_that_were_put_back_do_not_land,
    a_hidden_path_is_neither_copied_nor_deleted,
);
