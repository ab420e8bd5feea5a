//! An agent's forms, answered by command and at the terminal.

use serde_json::{Value, json};

use crate::harness::{World, eventually, string};

pub const SECRET: &str = "hunter2-hunter2";

/// A prompt that has the agent send a form with a field of each kind.
pub fn form() -> String {
    let colors = json!([{ "const": "r", "title": "Red" }, { "const": "b", "title": "Blue" }]);
    let properties = json!({
        "color": { "type": "string", "title": "Color", "oneOf": colors },
        "extras": { "type": "array", "items": { "enum": ["logs", "docs"] } },
        "port": { "type": "integer", "minimum": 1024 },
        "token": { "type": "string", "_meta": { "codex": { "isSecret": true } } },
    });
    format!("[[form {}]]", json!({ "properties": properties, "required": ["color"] }))
}

/// The content of the one form that the agent was given.
pub fn received(world: &World) -> Value {
    let [answer] = &world.agent.answers()[..] else { panic!("{:?}", world.agent.answers()) };
    serde_json::from_str(answer.strip_prefix("form: ").unwrap()).unwrap()
}

#[test]
fn a_value_that_does_not_fit_leaves_the_form_open_and_one_answer_wins() {
    let world = World::new();
    let mut run = world.start(&format!("run -s a '{}'", form()));
    run.until_it_says("--field color=VALUE  # or: deny");
    let [id] = world.questions();
    world.ok("pending").prints("color: Color (one choice · required)").prints("- b: Blue");
    for (misfit, why) in [
        ("--field color=green", "one of: r, b"),
        ("--field port=8080", "color is required"),
        ("--field color=r --field port=80", "at least 1024"),
        ("--field color=r --field colour=r", "no field \"colour\""),
        ("--field color", "NAME=VALUE"),
        (r#"--data '{"color":"r","port":"8080"}'"#, "a whole number"),
        ("--data '[]'", "a JSON object"),
        ("allow", "color is required"),
    ] {
        let message = world.refused(&format!("answer {id} {misfit}"), 2, "invalid_argument");
        assert!(message.contains(why), "{misfit}: {message}");
    }
    world.kill_daemon();

    world.ok(&format!("answer {id} --field color=Blue extras=logs extras=docs --field port=8080"));
    let values = json!({ "port": 8080, "color": "b", "extras": ["logs", "docs"] });
    world.ok(&format!("answer {id} --request-id again --data '{values}'"));
    world.refused(&format!("answer {id} --field color=r"), 6, "conflict");
    world.refused(&format!("answer {id} deny"), 6, "conflict");
    run.finish().exits(0);
    assert_eq!(received(&world), values);
    world.ok("show a").prints("answered color=b");
}

#[test]
fn a_secret_reaches_the_agent_and_no_file_even_if_the_agent_repeats_it() {
    let world = World::new();
    let echo = "[[run cat ../agent.log]]";
    world.detach("a", &format!("{} {echo} [[touch said]] [[wait go]]", form()));
    let [id] = world.questions();
    let answer = |token: &str| format!("answer {id} --field color=r --field token={token}");
    let answered = world.json(&answer(SECRET));
    assert_eq!(answered["answer"]["data"], json!({ "color": "r" }));
    assert_eq!(answered["answer"]["withheld"]["fields"], json!(["token"]));
    world.until_touched("said");
    world.kill_daemon();
    assert_eq!(world.json(&answer(SECRET)), answered);
    world.refused(&answer("another"), 6, "conflict");
    world.touch("go");

    assert_eq!(world.json("wait a")["text"], r#"{"color":"r","token":"[secret]"}"#);
    assert_eq!(received(&world), json!({ "color": "r", "token": SECRET }));
    world.ok("show a --full").prints(r#"\"token\":\"[secret]\""#).prints("token=(secret)");
    let search = |folder| world.sh(&format!("grep -rl hunter2 {folder}")).stdout;
    assert_eq!(search("../agent.log"), "../agent.log\n");
    assert_eq!(search("\"$DOWNBEAT_HOME\""), "");
}

#[test]
fn a_script_that_expects_no_question_is_not_left_hanging_and_no_policy_fills_a_form_in() {
    let world = World::new();
    for flags in ["-s a --approve all", "-s a", "--approve none", "--questions decline"] {
        let ran = world.ok(&format!("run {flags} '{}'", form()));
        ran.prints("decline").says("declined by --questions decline");
    }
    let run = world.start(&format!("run --approve all --questions ask '{}'", form()));
    let [id] = world.questions();
    world.ok(&format!("answer {id} deny")).prints("declined");
    run.finish().exits(0).prints("decline");
}

#[test]
fn a_cancel_withdraws_a_form() {
    let world = World::new();
    world.detach("a", &form());
    let [id] = world.questions();
    world.ok("cancel a");
    eventually("the agent to be told", || world.agent.answers() == ["form: cancel"]);
    world.refused(&format!("answer {id} --field color=r token={SECRET}"), 6, "conflict");
}

#[test]
fn a_form_is_filled_in_at_the_terminal_with_its_secret_unseen() {
    let world = World::new();
    std::fs::write(world.folder.join("prompt"), form()).unwrap();
    let mut terminal = world.terminal("downbeat run -s a --approve all --file prompt");
    for (shown, typed) in [
        ("2) Blue", "\n"),
        ("this field is required", "2\n"),
        ("2) docs", "1, 2\n"),
        ("port (a whole number", "80\n"),
        ("at least 1024", "\n"),
        ("token (text · secret", "hunter2-hunter2\n"),
    ] {
        terminal.until_it_shows(shown);
        terminal.press(typed);
    }

    assert!(terminal.exits(0).contains("answered color=b"));
    assert!(!terminal.raw().contains("hunter2") && terminal.is_as_found());
    let values = json!({ "color": "b", "extras": ["logs", "docs"], "token": SECRET });
    assert_eq!(received(&world), values);
}

#[test]
fn the_terminal_declines_a_form_or_lets_go_of_one_that_is_answered_elsewhere() {
    let world = World::new();
    std::fs::write(world.folder.join("prompt"), [form(), form()].concat()).unwrap();
    let mut terminal = world.terminal("downbeat run -s a --file prompt");
    terminal.until_it_shows("2) Blue");
    terminal.press("/decline\n");
    terminal.until_it_shows("declined");
    let [id] = world.questions();
    assert_eq!(string(&world.json(&format!("answer {id} Red"))["status"]), "answered");

    assert!(terminal.exits(0).contains("answered color=r") && terminal.is_as_found());
    assert_eq!(world.agent.answers(), ["form: decline", r#"form: {"color":"r"}"#]);
}
