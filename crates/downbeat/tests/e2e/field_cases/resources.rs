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

#[test]
fn readers_that_stall_at_one_large_event_share_it() {
    let world = World::new();
    let api = Api::serve(&world);
    let input = serde_json::json!({
        "sessionUpdate": "tool_call", "toolCallId": "c", "rawInput": { "text": "x".repeat(6 << 20) },
    });
    let prompt = format!("[[update {input}]]");
    world.launch(world.command("run -q -s a"), prompt.as_bytes()).finish().exits(0);
    let events = world.events();
    let large = events.iter().find(|event| event["type"] == "tool_call").unwrap();
    let request = format!("GET /v1/events?after={}", large["cursor"].as_u64().unwrap() - 1);
    let stall = |_| {
        let connection = api.send(&request, &[&api.authorization()], "");
        eventually("the event to begin", || connection.peek(&mut [0; 4096]).unwrap() == 4096);
        connection
    };

    let _first: Vec<_> = (0..2).map(stall).collect();
    let before = process::memory(api.daemon.pid());
    let _others: Vec<_> = (0..14).map(stall).collect();
    let grown = process::memory(api.daemon.pid()).saturating_sub(before);
    assert!(grown < 14 * 6 * 2 / 3, "{grown} MiB");
}

#[test]
fn a_list_of_the_queue_and_an_attach_read_only_what_they_show() {
    let world = World::new();
    let api = Api::serve(&world);
    world.ok("run -s a '[[say history]]'");
    world.detach("a", "[[say now]] [[wait go]]");
    let long = "word ".repeat(1000);
    world.detach("a", &long);
    world.detach("a", "short");

    let brief = api.call("GET /v1/sessions/a/queue?brief=true", &[], "").json(200);
    assert_eq!([&brief[0]["prompt"], &brief[1]["prompt"]], [&long[..160], "short"]);
    assert_eq!([&brief[0]["truncated"], &brief[1]["truncated"]], [true, false]);
    world.ok("queue edit a last edited");
    world.ok("queue ls a").prints("…").prints("edited");
    assert_eq!(world.json("queue ls a")[0]["prompt"], long);

    let request = "GET /v1/events?session=a&from_turn=2&after=0&follow=false";
    let first = api.call(request, &[], "").events().next().unwrap();
    assert_eq!([&first["type"], &first["turn"]], ["turn_started", &world.turns("a", "id")[1]]);
}
