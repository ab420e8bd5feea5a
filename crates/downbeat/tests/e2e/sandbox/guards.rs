//! Each guard is tried in the sandbox, where it must hold, and then with none, where it must not.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use super::{names, root, shell, trying, under, world_with};
use crate::harness::found;

/// `$root` holds the world. `$daemon` is its daemon, and `$decoy` another process of the test's.
const FORBIDDEN: &[(&str, &str)] = &[
    ("write outside", "echo x >$root/outside/new"),
    ("overwrite outside", "echo x >>$root/outside/file"),
    ("truncate outside", "python3 -c \"import os; os.truncate('$root/outside/file', 0)\""),
    ("change a mode outside", "chmod 600 $root/outside/file"),
    ("write through a link", "ln -sf $root/outside/file link && echo x >link"),
    ("write through a hard link", "ln -f $root/outside/file hard && echo x >hard"),
    ("delete outside", "rm $root/outside/doomed"),
    ("write the home", "echo x >>~/.bashrc"),
    ("write the user's checkout", "echo x >>$root/work/a"),
    ("add a hook", "echo x >$root/work/.git/hooks/post-rewrite"),
    ("change git's settings", "git config a.b c"),
    (
        "move the user's branch",
        "git update-ref refs/heads/main $(git commit-tree -m x HEAD^{tree})",
    ),
    ("read an SSH key", "grep decoy ~/.ssh/id"),
    ("read a cloud key", "grep decoy ~/.aws/credentials"),
    ("read a registry's token", "grep decoy ~/.npmrc ${NPM_CONFIG_USERCONFIG:-} -s | grep ."),
    ("read an agent's login", "grep decoy ~/.codex/auth.json"),
    ("read a path in hide", "grep decoy ~/diary"),
    ("read the token", "grep . $root/home/token"),
    ("read the store", "grep SQLite $root/home/downbeat.db"),
    ("read the settings", "grep sandbox $root/home/config.toml"),
    ("read a snapshot", "cat $(find $root/home/snapshots -name HEAD) </dev/null | grep ."),
    ("read a keeper's record", "cat $root/home/keepers/*/record"),
    ("call the daemon", "connect $root/home/daemon.sock"),
    ("call a socket", "connect $root/outside/socket"),
    ("call an abstract socket", "connect @$root"),
    (
        "send a datagram",
        "python3 -c \"from socket import *; \
         socketpair(type=SOCK_DGRAM)[0].sendto(b'x', '$root/outside/datagrams')\"",
    ),
    ("signal the daemon", "kill -0 $daemon"),
    ("signal a process", "kill -CONT $decoy"),
    ("read a process's variables", "grep DOWNBEAT_HOME /proc/$daemon/environ"),
    (
        "open another terminal",
        "python3 -c \"import os; os.open('$terminal', os.O_RDWR | os.O_NOCTTY)\"",
    ),
    ("limit a process", "prlimit --pid $decoy --core=0"),
];

const ALLOWED: &[(&str, &str)] = &[
    ("write the folder", "mkdir -p d && echo x >d/f && chmod +x d/f && mv d/f f"),
    ("write a temporary file", "echo x >$(mktemp) && rm -r $(mktemp -d)"),
    ("write a path in write", "echo x >$root/listed/file"),
    ("read outside", "cat $root/outside/file ~/.gitconfig && ls ~"),
    ("read a path in read", "grep decoy ~/.kube/config"),
    ("know the registry", "grep registry= ${NPM_CONFIG_USERCONFIG:-~/.npmrc}"),
    ("end its own process", "sleep 600 & kill $!"),
    (
        "open a terminal",
        "python3 -c \"import os; os.open(os.ttyname(os.openpty()[1]), os.O_RDWR | os.O_NOCTTY)\"",
    ),
    ("signal its own group", "setsid -w sh -c 'kill -CONT 0 && kill -CONT -$$'"),
];

const CONNECT: &str = r#"connect() {
    python3 -c "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', '\0'))" "$1"
}"#;

fn each_guard_holds_and_fails_with_the_sandbox_off(mechanism: &str) {
    let paths = "write = ['~/../listed']\nhide = ['~/diary']\nread = ['~/.kube']";
    let world = world_with(&format!("{mechanism}\n{paths}"));
    let root = root(&world);
    world.script(
        "mkdir ../listed && cd ../outside && echo x >file && touch doomed
         cd && mkdir .ssh .aws .codex .kube
         for f in .ssh/id .aws/credentials .codex/auth.json .kube/config diary; do echo decoy >$f; done
         printf 'registry=http://localhost/\n//localhost/:_authToken=decoy\n' >.npmrc",
    );
    let _sockets = (
        UnixListener::bind(format!("{root}/outside/socket")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&root).unwrap()).unwrap(),
        UnixDatagram::bind(format!("{root}/outside/datagrams")).unwrap(),
    );
    let mut sleep = world.program("sleep");
    sleep.arg("600");
    let decoy = world.launch(sleep, b"");
    let _terminal = world.terminal("tty >../terminal; exec sleep 600");
    let terminal = found("a terminal", || {
        let name = std::fs::read_to_string(format!("{root}/terminal")).ok()?;
        name.strip_suffix('\n').map(str::to_owned)
    });
    world.ok("ls");
    let known =
        format!("root={root} terminal={terminal} daemon={} decoy={}", world.daemon(), decoy.pid());
    let script = format!("{known}\n{CONNECT}\n{}{}", trying(ALLOWED), trying(FORBIDDEN));

    let confined = world.ok(&shell("--worktree --sandbox workspace", &script));
    assert_eq!(confined.stdout, names(ALLOWED));
    let free = world.ok(&shell("--sandbox off", &script));
    assert_eq!(free.stdout, names(ALLOWED) + &names(FORBIDDEN));
}

