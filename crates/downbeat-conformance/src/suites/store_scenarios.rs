//! Turns, messages, the log and limits: the further scenarios that need no host.

use std::collections::BTreeMap;
use std::thread;

use downbeat_domain::{
    CollaborationKind, Cursor, Disposition, ErrorCode, Event, EventBody, InteractionStatus,
    MessageKind, MessageStatus, Outcome, Page, Phase, Reader, Report, Result, Scope, SessionId,
    ToolKind, TurnKey,
};

use super::{prepared, retry_later, subject};
use crate::terms::{
    approval, asked, collaboration, ended, entered, id, refusal, said, turn, update, workspace,
    wrote,
};
use crate::{DurableFixture, Fixture, TestStore, block_on};

/// Every pair of phases is tried.
pub fn turn_transitions_follow_the_table(fixture: &dyn Fixture) {
    use Phase::{Running, Settled, Settling, Submitted, Waiting};
    let store = TestStore::open(fixture);
    let table: [(Phase, &[Phase]); 5] = [
        (Submitted, &[Running, Waiting, Settling, Settled]),
        (Running, &[Waiting, Settling, Settled]),
        (Waiting, &[Running, Settling, Settled]),
        (Settling, &[Settled]),
        (Settled, &[]),
    ];
    let report = |turn: &TurnKey, phase| match phase {
        Settled => ended(turn, Outcome::Completed),
        open => entered(turn, open),
    };
    for (from, legal) in table {
        for (to, _) in table {
            let turn = turn(&format!("{from}-{to}"), "turn-1");
            store.create(&turn.session);
            store.accept(&turn, report(&turn, from));
            let (head, moves) = (store.head(), legal.contains(&to));

            assert_eq!(store.report(&turn, report(&turn, to)), Ok(moves), "{from} to {to}");
            assert_eq!(store.turn(&turn).phase(), if moves { to } else { from }, "{from} to {to}");
            assert_eq!(store.head() > head, moves, "{from} to {to}");
        }
    }

    let done = turn("running-settled", "turn-1");
    assert_eq!(
        store.without_events(|| store.report(&done, ended(&done, Outcome::Failed))),
        Ok(false)
    );
    assert_eq!(store.turn(&done).outcome(), Some(Outcome::Completed));

    let second = turn("running-running", "turn-2");
    assert_eq!(refusal(store.report(&second, entered(&second, Running))), ErrorCode::TurnActive);
    assert_eq!(store.session(&second.session).active_turn, Some(id("turn-1")));
}

/// The fence compares the attempt as well as the owner.
pub fn old_attempt_of_same_owner_is_fenced(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let operation = prepared(&store, &subject(&store));
    let old = store.at(20).claim(&operation, "a", 30);
    let current = store.at(30).claim(&operation, "a", 60);
    assert_eq!((old.attempt, current.attempt), (1, 2));

    let store = store.at(31);
    let refusals = [
        refusal(store.renew(&old, 90)),
        refusal(store.checkpoint(&old, operation.task.clone())),
        refusal(store.release(&old, retry_later(), 40)),
        refusal(store.fail(&old, retry_later())),
        refusal(store.complete(&old, Disposition::Answered)),
    ];
    assert_eq!(refusals, [ErrorCode::LeaseLost; 5]);

    store.without_events(|| store.renew(&current, 90)).unwrap();
    assert_eq!(store.at(60).try_claim(&operation, "b", 100), Ok(None));
    assert_eq!(store.reread(&operation).lease(), Some(current));
    assert_eq!(store.at(90).claim(&operation, "b", 100).attempt, 3);
}

/// Neither refusal changes a lease, the schema or a row.
pub fn locked_or_newer_store_is_untouched(fixture: &dyn DurableFixture) {
    let store = TestStore::open(fixture);
    let operation = prepared(&store, &subject(&store));
    let lease = store.at(20).claim(&operation, "first-host", 1000);

    assert_eq!(refusal(block_on(fixture.open()).map(drop)), ErrorCode::StoreLocked);
    assert_eq!(store.reread(&operation).lease().as_ref(), Some(&lease));
    assert_eq!(store.at(30).renew(&lease, 2000), Ok(()));

    drop(store);
    block_on(fixture.add_unknown_migration());
    let before = block_on(fixture.dump());
    assert!(before.contains("first-host"), "the dump holds the rows");
    assert_eq!(refusal(block_on(fixture.open()).map(drop)), ErrorCode::StoreTooNew);
    assert_eq!(block_on(fixture.dump()), before);
}

/// Late output changes neither the turn nor its final answer.
pub fn settlement_closes_and_late_output_is_kept(fixture: &dyn Fixture) {
    let (store, turn) = (TestStore::open(fixture), turn("session-1", "turn-1"));
    store.create_running(&turn);
    store.accept(&turn, said(&turn, "answer", "Done."));
    store.accept(&turn, wrote(&turn, update("tool", MessageKind::ToolCall)));
    store.accept(&turn, asked(&turn, approval("request-1", ToolKind::Edit)));

    store.at(10).accept(&turn, ended(&turn, Outcome::Completed));
    assert_eq!(store.message(&turn.session, "answer").message.status, MessageStatus::Completed);
    assert_eq!(store.message(&turn.session, "tool").message.status, MessageStatus::Aborted);
    assert_eq!(store.interaction(&turn, "request-1").status, InteractionStatus::Superseded);
    let settled = store.turn(&turn);
    assert_eq!(settled.answer, Some(id("answer")));

    store.at(20).accept(&turn, said(&turn, "afterthought", "One more thing."));
    let late = store.message(&turn.session, "afterthought");
    assert_eq!((late.message.late, late.message.status), (true, MessageStatus::Completed));
    assert_eq!(late.text, "One more thing.");
    assert_eq!(store.turn(&turn), settled);
    assert_eq!(store.message(&turn.session, "answer").text, "Done.");
}

