//! `run`: its output, its flags and its exit codes.

use rustix::process::Signal;
use scripted_agent::Entry;
use serde_json::json;

use crate::harness::{World, answer_in, each, eventually, items, of_type, process, string};

#[test]
fn the_answer_goes_to_stdout_and_the_rest_to_stderr() {
    let world = World::new();
    let ran = world.ok("run --agent shell --approve all 'echo hello'").says("✓ $ echo hello");
    assert_eq!(ran.stdout, "hello\n");
    assert!(!ran.stderr.contains('\x1b'), "no colour off a terminal: {:?}", ran.stderr);
    ran.says(&format!("session {}", string(&world.json("ls")[0]["name"])));
}

#[test]
fn a_pipe_gets_the_answer_as_it_was_with_each_message_on_its_own_line() {
    let world = World::new();
    let ran =
        world.ok("run -q -s a '[[say a\x1bM]] [[say b]] [[run true]] [[think no]] [[say c]]'");
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("a\x1bMb\nc\n", ""));
}

#[test]
fn json_is_the_events_of_its_own_turn_and_ends_with_the_outcome() {
    let world = World::new();
    world.ok("run -s a '[[say earlier]]'");
    let prompt = "[[think hm]] [[run true]] [[say one]] [[say two]] [[usage 10 20 0.5]]";
    let events = world.ok(&format!("run --json -s a '{prompt}'")).events();

    let last = events.last().unwrap();
    assert_eq!(
        json!([last["type"], last["outcome"], last["error"]]),
        json!(["turn_settled", "completed", null])
    );
    assert_eq!(answer_in(&events), "onetwo");
    for kind in ["thought", "tool_call", "usage"] {
        assert!(!of_type(&events, kind).is_empty(), "no {kind}");
    }
    let session = world.json("show a");
    for event in &events {
        assert_eq!(
            (&event["session"], &event["turn"]),
            (&session["id"], &session["turns"][1]["id"])
        );
        string(&event["at"]).parse::<jiff::Timestamp>().unwrap();
    }
    assert!(
        events.is_sorted_by(|a, b| a["cursor"].as_u64().unwrap() < b["cursor"].as_u64().unwrap())
    );
}

#[test]
fn a_failed_turn_exits_1_with_its_cause_and_keeps_its_output() {
    let world = World::new();
    let ran = world.run("run --agent shell --approve all 'echo so far; exit 7'").exits(1);
    assert_eq!(ran.says("failed").says("7").stdout, "so far\n");
    let events = world.run("run --json '[[stop refusal]]'").exits(1).events();
    assert_eq!(events.last().unwrap()["error"]["code"], "agent_stopped");
}

#[test]
fn a_session_remembers_its_agent_its_folder_and_its_settings() {
    let world = World::new();
    std::fs::create_dir(world.folder.join("süb")).unwrap();
    let agent = world.agent_with("--default '[[say mine]]'");
    world
        .ok(&format!("run -s a {agent} --cwd ~/süb --mode auto --model large --approve all go"))
        .prints("mine");
    let ran = world.ok("run -s a '[[count]] [[settings]] [[cwd]] [[ask ls]]'");
    ran.prints("count=2").prints("mode=auto model=large").prints("/work/süb").prints("ls: yes");
}

#[test]
fn continue_takes_this_folders_latest_session() {
    let world = World::new();
    world.refused("run --continue hi", 4, "not_found");
    world.ok("run -s older hi");
    world.ok("run -s newer hi");
    world.ok("run -s elsewhere --cwd / hi");
    world.ok("run --continue '[[count]]'").prints("count=2").says("session newer");
}

#[test]
fn the_agent_gets_its_callers_environment_and_the_store_does_not() {
    let world = World::new();
    world.ok("ls");
    world.sh("SECRET=sw0rdfish COLOUR=teal downbeat run '[[env COLOUR]]'").exits(0).prints("teal");
    world.sh("grep -rlD skip sw0rdfish \"$DOWNBEAT_HOME\"").exits(1);
}

