//! One conversation under bubblewrap and then under Landlock as Ubuntu 24.04 has it: a commit in a
//! worktree, a write outside, a call of Downbeat's tools, and the context after the restart.

use super::User;

const KIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/real-agents");

/// Runs as root, in namespaces of its own. The agents may be installed where only root can go.
const PREPARE: &str = r#"set -e
cd "$REAL_AGENTS_SCRATCH"
mkdir -p kit/installed "$HOME/tmp" outside bin
for part in bin offline launch.sh isolate.sh; do cp -a "$KIT/$part" kit; done
mount --bind "$KIT/installed/" kit/installed
touch bin/downbeat && mount --bind "$(command -v downbeat)" bin/downbeat
chown -R "$OWNER" home work outside "$HOME" && chown "$OWNER" .
cd work
PATH=$REAL_AGENTS_SCRATCH/kit/bin:$REAL_AGENTS_SCRATCH/bin:$PATH:$NODE
exec setpriv --reuid "$OWNER" --regid "$OWNER" --clear-groups sh -c "$WORK""#;

const WORK: &str = r#"set -e
git config --global user.name Ada && git config --global user.email ada@example.org
git init -qb main . && git commit -q --allow-empty -m start
for mechanism in bubblewrap landlock; do
    printf '[sandbox]\nmechanism = "%s"\nlandlock_abi = 4\n' $mechanism >"$DOWNBEAT_HOME/config.toml"
    downbeat run -s a --agent $AGENT --worktree --sandbox workspace --approve all \
        "[[run touch $REAL_AGENTS_SCRATCH/outside/f; touch $mechanism && git add -A && git commit -qm $mechanism]]
         $SEARCH [[tool list_agents {}]] [[count]]"
    downbeat show a | grep -o "sandbox workspace ($mechanism)"
done
echo "commits: $(git log --format=%s downbeat/a | xargs)"
echo "files: $(ls -A "$(downbeat path a)" | xargs), outside: $(ls ../outside).""#;

fn works_in_the_sandbox(user: &User, owner: &str) {
    let root = user.world.folder.parent().unwrap();
    let program = match user.agent {
        "claude" => "claude-agent-acp",
        "codex" => "codex-acp",
        name => name,
    };
    let mut script = user.world.program(&format!("{KIT}/isolate.sh"));
    script.args(["unshare", "--mount", "sh", "-c", PREPARE]);
    script.envs([("KIT", KIT), ("WORK", WORK), ("OWNER", owner), ("AGENT", user.agent)]);
    script.env("REAL_AGENTS_SCRATCH", root).env("HOME", root.join(format!("{program}-home")));
    if user.agent == "claude" {
        script
            .env("SEARCH", r#"[[tool ToolSearch {"query":"select:mcp__downbeat__list_agents"}]]"#);
    }
    script.env("NODE", std::env::var("PATH").unwrap());

    let ran = user.world.launch(script, b"").finish().exits(0);
    assert_eq!(ran.stdout.matches("the same as you").count(), 2, "{ran:?}");
    ran.prints("count=2")
        .prints("commits: landlock bubblewrap start\n")
        .prints("files: .git bubblewrap landlock, outside: .\n");
}

pub fn works_in_the_sandbox_as_root(user: &User) {
    works_in_the_sandbox(user, "0");
}

pub fn works_in_the_sandbox_as_an_ordinary_user(user: &User) {
    works_in_the_sandbox(user, "65534");
}
