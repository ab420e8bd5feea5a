//! Prompts that start later: `--at`, `--after` and `schedule`.

use std::fs;

use scratch_postgres::Database;
use serde_json::Value;

use crate::cluster::{nodes, on};
use crate::harness::{World, each, eventually, found, items, string};

fn schedule(world: &World) -> Value {
    world.json("schedule ls")[0].take()
}

#[test]
fn a_chain_runs_in_order_through_a_daemon_kill() {
    let world = World::new();
    world.detach("a", "[[touch began]] [[wait go]] [[say a]]");
    world.ok("run -d -s b --after a '[[say b]]'").says("starts after a");
    let held = world.json("run -d -s c --after b '[[say c]]'");
    assert_eq!((&held["phase"], &held["hold"]["after_name"]), (&"queued".into(), &"b".into()));
    assert!(world.refused("run -s a --after c x", 2, "invalid_argument").contains("neither"));
    world.until_touched("began");
    world.kill_daemon();
    assert_eq!(world.json("show b")["queued"], 1);

    world.touch("go");
    assert_eq!(world.json("wait c")["text"], "c");
    assert_eq!(world.agent.prompts()[1..], ["[[say b]]", "[[say c]]"]);
}

#[test]
fn a_failure_ends_the_rest_of_a_chain_unsent_even_if_a_check_would_pass() {
    let world = World::new();
    world.detach("a", "[[touch began]] [[hang]]");
    world.ok("run -d -s b --after a --until true never");
    let mut last = world.start("run -s c --after b --until true never");
    last.until_it_says("starts after b");
    world.until_touched("began");
    world.ok("cancel a");

    last.finish().exits(1).says("after b, which failed");
    let error = world.run("--json wait b").exits(1).json()["error"].take();
    assert_eq!(error["code"], "predecessor_failed");
    assert!(string(&error["message"]).contains("a, which was canceled"));
    assert_eq!(world.agent.prompts().len(), 1);
}

#[test]
fn a_follower_waits_through_a_paused_goal() {
    let world = World::new();
    world.run("run -s a --until 'test -e done' --max-turns 1 '[[say no]]'").exits(7);
    world.ok("run -d -s b --after a '[[say b]]'");
    world.ok("daemon restart");
    world.touch("done");
    world.ok("goal a --resume --max-turns 2");
    assert_eq!(world.json("wait b")["text"], "b");
}

#[test]
fn a_prompt_waits_for_its_time_while_others_go_past_and_a_cancel_removes_it() {
    let world = World::new();
    let late = world.json("run -d -s a --at 'tomorrow 3am' --tz Asia/Kolkata --timeout 1ms never");
    assert!(string(&late["hold"]["at"]).ends_with("T21:30:00.000Z"), "{late}");
    let soon = world.json("run -d -s a --at 'in 1s' '[[say soon]]'");
    world.kill_daemon();

    eventually("the turn", || world.turns("a", "text").contains(&"soon".to_owned()));
    let session = world.json("show a");
    assert!(string(&session["last_started_at"]) >= string(&soon["hold"]["at"]));
    assert_eq!(session["hold"], late["hold"]);
    assert_eq!(world.json("cancel a")["phase"], "removed");
    world.ok("wait a");
    assert_eq!(world.agent.prompts(), ["[[say soon]]"]);
}

#[test]
fn bad_times_are_refused_before_anything_is_stored() {
    let world = World::new();
    for (line, cause) in [
        ("run --at 3 x", "is not a time"),
        ("run --at '2020-01-01 9am' x", "in the past"),
        ("schedule add n --cron '61 * * * *' x", "not a cron line"),
        ("schedule add n --cron '0 0 31 2 *' x", "never matches"),
        ("schedule add n --every 0s x", "from one second"),
        ("schedule add n --every 1h --agent nobody x", "nobody"),
        ("schedule add n --every 1h --cwd missing x", "missing"),
        ("schedule add n --every 1h --worktree x", "git"),
        ("schedule add n --every 1h ' '", "empty"),
        ("schedule add .. --every 1h x", "name"),
    ] {
        let message = world.refused(line, 2, "invalid_argument");
        assert!(message.contains(cause), "{line}: {message}");
    }
    world.run("schedule add n x").exits(2).says("--every");
    world.run("schedule add n --cron @daily --tz Mars/Olympus x").exits(2).says("not a time zone");
    world.refused("run --after nobody x", 4, "not_found");
    world.refused("schedule rm n", 4, "not_found");
    assert_eq!(world.events(), [Value::Null; 0]);
}

