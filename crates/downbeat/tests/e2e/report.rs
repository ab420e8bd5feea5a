//! `report`, the tasks and failures in `ls`, and `--result`.

use serde_json::json;

use crate::harness::{World, each, items};

/// A world with the folder `p`, since no snapshot is taken of a home folder.
fn world_with_project() -> World {
    let world = World::new();
    world.script("mkdir p");
    world
}

#[test]
fn a_report_says_what_ended_what_waits_and_what_it_cost() {
    let world = world_with_project();
    world.ok("report").prints("nothing waits");
    world.ok("run -C p -s done 'Add b\n[[run echo new >b]] [[usage 100 10 0.25]] [[say ok]]'");
    world.run("run -s broke '[[usage 1 1 0.5]] [[error It broke]]'").exits(1);
    world.ok("run -C p -s proved -a shell --approve all --until 'test -e c' 'touch c'");
    world.run("run -s spent --until false --max-turns 1 hi").exits(7);
    world.ok("run -d -s later --at 'in 2h' hi");
    world.detach("asks", "[[ask make]]");
    world.questions::<1>();

    let report = world.json("report --since 8h --time-zone Asia/Tokyo");
    let sessions = items(&report["sessions"]);
    assert_eq!(each(sessions, "name"), ["asks", "spent", "broke", "proved", "done", "later"]);
    assert_eq!(
        each(sessions, "standing"),
        ["needs_you", "needs_you", "failed", "done", "done", "scheduled"]
    );
    assert_eq!(each(items(&report["agents"]), "agent"), ["scripted", "shell"]);
    assert_eq!((&report["totals"]["cost"], &report["totals"]["turns"]), (&json!(0.75), &json!(5)));
    assert_eq!(report["time_zone"], "Asia/Tokyo");
    let shown = world.ok("report").prints("done  Add b").prints("1 file +1 -0 · $0.25");
    let shown = shown.prints("passed `test -e c` after 1 round").prints("It broke");
    shown.prints("1 open question").prints("downbeat goal spent");

    let waiting = world.json("report --since 0");
    assert_eq!(each(items(&waiting["sessions"]), "name"), ["asks", "spent", "later"]);
    assert!(world.refused("report --since soon", 2, "invalid_argument").contains("not a duration"));
    assert_eq!(world.json("report --workspace other")["sessions"], json!([]));
}

#[test]
fn ls_shows_each_task_and_a_failure_that_a_later_success_would_hide() {
    let world = World::new();
    world.run("run -s api '\n Fix the \u{1b}[31mlogin\n[[error It broke]]'").exits(1);
    assert_eq!(world.json("ls")[0]["earlier_failure"], json!(null));
    world.ok("run -s api 'Something else'");

    let listed = &world.json("ls")[0];
    assert_eq!(listed["last_outcome"], "completed");
    assert_eq!(listed["earlier_failure"]["number"], 1);
    world.ok("ls").prints("idle, turn 1 failed").prints("Fix the login");
}

#[test]
fn result_is_one_json_value_with_the_answer_the_changes_and_the_cost() {
    let world = world_with_project();
    let ran =
        world.ok("run -C p -s a --result '[[run echo x >b]] [[say Done]] [[usage 100 10 0.25]]'");
    let result = ran.says("echo x").json();
    assert_eq!((&result["answer"], &result["succeeded"]), (&json!("Done"), &json!(true)));
    assert_eq!(result["changes"], json!({"files": 1, "added": 1, "removed": 0}));
    assert_eq!((&result["cost"], &result["status"]), (&json!(0.25), &json!("completed")));
    assert_eq!(world.ok("wait a --result").json(), result);

    let failed = world.run("run -s a --json --result '[[error It broke]]'").exits(1).json();
    assert_eq!((&failed["status"], &failed["succeeded"]), (&json!("failed"), &json!(false)));
    assert_eq!(failed["error"]["code"], "agent_error");
    assert_eq!(world.ok("wait a --turn 1 --result").json(), result);

    let late = world.run("run -s a --result --timeout 1ms '[[hang]]'").exits(3).json();
    assert_eq!(late["status"], "canceled");
    for refused in ["run --result -a nobody hi", "run --result --detach hi"] {
        assert_eq!(world.run(refused).exits(2).json()["error"]["code"], "invalid_argument");
    }
}

#[test]
fn the_result_of_a_goal_covers_all_its_rounds() {
    let world = world_with_project();
    let agent = world.agent_with("--default '[[run echo x >>b]] [[usage 1 1 0.25]] [[say Done]]'");
    let goal = format!("{agent} --result --until 'test $(wc -l <b) = 3'");
    let paused = world.run(&format!("run -C p -s a {goal} --max-turns 2 Count")).exits(7).json();
    assert_eq!((&paused["status"], &paused["cost"]), (&json!("paused"), &json!(0.5)));

    world.ok("goal a --resume --max-turns 5");
    let result = world.ok("wait a --result").json();
    assert_eq!((&result["status"], &result["cost"]), (&json!("passed"), &json!(0.75)));
    assert_eq!(result["changes"], json!({"files": 1, "added": 3, "removed": 0}));
    assert_eq!((&result["answer"], &result["goal"]["rounds"]), (&json!("Done"), &json!(3)));
    world.ok("ls").prints("passed").prints("1 file +3 -0");
}
