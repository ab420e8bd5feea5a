//! Several daemons on one PostgreSQL, each with a home and agents of its own.

use rustix::process::Signal;
use scratch_postgres::{Database, Server, psql};

use crate::forms;
use crate::harness::{World, answer_in, each, eventually, items, process, streamed, string};

fn node(url: &str, name: &str) -> World {
    let mut world = World::with_settings(&format!("node_name = {name:?}"));
    world.store = Some(url.to_owned());
    world
}

/// Nodes that start at the same moment.
pub fn nodes<const N: usize>(url: &str, names: [&str; N]) -> [World; N] {
    let worlds = names.map(|name| node(url, name));
    for started in worlds.each_ref().map(|world| world.start("nodes")) {
        started.finish().exits(0);
    }
    worlds
}

fn until_node_is(asked: &World, name: &str, status: &str) {
    eventually(&format!("{name} to be {status}"), || {
        items(&asked.json("nodes")).iter().any(|it| it["name"] == name && it["status"] == status)
    });
}

/// The flags that put a new session in the folder of `world`, which is the node `name`.
pub fn on(name: &str, world: &World) -> String {
    format!("--node {name} --cwd {}", world.folder.display())
}

#[test]
#[ignore = "needs a database server"]
fn any_node_prompts_streams_answers_and_finds_a_session_that_runs_on_another() {
    let database = Database::default();
    let [a, b, c] = nodes(&database.url(), ["a", "b", "c"]);

    let run = a.start(&format!("run --json -s api {} '[[ask deploy]] [[cwd]]'", on("b", &b)));
    let [question] = c.questions();
    c.ok(&format!("answer {question} allow"));

    let answer = answer_in(&run.finish().exits(0).events());
    assert_eq!(answer, format!("deploy: yes\n{}", b.folder.display()));
    c.ok("run -s api '[[count]]'").prints("count=2");
    c.ok("delegate api --name child '[[cwd]]'").prints(b.folder.to_str().unwrap());
    assert_eq!([&a, &b, &c].map(|world| world.agent.prompts().len()), [0, 3, 0]);
    assert_eq!(each(items(&a.json("ls")), "node"), ["b", "b"]);
    a.ok("search deploy").prints("api");
    assert!(a.events().starts_with(&c.events()[..20]));
    assert!(!a.home.join("downbeat.db").exists());
}

#[test]
#[ignore = "needs a database server"]
fn any_node_steers_edits_the_queue_and_fills_in_a_form_but_only_its_own_takes_a_secret() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    b.detach("api", &format!("{0} {0} [[steered]]", forms::form()));
    let [plain] = a.questions();
    a.detach("api", "draft");
    a.ok("queue edit api last edited");
    assert_eq!(a.json("steer api hint")["delivery"], "injected");
    a.ok(&format!("answer {plain} --field color=r"));

    let [secret] = a.questions();
    let answer = format!("answer {secret} --field color=b token={}", forms::SECRET);
    assert!(a.refused(&answer, 2, "invalid_argument").contains("only the node b"));
    b.ok(&answer);
    a.ok("wait api");
    assert!(a.turns("api", "text")[0].ends_with(r#""token":"[secret]"}steered: hint"#));
    assert_eq!(b.agent.prompts()[1..], ["edited"]);
}

#[test]
#[ignore = "needs a database server"]
fn any_node_starts_resumes_and_cancels_a_goal_whose_check_runs_on_another() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    b.script("echo 'test -e again || exit 1; echo $$ >pid; exec sleep 600' >check");
    a.run(&format!("run -s api {} --until 'sh check' --max-turns 1 hi", on("b", &b))).exits(7);

    b.touch("again");
    a.ok("goal api --resume --max-turns 2");
    let check = b.pid_in("pid");
    a.ok("cancel api");
    eventually("the check's end", || !process::is_alive(check));
    assert_eq!(b.json("goal api")["status"], "canceled");
}

#[test]
#[ignore = "needs a database server"]
fn any_node_lists_and_sets_the_options_of_a_session_on_another() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    let agent = b.agent_with("--settings dependent");
    a.ok(&format!("run -s api {} {agent} --effort low hi", on("b", &b)));
    a.ok("close api");
    assert_eq!(a.json("options api")["options"][0]["value"], "low");
    a.ok("run -s api '[[options]]'").prints("thinking=low");
}

