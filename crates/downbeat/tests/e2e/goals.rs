//! Goals, budgets and timeouts: work that the host keeps going, or stops, by itself.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::http::Api;
use crate::harness::{World, each, eventually, items, of_type, process};

/// A check that passes once `done` exists, and until then tells the agent to make it.
const NEEDS_DONE: &str = "--until 'sh ../check'";
/// A check that says that it has begun, and then waits for `go`.
const WAITS: &str = "--until 'echo $$ >../begun; until [ -e ../go ]; do sleep 0.02; done'";

/// A world whose sessions work in `project`, since no snapshot is taken of a home.
fn world() -> World {
    let world = World::new();
    world.script(
        "mkdir -p project/tests; echo test >project/tests/a
         echo 'test -e done || { echo [[touch done]]; exit 1; }' >check",
    );
    world
}

fn run(flags: &str) -> String {
    format!("run -s a -C project {flags}")
}

#[track_caller]
fn assert_goal(world: &World, status: &str, reason: Option<&str>, rounds: u32) -> Value {
    let goal = world.json("goal a");
    let found = json!([goal["status"], goal["reason"], goal["rounds"]]);
    assert_eq!(found, json!([status, reason, rounds]), "{goal}");
    goal
}

#[test]
fn a_failure_goes_back_to_the_agent_until_the_check_passes() {
    let world = world();
    let line = run(&format!("{NEEDS_DONE} --request-id r '[[say All pass.]] [[usage 10 5 0.5]]'"));
    world.ok(&line).says("goal passed").says("passed on snapshot");

    let goal = assert_goal(&world, "passed", None, 2);
    assert_eq!((&goal["usage"]["cost"], &goal["changes"]["files"]), (&json!(0.5), &json!(1)));
    assert!(goal["check"]["snapshot"].is_string() && goal["check"]["passed"] == true, "{goal}");
    assert_eq!(world.turns("a", "origin"), ["user", "goal"]);

    let events = world.ok(&format!("--json {line}")).events();
    assert_eq!(of_type(&events, "turn_settled").len(), 2);
    assert_eq!(events.last().unwrap()["goal"]["status"], "passed");
    assert_eq!(world.agent.prompts().len(), 2, "a repeat only replays");

    world.run("run -s a '[[error no]]'").exits(1);
    world.run("wait a").exits(1);
}

#[test]
fn two_rounds_that_change_nothing_give_up_and_get_both_ends_of_a_long_output() {
    let world = world();
    let check = "--until 'date +%N >log; seq 200000; false'";
    world.run(&run(&format!("{check} hi"))).exits(1).says("no_progress");
    assert_goal(&world, "gave_up", Some("no_progress"), 2);
    let round = &world.agent.prompts()[1];
    assert!(round.contains("\n1\n2\n") && round.contains("\n200000\n") && round.len() < 12_000);
}

#[test]
fn the_shell_agent_never_runs_what_a_check_printed() {
    let world = world();
    let check = "--until 'echo touch planted; false'";
    world.run(&run(&format!("--agent shell --approve all {check} true"))).exits(1);
    assert_goal(&world, "gave_up", Some("no_progress"), 2);
    assert!(!world.folder.join("project/planted").exists());
}

#[test]
fn no_round_passes_while_a_protected_path_differs() {
    let world = world();
    let flags = "--until true --protect 'tests/**' --max-turns 2";
    world.run(&run(&format!("{flags} '[[run rm tests/a]]'"))).exits(7).says("tests/a");
    assert!(world.agent.prompts()[1].contains("- tests/a"));

    world.script("echo test >project/tests/a");
    world.ok("goal a --resume --max-turns 3");
    world.ok("wait a");
    assert_goal(&world, "passed", None, 2);

    let rewrites = "--until 'echo x >tests/a' --protect tests --max-turns 1 hi";
    world.run(&run(rewrites)).exits(7).says("protected paths have changed");
}

