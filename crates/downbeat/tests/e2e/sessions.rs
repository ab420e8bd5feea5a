//! `attach`, `wait`, `queue`, `implement`, `close` and `rm`.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{World, answer_in, each, items, process, string};

#[test]
fn attach_shows_the_live_turn_from_its_start_with_only_its_open_question() {
    let world = World::new();
    world.ok("run -s a '[[say earlier]]'");
    world.detach("a", "[[ask one]] [[touch next]] [[ask two]]");
    let [first] = world.questions();
    world.ok(&format!("answer {first} allow"));
    world.until_touched("next");
    let [second] = world.questions();

    let (mut attach, mut as_json) = (world.start("attach a"), world.start("attach a --json"));
    assert!(!attach.until_it_says(&second).contains(&first));
    as_json.until_it_prints(&second);
    world.ok(&format!("answer {second} deny"));
    assert_eq!(attach.finish().exits(0).stdout, "one: yes\ntwo: no\n");
    assert_eq!(answer_in(&as_json.finish().exits(0).events()), "one: yes\ntwo: no\n");
}

#[test]
fn ctrl_c_only_leaves_attach() {
    let world = World::new();
    world.detach("a", "[[say begun]] [[wait go]]");
    let mut attach = world.start("attach a");
    attach.until_it_prints("begun");
    attach.signal(Signal::INT);
    attach.finish().exits(0);
    world.touch("go");
    world.ok("wait a");
}

#[test]
fn attach_to_an_idle_session_shows_its_last_turn() {
    let world = World::new();
    world.run("run -s a '[[say so far]] [[error broke]]'").exits(1);
    world.run("attach a").exits(1).prints("so far").says("nothing is running").says("broke");
}

#[test]
fn wait_outlasts_the_queue_and_exits_as_the_last_turn_ended() {
    let world = World::new();
    let first = world.detach("a", "[[wait go]] [[say one]]");
    world.detach("a", "[[error broke]]");
    let waiting = world.start("wait a");
    world.touch("go");
    assert_eq!(waiting.finish().exits(1).json()["outcome"], "failed");
    assert_eq!(world.json(&format!("wait a --turn {first} --timeout 0"))["text"], "one");
}

#[test]
fn the_timeout_of_wait_only_stops_the_waiting() {
    let world = World::new();
    world.detach("a", "[[wait go]] [[say done]]");
    for timeout in ["0", "100ms"] {
        world.refused(&format!("wait a --timeout {timeout}"), 3, "timed_out");
    }
    world.touch("go");
    world.ok("wait a");
}

#[test]
fn a_cancel_pauses_the_queue_until_it_is_resumed() {
    let world = World::new();
    for prompt in ["[[touch begun]] [[hang]]", "two", "three"] {
        world.detach("a", prompt);
    }
    world.until_touched("begun");
    world.ok("cancel a").says("2 queued prompts paused").says("downbeat queue resume a");
    world.run("wait a").exits(130);
    assert_eq!(each(items(&world.json("queue ls a")), "prompt"), ["two", "three"]);
    world.ok("queue ls a").prints("paused");

    world.ok("run -s a ahead");
    assert_eq!(world.json("queue resume a"), json!({ "count": 2 }));
    world.ok("wait a");
    assert_eq!(world.agent.prompts()[1..], ["ahead", "two", "three"]);
}

#[test]
fn dropping_the_queue_ends_the_run_that_waits_in_it() {
    let world = World::new();
    world.detach("a", "[[hang]]");
    let mut queued = world.start("run -s a never");
    queued.until_it_says("queued");
    world.ok("queue drop a").prints("dropped 1 prompt");
    queued.finish().exits(130);
    assert_eq!(world.json("queue ls a"), json!([]));
}

