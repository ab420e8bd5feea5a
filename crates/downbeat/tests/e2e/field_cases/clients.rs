//! Clients that compete, repeat themselves or drop out.

use serde_json::{Value, json};

use crate::harness::http::Api;
use crate::harness::{World, answer_in, each, eventually, items, of_type, streamed};

#[test]
fn f04_two_clients_see_a_question_once_and_one_answer_wins() {
    let world = World::new();
    world.ok("run -s other hi");
    world.detach("a", "[[ask make]]");
    let [id] = world.questions();
    let opened = of_type(&world.events(), "interaction_opened");
    assert_eq!(each(&opened, "session"), each(&[world.json("show a")], "id"));
    assert_eq!(world.json("pending other"), json!([]));

    let mut clients = [(); 2].map(|()| world.start("attach a"));
    clients.iter_mut().for_each(|client| drop(client.until_it_says(&id)));
    let answers = ["allow", "deny"].map(|choice| world.start(&format!("answer {id} {choice}")));
    let won = match answers.map(|answer| answer.finish().code) {
        [Some(0), Some(6)] => "make: yes",
        [Some(6), Some(0)] => "make: no",
        codes => panic!("{codes:?}"),
    };
    for client in clients {
        assert_eq!(client.finish().exits(0).prints(won).stderr.matches(&id).count(), 1);
    }
    assert_eq!(world.agent.answers(), [won]);
}

#[test]
fn f05_each_answer_reaches_only_the_question_that_it_names() {
    let world = World::new();
    world.detach("a", "[[ask A & B]]");
    let [a, b] = world.questions();
    world.ok(&format!("answer {b} deny"));
    assert_eq!(world.questions(), [a.as_str()]);
    world.ok(&format!("answer {a} allow"));
    assert_eq!(world.json("wait a")["text"], "A: yes\nB: no\n");
    assert_eq!(world.agent.answers(), ["B: no", "A: yes"]);
}

#[test]
fn f18_eight_clients_at_once_on_a_fresh_home() {
    let world = World::new();
    let runs = [(); 8].map(|()| world.start("run --json '[[stream 200]]'"));
    let seen = runs.map(|run| run.finish().exits(0).events());
    let log = world.events();
    for events in seen {
        assert_eq!(answer_in(&events), streamed(200));
        let logged = log.iter().filter(|event| event["turn"] == events[0]["turn"]);
        assert!(logged.take(events.len()).eq(&events));
    }
    let daemon_log = std::fs::read_to_string(world.home.join("daemon.log")).unwrap();
    assert_eq!(daemon_log.matches(" ready ").count(), 1, "{daemon_log}");
}

#[test]
fn f22_a_stream_resumes_from_its_last_event_id_also_across_a_restart() {
    let world = World::new();
    let mut api = Api::serve(&world);
    world.detach("a", "[[stream 300 5]]");
    let mut received: Vec<Value> = Vec::new();
    let resume = |api: &Api, received: &[Value]| {
        let last = received.last().map_or(json!(0), |event| event["cursor"].clone());
        api.call("GET /v1/events", &[&format!("Last-Event-ID: {last}")], "").events()
    };
    for _ in 0..2 {
        received.extend(resume(&api, &received).take(8));
    }
    let broken = resume(&api, &received);
    world.kill_daemon();
    received.extend(broken);
    api = Api::serve(&world);
    world.ok("wait a");

    let log = world.events();
    received.extend(resume(&api, &received).take(log.len() - received.len()));
    assert_eq!(received, log);
    assert_eq!(answer_in(&received), streamed(300));
}

#[test]
fn f23_one_stream_carries_twenty_sessions_and_leaves_room_to_answer() {
    let world = World::new();
    let api = Api::serve(&world);
    let mut stream = api.call("GET /v1/events", &[], "").events();
    for number in 0..20 {
        let prompt = if number == 7 { "[[ask make]]" } else { "hi" };
        let body = json!({ "prompt": prompt, "cwd": world.folder }).to_string();
        api.call(&format!("POST /v1/sessions/s{number}/turns"), &[], &body).json(200);
    }
    let mut completed = std::collections::HashSet::new();
    while completed.len() < 20 {
        let event = stream.next().unwrap();
        if event["type"] == "interaction_opened" {
            let id = event["interaction"]["id"].as_str().unwrap();
            api.call(&format!("POST /v1/interactions/{id}/answer"), &[], r#"{"choice":"allow"}"#)
                .json(200);
        } else if event["type"] == "turn_settled" {
            assert_eq!(event["outcome"], "completed");
            completed.insert(event["session"].to_string());
        }
    }
    assert_eq!(world.agent.answers(), ["make: yes"]);
}

#[test]
fn f24_a_cancel_never_hits_the_next_turn() {
    let world = World::new();
    let api = Api::serve(&world);
    let a = world.detach("s", "[[on-cancel confirm 2000]] [[touch a]] [[hang]]");
    world.until_touched("a");
    let cancel = world.start("cancel s");
    eventually("the cancel to be stored", || {
        !of_type(&world.events(), "cancel_requested").is_empty()
    });
    // It outlasts the grace of 10 s, at whose end the first turn would have been killed.
    let b = world.detach("s", "[[touch b]] [[sleep 15000]] [[say done]]");
    let repeat = json!({ "turn": a }).to_string();
    api.call("POST /v1/sessions/s/cancel", &[], &repeat).json(200);
    cancel.finish().exits(0);
    world.until_touched("b");
    assert_eq!(world.json(&format!("cancel s --turn {a} --force"))["outcome"], "canceled");

    assert_eq!(world.json("wait s")["text"], "done");
    assert_eq!(world.turns("s", "outcome"), ["canceled", "completed"]);
    let log = world.events();
    let place =
        |kind, turn: &str| log.iter().position(|e| e["type"] == kind && e["turn"] == turn).unwrap();
    assert!(place("turn_settled", &a) < place("turn_started", &b));
    assert_eq!(world.agent.agents().len(), 1);
}

#[test]
fn f28_a_retried_prompt_is_the_same_turn_also_after_a_restart() {
    let world = World::new();
    let mut api = Api::serve(&world);
    let (request, key) = ("POST /v1/sessions/a/turns", "Idempotency-Key: k");
    let body = |prompt| json!({ "prompt": prompt, "cwd": world.folder }).to_string();
    drop(api.send(request, &[key, &api.authorization()], body("once")));
    let unread = api.send(request, &[key, &api.authorization()], body("once"));
    eventually("the prompt to be stored", || !items(&world.json("ls")).is_empty());
    drop(unread);

    let turn = api.call(request, &[key], body("once")).json(200);
    world.kill_daemon();
    api = Api::serve(&world);
    assert_eq!(api.call(request, &[key], body("once")).json(200)["id"], turn["id"]);
    assert_eq!(api.call(request, &[key], body("twice")).json(409)["error"]["code"], "conflict");
    world.ok("wait a");
    assert_eq!(world.agent.prompts(), ["once"]);
}