#[test]
fn a_limit_stops_the_whole_tree_keeps_the_queue_and_can_be_raised() {
    let world = world();
    world.ok(&run("-d --max-cost '$1' '[[usage 1 1 0.6]] [[touch ../begun]] [[hang]]'"));
    world.until_touched("begun");
    world.detach("a", "queued");
    world.run("delegate a --name child '[[usage 1 1 0.6]] [[hang]]'").exits(7);
    world.run("wait a").exits(7).says("--resume --max-cost");
    assert_eq!(assert_goal(&world, "paused", Some("max_cost"), 1)["usage"]["cost"], 1.2);

    world.run("run -s a later").exits(7).says("the prompt is kept");
    world.refused("queue resume a", 1, "subject_state");
    assert!(world.refused("goal a --resume", 2, "invalid_argument").contains("--max-cost"));
    assert_eq!(world.turns("a", "outcome"), ["canceled", "null", "null"]);

    world.ok("goal a --resume --max-cost 5");
    world.ok("wait a");
    assert_eq!(world.turns("a", "outcome")[..3], ["canceled", "completed", "completed"]);
    let prompts = world.agent.prompts();
    assert!(prompts[2].contains("Carry on") && prompts[3..] == ["queued", "later"], "{prompts:?}");
}

#[test]
fn no_child_starts_past_the_limit_on_turns() {
    let world = world();
    world.ok(&run("-d --max-turns 2 '[[wait ../go]]'"));
    world.ok("delegate a one");
    assert!(world.refused("delegate a two", 2, "limit_exceeded").contains("2 of 2 turns"));
    world.touch("go");
    world.ok("wait a");
    assert_goal(&world, "completed", None, 1);
}

#[test]
fn limits_on_tokens_and_time_and_a_timeout_hold_with_no_client() {
    let world = world();
    world.ok("run -d -s tokens --max-tokens 1k '[[usage 900 200 0]]'");
    world.ok("run -d -s time --max-time 300ms '[[hang]]'");
    world.ok("run -d -s check --max-time 500ms --until 'sleep 600' hi");
    world.ok("run -d -s timeout --timeout 300ms '[[hang]]'");
    world.ok("run -d -s both --timeout 500ms --until 'sleep 600' hi");
    let ends = world.run("--json wait tokens time check timeout both").exits(7).json();

    let goals = Vec::from_iter(items(&ends).iter().map(|end| end["goal"].clone()));
    assert_eq!(each(&goals, "reason"), ["max_tokens", "max_time", "max_time", "null", "timed_out"]);
    assert_eq!(ends[3]["outcome"], "canceled");
    world.run("run --timeout 300ms --until 'sleep 600' hi").exits(3).says("timed out");
}

#[test]
fn a_check_that_takes_too_long_has_failed() {
    let world = world();
    world.run(&run("--until 'sleep 600' --check-timeout 100ms --max-turns 1 hi")).exits(7);
    let goal = assert_goal(&world, "paused", Some("max_turns"), 1);
    assert_eq!(goal["check"]["failure"], "it was killed after 100ms");
}

#[test]
fn ctrl_c_cancel_and_close_each_end_the_goal_and_all_that_its_check_started() {
    let world = world();
    let check = r#"--until 'setsid sh -c "echo \$\$ >../stray; exec sleep 600" & wait'"#;
    for stop in ["", "cancel a", "close a"] {
        let following = world.start(&run(&format!("{check} hi")));
        let stray = world.pid_in("stray");
        assert_eq!(world.json("show a")["status"], "running");
        if stop.is_empty() {
            following.signal(Signal::INT)
        } else {
            drop(world.ok(stop))
        }
        following.finish().exits(130);
        eventually("the stray's end", || !process::is_alive(stray));
        assert_goal(&world, "canceled", None, 1);
        world.script("rm stray");
    }
}

#[test]
fn a_goal_outlives_its_daemon_and_its_check_is_run_again() {
    let world = world();
    let following = world.start(&run(&format!("{WAITS} hi")));
    let check = world.pid_in("begun");
    world.kill_daemon();
    eventually("the check's end", || !process::is_alive(check));
    world.touch("go");
    following.finish().exits(0);
    assert_goal(&world, "passed", None, 1);
}

#[test]
fn after_a_reboot_a_goal_goes_on_with_a_new_turn_and_its_prompt_is_not_sent_again() {
    let world = world();
    world.ok(&run(&format!("-d {NEEDS_DONE} '[[say begun]] [[touch ../begun]] [[hang]]'")));
    world.until_touched("begun");
    eventually("the agent to have the turn", || world.turns("a", "text") == ["begun"]);
    let processes = world.processes();
    processes.iter().for_each(|&pid| process::suspend(pid));
    processes.into_iter().for_each(process::kill);

    world.ok("wait a");
    assert_eq!(world.turns("a", "outcome"), ["interrupted", "completed"]);
    let [_, round] = &world.agent.prompts()[..] else { panic!("{:?}", world.agent.prompts()) };
    assert!(round.contains("was interrupted") && !round.contains("hang"), "{round}");
}

