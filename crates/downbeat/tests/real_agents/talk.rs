//! Steering and forms, on each agent that has them.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::User;
use crate::harness::http::Api;
use crate::harness::{Running, found, items, process, string};

const KIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/real-agents");
const HOLD: &str = "echo $$ >pid; while ! test -e go; do sleep 0.1; done";

macro_rules! on {
    ($test:ident: $($agent:ident)*) => {
        mod $test {$(
            #[test]
            #[ignore = "needs tests/real-agents/install.sh"]
            fn $agent() {
                super::$test(&super::User::of(stringify!($agent)));
            }
        )*}
    };
}

on!(a_message_reaches_the_model_once: claude codex gemini opencode);
on!(a_message_waits_for_an_open_question: claude codex);
on!(a_message_that_a_cancel_overtakes_is_warned_of: claude codex);
on!(a_cancel_after_a_message_still_kills_the_command: claude codex);
on!(its_own_question_is_answered_across_a_kill_of_the_daemon: claude codex);
on!(its_own_question_is_declined_when_nobody_is_there: claude codex);
on!(a_secret_reaches_the_model_and_no_file_of_ours: codex);
on!(the_form_of_an_mcp_server_is_answered: claude codex);
on!(an_mcp_server_is_told_that_it_cannot_ask: gemini opencode);
on!(the_model_is_offered_no_way_to_ask: gemini opencode);

impl User {
    fn path() -> String {
        format!("{KIT}/bin:{}", std::env::var("PATH").unwrap())
    }

    fn run_asking(&self, flags: &str, question: &Value) -> Running {
        // Codex offers its tool for questions only in plan mode.
        let (mode, tool) = match self.agent {
            "codex" => ("--mode plan", "request_user_input"),
            "gemini" => ("", "ask_user"),
            "opencode" => ("", "question"),
            _ => ("", "AskUserQuestion"),
        };
        let line = format!("run --session a --agent {} {mode} {flags}", self.agent);
        let mut run = self.world.command(&line);
        run.arg(format!("[[tool {tool} {}]]", json!({ "questions": [question] })));
        run.env("PATH", Self::path());
        run.env("REAL_AGENTS_SCRATCH", self.world.home.with_file_name("agents"));
        self.world.launch(run, b"")
    }

    fn pending(&self) -> Value {
        found("a question", || items(&self.world.json("pending")).first().cloned())
    }
}

fn question_for(user: &User) -> Value {
    let options = json!([
        { "label": "Red", "description": "Warm" },
        { "label": "Blue", "description": "Cold" },
    ]);
    let mut question = json!({ "header": "Color", "question": "Which color?", "options": options });
    match user.agent {
        "codex" => question["id"] = "color".into(),
        _ => question["multiSelect"] = false.into(),
    }
    question
}

/// Claude and Codex take it into the turn. For the others it is the next prompt.
fn a_message_reaches_the_model_once(user: &User) {
    let world = &user.world;
    let run = user.answer(HOLD, "allow");
    world.pid_in("pid");
    let steer = "steer a --request-id hint '[[say steered ]] [[count]]'";
    let steered = world.json(steer);
    world.kill_daemon();
    assert_eq!(world.json(steer), steered);
    world.touch("go");
    run.finish().exits(0);
    world.ok("wait a");

    let takes_it = matches!(user.agent, "claude" | "codex");
    assert_eq!(steered["delivery"], if takes_it { "injected" } else { "queued" });
    let turn = world.json(&format!("wait a --turn {}", string(&steered["turn"])));
    assert_eq!(turn["number"], if takes_it { 1 } else { 2 });
    assert_eq!(string(&turn["text"]).matches("steered count=2").count(), 1, "{turn}");
    world.ok("show a").prints("> [[say steered ]]");
}

fn a_message_waits_for_an_open_question(user: &User) {
    let world = &user.world;
    let run = user.run("[[ask touch allowed]]");
    let [id] = world.questions();
    assert_eq!(world.json("steer a '[[say steered]]'")["delivery"], "injected");
    world.ok(&format!("answer {id} allow"));

    run.finish().exits(0).prints("steered");
    assert!(user.has("allowed"));
    assert_eq!(world.turns("a", "outcome"), ["completed"]);
}

fn a_message_that_a_cancel_overtakes_is_warned_of(user: &User) {
    let world = &user.world;
    let run = user.run("[[ask touch never]]");
    world.questions::<1>();
    assert_eq!(world.json("steer a '[[say hint]]'")["delivery"], "injected");
    world.ok("cancel a");
    run.finish().exits(130);

    world.ok("show a").prints("may have dropped a message");
}

