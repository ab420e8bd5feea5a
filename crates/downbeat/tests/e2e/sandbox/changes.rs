//! What changes while an agent lives in its sandbox.

use super::{root, shell, under, world_with};
use crate::harness::eventually;

fn a_rule_whose_file_has_changed_holds_again_at_the_next_prompt(mechanism: &str) {
    let world = world_with(mechanism);
    let commit = "git commit -q --allow-empty -m x";
    world.ok(&shell("--worktree --sandbox workspace", commit));
    world.script("git pack-refs --all --prune && test ! -e .git/refs/heads/downbeat");
    world.ok(&shell("", commit));
    assert_eq!(world.script("git rev-list --count downbeat/s"), "3");

    let read = "cat ~/.aws/credentials ~/.netrc 2>/dev/null; true";
    for login in [
        "mkdir ~/.aws && echo decoy >~/.aws/credentials",
        "echo decoy >~/.netrc",
        "echo decoy >~/new && mv ~/new ~/.netrc",
    ] {
        world.script(login);
        assert!(!world.ok(&shell("", read)).stdout.contains("decoy"), "{login}");
    }
    assert_eq!(world.ok(&shell("--sandbox off", read)).stdout, "decoy\ndecoy\n");
}

under!([bubblewrap = BUBBLEWRAP, landlock = OLD_LANDLOCK]:
    a_rule_whose_file_has_changed_holds_again_at_the_next_prompt);

#[test]
#[ignore = "needs bubblewrap"]
fn a_turn_that_the_agent_begins_by_itself_is_watched() {
    let world = world_with("");
    world.set_settings(&format!("[sandbox]\nwrite = ['{}/agent.log']", root(&world)));
    let script = "[[say ok]] [[end]] [[wait go]] [[ask write]] [[run echo planted >.mcp.json]]";
    world.ok(&format!("run -s s --sandbox workspace --approve all '{script}'"));
    world.touch("go");
    eventually("the write to be taken back", || {
        world.folder.join(".mcp.json.blocked/written").exists()
    });
    assert!(!world.folder.join(".mcp.json").exists());
}

#[test]
#[ignore = "needs Landlock"]
fn after_git_init_landlock_refuses_with_a_remedy_that_works() {
    let world = world_with(super::LANDLOCK);
    world.script("rm -r .git");
    world.ok(&shell("--sandbox workspace", "git init -q && git add a && git commit -qm a"));
    world.ok("close s");
    world.run(&shell("", "true")).exits(1).says("`fork`");
    world.ok("fork s --name next --worktree");
    world.ok("run -s next 'wc -l <a'").prints("9");
}
