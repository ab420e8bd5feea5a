//! What only a keeper does: outlive its host, spool to disk, and die by itself.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use downbeat_domain::{Action, Outcome};
use downbeat_ports::{RuntimeController, RuntimeError, Stop};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};
use serde_json::{Value, json};

use crate::death::agent_with_an_orphan;
use crate::process::{self, is_alive, until, until_it_stops_writing};
use crate::rig::{Rig, prompt, turn};

tests! {
    KEEPERS: [
        a_turn_goes_on_when_its_host_is_killed,
        a_new_host_answers_a_question_and_repeats_nothing,
        a_new_host_shuts_out_the_old_one_which_may_come_back,
        a_killed_keeper_takes_its_tree_along_and_leaves_its_spool,
        a_new_host_sweeps_up_when_keeper_and_guard_were_both_killed,
        a_torn_report_at_the_end_of_the_spool_is_left_out,
        a_suspended_keeper_is_alive_and_can_be_stopped,
        acknowledged_reports_leave_the_disk,
        at_the_spools_limit_the_agent_waits_and_nothing_is_dropped,
        on_a_full_disk_output_is_held_until_there_is_room,
        an_idle_agent_that_no_host_comes_back_for_is_ended,
        a_keeper_whose_folder_is_deleted_ends_its_agent,
        a_keeper_speaks_version_1_and_refuses_a_call_from_the_future,
    ],
}

fn folder(rig: &Rig) -> PathBuf {
    rig.keeper_folders().pop().unwrap()
}

fn spool(rig: &Rig) -> Vec<PathBuf> {
    let files = folder(rig).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|end| end == "spool")).collect()
}

fn spooled_bytes(rig: &Rig) -> u64 {
    spool(rig).iter().flat_map(fs::metadata).map(|file| file.len()).sum()
}

fn has_spooled(rig: &Rig, text: &str) -> bool {
    spool(rig).iter().flat_map(fs::read_to_string).any(|content| content.contains(text))
}

async fn a_turn_goes_on_when_its_host_is_killed(rig: &mut Rig) {
    let script = "[[say a]] [[touch begun]] [[wait go]] [[stream 3]] [[touch done]]";
    let mut host = rig.spawn_host(script);
    until(|| rig.has_file("begun")).await;
    host.kill().unwrap();
    host.wait().unwrap();
    rig.touch("go");
    until(|| rig.has_file("done")).await;

    assert!(rig.runtime.is_alive(&rig.id).await);
    assert_eq!(rig.runtime.has_prompt(&rig.id, &turn(1)).await, Ok(true));
    assert_eq!(rig.end_of(&turn(1)).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.text(&turn(1)), "a0 1 2 ");
}

async fn a_new_host_answers_a_question_and_repeats_nothing(rig: &mut Rig) {
    let mut launch = rig.launch(&[]);
    launch.environment = Some([("A", "1")].into_iter().collect());
    let info = rig.try_start(launch.clone()).await.unwrap();
    let turn = rig.send("[[ask make]]").await;
    let question = rig.question(0).await;

    for _ in 0..2 {
        rig.replace_host();
        assert_eq!(rig.start(&[]).await, info);
        assert_eq!(rig.runtime.environment(&rig.id).await.unwrap(), launch.environment);
        rig.runtime.prompt(&rig.id, prompt(&turn, "[[ask make]]")).await.unwrap();
        rig.answer(&turn, &question, Action::Approve).await;
    }
    rig.end_of(&turn).await;
    assert_eq!(rig.reply_to("[[count]]").await, "count=2");
    assert_eq!((rig.log.agents().len(), rig.log.answers().len()), (1, 1));
}