#[test]
#[ignore = "needs a database server"]
fn any_node_cancels_and_removes_a_session_and_its_processes_end() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    b.detach("job", "[[run echo $$ > pid; exec sleep 600]]");
    let (command, [_, _, agent]) = (b.pid_in("pid"), b.agent_processes());

    assert_eq!(a.json("cancel job")["outcome"], "canceled");
    assert!(!process::is_alive(command) && process::is_alive(agent));
    a.ok("rm job");

    assert!(!process::is_alive(agent));
    b.refused("show job", 4, "not_found");
}

#[test]
#[ignore = "needs a database server"]
fn a_callers_environment_reaches_only_an_agent_on_the_node_that_was_asked() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    let ask = |flags: &str| {
        let mut run = a.command(&format!("run {flags} '[[env SECRET]]'"));
        run.env("SECRET", "in-memory").env("UNUSED", "never-stored");
        a.launch(run, b"").finish().exits(0)
    };

    ask("").prints("in-memory");
    ask(&on("b", &b)).prints("unset").says("host's own");

    let everything = database.psql("SELECT schema_to_xml('downbeat', true, false, '')");
    assert!(everything.contains("in-memory") && !everything.contains("never-stored"));
}

#[test]
#[ignore = "needs a database server"]
fn a_killed_nodes_turn_is_unreachable_and_then_caught_up_from_its_keeper() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    let script = "[[say before]] [[wait go]] [[say meanwhile]] [[touch done]]";
    let mut run = a.start(&format!("run -s job {} '{script}'", on("b", &b)));
    run.until_it_prints("before");

    b.kill_daemon();
    b.touch("go");
    b.until_touched("done");
    run.until_it_says("the node b is unreachable");
    a.detach("job", "[[count]]");
    assert_eq!(a.turns("job", "outcome"), ["null", "null"]);
    assert_eq!(a.turns("job", "unreachable"), ["true", "false"]);
    a.ok("ls").prints("node unreachable");

    b.ok("nodes");
    assert_eq!(run.finish().exits(0).stdout.trim(), "beforemeanwhile");
    assert_eq!(a.json("wait job")["text"], "count=2");
}

#[test]
#[ignore = "needs a database server"]
fn a_frozen_node_that_is_declared_lost_is_fenced_and_ends_its_agents() {
    let database = Database::default();
    let (a, b) = (node(&database.url(), "a"), node(&database.url(), "b"));
    let daemon = b.start("serve");
    b.daemon();
    b.detach("job", "[[say before]] [[wait go]] [[say beyond]] [[touch done]] [[hang]]");
    eventually("the first words", || a.turns("job", "text") == ["before"]);
    let [_, _, agent] = b.agent_processes();

    process::suspend(daemon.pid());
    b.touch("go");
    b.until_touched("done");
    until_node_is(&a, "b", "unreachable");
    a.ok("nodes --lose b").prints("lost");
    let turn = a.run("wait job --json").exits(1).json();
    assert_eq!(turn["error"]["code"], "execution_status_unknown");
    assert_eq!(turn["text"], "before");
    assert!(string(&a.run("run --json -s job more").json()["error"]["message"]).contains("lost"));

    daemon.signal(Signal::CONT);
    daemon.finish().exits(1).says("declared lost");
    assert!(!process::is_alive(agent));
    assert_eq!(a.turns("job", "text"), ["before"]);

    b.ok("nodes");
    a.ok("run -s job '[[count]]'").prints("count=2");
}

#[test]
#[ignore = "starts a database server"]
fn a_crash_of_the_database_loses_no_output_and_stops_no_agent() {
    let server = Server::new();
    let [a, b] = nodes(&server.url(), ["a", "b"]);
    let script = "[[say go]] [[wait down]] [[stream 300]] [[touch spoken]] [[wait up]] [[count]]";
    let mut run = a.start(&format!("run -s job {} '{script}'", on("b", &b)));
    run.until_it_prints("go");
    let daemons = [a.daemon(), b.daemon()];

    server.crash();
    b.touch("down");
    b.until_touched("spoken");
    server.start();
    b.touch("up");

    assert_eq!(run.finish().exits(0).stdout.trim(), format!("go{}count=1", streamed(300)));
    assert_eq!((b.agent.agents().len(), [a.daemon(), b.daemon()]), (1, daemons));
    let cursors = each(&a.events(), "cursor");
    assert!(cursors.iter().zip(1..).all(|(cursor, n)| *cursor == n.to_string()), "{cursors:?}");
}