/// Claude moves the command to the background, and closes its tool call.
fn a_cancel_after_a_message_still_kills_the_command(user: &User) {
    let world = &user.world;
    let run = user.answer(HOLD, "allow");
    let command = world.pid_in("pid");
    assert_eq!(world.json("steer a '[[ask touch second]]'")["delivery"], "injected");
    world.questions::<1>();
    assert!(process::is_alive(command));
    run.signal(Signal::INT);

    run.finish().exits(130);
    assert!(!process::is_alive(command) && !user.has("second"));
}

fn its_own_question_is_answered_across_a_kill_of_the_daemon(user: &User) {
    let world = &user.world;
    let run = user.run_asking("", &question_for(user));
    let form = user.pending();
    let field = if user.agent == "codex" { "color" } else { "question_0" };
    assert_eq!(form["kind"], "question");
    assert_eq!(form["schema"]["properties"][field]["oneOf"][1]["const"], "Blue");
    world.kill_daemon();

    let answer = format!("answer {} --field {field}", string(&form["id"]));
    world.refused(&format!("{answer}=Green"), 2, "invalid_argument");
    world.ok(&format!("{answer}=Blue"));
    world.refused(&format!("{answer}=Red"), 6, "conflict");
    let said = run.finish().exits(0).prints("Blue").stdout;
    assert!(!said.contains("Red"), "{said}");
}

fn its_own_question_is_declined_when_nobody_is_there(user: &User) {
    let ran = user.run_asking("--approve all", &question_for(user)).finish().exits(0);
    assert!(!ran.stdout.contains("Red") && !ran.stdout.contains("Blue"), "{ran:?}");
    ran.prints("output:").says("declined by --questions decline");
}

fn a_secret_reaches_the_model_and_no_file_of_ours(user: &User) {
    let world = &user.world;
    let mut question = question_for(user);
    question["isSecret"] = true.into();
    let run = user.run_asking("", &question);
    let form = user.pending();
    let fields = "--field 'color=None of the above' --field color_note=hunter2-hunter2";
    world.ok(&format!("answer {} {fields}", string(&form["id"])));

    // The scripted model repeats what its tool returned.
    run.finish().exits(0).prints("[secret]");
    let found_in = |folder: &str| world.sh(&format!("grep -rl hunter2 {folder}")).stdout;
    assert!(found_in("../agents").contains("model.log"));
    assert_eq!(found_in("\"$DOWNBEAT_HOME\""), "");
}

fn the_model_is_offered_no_way_to_ask(user: &User) {
    user.run_asking("", &question_for(user)).finish().exits(0).prints(" is offered");
}

/// Has the model call the tool of an MCP server that sends a form. Any permission is given.
fn call_the_survey(user: &User) -> Api {
    let world = &user.world;
    let api = Api::serve(world);
    let load = match user.agent {
        "claude" => r#"[[tool ToolSearch {"query":"select:mcp__forms__survey"}]]"#,
        _ => "",
    };
    let scratch = world.home.with_file_name("agents");
    let server = ["python3".to_owned(), format!("{KIT}/mcp_form_server.py")];
    let body = json!({
        "prompt": format!("{load} [[tool survey {{}}]]"),
        "agent": user.agent,
        "cwd": world.folder,
        "approve": "all",
        "questions": "ask",
        "caller": {
            "environment": { "PATH": User::path(), "REAL_AGENTS_SCRATCH": scratch },
            "mcp_servers": [{ "name": "forms", "command": server }],
        },
    });
    api.call("POST /v1/sessions/a/turns", &[], body.to_string()).json(200);
    api
}

fn an_mcp_server_is_told_that_it_cannot_ask(user: &User) {
    let _api = call_the_survey(user);
    let turn = user.world.json("wait a");
    assert!(string(&turn["text"]).contains("Method not found"), "{turn}");
}

fn the_form_of_an_mcp_server_is_answered(user: &User) {
    let world = &user.world;
    let _api = call_the_survey(user);
    let form = user.pending();
    assert_eq!(form["title"], "How should it look?");
    world.ok(&format!("answer {} --field size=3 --field shade=dark", string(&form["id"])));
    let text = string(&world.json("wait a")["text"]).replace('\\', "");
    assert!(text.contains(r#""size": 3"#) && text.contains(r#""shade": "dark""#), "{text}");
}