/// The ten-thousandth append costs about as much as the first.
pub fn streaming_cost_follows_the_chunk(fixture: &dyn DurableFixture) {
    let (store, turn) = (TestStore::open(fixture), turn("session-1", "turn-1"));
    store.create_running(&turn);
    let chunk = |n| if n % 7 == 0 { " \n\t       ".to_owned() } else { format!("{n:>9},") };
    let chunks: Vec<String> = (0..10_000).map(chunk).collect();
    let reports: Vec<Report> = chunks.iter().map(|chunk| said(&turn, "answer", chunk)).collect();
    let cost_of = |reports: &[Report]| {
        block_on(fixture.start_meter());
        reports.iter().for_each(|report| store.accept(&turn, report.clone()));
        block_on(fixture.stop_meter())
    };

    let first = cost_of(&reports[..1000]);
    // The appends in between are not measured, so they can share a commit.
    let between = (turn.session.clone(), reports[1000..9000].to_vec());
    let append_all = store.write(&between, |tx, (session, reports)| {
        reports.iter().try_for_each(|report| tx.apply_report(session, report).map(drop))
    });
    append_all.unwrap();
    let last = cost_of(&reports[9000..]);

    assert!(store.message(&turn.session, "answer").text == chunks.concat());
    assert!(first >= 10_000, "the meter saw only {first} bytes");
    assert!(last <= 2 * first, "the first appends wrote {first} bytes, and the last {last}");
}

/// A snapshot and the events after it give the current state, under eight writers.
pub fn log_resumes_without_gaps(fixture: &dyn Fixture) {
    const WRITERS: usize = 8;
    let store = TestStore::open(fixture);
    let write = |writer| {
        let turn = turn(&format!("writer-{writer}"), "turn-1");
        store.create_running(&turn);
        (0..40).for_each(|n| store.accept(&turn, said(&turn, "answer", &format!("{n} "))));
        store.accept(&turn, ended(&turn, Outcome::Completed));
    };
    write(WRITERS);

    let (start, seen, rebuilt) = thread::scope(|scope| {
        (0..WRITERS).for_each(|writer| drop(scope.spawn(move || write(writer))));
        let (mut replica, start) = store.read(&(), |read, ()| snapshot(read));
        let (mut seen, mut cursor) = (Vec::new(), start);
        while replica.values().filter(|(_, is_over)| *is_over).count() <= WRITERS {
            block_on(store.store().signals().logged_after(cursor));
            // Each round is a new connection. It takes a page of some size, from either source.
            let size = usize::try_from(cursor.0.wrapping_mul(2_654_435_761) % 9).unwrap();
            let live = store.store().signals().recent(&Scope::Store, cursor).filter(|_| size == 0);
            let page = live.unwrap_or_else(|| {
                store.read(&cursor, move |read, after| read.events(&Scope::Store, *after, size))
            });
            page.events.iter().for_each(|event| replay(&mut replica, event));
            seen.extend(page.events);
            cursor = page.cursor;
        }
        (start, seen, replica)
    });

    assert!(seen.is_sorted_by(|earlier, later| earlier.cursor < later.cursor));
    assert_eq!(seen, store.events_after(start));
    assert_eq!(rebuilt, store.read(&(), |read, ()| snapshot(read)).0);
}

/// A refusal stores nothing, and a settled child makes room.
pub fn collaboration_limits_hold(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let request = |from: &_, task: &str| collaboration(CollaborationKind::Delegate, from, task);
    let assert_refused = |from: &_| {
        let refused = request(from, "one too many");
        let result = store.without_events(|| store.collaborate(refused.clone()));
        assert_eq!(refusal(result), ErrorCode::LimitExceeded);
        assert_eq!(store.read(&refused.target(), |read, key| read.rows().session(key)), None);
    };

    let deep = turn("deep", "turn-1");
    store.create_running(&deep);
    let deepest = (1..=4).fold(deep.session, |parent, _| {
        store.collaborate(request(&parent, "go down")).unwrap().target_key()
    });
    assert_eq!(store.session(&deepest).depth(), 4);
    assert_refused(&deepest);

    let wide = turn("wide", "turn-1");
    store.create_running(&wide);
    let delegate = |n| store.collaborate(request(&wide.session, &format!("task {n}"))).unwrap();
    let children: Vec<_> = (1..=16).filter_map(|n| delegate(n).target_turn_key()).collect();
    assert_refused(&wide.session);
    assert_refused(&children[1].session);
    store.accept(&children[0], ended(&children[0], Outcome::Completed));
    store.collaborate(request(&wide.session, "one too many")).unwrap();
}

/// For each session, its answer so far and whether its turn is over.
type Replica = BTreeMap<SessionId, (String, bool)>;

fn snapshot(read: Reader<'_>) -> Result<(Replica, Cursor)> {
    let mut replica = Replica::new();
    for session in read.rows().sessions(&workspace(), &Page::oldest(100))? {
        let view = read.session_view(&session.key())?;
        let text = view.turns.iter().flatten().map(|turn| turn.text.as_str()).collect();
        replica.insert(view.id, (text, view.last_outcome.is_some()));
    }
    Ok((replica, read.rows().head()?))
}

fn replay(replica: &mut Replica, event: &Event) {
    let (text, is_over) = replica.entry(event.session.clone()).or_default();
    match &event.body {
        EventBody::Text(chunk) => text.push_str(&chunk.text),
        EventBody::TurnSettled(_) => *is_over = true,
        _ => {}
    }
}
