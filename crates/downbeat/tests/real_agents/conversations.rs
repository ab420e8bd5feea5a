//! The agents' own conversations: cleared, forked, lost, imported, and carried on unasked.

use std::fs;

use serde_json::{Value, json};

use crate::User;
use crate::harness::{Ran, World, eventually, found, items, process, string};

macro_rules! on {
    ($($test:ident: $($agent:ident),+;)*) => {$(
        mod $test {$(
            #[test]
            #[ignore = "needs tests/real-agents/install.sh"]
            fn $agent() {
                super::$test(&crate::User::of(stringify!($agent)));
            }
        )+}
    )*};
}

on! {
    resumes_what_came_after_a_clear: claude;
    resumes_the_blank_conversation_that_a_plan_went_on_in: claude;
    wakes_to_a_turn_that_asks_outlives_the_daemon_and_is_canceled: claude;
    works_towards_its_goal_in_turns_until_one_is_canceled: codex;
    is_allowed_all_that_a_person_could_allow: claude, codex, gemini, opencode;
    forks_at_an_earlier_turn: claude, codex, gemini, opencode;
    has_lost_a_conversation_that_is_deleted: claude, codex, gemini, opencode;
    has_not_lost_a_conversation_that_is_open_elsewhere: codex;
    has_its_conversation_imported: claude, codex, gemini, opencode;
}

/// Runs any command with the agents' stand-ins at hand.
fn command(user: &User, world: &World, line: &str) -> Ran {
    let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/real-agents/bin");
    let mut command = world.command(line);
    command.current_dir(&user.world.folder);
    command.env("PATH", format!("{stand_ins}:{}", std::env::var("PATH").unwrap()));
    command.env("REAL_AGENTS_SCRATCH", user.world.home.with_file_name("agents"));
    world.launch(command, b"").finish()
}

fn ok(user: &User, line: &str) -> Ran {
    command(user, &user.world, line).exits(0)
}

fn reply(user: &User, prompt: &str) -> String {
    user.run(prompt).finish().exits(0).stdout.trim_end().to_owned()
}

fn turns(user: &User) -> Vec<Value> {
    items(&user.world.json("show a")["turns"]).to_vec()
}

fn resumes_what_came_after_a_clear(user: &User) {
    for prompt in ["[[say a]]", "[[say a]]", "[[say a]]", "/clear", "[[say b]]"] {
        reply(user, prompt);
    }
    user.world.kill_daemon();
    user.world.ok("close a");
    assert_eq!(reply(user, "[[count]]"), "count=2");

    let turns = turns(user);
    assert_eq!((&turns[3]["error"], &turns[3]["planned"]), (&Value::Null, &json!(false)));
    let cost = |turn: &Value| turn["usage"]["cost"].as_f64().unwrap_or(0.0);
    let since_the_clear: f64 = turns[3..].iter().map(cost).sum();
    let total = turns[5]["usage"]["context_cost"].as_f64().unwrap();
    assert!(total > 0.0 && (since_the_clear - total).abs() < 1e-9, "{turns:?}");
}

