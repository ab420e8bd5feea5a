//! Transactions side by side, on one node and on several.

use std::thread;

use downbeat_conformance::block_on;
use downbeat_conformance::terms::{
    collaboration, entered, id, ms, prompt, refusal, said, session, turn, workspace,
};
use downbeat_domain::{
    Agent, CollaborationKind, Cursor, ErrorCode, NewSession, Phase, PromptContent, Scope,
    Submission, TreeLimits, Tx,
};
use downbeat_ports::Lock;
use futures_util::future::join_all;
use futures_util::{StreamExt, poll, stream};
use scratch_postgres::Database;
use tokio_postgres::{AsyncMessage, NoTls};

use crate::node::{Node, create};

fn nodes<const N: usize>(database: &Database) -> [Node; N] {
    std::array::from_fn(|n| Node::open(&database.url(), &format!("node-{n}")))
}

#[test]
#[ignore = "needs a database server"]
fn a_transaction_holds_up_no_other_tree_and_takes_its_cursor_when_it_commits() {
    let database = Database::default();
    let [a, b] = nodes(&database);

    let slow = a.hold("slow", |tx| create(tx, "slow"));
    a.create("same-node").unwrap();
    b.create("other-node").unwrap();
    slow.finish().unwrap();

    let log = b.read(|it| it.events(&Scope::Store, Cursor(0), 10)).events;
    let log: Vec<_> = log.iter().map(|it| (it.cursor.0, it.session.as_str())).collect();
    assert_eq!(log, [(1, "same-node"), (2, "other-node"), (3, "slow")]);
}

#[test]
#[ignore = "needs a database server"]
fn a_childs_transaction_waits_for_its_roots_on_another_node_and_holds_up_nothing() {
    let database = Database::default();
    let [a, b] = nodes(&database);
    let request = collaboration(CollaborationKind::Delegate, &session("root"), "task");
    let child = request.target();
    a.create("root").unwrap();
    a.write("root", move |tx| tx.collaborate(&request, TreeLimits::default()).map(drop)).unwrap();

    let root = a.hold("root", |tx| tx.submit(&session("root"), &prompt("next")).map(drop));
    let queued = |tx: &mut Tx<'_>| Ok(tx.read().rows().queue(&session("root"))?.len());
    let mut waiting = Box::pin(b.0.transact(&child, ms(1), queued));
    assert!(block_on(async { poll!(&mut waiting).is_pending() }));
    (0..8).for_each(|n| b.create(&format!("other-{n}")).unwrap());
    root.finish().unwrap();

    assert_eq!(block_on(waiting), Ok(1));
}

#[test]
#[ignore = "needs a database server"]
fn of_two_trees_that_take_one_name_the_later_gets_the_rules_own_refusal() {
    let database = Database::default();
    let [a, b] = nodes(&database);
    let named = |key: &'static str| {
        move |tx: &mut Tx<'_>| {
            let mut new = NewSession::new(session(key), Agent::named("shell"), "/");
            new.name = Some(id("review"));
            tx.create_session(&new).map(drop)
        }
    };

    let later = a.hold("later", named("later"));
    b.write("earlier", named("earlier")).unwrap();

    let error = later.finish().unwrap_err();
    assert!(error.message.contains("already a session named review"), "{error}");
    assert_eq!(a.sessions(), ["earlier"]);
}

#[test]
#[ignore = "needs a database server"]
fn a_session_that_another_tree_made_meanwhile_is_not_overwritten() {
    let database = Database::default();
    let [a, b] = nodes(&database);

    let later = a.hold("elsewhere", |tx| create(tx, "s"));
    b.create("s").unwrap();

    assert_eq!(refusal(later.finish()), ErrorCode::Conflict);
    assert_eq!(a.read(|it| it.rows().head()), Cursor(1));
}

#[test]
#[ignore = "needs a database server"]
fn writes_that_wait_together_share_a_commit_but_not_a_failure() {
    let database = Database::default();
    let [a] = nodes(&database);
    let run = |names: [&'static str; 4]| {
        let busy = a.hold("tree", |_| Ok(()));
        let mut all = join_all(names.map(|name| {
            a.0.transact(Lock::Tree(session("tree")), ms(1), move |tx| {
                create(tx, name)?;
                assert_ne!(name, "panics");
                if name == "refused" { create(tx, name) } else { Ok(()) }
            })
        }));
        assert!(block_on(async { poll!(&mut all).is_pending() }));
        busy.finish().unwrap();
        block_on(all).iter().map(Result::is_ok).collect::<Vec<_>>()
    };

    assert_eq!(run(["a", "b", "c", "d"]), [true; 4]);
    assert_eq!(database.psql("SELECT count(DISTINCT xmin::text) FROM sessions"), "1");
    assert_eq!(run(["e", "refused", "panics", "f"]), [true, false, false, true]);
    assert_eq!(a.sessions(), ["a", "b", "c", "d", "e", "f"]);
    assert_eq!(a.0.signals().head(), Cursor(6));
}

