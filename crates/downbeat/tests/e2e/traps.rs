//! What a hurried user types, and must not be surprised by.

use serde_json::json;

use crate::harness::{World, each, items};

const UNREAD: &str = "the input on stdin was not sent";

#[test]
fn piped_input_is_attached_when_asked_and_never_dropped_in_silence() {
    let world = World::new();
    let sent = world.sh("echo +added | downbeat run -s a --attach - 'review this'").exits(0);
    assert!(!sent.stderr.contains(UNREAD));
    assert!(
        std::fs::read_to_string(world.home.with_file_name("agent.log")).unwrap().contains("+added")
    );

    world.script("echo +added > diff");
    world.sh("downbeat steer a hi < diff").exits(0).says(UNREAD);
    // This writer is slower than the command's start.
    let late = "{ until test -e begun; do sleep 0.05; done; echo late; touch go; }";
    let ran = world.sh(&format!("{late} | downbeat run -s a '[[touch begun]] [[wait go]]'"));
    assert_eq!(ran.exits(0).stderr.matches(UNREAD).count(), 1);
    for quiet in ["downbeat run -s a < diff", "true | downbeat run -s a hi", "downbeat ls < diff"] {
        assert!(!world.sh(quiet).exits(0).stderr.contains(UNREAD), "{quiet}");
    }

    for twice in ["--attach -", "--attach - -", "--attach - -f -", "--attach - --attach - hi"] {
        assert!(
            world.refused(&format!("run {twice}"), 2, "invalid_argument").contains("only once")
        );
    }
    assert!(world.refused("run --attach - hi", 2, "invalid_argument").contains("stdin is empty"));
}

#[test]
fn a_session_that_is_new_is_called_new_and_a_near_name_is_offered() {
    let world = World::new();
    let stderr = |line: &str| world.ok(&format!("run {line} hi")).stderr;
    assert_eq!(stderr("-s login-1"), "new session login-1: scripted in ~\n");
    assert_eq!(stderr("-s login-1"), "");
    assert_eq!(stderr("-q -s login-2"), "", "the next of a series is no slip");
    assert_eq!(
        stderr("-d -q -s lgoin-1"),
        "! new session lgoin-1: scripted in ~\n  \
         if you meant login-1, stop this one with `downbeat close lgoin-1`\n"
    );
    world.ok("fork login-1 --name copy");
    assert_eq!(stderr("-s copy"), "", "it had no turn, but it was there");
}

#[test]
fn continue_within_a_worktree_takes_the_session_that_works_there() {
    let world = World::in_repository();
    world.ok("run -s a --worktree hi");
    world.script("cd $(downbeat path a); mkdir deep; downbeat run -s b --worktree hi");
    let continued = |folder: &str| world.sh(&format!("cd {folder}; downbeat run -c hi")).exits(0);
    continued("$(downbeat path a)").says("session a\n");
    continued("$(downbeat path b)").says("session b\n");
    continued("$(downbeat path a)/deep").says("session a\n");
}

#[test]
fn ls_shows_a_child_under_its_parent_and_close_and_rm_take_several() {
    let world = World::new();
    for name in ["parent", "a", "b"] {
        world.ok(&format!("run -s {name} hi"));
    }
    world.ok("delegate parent --name kid hi");
    world.ok("wait parent a b");
    assert_eq!(each(items(&world.json("ls --limit 1")), "name"), ["kid", "parent"]);
    world.ok("ls --limit 1").prints("\n└ kid");

    assert_eq!(world.json("close a")["status"], "closed");
    let closed = world.run("close a typo b").exits(4).says("typo");
    assert_eq!(closed.stdout, "closed a\nclosed b\n");

    let id = world.json("show a")["id"].take();
    assert_eq!(world.json("rm a")["removed"], json!([id]));
    let removed = world.run("--json rm parent typo kid b").exits(4).json();
    assert_eq!(removed[1]["error"]["code"], "not_found");
    assert_eq!([0, 2, 3].map(|place| items(&removed[place]["removed"]).len()), [2, 0, 1]);
    assert_eq!(world.json("ls"), json!([]));
}

#[test]
fn the_shell_completes_commands_flags_and_the_names_of_sessions() {
    let world = World::new();
    let script = r#"source <(downbeat completions bash)
        COMP_WORDS=(downbeat "$@"); COMP_CWORD=$#
        $(complete -p downbeat | sed 's/.*-F //') "${COMP_WORDS[$#]}"
        echo "${COMPREPLY[@]}""#;
    let offered = |words: &str| {
        let script = shlex::try_quote(script).unwrap();
        world.sh(&format!("bash -c {script} bash {words}")).exits(0).stdout.trim().to_owned()
    };
    assert_eq!(offered("show a"), "");
    assert_eq!(world.json("daemon status")["running"], false, "a key press starts nothing");

    for session in ["api", "web", "'a;b'", "app --workspace other"] {
        world.ok(&format!("run -s {session} hi"));
    }
    for (words, expected) in [
        ("del", "delegate"),
        ("lau", ""),
        ("help lau", ""),
        ("help del", "delegate"),
        ("ls --li", "--limit"),
        ("show a", "api"),
        ("rm api w", "web"),
        ("run -s w", "web"),
        ("queue ls a", "api"),
        ("fork web --name a", ""),
        ("--workspace other attach a", "app"),
        ("attach --workspace other a", "app"),
    ] {
        assert_eq!(offered(words), expected, "{words}");
    }
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        world.ok(&format!("completions {shell}")).prints("DOWNBEAT_COMPLETE");
    }
}
