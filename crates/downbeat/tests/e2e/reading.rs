//! `ls`, `show`, `watch`, `search` and `export`.

use serde_json::json;

use crate::harness::http::Api;
use crate::harness::{World, answer_in, each, eventually, items, of_type, string};

#[test]
fn ls_lists_sessions_newest_first_with_their_state() {
    let world = World::new();
    assert_eq!((world.json("ls"), world.ok("ls").stdout), (json!([]), String::new()));
    world.ok("run -s done '[[say a]] [[usage 1 1 0.25]]'");
    world.ok("run -s shut hi");
    world.ok("close shut");
    world.detach("asks", "[[ask make]]");
    world.questions::<1>();
    world.detach("busy", "[[hang]]");

    let listed = world.json("ls");
    assert_eq!(each(items(&listed), "name"), ["busy", "asks", "shut", "done"]);
    assert_eq!(each(items(&listed), "status"), ["running", "waiting", "closed", "idle"]);
    assert_eq!(listed[0].get("turns"), None);
    let table = world.ok("ls").stdout;
    let rows: Vec<_> = table.lines().collect();
    assert!(rows[2].starts_with("asks") && rows[2].contains("1 question"), "{table}");
    assert!(rows[4].contains("scripted") && rows[4].contains("$0.25"), "{table}");
}

#[test]
fn ls_goes_on_past_a_page() {
    let world = World::new();
    let api = Api::serve(&world);
    world.ok("run -s a hi");
    for _ in 0..1000 {
        api.call("POST /v1/sessions/a/collaborations", &[], r#"{"kind":"fork"}"#).json(200);
    }
    let names = each(items(&world.json("ls --all")), "name");
    assert_eq!((names.len(), names[1000].as_str()), (1001, "a"));
    assert_eq!(items(&world.json("ls")).len(), 500);
}

#[test]
fn workspaces_have_sessions_of_their_own() {
    let world = World::new();
    world.ok("run -s a '[[say here]]'");
    world.ok("run -s a --workspace other '[[say there]]'");
    assert_eq!(world.turns("a", "text"), ["here"]);
    assert_eq!(world.turns("a --workspace other", "text"), ["there"]);
    assert_eq!(answer_in(&world.events()), "here");
}

#[test]
fn show_gives_the_session_object_by_name_id_or_prefix() {
    let world = World::new();
    world.ok("run -s a '[[say one]]'");
    world.detach("a", "[[say two]] [[hang]]");
    world.detach("a", "three");
    eventually("the second answer", || world.turns("a", "text") == ["one", "two", ""]);

    let session = world.json("show a");
    let fields =
        json!(["name", "agent", "cwd", "status", "parent", "children"].map(|f| &session[f]));
    assert_eq!(fields, json!(["a", "scripted", world.folder, "running", null, []]));
    let turns = items(&session["turns"]);
    assert_eq!(each(turns, "phase"), ["settled", "running", "queued"]);
    assert_eq!(each(turns, "outcome"), ["completed", "null", "null"]);
    assert_eq!((&turns[2]["prompt"], &turns[2]["session"]), (&json!("three"), &session["id"]));
    let id = string(&session["id"]);
    for name in [id, &id[..6]] {
        assert_eq!(world.json(&format!("show {name}"))["name"], "a");
    }
}

#[test]
fn show_reads_as_a_transcript() {
    let world = World::new();
    let script =
        "[[think musing]] [[run echo o$((1))]] [[ask make]] [[say al\x1bMl]] [[error broke]]";
    let agent = world.agent_with(&format!("--default '{script}'"));
    world.run(&format!("run -s a --approve none {agent} 'Do it'")).exits(1);

    let shown = world.ok("show a").stdout;
    let transcript = &shown[shown.find("\n> ").unwrap()..];
    let expected = "\n> Do it\n✓ $ echo o$((1))\n⊘ denied $ make\n  denied by --approve none\nmake: no\nall\n\
        ✗ failed (agent_error)";
    assert!(transcript.starts_with(expected) && transcript.contains("broke"), "{transcript}");
    world.ok("show a --full").prints("\n  musing\n").prints("\n  o1\n");
}

#[test]
fn watch_follows_from_a_cursor_or_stops_at_the_present() {
    let world = World::new();
    world.ok("run -s a '[[say one]]'");
    world.ok("run -s b '[[say two]]'");
    let log = world.events();
    assert_eq!(answer_in(&log), "onetwo");
    assert_eq!(answer_in(&world.ok("watch b --json --no-follow").events()), "two");
    assert_eq!(
        world.ok(&format!("watch --json --no-follow --after {}", log[4]["cursor"])).events(),
        log[5..]
    );
    world
        .ok("watch --no-follow")
        .prints(" a text \"one\"\n")
        .prints(" b turn_settled outcome=completed");

    let mut watch = world.start("watch a --json --after 0");
    world.ok("run -s b '[[say other]]'");
    world.ok("run -s a '[[say three]]'");
    assert!(!watch.until_it_prints(r#""text":"three""#).contains("other"));
}

#[test]
fn watch_starts_at_the_present() {
    let world = World::new();
    world.ok("run -s a '[[say past]]'");
    let mut watch = world.start("watch --json");
    world.detach("a", "[[stream 100000 20]]");
    assert!(!watch.until_it_prints(r#""type":"text""#).contains("past"));
}

#[test]
fn watch_ends_with_its_reader_even_if_nothing_more_happens() {
    let world = World::new();
    world.ok("run -s a hi");
    let ran = world.sh("downbeat watch --json --after 0 | head -1").exits(0);
    assert_eq!((of_type(&ran.events(), "session_created").len(), ran.stderr.as_str()), (1, ""));
}

#[test]
fn search_finds_words_in_any_transcript_and_takes_any_text() {
    let world = World::new();
    let agent = world.agent_with("--default '[[say The limiter drops requests]]'");
    world.ok(&format!("run -s a {agent} why"));
    world.ok("run -s b 'a limiter for b'");
    assert_eq!(each(items(&world.json("search LIMITER")), "session_name"), ["b", "a"]);
    world.ok("search drops limiter").prints("answer").prints("The limiter drops requests");
    for query in ["'\"a AND ('", "'* NEAR/ -x:'", "''"] {
        assert_eq!(world.json(&format!("search {query}")), json!([]));
    }
}

#[test]
fn export_writes_markdown_or_json() {
    let world = World::new();
    world.ok("run -s a --approve all '[[edit f.txt old new]] [[run echo out]] [[say **done**]]'");
    let markdown = world.ok("export a").prints("# a\n").prints("## Prompt\n\n> [[edit");
    markdown.prints("\n-old\n+new\n```").prints("```\n$ echo out\nout\n```").prints("\n**done**\n");

    let export = world.json("export a");
    assert_eq!(export, world.ok("export a --format json").json());
    assert_eq!(export["turns"], world.json("show a")["turns"]);
    assert_eq!(items(&export["messages"]).last().unwrap()["text"], "**done**");
    assert_eq!(each(items(&export["interactions"]), "status"), ["answered"]);
}

#[test]
fn ls_leaves_out_only_old_sessions_that_are_at_rest() {
    let world = World::new();
    world.detach("busy", "[[hang]]");
    world.ok("run -s old hi");
    world.ok("run -s new hi");
    let names = |line| each(items(&world.json(line)), "name");
    assert_eq!(names("ls --limit 1"), ["new", "busy"]);
    assert_eq!(names("ls --all"), ["new", "old", "busy"]);
    world.ok("ls --limit 1").says("--all");
}