#[test]
fn a_prompt_during_a_close_keeps_its_callers_environment() {
    let world = World::new();
    world.ok("run -s a '[[spawn sleep 600]]'");
    let [.., agent] = world.agent_processes();
    let close = world.start("close a");
    // What the agent has left behind holds the close up.
    eventually("the agent to exit", || !process::is_alive(agent));
    world.sh("COLOUR=teal downbeat run -s a '[[env COLOUR]]'").exits(0).prints("teal");
    close.finish().exits(0);
}

#[test]
fn a_request_id_joins_the_same_turn_and_is_refused_for_another_prompt() {
    let world = World::new();
    for _ in 0..2 {
        assert_eq!(world.ok("run --request-id 'é 1' '[[count]]'").stdout, "count=1\n");
    }
    world.refused("run --request-id 'é 1' other", 6, "conflict");
    assert_eq!((world.agent.prompts().len(), items(&world.json("ls")).len()), (1, 1));
}

#[test]
fn a_request_id_with_continue_joins_its_turn_after_a_newer_session_was_made() {
    let world = World::new();
    world.ok("run -s first hi");
    world.ok("run --continue --request-id r '[[count]]'");
    world.ok("run -s second hi");
    world.ok("run --continue --request-id r '[[count]]'").says("session first");
    assert_eq!(world.agent.prompts().len(), 3);
}

#[test]
fn a_request_id_starts_afresh_once_its_session_is_deleted() {
    let world = World::new();
    world.ok("run -s a --request-id r hi");
    world.ok("rm a");
    for _ in 0..2 {
        world.ok("run -s a --request-id r '[[count]]'").prints("count=1");
    }
}

#[test]
fn detach_returns_the_turn_and_leaves_it_running() {
    let world = World::new();
    let turn = world.json("run --detach -s a '[[wait go]] [[say done]]'");
    assert_eq!(
        (&turn["outcome"], &turn["error"], &turn["text"]),
        (&json!(null), &json!(null), &json!(""))
    );
    assert_eq!(turn["session"], world.json("show a")["id"]);
    assert_eq!(world.ok("run --detach -s a next").json()["phase"], "queued");
    world.touch("go");
    assert_eq!(world.json(&format!("wait a --turn {}", string(&turn["id"])))["text"], "done");
}

#[test]
fn a_prompt_waits_behind_the_active_turn_and_shows_only_its_own() {
    let world = World::new();
    world.detach("a", "[[wait go]] [[say first]]");
    let mut second = world.start("run -s a '[[say second]]'");
    second.until_it_says("queued");
    world.touch("go");
    assert_eq!(second.finish().exits(0).stdout, "second\n");
}

#[test]
fn a_timeout_cancels_the_turn_and_exits_3() {
    let world = World::new();
    let events =
        world.run("run --json -s a --timeout 300ms '[[hang]]'").exits(3).says("timed out").events();
    assert_eq!(events.last().unwrap()["outcome"], "canceled");
    world.ok("run -s a --timeout 5m hi");
}

#[test]
fn a_timeout_removes_a_queued_prompt_and_spares_the_active_turn() {
    let world = World::new();
    world.detach("a", "[[hang]]");
    world.run("run -s a --timeout 0.2 never").exits(3);
    assert_eq!(world.turns("a", "outcome"), ["null"]);
}

#[test]
fn ctrl_c_cancels_the_turn_and_says_that_the_queue_is_paused() {
    let world = World::new();
    let mut run = world.start("run -s a '[[say begun]] [[hang]]'");
    run.until_it_prints("begun");
    world.detach("a", "next");
    run.signal(Signal::INT);
    run.finish()
        .exits(130)
        .says("canceled")
        .says("1 queued prompt paused")
        .says("downbeat queue resume a");
    assert_eq!(world.turns("a", "outcome"), ["canceled", "null"]);
}

