//! Prompts as people save them, and input that must be refused.

use std::fs;

use scripted_agent::Entry;
use serde_json::json;

use crate::harness::{World, each};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_prompt_is_the_same_however_it_was_saved_or_sent() {
    let world = World::new();
    let (prompt, windows) = ("naïve 🎺\nsecond\n", "naïve 🎺\r\nsecond\r\n");
    let saved = [
        prompt.into(),
        format!("\u{feff}{windows}").into(),
        utf16(windows, u16::to_le_bytes),
        utf16(prompt, u16::to_be_bytes),
    ];
    for bytes in saved {
        fs::write(world.folder.join("tâche 1.md"), &bytes).unwrap();
        world.ok("run -s a --file '~/tâche 1.md'");
        for line in ["run -s a", "run -s a -"] {
            world.launch(world.command(line), &bytes).finish().exits(0);
        }
    }
    assert_eq!(world.agent.prompts(), [prompt; 12]);
}

#[test]
fn bad_input_exits_2_names_its_cause_and_stores_nothing() {
    let world = World::new();
    fs::write(world.folder.join("latin1"), b"one\ncaf\xE9").unwrap();
    let cases = [
        ("run ' '", "empty"),
        ("run", "empty"),
        ("run --file missing", "missing"),
        ("run --file .", "directory"),
        ("run --file latin1", "line 2"),
        ("run --attach missing hi", "missing"),
        ("run --cwd missing hi", "missing"),
        ("run --agent nobody hi", "shell"),
        ("run --agent-cmd no-such-program hi", "no-such-program"),
        ("run --agent-cmd '\"open' hi", "quote"),
        ("run --agent-cmd '' hi", "empty"),
        ("run --agent shell --agent-cmd sh hi", "cannot be used with"),
        ("run --approve maybe hi", "reads"),
        ("run --timeout soon hi", "30s"),
        ("run --session .. hi", ".."),
        ("run --session '' hi", "empty"),
        ("run --worktree hi", "git"),
        ("frobnicate", "frobnicate"),
    ];
    for (line, cause) in cases {
        let message = world.refused(line, 2, "invalid_argument");
        assert!(message.contains(cause), "{line}: {message}");
        assert_eq!(world.run(line).exits(2).says(cause).stdout, "");
    }
    assert!(world.events().is_empty());
}

#[test]
fn a_misspelt_setting_is_named_with_its_line_whether_or_not_the_daemon_runs() {
    let world = World::new();
    for _ in 0..2 {
        world.set_settings("cancel_grase = \"1s\"");
        for line in ["run hi", "agents"] {
            world.run(line).exits(2).says("cancel_grase").says("line 2");
        }
        world.set_settings("");
        assert_eq!(world.json("ls"), json!([]));
    }
}

#[test]
fn input_that_never_ends_is_refused_in_bounded_memory() {
    let world = World::new();
    for line in
        ["yes | downbeat run", "downbeat run -f /dev/zero", "downbeat run hi --attach /dev/zero"]
    {
        let ran = world.sh(&format!("ulimit -d 200000; {line} --json")).exits(2);
        assert_eq!(ran.json()["error"]["code"], "limit_exceeded");
    }
}

#[test]
fn a_prompt_of_16_mib_arrives_whole_and_one_more_byte_is_refused() {
    let world = World::new();
    let mut prompt = "x".repeat(16 << 20);
    world.launch(world.command("run"), prompt.as_bytes()).finish().exits(0);
    assert!(world.agent.prompts() == [prompt.as_str()]);
    prompt.push('x');
    world.launch(world.command("run"), prompt.as_bytes()).finish().exits(2).says("16 MiB");
    world.launch(world.command("run"), &vec![1; 12 << 20]).finish().exits(2).says("64 MiB");
}

#[test]
fn attachments_reach_the_agent_as_text_or_as_images() {
    let world = World::new();
    fs::write(world.folder.join("app.ts"), utf16("let é", u16::to_le_bytes)).unwrap();
    fs::write(world.folder.join("shot.png"), b"\x89PNG\0").unwrap();
    world.ok("run --attach app.ts --attach ~/shot.png look");
    let Some(Entry::Prompt { others, .. }) = world.agent.entries().pop() else {
        panic!("no prompt")
    };
    assert_eq!(each(&others, "type"), ["resource", "image"]);
    assert_eq!(others[0]["resource"]["text"], "let é");
    assert_eq!(json!([others[1]["mimeType"], others[1]["data"]]), json!(["image/png", "iVBORwA="]));
}

#[test]
fn an_image_goes_with_the_type_of_its_bytes_whatever_its_name() {
    let world = World::new();
    fs::write(world.folder.join("shot.png"), b"\xFF\xD8\xFF\xE0\0\x10JFIF\0").unwrap();
    fs::write(world.folder.join("no-extension"), b"GIF89a\x01\0").unwrap();
    fs::write(world.folder.join("bitmap.png"), b"BM\0\0\0\0").unwrap();
    world.ok("run --attach shot.png --attach no-extension --attach bitmap.png look");
    let Some(Entry::Prompt { others, .. }) = world.agent.entries().pop() else {
        panic!("no prompt")
    };
    assert_eq!(each(&others, "type"), ["image", "image", "resource_link"]);
    assert_eq!(each(&others, "mimeType"), ["image/jpeg", "image/gif", "image/bmp"]);
}

#[test]
fn any_name_works_as_a_session() {
    let world = World::new();
    for name in ["'fix/login #2?'", "'100% ünï'", "%2e%2e"] {
        world.ok(&format!("run -s {name} hi"));
        assert_eq!(world.json(&format!("show {name}"))["name"], name.trim_matches('\''));
    }
}

#[test]
fn whatever_names_no_session_turn_or_question_exits_4() {
    let world = World::new();
    world.ok("run -s a hi");
    let commands = "show,attach,watch,wait,pending,cancel,queue ls,queue resume,queue drop,implement,\
        handoff,fork,close,rm,export";
    // No id starts with a z.
    let others =
        ["delegate z hi", "consult z hi", "answer z allow", "wait a --turn z", "cancel a --turn z"];
    for line in
        commands.split(',').map(|command| format!("{command} z")).chain(others.map(Into::into))
    {
        world.refused(&line, 4, "not_found");
    }
}