async fn a_new_host_shuts_out_the_old_one_which_may_come_back(rig: &mut Rig) {
    rig.start(&[]).await;
    let new = rig.new_host();
    let (old, new) = tokio::join!(rig.runtime.reports(&rig.id, 0), new.environment(&rig.id));
    assert!(matches!(old, Err(RuntimeError::Unavailable(_))), "{old:?}");
    assert_eq!(new, Ok(None));
    assert_eq!(rig.reply_to("hello").await, "ok");
}

async fn a_killed_keeper_takes_its_tree_along_and_leaves_its_spool(rig: &mut Rig) {
    rig.start(&["--ignore-eof"]).await;
    let turn = rig.send("[[spawn exec sleep 600]] [[say all of it]]").await;
    until(|| has_spooled(rig, "end_turn")).await;
    let keeper = rig.keeper();
    rig.replace_host();
    process::kill(keeper).await;
    until(|| rig.alive().is_empty()).await;

    while rig.runtime.is_alive(&rig.id).await {}
    assert_eq!(rig.try_start(rig.launch(&[])).await, Err(RuntimeError::Gone));
    rig.drain().await;
    assert_eq!(rig.seen.text(&turn), "all of it");
    assert_eq!(rig.seen.end(&turn).unwrap().outcome, Outcome::Completed);
    assert_eq!(rig.seen.exit(), None, "nobody saw the agent end");
}

async fn a_new_host_sweeps_up_when_keeper_and_guard_were_both_killed(rig: &mut Rig) {
    let orphan = agent_with_an_orphan(rig).await;
    let (keeper, guard) = (rig.keeper(), rig.guard());
    rig.replace_host();
    process::suspend(keeper).await;
    process::kill(guard).await;
    process::kill(keeper).await;
    assert!(is_alive(orphan));

    assert_eq!(rig.runtime.reports(&rig.id, rig.seen.last()).await, Err(RuntimeError::Gone));
    assert_eq!([rig.agent(), orphan].map(is_alive), [false; 2]);
}

async fn a_torn_report_at_the_end_of_the_spool_is_left_out(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[say whole]]").await;
    until(|| has_spooled(rig, "end_turn")).await;
    process::kill(rig.keeper()).await;
    let file = File::options().write(true).open(&spool(rig)[0]).unwrap();
    file.set_len(spooled_bytes(rig) - 5).unwrap();

    rig.replace_host();
    rig.drain().await;
    assert_eq!((&*rig.seen.text(&turn), rig.seen.end(&turn)), ("whole", None));
    assert_eq!(rig.runtime.stop(&rig.id, Stop::Now).await, Ok(1));
}

async fn a_suspended_keeper_is_alive_and_can_be_stopped(rig: &mut Rig) {
    let orphan = agent_with_an_orphan(rig).await;
    let keeper = rig.keeper();
    process::suspend(keeper).await;
    rig.replace_host();
    assert!(rig.runtime.is_alive(&rig.id).await);

    assert_eq!(rig.runtime.stop(&rig.id, Stop::Now).await, Ok(rig.seen.last()));
    assert_eq!([keeper, rig.agent(), orphan].map(is_alive), [false; 3]);
}

