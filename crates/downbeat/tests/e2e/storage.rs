//! A full disk, and a damaged store.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::process::Command;

use crate::harness::{World, eventually, streamed};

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
    let mut ballast = File::create(world.home.join("ballast")).unwrap();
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

        for line in ["run -s a refused", &format!("answer {id} deny"), "cancel b"] {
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
fn a_store_that_cannot_be_opened_is_named_and_never_overwritten() {
    let world = World::new();
    world.ok("run hi");
    world.ok("daemon stop --all");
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
}

#[test]
fn damage_inside_one_session_is_named_and_stops_no_other() {
    let world = World::new();
    world.ok("run -s hurt '[[flood 2M]]'");
    world.ok("run -s sound '[[say kept]]'");
    world.ok("daemon stop --all");
    let store = world.home.join("downbeat.db");
    let bytes = fs::read(&store).unwrap();
    let is_flood = |page: &[u8]| page[100..].iter().all(|&byte| byte == b'x');
    let page = bytes.chunks(4096).position(is_flood).unwrap();
    File::options()
        .write(true)
        .open(&store)
        .unwrap()
        .write_all_at(&[0xFF; 4096], page as u64 * 4096)
        .unwrap();

    world.run("doctor").exits(1).prints("✗ store");
    world.refused("show hurt", 1, "store_damaged");
    world.run("watch hurt --no-follow").exits(1).says("doctor");
    world.ok("run -s sound '[[count]]'").prints("count=2");
    world.ok("ls").prints("hurt");
}
