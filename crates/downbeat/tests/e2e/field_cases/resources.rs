//! Memory, files and processes that must stay bounded.

use std::process::Stdio;
use std::{fs, io};

use crate::harness::http::Api;
use crate::harness::{World, eventually, process, string};

#[test]
#[ignore = "streams 500 MiB, which takes minutes"]
fn f16_a_stalled_subscriber_costs_no_memory_and_later_gets_everything() {
    let world = World::new();
    let api = Api::serve(&world);
    let stalled = api.call("GET /v1/events?after=0", &[], "");
    // Read through a pipe with no deadline, because an unoptimized build needs minutes for it.
    let mut run =
        world.command("run -q -s a '[[flood 500M]]'").stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(io::copy(run.stdout.as_mut().unwrap(), &mut io::sink()).unwrap(), (500 << 20) + 1);
    assert!(run.wait().unwrap().success());

    let events = stalled.events().take_while(|event| event["type"] != "turn_settled");
    let texts = events.filter(|event| event["type"] == "text");
    assert_eq!(texts.map(|event| string(&event["text"]).len()).sum::<usize>(), 500 << 20);
    let peak = process::peak_memory(api.daemon.pid());
    assert!(peak < 200, "{peak} MiB");
}

#[test]
fn f17_closed_sessions_leave_no_process_memory_or_open_file() {
    let world = World::new();
    let agent = world.agent_with("--ignore-eof --default '[[spawn sleep 600]] [[say ok]]'");
    let open_and_close = |round: usize| {
        let names: Vec<_> = (0..10).map(|number| format!("s{round}-{number}")).collect();
        names.iter().for_each(|name| drop(world.ok(&format!("run -s {name} {agent} hi"))));
        let closing: Vec<_> =
            names.iter().map(|name| world.start(&format!("close {name}"))).collect();
        closing.into_iter().for_each(|close| drop(close.finish().exits(0)));
    };
    // The first round fills the pool of connections and the caches.
    open_and_close(0);
    let daemon = world.daemon();
    let (memory, files) = (process::memory(daemon), process::open_files(daemon));
    (1..=5).for_each(open_and_close);

    assert_eq!((world.agent.agents().len(), world.agent.commands().len()), (60, 60));
    eventually("only the daemon to remain", || world.processes() == [daemon]);
    eventually("its files to be closed", || process::open_files(daemon) <= files + 10);
    assert!(
        process::memory(daemon) <= memory + 16,
        "{memory} MiB grew to {}",
        process::memory(daemon)
    );
    assert_eq!(fs::read_dir(world.home.join("keepers")).unwrap().count(), 0);
}

#[test]
fn f19_a_suspended_reader_does_not_make_the_write_ahead_log_grow() {
    let world = World::new();
    let api = Api::serve(&world);
    let wal_mib = || fs::metadata(world.home.join("downbeat.db-wal")).unwrap().len() >> 20;
    world.ok("run -s history '[[flood 40M]]'");
    let mut suspended = api.call("GET /v1/events?after=0&follow=false", &[], "").events();
    suspended.find(|event| event["type"] == "text").unwrap();

    let (mut writer, mut most) = (world.start("run -s a '[[flood 100M]]'"), 0);
    eventually("the turn to end", || {
        most = most.max(wal_mib());
        !writer.is_running()
    });
    writer.finish().exits(0);
    assert!(most <= 48, "{most} MiB");
    eventually("the log to shrink", || {
        world.ok("run -s a hi");
        wal_mib() <= 8
    });
    assert!(suspended.any(|event| event["type"] == "turn_settled"));
}
