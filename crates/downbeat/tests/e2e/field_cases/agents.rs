//! Agents that misbehave.

use std::fs;

use serde_json::Value;

use crate::harness::{World, each, eventually, items, of_type, process, string};

fn diagnostics(world: &World) -> Vec<String> {
    each(&of_type(&world.events(), "diagnostic"), "detail")
}

fn last_turn(world: &World) -> Value {
    items(&world.json("show a")["turns"]).last().unwrap().clone()
}

#[test]
fn f01_a_command_that_the_agent_leaves_behind_is_dead_when_the_cancel_returns() {
    let world = World::new();
    world.detach("a", "[[run echo $$ > pid; exec sleep 600]]");
    let sleep = world.pid_in("pid");
    assert_eq!(world.json("cancel a")["outcome"], "canceled");
    assert!(!process::is_alive(sleep));
    world.ok("run -s a '[[count]]'").prints("count=2");
    assert_eq!(world.agent.agents().len(), 1, "the agent itself lives on");
}

#[test]
fn f02_a_killed_agent_fails_its_turn_and_every_client_returns() {
    let world = World::new();
    let mut run = world.start("run -s a '[[say chunk]] [[wait go]] [[kill]]'");
    run.until_it_prints("chunk");
    let clients = [run, world.start("wait a"), world.start("attach a")];
    world.touch("go");
    clients.into_iter().for_each(|client| drop(client.finish().exits(1).prints("chunk")));
    let error = &last_turn(&world)["error"];
    assert_eq!(error["code"], "agent_exited");
    assert!(string(&error["message"]).contains("signal 9"), "{error}");
}

#[test]
fn f08_noise_on_stdout_is_kept_as_bounded_diagnostics() {
    let world = World::new();
    let agent = world.agent_with("--on-start '[[noise Welcome!]]'");
    let torrent = format!("[[noise {}]]", "y".repeat(3000)).repeat(300);
    fs::write(
        world.folder.join("prompt"),
        format!("[[say a]] [[noise debug]] [[say b]] {torrent} [[say c]]"),
    )
    .unwrap();
    assert_eq!(world.ok(&format!("run {agent} -f prompt")).stdout, "abc\n");
    let kept = diagnostics(&world).concat();
    assert!(kept.contains("Welcome!") && kept.contains("debug"));
    assert!(kept.len() < 200 << 10, "{} bytes", kept.len());
}

#[test]
fn f09_a_giant_line_is_recorded_whole_and_an_endless_one_fails_in_bounded_memory() {
    let world = World::new();
    assert_eq!(world.ok("run -s a '[[big 10M]]'").stdout.len(), (10 << 20) + 1);
    assert_eq!(string(&last_turn(&world)["text"]).len(), 10 << 20);

    let [keeper, ..] = world.agent_processes();
    let (mut run, mut most) = (world.start("run -s a '[[say so far]] [[endless-line]]'"), 0);
    eventually("the turn to fail", || {
        most = most.max(process::peak_memory(keeper));
        !run.is_running()
    });
    run.finish().exits(1).prints("so far").says("line_too_long");
    assert!((1..300).contains(&most), "{most} MiB");
}

#[test]
fn f10_a_flood_on_stderr_never_blocks_and_a_bounded_tail_is_kept() {
    let world = World::new();
    world.ok("run '[[stderr-flood 50M]] [[stderr last words]] [[say done]]'").prints("done");
    let kept = diagnostics(&world).concat();
    assert!(kept.contains("last words") && kept.len() < 16 << 10, "{} bytes", kept.len());
}

#[test]
fn f11_both_pipes_are_still_read_after_invalid_utf8() {
    let world = World::new();
    world
        .ok("run '[[invalid-utf8]] [[stderr-flood 1M]] [[stderr after]] [[say done]]'")
        .prints("done");
    let kept = diagnostics(&world).concat();
    assert!(kept.contains('\u{fffd}') && kept.contains("after"), "{kept}");
}

#[test]
fn f12_an_empty_turn_or_an_error_is_never_a_plain_success() {
    let world = World::new();
    world.run("run -q -s a '[[stderr 401 bad key]] [[end]]'").says("no output").says("401 bad key");
    assert_eq!(last_turn(&world)["error"]["code"], "empty_response");
    world.ok("show a").prints("empty_response").prints("401 bad key");

    world.run("run -s a '[[error quota used up]]'").exits(1).says("quota used up");
    assert_eq!(last_turn(&world)["outcome"], "failed");
}

#[test]
fn f13_an_error_in_reply_to_a_cancel_is_canceled() {
    let world = World::new();
    world.detach("a", "[[on-cancel error]] [[touch begun]] [[hang]]");
    world.until_touched("begun");
    assert!(world.json("cancel a")["error"].is_null());
    assert_eq!(each(&of_type(&world.events(), "turn_settled"), "outcome"), ["canceled"]);
    world.ok("run -s a '[[count]]'").prints("count=2");
}

#[test]
fn f14_a_start_that_hangs_fails_at_its_deadline_and_a_slow_one_succeeds() {
    let world = World::new();
    let slow = world.agent_with("--on-start '[[touch begun]] [[wait go]]'");
    let slow = world.start(&format!("run {slow} hi"));
    world.until_touched("begun");
    world.ok("run meanwhile");
    world.touch("go");
    slow.finish().exits(0);

    world.set_settings("start_timeout = \"5s\"");
    let hung = world
        .agent_with("--ignore-eof --on-start '[[stderr loading]] [[spawn sleep 600]] [[hang]]'");
    world.run(&format!("run {hung} hi")).exits(1).says("initialize").says("loading");
    let left = [*world.agent.agents().last().unwrap(), world.agent.commands()[0]];
    assert_eq!(left.map(process::is_alive), [false; 2]);
}

#[test]
fn f21_output_after_the_end_is_kept_as_late_and_stays_with_its_turn() {
    let world = World::new();
    let agent =
        world.agent_with("--default '[[say early]] [[end]] [[sleep 200]] [[say straggler]]'");
    assert_eq!(world.ok(&format!("run -s a {agent} hi")).stdout, "early\n");
    eventually("the late chunk", || of_type(&world.events(), "text").len() == 2);
    assert_eq!(of_type(&world.events(), "text")[1]["late"], true);
    world.ok("show a").prints("\nstraggler\n  (late");

    assert_eq!(world.ok("run -s a '[[say next]]'").stdout, "next\n");
    assert_eq!(world.turns("a", "text")[1], "next");
    assert_eq!(each(&of_type(&world.events(), "turn_settled"), "outcome"), ["completed"; 2]);
}

#[test]
fn f27_waiting_on_a_tool_or_a_person_is_not_idleness() {
    let world = World::with_settings("idle_timeout = \"500ms\"");
    world
        .ok("run -s a '[[tool Build]] [[sleep 1500]] [[tool-end built]] [[say done]]'")
        .prints("done");

    world.detach("a", "[[ask make]]");
    let [id] = world.questions();
    // That agents which really are idle get shut down shows that the limit has passed.
    for _ in 0..3 {
        world.ok("run -s clock hi");
        eventually("an idle agent to be shut down", || {
            world.json("show clock")["agent_running"] == false
        });
    }
    world.ok(&format!("answer {id} allow"));
    assert_eq!(world.json("wait a")["text"], "make: yes\n");
}