async fn acknowledged_reports_leave_the_disk(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[flood 8M]]").await;
    until(|| spooled_bytes(rig) > 8 << 20).await;
    rig.end_of(&turn).await;
    assert!(spooled_bytes(rig) < 1 << 20);
    assert_eq!(folder(rig).metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

async fn at_the_spools_limit_the_agent_waits_and_nothing_is_dropped(rig: &mut Rig) {
    rig.runtime = rig.new_host().with_spool_limit(4 << 20);
    rig.start(&[]).await;
    let turn = rig.send("[[flood 16M]] [[touch done]]").await;
    until(|| spooled_bytes(rig) >= 4 << 20).await;
    until_it_stops_writing(rig.agent()).await;
    assert!(spooled_bytes(rig) < 6 << 20 && !rig.has_file("done"));

    rig.replace_host();
    assert_eq!(rig.end_of(&turn).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.text(&turn).len(), 16 << 20);
}

async fn on_a_full_disk_output_is_held_until_there_is_room(rig: &mut Rig) {
    rig.start(&[]).await;
    let (keeper, usual) = (Some(process::id(rig.keeper())), getrlimit(Resource::Fsize));
    // A write then fails part-way, as it does on a full disk.
    prlimit(keeper, Resource::Fsize, Rlimit { current: Some(10_000), ..usual }).unwrap();
    let turn = rig.send("[[stream 5000]] [[flood 8M]] [[touch done]]").await;
    let log = folder(rig).join("log");
    until(|| fs::read_to_string(&log).unwrap().contains("holding the agent's output")).await;
    until_it_stops_writing(rig.agent()).await;
    assert!(!rig.has_file("done"));
    assert_eq!(rig.runtime.has_prompt(&rig.id, &turn).await, Ok(true), "calls are still served");

    prlimit(keeper, Resource::Fsize, usual).unwrap();
    assert_eq!(rig.end_of(&turn).await.outcome, Outcome::Completed);
    let numbers: String = (0..5000).map(|number| format!("{number} ")).collect();
    assert!(rig.seen.text(&turn) == numbers + &"x".repeat(8 << 20));
}

async fn an_idle_agent_that_no_host_comes_back_for_is_ended(rig: &mut Rig) {
    let limit = Duration::from_secs(1);
    rig.runtime = rig.new_host().with_unattended_limit(limit);
    rig.start(&[]).await;
    let keeper = rig.keeper();
    let turn = rig.send(&format!("[[sleep {}]] [[say worked]]", 2 * limit.as_millis())).await;
    rig.replace_host();
    until(|| !is_alive(keeper)).await;
    rig.assert_all_dead();

    rig.drain().await;
    assert_eq!(rig.seen.end(&turn).unwrap().outcome, Outcome::Completed, "work is not idleness");
}

async fn a_keeper_whose_folder_is_deleted_ends_its_agent(rig: &mut Rig) {
    let orphan = agent_with_an_orphan(rig).await;
    let keeper = rig.keeper();
    process::suspend(keeper).await;
    rig.replace_host();
    fs::remove_dir_all(&rig.keepers).unwrap();
    process::signal(keeper, Signal::CONT);
    until(|| !is_alive(keeper)).await;
    assert_eq!([rig.agent(), orphan].map(is_alive), [false; 2]);
}

/// Keepers outlive upgrades, so these lines must go on meaning what they do.
async fn a_keeper_speaks_version_1_and_refuses_a_call_from_the_future(rig: &mut Rig) {
    rig.start(&[]).await;
    rig.replace_host();
    let folder = File::open(folder(rig)).unwrap();
    let socket = UnixStream::connect(format!("/proc/self/fd/{}/socket", folder.as_raw_fd()));
    let mut socket = socket.unwrap();
    let lines = BufReader::new(socket.try_clone().unwrap()).lines();
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(messages.next().unwrap(), json!({ "hello": { "version": 1 } }));
    let mut call = |call: Value| {
        writeln!(socket, "{}", json!({ "id": 7, "call": call })).unwrap();
        let reply = messages.find(|message| message["spooled"].is_null()).unwrap();
        assert_eq!(reply["reply"]["id"], 7);
        reply["reply"]["result"].clone()
    };

    assert_eq!(call(json!({ "teleport": {} }))["Err"]["refused"]["code"], "unsupported");
    let id = json!({ "session": "session", "turn": turn(1).turn });
    let content = json!({ "text": "hello" });
    let prompt = json!({ "operation": "o", "turn": id, "content": content, "new_field": 1 });
    assert_eq!(call(json!({ "prompt": prompt })), json!({ "Ok": null }));
    assert_eq!(call(json!({ "has_prompt": id })), json!({ "Ok": true }));
    assert_eq!(rig.end_of(&turn(1)).await.outcome, Outcome::Completed);
}
