//! Being told that a question waits, or that a turn has ended.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::Value;

use crate::harness::{World, each, found};

/// The notifications in the file `told`, once there are `count`.
pub fn told(world: &World, count: usize) -> Vec<Value> {
    found("notifications", || {
        let text = std::fs::read_to_string(world.folder.join("told")).ok()?;
        let told: Vec<_> = text.lines().map_while(|line| serde_json::from_str(line).ok()).collect();
        (told.len() >= count).then_some(told)
    })
}

#[test]
fn a_command_hears_of_questions_and_ends_and_gets_agent_text_only_as_data() {
    let script = r#"cd; printf '%s\n' "$DOWNBEAT_TEXT" >> texts; cat >> told"#;
    let world = World::with_settings(&format!("notify.command = ['sh', '-c', '''{script}''']"));
    world.ok("run --session quiet --approve all '[[ask decided]]'");
    world.detach("api", "[[ask $(touch planted); `touch planted`]]");
    let [question] = world.questions();
    assert_eq!(told(&world, 2)[1]["interaction"]["id"], question);
    world.ok(&format!("answer {question} deny"));

    let told = told(&world, 3);
    assert_eq!(each(&told, "type"), ["turn_ended", "needs_answer", "turn_ended"]);
    assert_eq!(each(&told, "session_name"), ["quiet", "api", "api"]);
    let texts = std::fs::read_to_string(world.folder.join("texts")).unwrap();
    assert!(texts.contains("api needs an answer: $(touch planted)"), "{texts}");
    assert!(!world.folder.join("planted").exists());
}

#[test]
fn a_notification_that_a_crash_cut_short_is_sent_by_the_next_daemon() {
    let script = "cd; if mkdir tried; then exec sleep 600; fi; cat >> told";
    let world = World::with_settings(&format!("notify.command = ['sh', '-c', '{script}']"));
    world.ok("run --session first hello");
    world.until_touched("tried");
    world.kill_daemon();
    world.ok("run --session second hello");
    assert_eq!(each(&told(&world, 2), "session_name"), ["first", "second"]);
}

#[test]
fn a_webhook_that_hangs_holds_up_no_command() {
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", deaf.local_addr().unwrap());
    let notify =
        format!("notify = {{ webhook = '{url}', command = ['sh', '-c', 'cd; cat >> told'] }}");
    let world = World::with_settings(&notify);
    world.ok("run --session first hello");
    world.ok("run --session second hello");
    assert_eq!(each(&told(&world, 2), "session_name"), ["first", "second"]);
}

#[test]
fn a_webhook_that_fails_is_tried_again_and_its_address_stays_out_of_the_log() {
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/secret-path", receiver.local_addr().unwrap());
    let world =
        World::with_settings(&format!("notify = {{ webhook = '{url}', on = ['turn_ended'] }}"));
    world.run("run '[[error no quota]]'").exits(1);

    receiver.set_nonblocking(true).unwrap();
    let [first, second] = ["500 Broken", "204 No Content"].map(|status| {
        let (connection, _) = found("a post", || receiver.accept().ok());
        let mut request = BufReader::new(&connection);
        let head: Vec<_> =
            (&mut request).lines().map(Result::unwrap).take_while(|l| !l.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let body: Value = serde_json::from_reader(request.take(length.parse().unwrap())).unwrap();
        write!(&connection, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n").unwrap();
        body
    });
    assert_eq!((&first["outcome"], &first), (&"failed".into(), &second));
    let log = found("the failure to be logged", || {
        std::fs::read_to_string(world.home.join("daemon.log"))
            .ok()
            .filter(|log| log.contains("500"))
    });
    assert!(!log.contains("secret-path"), "{log}");
}