#[test]
fn a_schedule_skips_slots_while_its_run_works_and_goes_on_after_a_daemon_kill() {
    let world = World::in_repository();
    let go = world.folder.join("go");
    let line =
        format!("schedule add tidy --every 1s --worktree '[[wait {}]] [[say ok]]'", go.display());
    world.ok(&format!("{line} --request-id one")).prints("every 1s");
    world.ok(&format!("{line} --request-id one"));
    world.refused(&line, 6, "conflict");
    eventually("a skipped slot", || schedule(&world)["skipped"] != 0);
    world.kill_daemon();
    assert_eq!((schedule(&world)["runs"].as_u64(), items(&world.json("ls")).len()), (Some(1), 1));

    fs::write(go, "").unwrap();
    eventually("a second run", || schedule(&world)["runs"] != 1);
    world.ok("schedule rm tidy --request-id two");
    world.ok("schedule rm tidy --request-id two");
    let sessions = world.json("ls");
    let first = items(&sessions).last().unwrap();
    assert!(string(&first["name"]).starts_with("tidy-20") && first["worktree"].is_object());
    assert_eq!(first["schedule"], "tidy");
    assert_eq!(world.turns(string(&first["id"]), "origin"), ["schedule"]);
}

#[test]
fn a_run_has_its_callers_environment_and_one_that_cannot_start_says_why() {
    let world = World::new();
    world.ok("ls");
    let add = "schedule add n --every 1s -s log -C sub -a shell --approve all 'echo $WORD'";
    world.sh(&format!("mkdir sub; WORD=kept downbeat {add}")).exits(0);
    eventually("a run", || schedule(&world)["last"]["session_name"] == "log");
    world.ok("wait log").prints("kept");

    fs::remove_dir(world.folder.join("sub")).unwrap();
    eventually("a refused run", || schedule(&world)["last"]["status"] == "not_started");
    world.ok("schedule ls").prints("not started").prints("sub");
}

#[test]
#[ignore = "needs a database server"]
fn any_node_adds_a_schedule_or_a_follower_and_only_its_own_runs_it() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    a.ok(&format!("schedule add n --cron '* * * * * *' {} '[[wait go]] [[say ok]]'", on("b", &b)));
    let first = found("a run", || schedule(&a)["last"]["session"].as_str().map(str::to_owned));
    a.ok(&format!("run -d -s next --after {first} '[[say next]]'"));
    eventually("a skipped slot", || schedule(&a)["skipped"] != 0);
    a.ok("schedule rm n");

    b.touch("go");
    assert_eq!(b.json("wait next")["text"], "next");
    assert_eq!(each(items(&a.json("ls")), "node"), ["a", "b"]);
    assert_eq!([&a, &b].map(|world| world.agent.prompts().len()), [1, 1]);
}

#[test]
fn an_older_success_does_not_stand_in_for_a_held_prompt_that_was_canceled() {
    let world = World::new();
    world.ok("run -s first hi");
    world.ok("run -d -s first --at 'in 1h' later");
    world.ok("run -d -s second --after first deploy");
    world.ok("cancel first");
    world.run("wait second").exits(1).prints("predecessor_failed");
}

#[test]
fn a_schedule_that_cannot_start_is_in_the_report_and_an_interval_needs_a_unit() {
    let world = World::new();
    world.run("schedule add bare --every 5 hi").exits(2).says("give a unit");
    world.script("mkdir gone; downbeat schedule add lost --every 1s -C gone hi; rmdir gone");
    eventually("the failure", || world.ok("report").stdout.contains("Could not start"));
}
