//! A full disk, and a damaged store.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::process::Command;

use crate::harness::http::Api;
use crate::harness::{World, eventually, process, streamed};

const IN_NAMESPACE: &str = "DOWNBEAT_TEST_IN_NAMESPACE";

/// Runs `test` in a world whose home is a small file system of its own.
///
/// Only a mount namespace lets it have one, so the test program runs itself again inside one.
fn on_a_small_disk(test: impl FnOnce(&World)) {
    if std::env::var_os(IN_NAMESPACE).is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
        again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
        let ran = again.env(IN_NAMESPACE, "1").output().unwrap();
        let output = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        return assert!(output.contains("ok. 1 passed"), "{output}");
    }
    let world = World::new();
    world.sh("mount -t tmpfs -o size=16m,mode=700 small \"$DOWNBEAT_HOME\"").exits(0);
    world.set_settings("");
    test(&world);
    world.sh("umount --lazy \"$DOWNBEAT_HOME\"").exits(0);
}

fn fill_disk(world: &World) {
    let ballast = File::options().create(true).append(true).open(world.home.join("ballast"));
    let mut ballast = ballast.unwrap();
    let error = io::copy(&mut io::repeat(1), &mut ballast).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
}

fn make_room(world: &World) {
    fs::remove_file(world.home.join("ballast")).unwrap();
}

#[test]
#[ignore = "needs `unshare` and the right to mount a tmpfs in a user namespace"]
fn on_a_full_disk_commands_are_refused_and_work_resumes_when_there_is_room() {
    on_a_small_disk(|world| {
        let mut run =
            world.start("run -s a '[[say one ]] [[wait go]] [[stream 2000]] [[touch said]]'");
        run.until_it_prints("one");
        world.detach("b", "[[ask make]]");
        let [id] = world.questions();
        fill_disk(world);
        world.touch("go");
        world.until_touched("said");

        for line in ["run -s a refused", &format!("answer {id} deny")] {
            assert!(world.refused(line, 1, "store_unavailable").contains("full"));
        }
        assert_eq!(world.turns("a", "text"), ["one "], "what is not on disk is not shown");

        make_room(world);
        assert_eq!(run.finish().exits(0).stdout, format!("one {}\n", streamed(2000)));
        world.ok(&format!("answer {id} allow"));
        assert_eq!(world.json("wait b")["text"], "make: yes\n");
        assert_eq!((world.agent.prompts().len(), world.turns("a", "id").len()), (2, 1));
    });
}

#[test]
#[ignore = "needs `unshare` and the right to mount a tmpfs in a user namespace"]
fn a_daemon_that_dies_on_a_full_disk_loses_nothing() {
    on_a_small_disk(|world| {
        world.detach("a", "[[say one ]] [[wait go]] [[stream 2000]] [[touch said]]");
        eventually("the first word", || world.turns("a", "text") == ["one "]);
        fill_disk(world);
        world.touch("go");
        world.until_touched("said");
        world.kill_daemon();
        world.run("run -s a refused").exits(1);

        make_room(world);
        assert_eq!(world.json("wait a")["text"], format!("one {}", streamed(2000)));
        assert_eq!(world.agent.prompts().len(), 1);
    });
}

#[test]
#[ignore = "needs `unshare` and the right to mount a tmpfs in a user namespace"]
fn on_a_full_disk_every_way_to_stop_works_and_the_record_catches_up() {
    on_a_small_disk(|world| {
        let stops = [
            ("forced", "cancel forced --force"),
            ("asked", "cancel asked"),
            ("goal", "cancel goal"),
            ("closed", "close closed"),
            ("last", "daemon stop --all"),
        ];
        for (name, _) in stops {
            let goal = if name == "goal" { "--until false" } else { "" };
            let script = format!("[[touch {name}]] [[wait go]] [[stream 2000]] [[touch {name}2]]");
            world.ok(&format!("run -d -s {name} {goal} '[[on-cancel ignore]] {script} [[hang]]'"));
            world.until_touched(name);
        }
        world.detach("forced", "[[say queued]]");
        fill_disk(world);
        world.touch("go");
        stops.iter().for_each(|(name, _)| world.until_touched(&format!("{name}2")));
        world.run("doctor").exits(1).prints("✗ disk");

        for ((_, stop), agent) in stops.into_iter().zip(world.agent.agents()) {
            assert!(process::is_alive(agent), "before {stop}");
            world.ok(stop);
            assert!(!process::is_alive(agent), "after {stop}");
            fill_disk(world);
        }
        world.ok("ls").prints("forced").says("full");

        make_room(world);
        for (name, _) in stops {
            eventually(name, || world.turns(name, "outcome")[0] == "canceled");
            assert_eq!(world.turns(name, "text")[0], streamed(2000));
        }
        assert_eq!(world.json("queue ls forced")[0]["paused"], true);
        assert_eq!(world.agent.prompts().len(), stops.len());
        world.ok("doctor");
    });
}

