//! A web page from elsewhere must get nothing from the daemon's port.

use serde_json::{Value, json};

use crate::harness::World;
use crate::harness::http::{Api, Reply};

const FOREIGN: &str = "Origin: http://elsewhere.example";

#[track_caller]
fn assert_refused(reply: Reply, status: u16, request: &str) {
    assert_eq!(reply.status, status, "{request}");
    assert!(!reply.headers.contains("access-control-"), "{request}: {}", reply.headers);
    let body: Value = reply.json(status);
    assert_eq!(body.as_object().unwrap().keys().collect::<Vec<_>>(), ["error"], "{request}");
}

#[test]
fn f25_every_route_refuses_a_missing_or_wrong_token_and_a_foreign_origin() {
    let world = World::new();
    let api = Api::serve(&world);
    let turn = world.detach("a", "[[ask make]]");
    let [question] = world.questions();
    let before = world.json("show a")["turns"].take();

    let document = api.call("GET /v1/openapi.json", &[], "").json(200);
    let routes = document["paths"].as_object().unwrap();
    assert!(routes.len() > 20);
    for (route, methods) in routes.iter().filter(|(route, _)| *route != "/healthz") {
        let path =
            route.replace("{session}", "a").replace("{turn}", &turn).replace("{id}", &question);
        let body = match route.rsplit('/').next().unwrap() {
            "turns" => json!({ "prompt": "intruder" }),
            "answer" => json!({ "choice": "allow" }),
            _ => json!({}),
        };
        let methods = methods.as_object().unwrap().keys().filter(|key| *key != "parameters");
        for method in methods.map(|method| method.to_uppercase()).chain(["OPTIONS".into()]) {
            let (request, token) = (format!("{method} {path}"), api.authorization());
            let attempts: [(&[&str], _); 4] = [
                (&[], 401),
                (&["Authorization: Bearer wrong"], 401),
                (&[&token, FOREIGN], 403),
                (&[FOREIGN, "Content-Type: text/plain"], 403),
            ];
            for (headers, status) in attempts {
                assert_refused(
                    Reply::read(api.send(&request, headers, body.to_string())),
                    status,
                    &request,
                );
            }
        }
    }
    assert_eq!(Reply::read(api.send("GET /healthz", &[], "")).status, 200);
    assert_eq!((world.daemon(), world.json("show a")["turns"].take()), (api.daemon.pid(), before));
    assert_eq!((world.questions(), world.agent.prompts().len()), ([question], 1));
}

#[test]
fn f26_a_foreign_host_is_refused_even_with_the_token() {
    let world = World::new();
    let api = Api::serve(&world);
    let (request, host) = ("GET /v1/events?after=0&follow=false", "Host: elsewhere.example");
    assert_refused(api.call(request, &[host], ""), 403, request);
    assert_refused(api.call(request, &[host, FOREIGN], ""), 403, request);

    world.set_settings("allowed_hosts = [\"elsewhere.example\"]");
    assert_eq!(api.call(request, &[host, FOREIGN], "").status, 200);
}