#[test]
#[ignore = "needs a database server"]
fn no_reader_finds_a_gap_and_no_update_is_lost_while_three_nodes_commit() {
    const WRITERS: usize = 12;
    const ROUNDS: usize = 25;
    let database = Database::default();
    let nodes: [Node; 3] = nodes(&database);
    nodes[0].create("shared").unwrap();
    // Follows the log to the event of the session `end`, from memory where it can.
    let follow = |node: &Node, from_memory: bool| {
        let mut seen = Cursor(0);
        loop {
            block_on(node.0.signals().logged_after(seen));
            let recent = node.0.signals().recent(&Scope::Store, seen).filter(|_| from_memory);
            let page =
                recent.unwrap_or_else(|| node.read(move |it| it.events(&Scope::Store, seen, 99)));
            for event in page.events {
                assert_eq!(event.cursor.0, seen.0 + 1);
                seen = event.cursor;
                if event.session.as_str() == "end" {
                    return;
                }
            }
        }
    };
    let write = |writer: usize| {
        let (node, name) = (&nodes[writer % 3], format!("own-{writer}"));
        let own = turn(&name, "t");
        node.create(&name).unwrap();
        for round in 0..ROUNDS {
            let (own, request) = (own.clone(), prompt(&format!("{writer}.{round}")));
            let speak = move |tx: &mut Tx<'_>| {
                tx.apply_report(&own.session, &entered(&own, Phase::Running))?;
                tx.apply_report(&own.session, &said(&own, "answer", "x")).map(drop)
            };
            node.write(&name, speak).unwrap();
            node.write("shared", move |tx| tx.submit(&session("shared"), &request).map(drop))
                .unwrap();
        }
    };

    thread::scope(|readers| {
        for node in &nodes {
            readers.spawn(|| follow(node, true));
            readers.spawn(|| follow(node, false));
        }
        let writers: Vec<_> = (0..WRITERS).map(|n| readers.spawn(move || write(n))).collect();
        let failed = writers.into_iter().filter_map(|writer| writer.join().err()).count();
        nodes[0].create("end").unwrap();
        assert_eq!(failed, 0);
    });

    let queue = nodes[1].read(|it| it.rows().queue(&session("shared")));
    assert!(queue.iter().map(|prompt| prompt.position).eq(0..(WRITERS * ROUNDS - 1) as i64));
}

#[test]
#[ignore = "needs a database server"]
fn a_commit_sends_a_notification_and_a_node_acts_on_one() {
    let database = Database::default();
    let [a] = nodes(&database);
    let (client, mut socket) = block_on(tokio_postgres::connect(&database.url(), NoTls)).unwrap();
    let mut messages = stream::poll_fn(|cx| socket.poll_message(cx));
    block_on(async {
        tokio::select! {
            listening = client.batch_execute("LISTEN downbeat") => listening.unwrap(),
            _ = messages.next() => unreachable!(),
        }
    });

    a.create("s").unwrap();
    let heard = block_on(messages.next()).unwrap().unwrap();
    assert!(matches!(heard, AsyncMessage::Notification(it) if it.payload() == "1 node-0"));

    // The log does not go so far, so looking at it would never give this.
    database.psql("NOTIFY downbeat, '7 another'");
    a.hears_of(7);
}

#[test]
#[ignore = "needs a database server"]
fn a_commit_whose_notification_is_lost_is_heard_of_all_the_same() {
    let database = Database::default();
    let [a] = nodes(&database);
    a.create("s").unwrap();

    database.psql(
        "INSERT INTO events SELECT 2, at, workspace, root, session, turn, message, body FROM events;
         UPDATE head SET cursor = 2",
    );

    a.hears_of(2);
    assert_eq!(a.0.signals().recent(&Scope::Store, Cursor(1)).unwrap().events.len(), 1);
}

#[test]
#[ignore = "needs a database server"]
fn text_that_postgresql_cannot_index_or_hold_as_it_is_can_be_stored_and_found() {
    let database = Database::default();
    let [a] = nodes(&database);
    let noise = (0..5000_u64).map(|n| format!("{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let words = noise.collect::<Vec<_>>();
    let texts = ["nul\0byte".to_owned(), words.concat(), words.join(" "), "{a,\"b\\} ';--".into()];

    for (n, text) in texts.into_iter().enumerate() {
        let key = session(&n.to_string());
        let new = NewSession::new(key.clone(), Agent::named("shell"), text.clone());
        let submission = Submission::new(id("first"), PromptContent::new(text.clone()));
        let made = a.write(&n.to_string(), move |tx| {
            tx.create_session(&new)?;
            tx.submit(&new.key, &submission).map(drop)
        });
        made.unwrap();

        a.read(move |it| {
            assert_eq!(it.rows().roots_in(&workspace(), &text)?[0].key(), key);
            assert_eq!(it.rows().search(&workspace(), &text, 1)?[0].session, key.id);
            assert_eq!(it.rows().session_ids(&workspace(), &text, 1)?, []);
            assert_eq!(it.session_view(&key)?.turns.unwrap()[0].prompt, text);
            Ok(())
        });
    }
}
