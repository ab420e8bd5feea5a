//! One cancel stops a whole tree, whatever its members are doing.

use std::collections::HashSet;

use crate::harness::{World, each, items, of_type, process};

/// A prompt that leaves a detached command running, and whose agent takes a cancel as `how`.
fn busy(name: &str, how: &str) -> String {
    format!(
        "[[on-cancel {how}]] [[run setsid -w sh -c \"echo \\$\\$ > {name}.pid; exec sleep 600\"]]"
    )
}

#[test]
fn canceling_three_levels_of_sixteen_children_leaves_nothing_open_and_nothing_running() {
    let world = World::with_settings("cancel_grace = \"2s\"\nmax_children = 64");
    let delegate = |parent: &str, name: &str, how: &str| {
        world.start(&format!("delegate {parent} --detach --name {name} '{}'", busy(name, how)))
    };
    world.detach("root", &busy("root", "confirm"));
    let mut names = vec!["root".to_owned()];
    for child in 0..16_usize {
        // Four below the root, eight below those, and four at the third level.
        let parent = &names[[0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 9, 11][child]];
        let name = format!("child-{child}");
        delegate(parent, &name, ["confirm", "ignore", "error"][child % 3]).finish().exits(0);
        names.push(name);
    }
    let commands: Vec<_> = names.iter().map(|name| world.pid_in(&format!("{name}.pid"))).collect();

    let racer = |n: usize| delegate(&names[n * 2], &format!("racer-{n}"), "ignore");
    let mut racers: Vec<_> = (0..4).map(racer).collect();
    let cancel = world.start("--json cancel root");
    racers.extend((4..8).map(racer));
    assert_eq!(cancel.finish().exits(0).json()["outcome"], "canceled");
    assert!(!commands.into_iter().any(process::is_alive));
    let admitted = racers.into_iter().map(|racer| racer.finish().code == Some(0));
    let admitted = admitted.filter(|&was| was).count();

    let events = world.events();
    let stored = events.iter().position(|event| event["type"] == "cancel_requested").unwrap();
    assert_eq!(of_type(&events[stored..], "session_created"), Vec::<serde_json::Value>::new());
    let sessions = world.json("ls");
    assert_eq!(items(&sessions).len(), 17 + admitted);
    let outcomes: HashSet<_> = each(items(&sessions), "last_outcome").into_iter().collect();
    assert_eq!(outcomes, HashSet::from(["canceled".to_owned()]));
    let is_sleep =
        |pid: &u32| std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|c| c == b"sleep\n");
    assert_eq!(world.processes().into_iter().find(is_sleep), None);
}