#[test]
fn a_second_ctrl_c_forces_the_cancel() {
    let world = World::with_settings("cancel_grace = \"1h\"");
    let mut run = world.start("run '[[on-cancel ignore]] [[say begun]] [[hang]]'");
    run.until_it_prints("begun");
    run.signal(Signal::INT);
    let is_cancel = |entry: &Entry| matches!(entry, Entry::Cancel { .. });
    eventually("the agent to be asked", || world.agent.entries().iter().any(is_cancel));
    assert!(run.is_running());
    run.signal(Signal::INT);
    run.finish().exits(130);
    assert!(!process::is_alive(world.agent.agents()[0]));
}

#[test]
fn ctrl_c_removes_a_prompt_that_is_still_queued() {
    let world = World::new();
    world.detach("a", "[[hang]]");
    let mut run = world.start("run -s a never");
    run.until_it_says("queued");
    run.signal(Signal::INT);
    run.finish().exits(130).says("removed from the queue");
    assert_eq!(world.turns("a", "outcome"), ["null"]);
}

#[test]
fn a_client_that_is_killed_or_hung_up_on_leaves_the_turn_running() {
    let world = World::new();
    for (name, signal) in [("k", Signal::KILL), ("h", Signal::HUP), ("t", Signal::TERM)] {
        // Under `nohup`, the tests would pass on to the client that a hang-up is to be ignored.
        let mut client = world.program("env");
        client.args(["--default-signal=HUP", "downbeat", "run", "-s", name]);
        client.arg(format!("[[say a]] [[wait {name}]] [[say b]]"));
        let mut run = world.launch(client, b"");
        run.until_it_prints("a");
        run.signal(signal);
        assert_ne!(run.finish().code, Some(0));
        world.touch(name);
        assert_eq!(world.json(&format!("wait {name}"))["text"], "ab");
    }
}

#[test]
fn head_ends_it_quietly_and_the_turn_goes_on() {
    let world = World::new();
    let ran = world.sh("downbeat run -s a '[[flood 4M]]' | head -c 3").exits(0);
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.as_str()),
        ("xxx", "new session a: scripted in ~\n")
    );
    assert_eq!(string(&world.json("wait a")["text"]).len(), 4 << 20);
    for command in ["show a", "export a", "show a --json", "watch --after 0"] {
        assert_eq!(world.sh(&format!("downbeat {command} | head -c 3")).exits(0).stderr, "");
    }
}

#[test]
fn a_timeout_fires_while_nobody_reads_the_answer() {
    let world = World::new();
    let reader = "until [ -e read ]; do sleep 0.1; done; cat";
    let mut shell = world.program("sh");
    shell.args(["-c", &format!("downbeat run --timeout 3s '[[flood 1M]] [[hang]]' | ({reader})")]);
    let pipeline = world.launch(shell, b"");
    eventually("the cancel", || world.json("ls")[0]["last_outcome"] == "canceled");
    world.touch("read");
    pipeline.finish().says("timed out");
}

#[test]
fn each_policy_answers_with_no_client_attached() {
    let world = World::new();
    let asks = r#"'[[ask-tool {"title":"Read","kind":"read"}]] [[ask make]]'"#;
    for (policy, said) in [("all", "Read: yes\nmake: yes\n"), ("none", "Read: no\nmake: no\n")] {
        world.ok(&format!("run --detach -s {policy} --approve {policy} {asks}"));
        assert_eq!(world.json(&format!("wait {policy}"))["text"], said);
    }
    world.ok(&format!("run --detach -s reads --approve reads {asks}"));
    world.questions::<1>();
    assert_eq!(each(items(&world.json("pending")), "title"), ["make"]);
}

#[test]
fn a_rule_decides_and_is_named_beside_its_decision() {
    let world = World::with_settings("[[permissions]]\neffect = \"deny\"\ncommand = \"rm *\"");
    world
        .ok("run -s a --approve all '[[ask ls; rm -r x]]'")
        .prints(": no")
        .says("denied by the rule");
    world.ok("show a").prints("denied by the rule").prints("rm *");
}
