//! The command line as a client of another machine's daemon.

use crate::harness::http::Api;
use crate::harness::{World, answer_in};

/// The flags that lead to the daemon of `server`.
fn through(api: &Api, server: &World) -> String {
    format!("--url http://{} --token-file {}", api.address, server.home.join("token").display())
}

#[test]
fn a_turn_runs_there_and_gets_neither_this_machines_folder_nor_its_environment() {
    let (server, laptop) = (World::new(), World::new());
    let api = Api::serve(&server);
    let mut run = laptop.command("run --json -s far '[[env SECRET]] [[cwd]]'");
    run.env("DOWNBEAT_URL", format!("http://{}", api.address));
    run.env("DOWNBEAT_TOKEN", &api.token).env("SECRET", "mine");

    let events = laptop.launch(run, b"").finish().exits(0).events();

    assert_eq!(answer_in(&events), format!("unset{}", server.folder.display()));
    laptop.ok(&format!("{} ls", through(&api, &server))).prints("far");
    assert_eq!(laptop.json("daemon status")["running"], false);
}

#[test]
fn a_turn_is_followed_across_a_restart_of_the_daemon_there() {
    let (server, laptop) = (World::new(), World::new());
    let api = Api::serve(&server);
    let script = "'[[say before]] [[wait go]] [[say after]]'";
    let mut run = laptop.start(&format!("{} run {script}", through(&api, &server)));
    run.until_it_prints("before");

    server.set_settings(&format!("listen = {:?}", api.address));
    server.kill_daemon();
    server.touch("go");
    server.ok("ls");

    assert_eq!(run.finish().exits(0).stdout.trim(), "beforeafter");
}

#[test]
fn a_bad_address_or_token_is_named_and_starts_nothing_here() {
    let (server, laptop) = (World::new(), World::new());
    let api = Api::serve(&server);
    let (url, right) = (format!("--url http://{}", api.address), through(&api, &server));
    std::fs::write(laptop.folder.join("wrong"), "guess").unwrap();

    for (line, cause) in [
        (format!("{url} ls"), "DOWNBEAT_TOKEN"),
        (format!("{url} --token-file missing ls"), "cannot read missing"),
        (format!("--url {} ls", api.address), "http://HOST:PORT"),
        (format!("{right} daemon stop"), "this machine"),
        (format!("{right} run --cwd relative hello"), "absolute"),
    ] {
        let message = laptop.refused(&line, 2, "invalid_argument");
        assert!(message.contains(cause), "{line}: {message}");
    }
    laptop.refused(&format!("{url} --token-file wrong ls"), 1, "unauthorized");
    server.ok("daemon stop");
    laptop.run(&format!("{right} ls")).exits(1).says("cannot reach a daemon");
    assert_eq!(laptop.json("daemon status")["running"], false);
}