#[test]
#[ignore = "starts a database server"]
fn the_databases_password_reaches_no_log_no_output_no_agent_and_no_row() {
    let server = Server::new();
    let (mut a, mut typo) = (node(&server.url(), "a"), node(&server.url(), "b"));
    typo.store = Some(server.url().replace('@', "-typo@"));
    let mut traced = a.command("run -s here '[[env DOWNBEAT_STORE]]'");
    traced.env("DOWNBEAT_LOG", "trace");

    let mut said = vec![a.launch(traced, b"").finish().exits(0).prints("unset")];
    said.extend(["daemon status", "doctor", "--help"].map(|line| a.run(line)));
    let hook =
        r"printf '#!/bin/sh\nenv >&2; false' >.git/hooks/post-checkout; chmod +x .git/hooks/*";
    let commit = "git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty";
    a.sh(&format!("git init -q && {commit} && {hook}")).exits(0);
    said.push(a.run("run --worktree hi").exits(2).says("DOWNBEAT_HOME="));
    said.push(typo.run("ls").exits(1).says("password authentication failed"));
    said.push(typo.run("doctor").exits(1));
    a.store = Some(format!("{}-other", server.url()));
    said.push(a.run("ls").exits(2));

    let mut texts: Vec<_> = said.into_iter().map(|ran| ran.stdout + &ran.stderr).collect();
    texts.push(std::fs::read_to_string(a.home.join("daemon.log")).unwrap());
    texts.push(psql(&server.url(), "SELECT schema_to_xml('downbeat', true, false, '')"));
    assert!(texts.iter().all(|text| !text.contains(Server::PASSWORD)), "{texts:#?}");
}

#[test]
#[ignore = "needs a database server"]
fn what_would_mix_up_nodes_or_their_folders_is_refused() {
    let database = Database::default();
    let [a, mut b] = nodes(&database.url(), ["a", "b"]);
    b.ok("run -s there hello");
    let refused = |world: &World, line: &str, exit, code, cause| {
        let message = world.refused(line, exit, code);
        assert!(message.contains(cause), "{line}: {message}");
    };
    let bad = "invalid_argument";

    refused(&a, "run --node c hello", 4, "not_found", "no node c");
    refused(&a, "run -s there --node a hello", 2, bad, "is on b");
    refused(&a, "run --node b --worktree hello", 2, bad, "only the node b");
    refused(&a, "backup copy.db", 2, bad, "pg_dump");
    refused(&a, "--store mysql://db/app ls", 2, bad, "postgres://");
    a.run("nodes --lose a").says("is up");
    a.run("run --node b --cwd /no/such/folder hello").exits(1).says("/no/such/folder");

    let twin = node(&database.url(), "b");
    refused(&twin, "ls", 1, "store_locked", "another host is the node b");
    b.ok("daemon stop");
    refused(&twin, "ls", 6, "conflict", "has its agents elsewhere");
    b.store = None;
    refused(&b, "ls", 2, bad, "DOWNBEAT_STORE");
}

#[test]
#[ignore = "needs a database server"]
fn only_the_node_that_has_a_session_sends_its_notifications() {
    let database = Database::default();
    let [a, b] = nodes(&database.url(), ["a", "b"]);
    for (name, world) in [("a", &a), ("b", &b)] {
        let tell = format!("echo $DOWNBEAT_TEXT >> {}/told", world.folder.display());
        world.set_settings(&format!(
            "node_name = {name:?}\nnotify.command = ['sh', '-c', '{tell}']"
        ));
    }
    let told =
        |world: &World| std::fs::read_to_string(world.folder.join("told")).unwrap_or_default();

    a.ok(&format!("run -s first {} hello", on("b", &b)));
    a.ok("run -s second hello");

    eventually("both", || told(&a).contains("second") && told(&b).contains("first"));
    assert_eq!(told(&a).lines().count(), 1);
}

#[test]
fn a_daemon_with_a_store_of_its_own_has_no_nodes() {
    let world = World::new();
    assert_eq!(items(&world.json("nodes")).len(), 0);
    world.refused("run --node b hello", 4, "not_found");
}