#[test]
fn implement_leaves_plan_mode_and_streams_the_work() {
    let world = World::new();
    let agent = world.agent_with("--default '[[settings]]'");
    world.ok(&format!("run -s a {agent} hi"));
    assert!(world.refused("implement a", 1, "subject_state").contains("no plan"));
    world.ok("run -s a --mode plan 'Plan it'").prints("mode=plan");
    world.ok("implement a").prints("mode=default");
    assert_eq!(world.agent.prompts(), ["hi", "Plan it", "Implement the plan."]);
}

#[test]
fn close_ends_the_work_and_every_process_and_a_later_run_reopens_it() {
    let world = World::new();
    world.detach("a", "[[spawn setsid sh -c 'echo $$ > pid; exec sleep 600']] [[hang]]");
    world.detach("a", "never");
    let background = world.pid_in("pid");
    assert_eq!(world.json("close a")["status"], "closed");
    assert!(!process::is_alive(background) && !process::is_alive(world.agent.agents()[0]));
    assert_eq!(world.turns("a", "outcome"), ["canceled"]);
    world.ok("run -s a '[[count]]'").prints("count=2");
}

#[test]
fn a_purge_deletes_the_record_and_gives_back_its_space() {
    let world = World::new();
    let stored = || -> u64 {
        let size = |name| fs::metadata(world.home.join(name)).unwrap().len();
        size("downbeat.db") + size("downbeat.db-wal")
    };
    world.ok("run -s a '[[flood 20M]] [[say  needle]]'");
    assert!(stored() > 20 << 20);
    let id = world.json("ls")[0]["id"].take();
    assert_eq!(world.json("rm a --purge")["removed"], json!([id]));
    world.refused("show a", 4, "not_found");
    assert_eq!(world.json("search needle"), json!([]));
    assert!(stored() < 4 << 20, "{} bytes are left", stored());
}

#[test]
fn rm_ends_the_clients_that_follow_the_session() {
    let world = World::new();
    let mut active = world.start("run -s a '[[say begun]] [[hang]]'");
    active.until_it_prints("begun");
    let mut queued = world.start("run -s a never");
    queued.until_it_says("queued");
    [&active, &queued].iter().for_each(|client| process::suspend(client.pid()));
    world.ok("rm a");
    for client in [active, queued] {
        client.signal(Signal::CONT);
        // Whether the end of its turn got out before the record went is a race.
        assert!(matches!(client.finish().code, Some(130 | 4)));
    }
}

#[test]
fn rm_keeps_uncommitted_work_in_a_worktree_unless_forced() {
    let world = World::new();
    world.sh("git init -q . && git -c user.name=t -c user.email=t@example.com commit -qm one --allow-empty").exits(0);
    world.ok("run -s a --worktree --agent shell --approve all 'echo work > new.txt'");
    let session = world.json("show a");
    let file = Path::new(string(&session["cwd"])).join("new.txt");
    assert!(file.exists() && !world.folder.join("new.txt").exists());
    world.sh("git branch").prints(string(&session["worktree"]["branch"]));

    assert_ne!(world.run("rm a").says("--force").code, Some(0));
    assert!(file.exists());
    world.ok("rm a --force");
    assert!(!file.exists());
}

#[test]
fn a_worktree_session_is_continued_from_its_folder_and_its_worktree_goes_with_its_last_user() {
    let world = World::new();
    world.sh("git init -q . && git -c user.name=t -c user.email=t@example.com commit -qm one --allow-empty").exits(0);
    world.ok("run -s old hi");
    world.ok("run -s a --worktree '[[touch dirty]]'");
    world.ok("run --continue hi").says("session a");

    world.ok("handoff a --name b hi");
    world.ok("rm a").prints("kept the worktree");
    assert_ne!(world.run("rm b").says("uncommitted work").code, Some(0));
    world.ok("rm b --force");
    assert_eq!(world.sh("git worktree list").stdout.lines().count(), 1);
}

#[test]
fn the_transcript_names_a_prompts_attachments() {
    let world = World::new();
    world.touch("notes.txt");
    world.ok("run -s a --attach notes.txt hi");
    world.ok("export a").prints("**Notice:** Attached: ").prints("notes.txt");
}
