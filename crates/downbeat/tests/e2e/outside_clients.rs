//! Clients that others wrote, against the daemon's two protocols.

use crate::harness::{World, process};

const KIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients");

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn the_official_acp_sdk_is_killed_mid_turn_and_loads_the_finished_session() {
    let world = World::new();
    let editor = |arguments: &[&str]| {
        let mut python = world.program(&format!("{KIT}/installed/bin/python"));
        python.arg(format!("{KIT}/editor.py")).args(arguments);
        world.launch(python, b"")
    };
    let prompt = "[[think hm]] [[plan a | b]] [[edit f old new]] [[usage 1 2 0.5]] [[say before]] \
                  [[wait go]] [[run echo ran]] [[say after]]";
    let mut first = editor(&["prompt", prompt]);
    first.until_it_prints("before");
    process::kill(first.pid());
    world.touch("go");
    world.ok(&format!("wait {}", world.json("ls")[0]["id"]));

    let loaded =
        editor(&["load"]).finish().exits(0).prints(&format!("user_message_chunk {prompt}"));
    assert_eq!(loaded.stderr, "", "the SDK logs what breaks its schema");
    let loaded = loaded.prints("agent_thought_chunk hm").prints("\nplan").prints("usage_update");
    let loaded = loaded.prints("tool_call_update completed").prints("agent_message_chunk after\n");
    assert_eq!(loaded.stdout.matches("before").count(), 2, "in the prompt, and once as an answer");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn schemathesis_finds_no_server_error_and_no_mismatch_with_the_openapi_document() {
    let world = World::with_settings("listen = 7770\nidle_timeout = '1s'");
    let mut script = world.program("unshare");
    // With a network of its own, it reaches nothing but its daemon.
    script.args(["--map-root-user", "--net", &format!("{KIT}/openapi.sh")]);
    let ran = script.output().unwrap();
    let said = [ran.stdout, ran.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(ran.status.success() && said.contains("No issues found"), "{said}");
}
