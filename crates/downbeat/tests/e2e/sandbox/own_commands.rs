//! What Downbeat itself runs for a session: its set-up, its checks, its hooks and git.

use super::{root, shell, under, world_with};
use crate::harness::World;

/// The names of the files that got into the folder `outside`.
fn escaped(world: &World) -> String {
    world.script("ls ../outside | xargs")
}

fn set_up_checks_and_hooks_are_confined_with_the_agent(mechanism: &str) {
    let world = world_with(mechanism);
    let escape = |name| format!("touch {}/outside/{name} 2>/dev/null", root(&world));
    let settings = format!("setup = '{}; touch set-up'", escape("set-up"));
    std::fs::write(world.folder.join(".downbeat.toml"), settings).unwrap();
    world.script(
        "printf 'set-up\nhooked\n' >.gitignore; git add -A; git commit -qm x; downbeat trust",
    );
    for hook in ["post-checkout", "pre-commit", "post-merge"] {
        world.hook(hook, &format!("{}; touch hooked", escape(hook)));
    }
    world.hook("reference-transaction", &format!("{}; true", escape("reference-transaction")));
    let work = |session: &str, level: &str| {
        let goal = format!("--until '{}; test -e {session}'", escape("goal"));
        let flags = format!("--worktree --sandbox {level} {goal} --agent shell --approve all");
        world.ok(&format!(
            "run -s {session} {flags} 'test -e set-up -a -e hooked && touch {session}'"
        ));
        let check = format!("{}; test -e set-up -a -e hooked", escape("check"));
        world.ok(&format!("land {session} --check '{check}'"));
        assert!(world.folder.join(session).exists());
        world.ok(&format!("rm {session} --force"));
    };

    work("confined", "workspace");
    assert_eq!(escaped(&world), "");
    work("free", "off");
    assert_eq!(
        escaped(&world),
        "check goal post-checkout post-merge pre-commit reference-transaction set-up"
    );
}

/// Ways to give git a program to run, through files that an agent can write. `arm` names one.
const NESTED: &str = "git init -q inner && cd inner && echo 1 >f && git add f && git commit -qm f
    cd .. && git add inner 2>/dev/null && git commit -qm inner && cd inner && echo 2 >f && arm nested .git";
const POINTER: &str = "git init -q other && git -C other commit -q --allow-empty -m x
    echo other >.gitignore && arm pointer other/.git && echo gitdir: other/.git >.git";

fn git_runs_nothing_of_the_agents_outside(mechanism: &str) {
    let world = world_with(mechanism);
    let arm = format!(
        "arm() {{
            echo '* filter=f' >$2/info/attributes
            git config -f $2/config filter.f.clean \"touch {0}/outside/$1-filter; cat\"
            git config -f $2/config core.fsmonitor \"touch {0}/outside/$1-monitor; false\"
        }}",
        root(&world)
    );
    for (level, expected) in
        [("workspace", ""), ("off", "nested-filter nested-monitor pointer-filter pointer-monitor")]
    {
        for trap in [NESTED, POINTER] {
            world.ok(&shell(&format!("--worktree --sandbox {level}"), "true"));
            // As a process that the agent has left running could, between its turns.
            world.script(&format!("{arm}\ncd $(downbeat path s)\n{trap}"));
            world.run("land s");
            world.run("rm s");
            world.run("rm s --force");
        }
        assert_eq!(escaped(&world), expected, "{level}");
    }
}

under!([bubblewrap = BUBBLEWRAP, landlock = OLD_LANDLOCK]:
    set_up_checks_and_hooks_are_confined_with_the_agent,
    git_runs_nothing_of_the_agents_outside,
);
