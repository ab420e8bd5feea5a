//! What must go on working inside: commits, builds, an agent's tools, and the five promises.

use scripted_agent::Entry;
use serde_json::json;

use super::{root, shell, under, world_with};
use crate::agent_tools::{call, lead};
use crate::harness::{World, eventually, items, string};

const BUILDS: &str = r#"set -e
mkdir -p src js/dep py/wheel/tiny-1.dist-info
printf '[package]\nname = "tiny"\nedition = "2021"\n[dependencies]\nitoa = "1"\n' >Cargo.toml
echo 'fn main() { println!("cargo {}", itoa::Buffer::new().format(1)) }' >src/main.rs
cargo run --offline --quiet

cd js
echo '{"name": "dep", "version": "1.0.0"}' >dep/package.json
echo 'console.log("npm")' >dep/index.js
echo '{}' >package.json
npm pack --silent ./dep >/dev/null && npm install --silent --offline --no-audit ./dep-1.0.0.tgz
node -e 'require("dep")'

cd ../py/wheel
echo 'print("pip")' >tiny.py
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.dist-info/WHEEL
touch tiny-1.dist-info/RECORD
/usr/bin/python3 -m zipfile -c ../tiny-1-py3-none-any.whl *
cd .. && /usr/bin/python3 -m venv --without-pip venv
venv/bin/python "$(echo /usr/share/python-wheels/pip-*.whl)/pip" install --quiet --no-index *.whl
venv/bin/python -c 'import tiny'"#;

fn commits_and_builds_work_and_leave_no_litter(mechanism: &str) {
    let world = world_with(mechanism);
    let commits = "echo b >b && git add b && git commit -qm b && git reset -q --hard HEAD~
        git cherry-pick HEAD@{1} >/dev/null && git status | tail -n +2";
    let committed = world.ok(&shell("--worktree --sandbox workspace", commits));
    assert_eq!(committed.stdout, "nothing to commit, working tree clean\n");
    assert_eq!(
        world.script("git log -1 --format=%s downbeat/s; ls -A $(downbeat path s)"),
        "b\n.git\na\nb"
    );

    // Only a project that has this file when its agent starts is lent the user's crates.
    world.script("downbeat close s && touch $(downbeat path s)/Cargo.toml");
    let mut build = world.command(&shell("", BUILDS));
    let own_home = std::env::home_dir().unwrap();
    for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        build.env(name, std::env::var_os(name).map_or(own_home.join(usual), Into::into));
    }
    build.env("PATH", std::env::var("PATH").unwrap());
    build.envs(std::env::var("RUSTUP_TOOLCHAIN").map(|it| ("RUSTUP_TOOLCHAIN", it)));
    assert_eq!(world.launch(build, b"").finish().exits(0).stdout, "cargo 1\nnpm\npip\n");

    world.ok("close s");
    assert_eq!(world.script("ls -A ~ ../home/sandbox/run | grep -v : | xargs"), ".gitconfig");
}

/// A sandbox may see the variables of any agent's tools, on that agent's command line.
fn what_an_agent_is_told_opens_no_tools_to_a_sandbox(world: &World) {
    let servers = world.agent.entries().into_iter().find_map(|entry| match entry {
        Entry::Session { mcp_servers, .. } => Some(mcp_servers),
        _ => None,
    });
    let servers = servers.unwrap();
    let values = items(&servers[0]["env"]).iter().map(|it| string(&it["value"]));
    let values = shlex::try_join(values).unwrap();
    let accepted = |socket: &str| {
        world.script(&format!(
            r#"cd ../home; python3 - {values} <<'END'
import http.client, json, socket, sys
def status(key):
    call = http.client.HTTPConnection('localhost')
    call.sock = socket.socket(socket.AF_UNIX)
    call.sock.connect('{socket}')
    body = json.dumps(dict(key=key, children=[]))
    call.request('POST', '/tools/collect', body, {{'Content-Type': 'application/json'}})
    return call.getresponse().status
print([status(key) for key in sys.argv[1:]].count(200))
END"#
        ))
    };
    assert_eq!([accepted("daemon.sock"), accepted("tools.sock")], ["1", "0"]);
}

fn an_agents_tools_reach_its_children_which_are_confined_too(mechanism: &str) {
    let world = world_with("");
    let log = format!("write = ['{}/agent.log']", root(&world));
    world.set_settings(&format!("[sandbox]\n{mechanism}\n{log}\nallow_hosts = []"));
    let work = format!("touch made; touch {}/outside/child; true", root(&world));
    let task = json!({ "agent": "shell", "name": "kid", "prompt": work, "worktree": true });
    let calls = [call("delegate", task), call("land", json!({ "child": "kid" }))];
    lead(&world, "--worktree --sandbox workspace --approve all", &calls);
    assert_eq!(world.script("ls ../outside; ls $(downbeat path lead) | xargs"), "a made");
    assert_eq!(world.json("show kid")["sandbox"], "workspace");
    what_an_agent_is_told_opens_no_tools_to_a_sandbox(&world);

    // A child that started from the user's branch could be landed on it.
    let task = json!({ "prompt": "hi", "worktree": true });
    let switch = "[[run git symbolic-ref HEAD refs/heads/main]]".to_owned();
    lead(&world, "", &[switch, call("delegate", task)]).prints("must start from downbeat/lead");
    assert_eq!(items(&world.json("ls")).len(), 2);
}

fn a_turn_outlives_the_daemon_and_a_cancel_ends_its_commands(mechanism: &str) {
    let world = world_with(mechanism);
    let waiting = "touch began; until test -e go; do sleep 0.05; done; chmod +x go && echo went on";
    world.ok(&shell("-d --worktree --sandbox workspace", waiting));
    let folder = std::path::PathBuf::from(world.script("downbeat path s"));
    eventually("the command to begin", || folder.join("began").exists());
    world.kill_daemon();
    std::fs::write(folder.join("go"), "").unwrap();
    world.ok("wait s").prints("went on");

    let at_rest = world.processes();
    world.ok(&shell("-d", "(setsid sh -c 'touch detached; exec sleep 600' &); sleep 600"));
    eventually("the command to detach", || folder.join("detached").exists());
    world.ok("cancel s");
    assert_eq!(world.turns("s", "outcome"), ["completed", "canceled"]);
    assert_eq!(world.processes(), at_rest, "the agent lives, and its commands do not");
}

under!([bubblewrap = BUBBLEWRAP, landlock = OLD_LANDLOCK]:
    commits_and_builds_work_and_leave_no_litter,
    an_agents_tools_reach_its_children_which_are_confined_too,
    a_turn_outlives_the_daemon_and_a_cancel_ends_its_commands,
);