#[test]
#[ignore = "needs `unshare` and the right to mount a tmpfs in a user namespace"]
fn on_a_full_disk_removing_a_session_makes_room() {
    on_a_small_disk(|world| {
        world.ok("run -q -s old '[[flood 3M]]'");
        world.detach(
            "runaway",
            "[[touch began]] [[wait go]] [[stream 2000]] [[touch said]] [[hang]]",
        );
        world.until_touched("began");
        world.ok("daemon stop");
        fill_disk(world);
        world.touch("go");
        world.until_touched("said");

        assert!(world.refused("run refused", 1, "store_unavailable").contains("full"));
        world.ok("rm runaway");
        world.ok("rm --purge old");
        assert_eq!(world.json("ls"), serde_json::json!([]));
        assert!(world.agent.agents().into_iter().all(|agent| !process::is_alive(agent)));
        assert_eq!(world.ok("run '[[say room]]'").stdout, "room\n");
    });
}

#[test]
fn a_store_that_cannot_be_opened_is_named_and_never_overwritten() {
    let world = World::new();
    world.ok("run hi");
    world.ok("daemon stop");
    let store = world.home.join("downbeat.db");
    let sound = fs::read(&store).unwrap();
    for damaged in [&[b'?'; 8192], &sound[..sound.len() / 2]] {
        fs::write(&store, damaged).unwrap();
        for line in ["run hi", "ls"] {
            let message = world.refused(line, 1, "store_damaged");
            assert!(message.contains("downbeat.db") && message.contains("backup"), "{message}");
        }
        world.run("doctor").exits(1).prints("✗ store");
        assert!(fs::read(&store).unwrap() == damaged);
    }
    world.ok("daemon stop --all").says("damaged");
    assert!(!process::is_alive(world.agent.agents()[0]));
}

/// Overwrites the pages of the store that `is_hit` picks.
fn damage_pages(world: &World, is_hit: impl Fn(&[u8]) -> bool) {
    let store = world.home.join("downbeat.db");
    let bytes = fs::read(&store).unwrap();
    let file = File::options().write(true).open(&store).unwrap();
    let size = usize::from(u16::from_be_bytes([bytes[16], bytes[17]]));
    let hit = (0..).step_by(size).zip(bytes.chunks(size)).filter(|(_, page)| is_hit(page));
    let count =
        hit.map(|(offset, _)| file.write_all_at(&vec![0xFF; size], offset).unwrap()).count();
    assert!(count > 0);
}

#[test]
fn a_damaged_store_is_named_and_only_read_and_its_agents_can_be_stopped() {
    let world = World::new();
    world.ok("run -q -s hurt '[[flood 200K]]'");
    world.ok("run -s sound '[[say kept]]'");
    world.ok("backup copy.db");
    world.detach("busy", "[[touch began]] [[hang]]");
    world.until_touched("began");
    world.ok("daemon stop");
    damage_pages(&world, |page| page[100..].iter().all(|&byte| byte == b'x'));
    let damaged = fs::read(world.home.join("downbeat.db")).unwrap();

    let api = Api::serve(&world);
    assert_eq!(api.call("GET /healthz", &[], "").json(500)["error"]["code"], "store_damaged");
    world.run("doctor").exits(1).prints("✗ store");
    world.run("ls").exits(1).prints("sound").says("damaged");
    world.refused("show hurt", 1, "store_damaged");
    world.run("watch hurt --no-follow").exits(1).says("doctor");
    world.ok("export sound").prints("kept");
    assert!(world.refused("run -s sound hi", 1, "store_damaged").contains("backup"));
    world.ok("cancel busy --force");
    assert!(!process::is_alive(world.agent.agents()[2]));
    world.ok("daemon stop");
    assert!(fs::read(world.home.join("downbeat.db")).unwrap() == damaged);

    world.ok("backup --restore copy.db");
    world.ok("run -s sound '[[count]]'").prints("count=2");
}

#[test]
fn a_damaged_store_never_looks_empty() {
    let world = World::new();
    world.ok("run -s a hi");
    world.ok("daemon stop --all");
    let is_turn = |page: &[u8]| page.windows(12).any(|bytes| bytes == b"\"settled_at\"");
    damage_pages(&world, is_turn);
    world.refused("ls", 1, "store_damaged");
}
