//! Several agents or models that try for the same goal.

use rustix::process::Signal;
use scratch_postgres::Database;
use serde_json::{Value, json};

use crate::harness::{World, each, eventually, items, string};

const UNTIL: &str = "--until 'test -e done'";

fn entrants(race: &Value, field: &str) -> Vec<String> {
    each(items(&race["entrants"]), field)
}

fn reasons(race: &Value) -> Vec<Value> {
    items(&race["entrants"]).iter().map(|it| it["goal"]["reason"].clone()).collect()
}

fn first_to_pass_wins_through_a_kill(world: &World) {
    let go = world.folder.join(".git/go").display().to_string();
    let quick = format!("[[wait {go}]] [[touch done]]");
    world.add_agents(&[("slow", "[[touch junk]] [[hang]]"), ("quick", &quick)]);
    let line = format!("race -a slow -a quick --name pie --request-id one {UNTIL}");
    let started = world.json(&format!("{line} --detach Bake"));
    assert_eq!(entrants(&started, "name"), ["pie-1-slow", "pie-2-quick"]);
    assert_eq!(started["winner"], Value::Null);
    eventually("both prompts", || world.agent.prompts().len() == 2);
    world.kill_daemon();
    std::fs::write(go, "").unwrap();

    let race = world.json(&format!("{line} Bake"));
    assert_eq!(race["winner"], started["entrants"][1]["session"]);
    assert_eq!(entrants(&race, "status"), ["canceled", "passed"]);
    assert_eq!(reasons(&race), [json!("lost_race"), Value::Null]);
    assert_eq!(world.agent.prompts().len(), 2);
    world.refused(&format!("{line} Fry"), 6, "conflict");

    world.ok(&format!("land {}", string(&race["winner"])));
    assert_eq!(world.script("ls"), "a\ndone");
    world.ok("rm --force pie-1-slow");
    let left = world.json("race --join pie-2-quick");
    assert_eq!((&left["status"], &left["turns"]), (&json!("won"), &json!(2)));
}

#[test]
fn the_first_to_pass_wins_through_a_kill_and_is_ready_to_land() {
    first_to_pass_wins_through_a_kill(&World::in_repository());
}

#[test]
#[ignore = "needs a database server"]
fn a_race_runs_on_postgres() {
    let database = Database::default();
    let mut world = World::in_repository();
    world.store = Some(database.url());
    first_to_pass_wins_through_a_kill(&world);
    let race = world.run("--json race --model small --model large --max-turns 3 --until false Go");
    assert_eq!(race.exits(7).json()["turns"], 3);
}

#[test]
fn all_entrants_share_one_budget() {
    let world = World::in_repository();
    world.add_agents(&[("dear", "[[usage 1 1 3]] [[hang]]")]);
    let race = world.run(&format!("--json race -a dear -a dear --max-cost 5 {UNTIL} Go"));
    let race = race.exits(7).json();
    assert_eq!((&race["winner"], &race["cost"]), (&Value::Null, &json!(6.0)));
    assert_eq!(reasons(&race), ["max_cost", "max_cost"]);

    // What an entrant has spent still counts once it is gone.
    let [one, other] = &entrants(&race, "name")[..] else { panic!("{race}") };
    world.ok(&format!("rm --force {one}"));
    world.refused(&format!("goal {other} --resume --max-cost 6"), 2, "invalid_argument");
}

#[test]
fn models_race_and_none_wins_on_its_own_word() {
    let world = World::in_repository();
    let race = world.run(&format!("race --model small --model large {UNTIL} '[[say It passes]]'"));
    let race = race.exits(1).says("no entrant passed").json();
    assert_eq!(entrants(&race, "model"), ["small", "large"]);
    assert_eq!(reasons(&race), ["no_progress", "no_progress"]);
}

#[test]
fn ctrl_c_cancels_every_entrant_and_questions_are_shown() {
    let world = World::in_repository();
    let mut race =
        world.start(&format!("race -a scripted -a scripted:large {UNTIL} '[[ask deploy]]'"));
    race.until_it_says("downbeat answer");
    race.signal(Signal::INT);
    assert_eq!(entrants(&race.finish().exits(130).json(), "status"), ["canceled", "canceled"]);
}

#[test]
fn a_race_that_cannot_be_run_stores_nothing() {
    let world = World::in_repository();
    for (flags, cause) in [
        (format!("-a scripted {UNTIL}"), "two entrants"),
        ("-a scripted -a scripted".to_owned(), "--until"),
        (format!("-a scripted -a nobody {UNTIL}"), "nobody"),
        (format!("-a scripted -a shell --max-cost 5 {UNTIL}"), "reports no cost"),
        (format!("-a scripted -a scripted --max-turns 1 {UNTIL}"), "at least 2"),
        (format!("-a scripted -a scripted --from nowhere {UNTIL}"), "nowhere"),
        (format!("{} {UNTIL}", "-a scripted ".repeat(9)), "2 to 8"),
    ] {
        let message = world.refused(&format!("race {flags} Go"), 2, "invalid_argument");
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(world.json("ls"), json!([]));

    world.ok("run -s pie-2-scripted Go");
    world.refused(&format!("race -a scripted -a scripted --name pie {UNTIL} Go"), 6, "conflict");
    assert_eq!(items(&world.json("ls")).len(), 1);
    assert_eq!(world.script("git branch"), "* main");
}