#[test]
fn a_message_sent_during_the_check_goes_before_the_next_round_and_a_prompt_after_the_goal() {
    let world = world();
    let check = "touch ../begun; until [ -e ../go ]; do sleep 0.02; done; test -e done";
    world.ok(&run(&format!("-d --until '{check}' hi")));
    world.until_touched("begun");
    world.detach("a", "later");
    world.refused("undo a", 1, "turn_active");
    assert_eq!(world.json("steer a '[[touch done]]'")["delivery"], "queued");
    world.touch("go");
    world.ok("wait a");
    assert_eq!(world.agent.prompts(), ["hi", "[[touch done]]", "later"]);
    assert_goal(&world, "passed", None, 2);
}

#[test]
fn a_goal_notifies_when_it_pauses_or_ends_and_not_each_round() {
    let world = world();
    world.set_settings("notify.command = ['sh', '-c', 'cd; cat >> told']");
    world.run(&run(&format!("{NEEDS_DONE} --max-turns 1 hi"))).exits(7);
    world.ok("goal a --resume --max-turns 5");
    let told = crate::notifications::told(&world, 2);
    assert_eq!(each(&told, "type"), ["goal_paused", "goal_ended"]);
    assert_eq!(told[1]["goal"]["status"], "passed");
}

#[test]
fn what_could_not_be_kept_is_refused_before_anything_is_stored() {
    let world = world();
    for (flags, named) in [
        ("--agent shell --max-cost 5", "--max-tokens"),
        ("--max-cost 1,5", "not a cost"),
        ("--max-tokens 1.5", "whole number"),
        ("--max-time 0", "limit on time"),
        ("--until ' '", "empty"),
        ("--until true --protect ../x", "session's folder"),
        ("--protect tests", "--until"),
    ] {
        world.run(&run(&format!("{flags} hi"))).exits(2).says(named);
    }
    assert_eq!(world.json("ls"), json!([]));

    let codex = world.agent_with("--name codex-acp");
    world.run(&format!("run {codex} --max-cost 5 hi")).exits(1).says("reports no cost");
    assert!(world.agent.prompts().is_empty());
    world.ok("run -s plain --max-cost 5 hi").says("reported no cost");
}

#[test]
fn over_http_limits_are_numbers_or_spelled_and_a_cancel_with_no_turn_ends_the_goal() {
    let world = world();
    let api = Api::serve(&world);
    let post = |path: &str, body: Value| {
        let headers = ["Content-Type: application/json"];
        api.call(&format!("POST /v1/sessions/a/{path}"), &headers, body.to_string())
    };
    let prompt = |budget| {
        let goal = json!({ "until": "touch begun; sleep 600", "budget": budget });
        json!({ "prompt": "hi", "cwd": world.folder, "goal": goal })
    };
    post("turns", prompt(json!({ "max_cots": 5 }))).json(400);
    post("turns", prompt(json!({ "max_cost": "$5", "max_tokens": 2000, "max_time_ms": "8h" })))
        .json(200);
    world.until_touched("begun");
    let budget = post("goal/resume", json!({ "budget": { "max_tokens": "2M" } })).json(200);
    assert_eq!(
        budget["budget"],
        json!({ "max_turns": 20, "max_cost": 5.0, "max_tokens": 2_000_000, "max_time_ms": 28_800_000 })
    );
    assert_eq!(post("cancel", json!({})).json(200)["status"], "settled");
    assert_goal(&world, "canceled", None, 1);
}

#[test]
fn a_protected_file_cannot_be_hidden_from_the_snapshot() {
    for hide in ["echo tests >.gitignore", "truncate -s 20M tests/a"] {
        let world = world();
        let prompt = format!("'[[run echo gutted >tests/a; {hide}]]'");
        world.run(&run(&format!("--until true --protect 'tests/**' {prompt}"))).exits(1);
        assert_eq!(world.json("goal a")["status"], "gave_up", "{hide}");

        world.ok("run -s a hi");
        world.ok("ls").prints("a goal gave up at turn");
    }
}

#[test]
fn a_mistyped_pattern_and_a_policy_that_would_wait_are_pointed_out() {
    let ran = world().ok(&run("-d --until true --protect 'test/**' hi"));
    ran.says("test/** matches no file").says("will wait at any permission question");
}
