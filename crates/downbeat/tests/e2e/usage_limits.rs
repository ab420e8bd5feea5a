//! What happens at a provider's usage limit: stopping, waiting and handing off.

use std::time::Duration;

use downbeat_domain::Timestamp;
use scripted_agent::Entry;
use serde_json::{Value, json};

use crate::harness::{World, each, found, items, of_type, string};

/// The script of an agent that meets a limit which resets at `reset`.
fn limit(reset: Timestamp) -> String {
    let data = json!({ "errorKind": "rate_limit", "resetsAt": reset });
    format!("[[error-json {}]]", json!({ "message": "Refused", "data": data }))
}

fn from_now(seconds: u64) -> Timestamp {
    Timestamp::default() + std::time::UNIX_EPOCH.elapsed().unwrap() + Duration::from_secs(seconds)
}

fn time(value: &Value) -> Timestamp {
    serde_json::from_value(value.clone()).unwrap()
}

/// Waits until the goal of `session` waits for a limit, and returns until when.
fn until_it_waits(world: &World, session: &str) -> Timestamp {
    let waits_until = || world.json(&format!("goal {session}"))["limit"]["waits_until"].take();
    time(&found("the wait", || Some(waits_until()).filter(|it| !it.is_null())))
}

#[test]
fn by_default_a_turn_fails_with_the_reset_time_and_a_goal_pauses() {
    let world = World::new();
    world.add_agents(&[("fixer", "[[touch done]]")]);
    let reset = from_now(3600);
    world.run(&format!("run -s plain '{}'", limit(reset))).exits(1).says(&reset.to_string());
    let error = world.json("show plain")["last_error"].take();
    assert_eq!(error["code"], "agent_error");
    assert_eq!(time(&error["usage_limit"]["resets_at"]), reset);
    world.run(&format!("run --max-turns 5 '{}'", limit(reset))).exits(1);

    let run = format!("run -s goal -a fixer --until 'test -e done' '{}'", limit(reset));
    world
        .run(&run)
        .exits(7)
        .says(&format!("fixer has reached its usage limit, which resets at {reset}"));
    assert_eq!(world.json("goal goal")["reason"], "usage_limit");
    world.ok("goal goal --resume");
    world.ok("wait goal");
    assert_eq!(world.turns("goal", "outcome"), ["failed", "completed"]);
}

#[test]
fn a_wait_outlives_its_daemon_and_nothing_is_sent_until_a_cancel_ends_it() {
    let world = World::new();
    let reset = from_now(3600);
    world.ok(&format!("run -d -s api --on-limit wait '{}'", limit(reset)));
    let until = until_it_waits(&world, "api");
    assert!(until >= reset);

    world.kill_daemon();
    world.detach("api", "later");
    world.ok("goal api --resume --max-turns 9").prints("waiting for a usage limit");
    assert_eq!(until_it_waits(&world, "api"), until);
    assert_eq!(world.turns("api", "phase"), ["settled", "queued"]);

    world.ok("cancel api");
    let goal = world.json("goal api");
    assert_eq!(
        (&goal["status"], &goal["limit"]["waits_until"]),
        (&json!("canceled"), &Value::Null)
    );
    assert_eq!(world.agent.prompts().len(), 1);
}

#[test]
fn work_goes_on_after_the_reset_unless_that_is_too_far_off_or_its_time_is_up() {
    let world = World::new();
    let reset = from_now(1);
    world
        .ok(&format!("run -s api --on-limit wait '{}'", limit(reset)))
        .says("waiting for a usage limit");
    let [first, second] = &world.agent.prompts()[..] else { panic!("not two prompts") };
    assert!(second.contains("usage limit") && !second.contains(first), "{second}");
    assert_eq!(world.turns("api", "origin"), ["user", "goal"]);
    assert!(time(&world.json("show api")["turns"][1]["created_at"]) >= reset);

    let (hour, week) = (limit(from_now(3600)), limit(from_now(7 * 86_400)));
    world.run(&format!("run --on-limit wait '{week}'")).exits(7).says("over a day away");
    world.run(&format!("run --on-limit wait --max-turns 1 '{hour}'")).exits(7).says("max_turns");
    world.run(&format!("run --on-limit wait --max-time 1s '{hour}'")).exits(7).says("max_time");
    world.run(&format!("run --on-limit wait --timeout 1s '{hour}'")).exits(3);
}

#[test]
fn a_hand_off_carries_the_goal_the_budget_the_folder_and_the_conversation() {
    let world = World::in_repository();
    let first = format!(
        "[[say Rhubarb is next.]] [[touch half]] [[usage 1 1 2]] {}",
        limit(from_now(3600))
    );
    world.add_agents(&[
        ("first", &first),
        ("second", "[[usage 1 1 1]] [[settings]] [[touch rest]]"),
    ]);
    let flags = "--worktree --model large --until 'test -e half -a -e rest' --max-cost 20";
    let run = world.ok(&format!("run -s api -a first {flags} --on-limit second 'Make a pie'"));
    run.says("handed to second").prints("model=small");

    let goal = world.json("goal api");
    assert_eq!((&goal["status"], &goal["usage"]["cost"]), (&json!("passed"), &json!(3.0)));
    assert_eq!(
        (&goal["limit"]["agent"], &goal["limit"]["handed_to"]),
        (&json!("first"), &json!("second"))
    );
    assert_eq!(each(items(&world.json("ls")), "agent"), ["second"]);
    assert_eq!(each(&of_type(&world.events(), "session_agent_changed"), "from"), ["first"]);
    let is_a_prompt = |entry: &Entry| matches!(entry, Entry::Prompt { .. });
    let told = format!("{:?}", world.agent.entries().into_iter().rfind(is_a_prompt));
    for part in ["Make a pie", "Rhubarb is next.", "test -e half"] {
        assert!(told.contains(part), "no {part:?} in {told}");
    }
    world.ok("land api");
    assert_eq!(world.script("ls"), "a\nhalf\nrest");
}

#[test]
fn the_second_agents_limit_pauses_and_one_that_cannot_take_over_is_refused() {
    let world = World::new();
    world.add_agents(&[("first", "[[error 429 No]]"), ("second", "[[error 429 No]]")]);
    world.run("run -s api -a first --on-limit second Go").exits(7);
    assert!(string(&world.json("goal api")["message"]).starts_with("second has reached"));
    assert_eq!(world.agent.prompts().len(), 2);

    for bad in ["wiat", "shell", "''"] {
        world.refused(&format!("run -a first --on-limit {bad} Go"), 2, "invalid_argument");
    }
    assert_eq!(items(&world.json("ls")).len(), 1);
}