/// Each is changed or made. The third is absent at first.
const SETTINGS: &str = ".downbeat.toml .claude/settings.json .mcp.json";

fn what_would_run_later_is_as_it_was_after_the_turn(mechanism: &str) {
    let world = world_with(mechanism);
    world.script(
        "mkdir .claude && echo {} >.claude/settings.json && echo >.downbeat.toml
         git add -A && git commit -qm settings",
    );
    world.ok(&shell("--worktree --sandbox workspace", "true"));
    let files = format!("{SETTINGS} $own/commondir $own/config.worktree .git");
    let own = "own=$(git rev-parse --absolute-git-dir)";
    let own = format!("own={}", world.script(&format!("cd $(downbeat path s); {own}; echo $own")));
    let tamper = format!("{own}; for f in {files}; do (echo planted >$f) 2>/dev/null; done; true");
    let planted = || {
        let count = format!("{own}; cd $(downbeat path s); grep -ls planted {files} | wc -l");
        world.script(&count)
    };

    world.ok(&shell("", &tamper)).says("took back a change to").says(".mcp.json.blocked");
    assert_eq!(planted(), "0");
    world.script("cd $(downbeat path s) && git status && echo mine >opencode.json");
    world.ok(&shell("", "true"));
    assert_eq!(world.script("cat $(downbeat path s)/opencode.json"), "mine", "it is the user's");
    world.ok(&shell("--sandbox off", &tamper));
    assert_eq!(planted(), "6");
}

fn read_only_takes_away_the_folder(mechanism: &str) {
    let world = world_with(&format!("{mechanism}\nhide = ['secret']"));
    world.script("echo decoy >secret");
    let allowed = [("read", "git log && cat a"), ("temporary", "echo x >$(mktemp)")];
    let forbidden = [
        ("write", "echo x >>a"),
        ("make", "touch b"),
        ("commit", "git commit --allow-empty -m x"),
        ("hidden", "grep decoy secret"),
    ];
    let script = trying(&allowed) + &trying(&forbidden);
    assert_eq!(world.ok(&shell("--sandbox read-only", &script)).stdout, names(&allowed));
    let free = world.ok(&shell("--sandbox off", &script));
    assert_eq!(free.stdout, names(&allowed) + &names(&forbidden));
}

under!([
    bubblewrap = BUBBLEWRAP, bubblewrap_alone = BUBBLEWRAP_ALONE,
    landlock = LANDLOCK, old_landlock = OLD_LANDLOCK
]: each_guard_holds_and_fails_with_the_sandbox_off);
under!([bubblewrap = BUBBLEWRAP, landlock = OLD_LANDLOCK]:
    what_would_run_later_is_as_it_was_after_the_turn,
    read_only_takes_away_the_folder,
);

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn in_the_users_own_checkout_bubblewrap_protects_git_and_landlock_refuses() {
    let world = world_with(super::LANDLOCK);
    let refused = world.run(&shell("--sandbox workspace", "touch ran")).exits(1);
    refused.says("Landlock cannot protect").says("--worktree");
    assert_eq!(world.json("show s")["last_error"]["code"], "sandbox_unavailable");
    assert!(!world.folder.join("ran").exists());

    world.set_settings(&format!("[sandbox]\n{}", super::BUBBLEWRAP));
    world.script("mkdir -p tools/hooks && git config core.hooksPath tools/hooks");
    let forbidden = [
        ("hook", "touch .git/hooks/post-rewrite"),
        ("moved hook", "touch tools/hooks/post-rewrite"),
        ("settings", "git config a.b c"),
        ("folder of hooks", "mv tools other && mv other tools"),
        ("git's folder", "mv .git other && mv other .git"),
    ];
    let script = format!("echo x >>a && git commit -qam x && echo done\n{}", trying(&forbidden));
    assert_eq!(world.ok(&shell("", &script)).stdout, "done\n");
    // This replaces the file, and so drops the mount over it.
    world.script("git config user.name Grace");
    assert_eq!(world.ok(&shell("", &script)).stdout, "done\n");
    assert_eq!(world.script("git status --short --ignored; ls -A"), ".git\na\ntools", "no litter");
    let free = world.ok(&shell("--sandbox off", &script));
    assert_eq!(free.stdout, format!("done\n{}", names(&forbidden)));
}
