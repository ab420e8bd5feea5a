//! Files that are deleted, moved or damaged under a running daemon or keeper.

use std::fs;
use std::path::PathBuf;

use crate::harness::{World, eventually, process, string};

#[test]
fn a_store_that_is_deleted_while_in_use_loses_nothing() {
    let world = World::new();
    world.detach("a", "[[touch began]] [[wait go]] [[say done]]");
    world.until_touched("began");
    for (index, files) in ["downbeat.db*", "downbeat.db", "downbeat.db-wal"].iter().enumerate() {
        let daemon = world.daemon();
        world.sh(&format!("cd $DOWNBEAT_HOME; rm {files}")).exits(0);
        world.detach("a", &format!("[[say {index}]]"));
        eventually("the daemon to stop", || !process::is_alive(daemon));
        assert_eq!(world.turns("a", "id").len(), index + 2, "after rm {files}");
    }
    world.touch("go");
    world.ok("wait a");
    assert_eq!(world.turns("a", "text"), ["done", "0", "1", "2"]);
    world.ok("doctor");
}

#[test]
fn agents_work_on_when_their_home_or_a_folder_above_it_is_renamed() {
    let mut world = World::new();
    let [first, second] = ["first", "second"].map(|name| world.home.with_file_name(name));
    fs::create_dir(&first).unwrap();
    // Enough output that the keeper has to start a new file.
    world.detach("a", "[[touch began]] [[wait go]] [[flood 2M]] [[touch said]] [[wait end]]");
    world.until_touched("began");

    let daemon = world.daemon();
    fs::rename(&world.home, first.join("home")).unwrap();
    world.home = first.join("home");
    eventually("the daemon to stop", || !process::is_alive(daemon));
    world.touch("go");
    world.until_touched("said");

    world.ok("ls");
    let daemon = world.daemon();
    fs::rename(&first, &second).unwrap();
    world.home = second.join("home");
    eventually("the daemon to stop", || !process::is_alive(daemon));
    world.touch("end");
    let turn = world.json("wait a");
    assert_eq!((string(&turn["text"]).len(), turn["error"].is_null()), (2 << 20, true));
}

#[test]
fn an_agent_gets_its_tools_from_a_daemon_whose_program_was_deleted() {
    let world = World::new();
    let copy = "cp -p \"$(command -v downbeat)\" copy && ./copy ls && rm copy";
    world.sh(copy).exits(0);
    let daemon = world.daemon();
    world.ok("run '[[mcp-tools]]'").prints("delegate");
    assert_eq!(world.daemon(), daemon);
}

fn spool(world: &World) -> PathBuf {
    let mut keepers = fs::read_dir(world.home.join("keepers")).unwrap();
    keepers.next().unwrap().unwrap().path().join("1.spool")
}

/// Has an agent follow `script` while no daemon runs, until its spool holds `last`. Then flips a
/// bit in each of `words` there.
fn damage_spool(world: &World, script: &str, last: &str, words: &[&str]) {
    world.detach("a", &format!("[[say one ]] [[wait go]] {script}"));
    eventually("the first word", || world.turns("a", "text").pop().unwrap() == "one ");
    world.ok("daemon stop");
    world.touch("go");
    let text = || fs::read_to_string(spool(world)).unwrap();
    eventually("the output", || text().contains(last) && text().ends_with('\n'));
    let mut bytes = text().into_bytes();
    words.iter().for_each(|word| bytes[text().rfind(word).unwrap()] ^= 1);
    fs::write(spool(world), bytes).unwrap();
}

#[test]
fn damage_to_a_spool_is_marked_and_a_lost_end_or_question_is_made_up_for() {
    let world = World::new();
    damage_spool(&world, "[[say two ]] [[think hm]] [[say three]]", "ended", &["two", "end_turn"]);
    let turn = world.json("wait a");
    assert_eq!([&turn["outcome"], &turn["error"]["code"]], ["completed", "output_lost"]);
    assert!(string(&turn["text"]).starts_with("one [output lost]three"), "{turn}");
    world.ok("show a").prints("was lost");

    let world = World::new();
    damage_spool(&world, "[[ask make]]", "asked", &["asked"]);
    let [id] = world.questions();
    world.ok(&format!("answer {id} allow"));
    assert_eq!(world.json("wait a")["text"], "one make: yes\n");

    // Or it would read on in the file that it has open.
    world.ok("daemon stop");
    fs::remove_file(spool(&world).with_file_name(last_spool_file(&world))).unwrap();
    let turn = world.run("--json run -s a '[[say gone]]'").exits(0).events().pop().unwrap();
    assert_eq!(turn["error"]["code"], "output_lost");
    assert_eq!(world.ok("run -s a '[[say back]]'").stdout, "back\n");
}

fn last_spool_file(world: &World) -> String {
    let files = fs::read_dir(spool(world).with_file_name("")).unwrap().flatten();
    let number =
        |file: fs::DirEntry| file.file_name().to_str()?.strip_suffix(".spool")?.parse().ok();
    format!("{}.spool", files.filter_map::<u64, _>(number).max().unwrap())
}
