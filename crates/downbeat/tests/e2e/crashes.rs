//! The daemon is killed. The transcript is what the agent sent, and the agent gets everything once.

use scripted_agent::Entry;

use crate::harness::{World, answer_in, eventually, process, streamed};

#[test]
fn during_a_stream_again_and_again() {
    let world = World::new();
    let prompt = "[[stream 600 5]] [[wait go]]";
    let mut run = world.start(&format!("run -s a '{prompt}'"));
    run.until_it_prints("1 ");
    let (mut watch, waiting) = (world.start("watch --json --after 0"), world.start("wait a"));
    for number in [100, 200, 300, 400] {
        run.until_it_prints(&format!(" {number} "));
        world.kill_daemon();
    }
    world.touch("go");

    assert_eq!(run.finish().exits(0).stdout, streamed(600) + "\n");
    assert_eq!(waiting.finish().exits(0).json()["text"], streamed(600));
    let log = world.ok("watch --json --no-follow");
    assert_eq!(answer_in(&log.events()), streamed(600));
    assert_eq!(watch.until_it_prints(log.stdout.lines().last().unwrap()), log.stdout);
    assert_eq!((world.agent.prompts(), world.agent.agents().len()), (vec![prompt.to_owned()], 1));
}

#[test]
fn while_a_prompt_is_being_taken() {
    let world = World::new();
    world.ok("ls");
    let prompts: Vec<_> = (0..12).map(|number| format!("[[say {number}]]")).collect();
    let mut runs = Vec::new();
    for pair in prompts.chunks(2) {
        runs.extend(pair.iter().map(|prompt| world.start(&format!("run '{prompt}'"))));
        world.ok("ls");
        world.kill_daemon();
    }
    for (number, run) in runs.into_iter().enumerate() {
        assert_eq!(run.finish().exits(0).stdout, format!("{number}\n"));
    }
    let mut received = world.agent.prompts();
    received.sort_by_key(|prompt| (prompt.len(), prompt.clone()));
    assert_eq!((received, world.agent.agents().len()), (prompts, 12));
}

#[test]
fn with_a_question_open() {
    let world = World::new();
    let mut run = world.start("run -s a '[[say one ]] [[ask make]] [[wait go]] [[say two]]'");
    let [id] = world.questions();
    run.until_it_says(&id);
    world.kill_daemon();
    assert_eq!(world.questions(), [id.as_str()]);
    for _ in 0..2 {
        world.ok(&format!("answer {id} allow"));
        world.kill_daemon();
    }
    world.touch("go");

    assert_eq!(run.finish().exits(0).stderr.matches(&id).count(), 1);
    assert_eq!(world.turns("a", "text"), ["one make: yes\ntwo"]);
    assert_eq!((world.agent.answers(), world.agent.prompts().len()), (vec!["make: yes".into()], 1));
}

#[test]
fn before_a_question_that_the_policy_answers() {
    let world = World::new();
    world.ok(
        "run -d -s a --approve all '[[touch begun]] [[wait go]] [[touch asking]] [[ask make]]'",
    );
    world.until_touched("begun");
    world.kill_daemon();
    world.touch("go");
    world.until_touched("asking");
    assert_eq!(world.json("wait a")["text"], "make: yes\n");
    assert_eq!(world.agent.answers(), ["make: yes"]);
}

#[test]
fn with_prompts_queued() {
    let world = World::new();
    let names = ["one", "two", "three"];
    let prompts = names.map(|name| format!("[[touch in-{name}]] [[wait {name}]] [[say {name}]]"));
    prompts.iter().for_each(|prompt| drop(world.detach("a", prompt)));
    for name in names {
        world.ok("ls");
        world.until_touched(&format!("in-{name}"));
        world.kill_daemon();
        world.touch(name);
    }
    world.ok("wait a");
    assert_eq!(world.turns("a", "text"), names);
    assert_eq!(world.agent.prompts(), prompts);
}

fn in_the_middle_of_a_cancel(how: &str, grace: &str) {
    let world = World::with_settings(&format!("cancel_grace = {grace:?}"));
    let prompt =
        format!("[[on-cancel {how}]] [[say so far]] [[run echo $$ > pid; exec sleep 600]]");
    let run = world.start(&format!("run -s a '{prompt}'"));
    let command = world.pid_in("pid");
    let cancel = world.start("cancel a");
    let is_cancel = |entry: &Entry| matches!(entry, Entry::Cancel { .. });
    eventually("the agent to be asked", || world.agent.entries().iter().any(is_cancel));
    world.kill_daemon();

    assert_eq!(cancel.finish().exits(0).json()["outcome"], "canceled");
    assert!(!process::is_alive(command));
    assert_eq!(run.finish().exits(130).stdout, "so far\n");
    world.ok("run -s a '[[count]]'").prints("count=2");
    assert_eq!(world.agent.prompts(), [&prompt, "[[count]]"]);
}

#[test]
fn in_the_middle_of_a_cancel_that_the_agent_confirms() {
    in_the_middle_of_a_cancel("confirm 2000", "1h");
}

#[test]
fn in_the_middle_of_a_cancel_that_the_agent_ignores() {
    in_the_middle_of_a_cancel("ignore", "4s");
}

#[test]
fn a_killed_keeper_leaves_nothing_running_unwatched() {
    let world = World::new();
    let mut run = world.start("run -s a '[[say so far]] [[run echo $$ > pid; exec sleep 600]]'");
    run.until_it_prints("so far");
    let (command, [keeper, _, agent]) = (world.pid_in("pid"), world.agent_processes());
    process::kill(keeper);
    run.finish().exits(1).says("execution_status_unknown");
    eventually("the agent and its command to end", || {
        !process::is_alive(agent) && !process::is_alive(command)
    });
    world.ok("run -s a '[[count]]'").prints("count=2");
}
