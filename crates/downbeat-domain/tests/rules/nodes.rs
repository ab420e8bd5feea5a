//! Which node has what, and who is heard from.

use std::time::Duration;

use downbeat_conformance::terms::{entered, id, spawned, turn};
use downbeat_domain::{Agent, Membership, NewSession, NodeStatus, Phase, RuntimeId, TurnKey};

use crate::store::{Store, capable, sub_agent};

const SILENCE: Duration = Duration::from_millis(100);

/// Starts the node `name`.
fn join(store: &Store, name: &str) -> Membership {
    store.must(|tx| tx.join(&id(name), "home"))
}

/// A running turn of the new session `name`, with an agent on the node of `member`.
fn work_on(store: &Store, member: &Membership, name: &str) -> (TurnKey, RuntimeId) {
    let turn = turn(name, "turn");
    let new = NewSession::new(turn.session.clone(), Agent::named("agent"), "/");
    store.must(|tx| tx.act_as(member).and_then(|()| tx.create_session(&new)));
    store.accept(&turn, entered(&turn, Phase::Running));
    let runtime = store.start_agent(&turn.session, capable());
    (turn, runtime)
}

fn status_at(store: &Store, now: i64, member: &Membership) -> NodeStatus {
    store.at(now).must(|tx| {
        tx.mark_if_silent(&member.node, SILENCE)?;
        Ok(tx.read().node(&member.node)?.status)
    })
}

#[test]
fn children_stay_on_their_parents_node_and_count_there() {
    let store = Store::new();
    let (busy, _idle) = (join(&store, "busy"), join(&store, "idle"));
    let (root, _) = work_on(&store, &busy, "main");
    store.accept(&root, spawned(&root, &sub_agent("child"), "spawn"));
    store.delegate(&root, "task");

    let views = store.ask(|read| read.node_views());
    let counts = views.iter().map(|it| (it.name.as_str(), it.agents, it.open_turns));
    assert!(counts.eq([("busy", 1, 3), ("idle", 0, 0)]), "{views:?}");
}

#[test]
fn silence_is_counted_from_the_last_heartbeat() {
    let store = Store::new();
    let member = join(&store, "node");
    store.at(1000).must(|tx| tx.heartbeat(&member));
    assert_eq!(status_at(&store, 1099, &member), NodeStatus::Up);
    assert_eq!(status_at(&store, 1100, &member), NodeStatus::Unreachable);
    store.at(1200).must(|tx| tx.heartbeat(&member));
    assert_eq!(status_at(&store, 1201, &member), NodeStatus::Up);
}

#[test]
fn a_lost_node_stays_lost_and_owes_each_agent_until_it_has_ended_it() {
    let store = Store::new();
    let member = join(&store, "node");
    let [(_, ended), (_, left)] = ["one", "two"].map(|name| work_on(&store, &member, name));
    status_at(&store, 1000, &member);
    store.must(|tx| tx.lose_node(&member.node));
    assert_eq!(status_at(&store, 2000, &member), NodeStatus::Lost);

    store.must(|tx| tx.forget_abandoned(&member.node, &ended));
    let successor = store.must(|tx| tx.join(&member.node, "another home"));
    let node = store.ask(|read| read.node(&member.node));
    assert_eq!(
        [member.abandoned_here(&node), successor.abandoned_here(&node)],
        [vec![left], vec![]]
    );
}