fn resumes_the_blank_conversation_that_a_plan_went_on_in(user: &User) {
    let world = &user.world;
    ok(user, "run -s a -a claude --mode plan '[[say a]]'");
    // It offers to clear the context only for a plan in the file that it has told the model of.
    let log = world.home.with_file_name("agents").join("claude-agent-acp-home/model.log");
    let log = fs::read_to_string(log).unwrap();
    let mut words = log.split(|letter: char| !letter.is_alphanumeric() && !"/._-".contains(letter));
    let plan = words.find(|word| word.contains("/.claude/plans/")).unwrap().trim_end_matches('.');
    fs::create_dir_all(std::path::Path::new(plan).parent().unwrap()).unwrap();
    fs::write(plan, "[[say built]]").unwrap();

    let run =
        user.run(r#"[[tool ToolSearch {"query":"select:ExitPlanMode"}]] [[tool ExitPlanMode]]"#);
    let [id] = world.questions();
    world.ok(&format!("answer {id} exit-plan-clear-auto"));
    run.finish().exits(0).prints("built").says("new conversation");
    world.ok("close a");
    assert_eq!(reply(user, "[[count]]"), "count=2");
}

fn wakes_to_a_turn_that_asks_outlives_the_daemon_and_is_canceled(user: &User) {
    let world = &user.world;
    world.set_settings("idle_timeout = \"100ms\"");
    // The model reads the description, with its directive, when the command has ended.
    let call = json!({
        "command": "while ! test -e go; do sleep 0.1; done",
        "description": "[[ask echo $$ | tee pid; exec tail -f /dev/null]]",
        "run_in_background": true,
    });
    let call = call.to_string().replace('[', r"\u005b").replace(']', r"\u005d");
    ok(user, &format!("run -s a -a claude --approve all '[[tool Bash {call}]]'"));
    world.kill_daemon();
    world.touch("go");

    found("the agent's own turn", || turns(user).get(1).cloned());
    let command = world.pid_in("pid");
    world.ok("cancel a");
    assert!(!process::is_alive(command));
    assert_eq!(world.turns("a", "origin")[..2], ["user", "agent"]);
    assert_eq!(world.turns("a", "outcome")[..2], ["completed", "canceled"]);
    world.ok("show a").prints("by itself");
    assert_eq!(reply(user, "[[say again]]"), "again");
}

fn works_towards_its_goal_in_turns_until_one_is_canceled(user: &User) {
    let world = &user.world;
    reply(user, "/goal Never be done");
    eventually("a turn of its own", || world.turns("a", "origin").contains(&"agent".to_owned()));
    // The scripted model is so quick that a cancel can miss its turn, and still end the goal.
    eventually("a cancel to meet a turn", || {
        let turn = world.json("cancel a");
        if turn.is_null() {
            user.run("/goal Never be done").finish();
        }
        turn["outcome"] == "canceled"
    });
    world.run("wait a");
    assert_eq!(reply(user, "[[say mine]]"), "mine");
    world.ok("wait a");
    assert_eq!(world.turns("a", "origin").last().unwrap(), "user");
}

fn is_allowed_all_that_a_person_could_allow(user: &User) {
    ok(user, &format!("run -s a -a {} --approve all '[[ask echo x > f]]'", user.agent));
    assert!(user.has("f"));
    let asked = &user.world.json("export a")["interactions"];
    assert_eq!(items(asked).len(), 1, "{asked}");
}

fn forks_at_an_earlier_turn(user: &User) {
    for prompt in ["[[say one]]", "[[say two]]", "[[say three]]"] {
        reply(user, prompt);
    }
    let second = &user.world.turns("a", "id")[1];
    ok(user, &format!("fork a --turn {second} --name b"));
    user.world.kill_daemon();
    let fork = ok(user, "run -s b '[[count]]'");
    // A transcript is one text, which the model counts as one prompt or as part of this one.
    let is_its_own = matches!(user.agent, "claude" | "codex");
    assert_eq!(fork.stdout == "count=3\n", is_its_own, "{fork:?}");
    assert_eq!(fork.stderr.contains("given the transcript"), !is_its_own, "{fork:?}");
    assert_eq!(reply(user, "[[count]]"), "count=4");
}

fn has_lost_a_conversation_that_is_deleted(user: &User) {
    reply(user, "[[say one]]");
    user.world.ok("close a");
    fs::remove_dir_all(user.world.home.with_file_name("agents")).unwrap();
    user.run("[[say two]]").finish().exits(1).says("context_lost");
}

fn has_not_lost_a_conversation_that_is_open_elsewhere(user: &User) {
    reply(user, "[[say one]]");
    user.world.ok("close a");
    let elsewhere = World::new();
    let id = string(&user.world.json("show a")["agent_session"]).to_owned();
    command(user, &elsewhere, &format!("import -a codex {id} --name b")).exits(0);
    command(user, &elsewhere, "run -s b '[[say two]]'").exits(0);

    let refused = command(user, &user.world, "run -s a --allow-restart '[[count]]'").exits(1);
    refused.says("context_unavailable").says("another Codex client");
    elsewhere.ok("close b");
    assert_eq!(reply(user, "[[count]]"), "count=3");
}

fn has_its_conversation_imported(user: &User) {
    let (world, agent) = (&user.world, user.agent);
    ok(user, &format!("run -s a -a {agent} --approve all '[[say one]]'"));
    reply(user, "[[run echo hi]]");
    let source = world.json("show a");
    let id = string(&source["agent_session"]);
    assert!(string(&source["resume_command"]).ends_with(id), "{source}");
    world.ok("rm a");

    let listing = command(user, world, &format!("import --json -a {agent}"));
    match agent {
        "gemini" => drop(listing.exits(2).prints("cannot list")),
        _ => assert_eq!(listing.json()[0]["id"], id),
    }
    ok(user, &format!("import -a {agent} {id} --name a"));
    assert_eq!(world.turns("a", "prompt"), ["[[say one]]", "[[run echo hi]]"]);
    assert_eq!(world.turns("a", "outcome"), ["completed", "completed"]);
    assert_eq!(world.turns("a", "text")[0], "one");
    let messages = world.json("export a")["messages"].take();
    assert_eq!(items(&messages).iter().filter(|it| it["kind"] == "tool_call").count(), 1);

    assert_eq!(reply(user, "[[count]]"), "count=3");
    assert_eq!(turns(user)[2]["usage"]["cost"], Value::Null, "its history is charged to no turn");
    if matches!(agent, "claude" | "codex") {
        let first = &world.turns("a", "id")[0];
        assert_eq!(ok(user, &format!("fork a --turn {first} '[[count]]'")).stdout, "count=2\n");
    }
}
