//! Lookups and lists of records.

use downbeat_domain::{
    Agent, AgentInfo, Attachment, CollaborationKind, Encoding, NewSession, Outcome, Page, Phase,
    PromptState, RuntimeState, Scope, SessionKey, ToolKind, TurnKey,
};

use super::{ids, in_other_workspace};
use crate::suites::{prepare_answer, retry_later};
use crate::terms::{
    allow, approval, asked, collaboration, ended, entered, id, ms, prompt, question, session,
    spawned, turn, workspace,
};
use crate::{Fixture, TestStore};

/// A prefix is plain text, whatever the database's wildcards and collation are.
pub fn sessions_are_found_by_key_name_and_prefix(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    ["ab2", "aB3", "ab1", "a%", "a_", "é1", "b"].iter().for_each(|id| store.create(&session(id)));
    store.create(&in_other_workspace("ab0"));
    let mut new = NewSession::new(session("c"), Agent::named("codex"), "/src/ü");
    new.name = Some(id("Répété"));
    let named = store.write(&new, |tx, new| tx.create_session(new)).unwrap();

    let by_key = |key| store.read(&key, |read, key| read.rows().session(key));
    assert_eq!(
        (by_key(session("c")), by_key(in_other_workspace("c"))),
        (Some(named.clone()), None)
    );
    let by_name = |space, name| {
        store.read(&(id(space), id(name)), |read, (space, name)| {
            read.rows().session_named(space, name)
        })
    };
    assert_eq!(by_name("ws-1", "Répété"), Some(named));
    assert_eq!((by_name("ws-2", "Répété"), by_name("ws-1", "répété")), (None, None));

    let starting = |prefix: &'static str, limit| {
        let found =
            store.read(&workspace(), move |read, ws| read.rows().session_ids(ws, prefix, limit));
        ids(&found, |id| id)
    };
    assert_eq!(starting("a", 10), ["a%", "aB3", "a_", "ab1", "ab2"]);
    assert_eq!(starting("ab", 10), ["ab1", "ab2"]);
    assert_eq!(starting("ab", 1), ["ab1"]);
    assert_eq!(
        [starting("a%", 10), starting("a_", 10), starting("é", 10)],
        [["a%"], ["a_"], ["é1"]]
    );
    assert!(starting("z", 10).is_empty());
}

/// A row that is written again keeps its place.
pub fn sessions_are_paged_in_the_order_first_written(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    for (name, at) in [("c", 30), ("a", 10), ("b", 20)] {
        store.at(at).create(&session(name));
        store.create(&in_other_workspace(name));
    }
    let mut first = store.session(&session("c"));
    first.closed = true;
    store.write_rows(&first, |rows, first| rows.put_session(first)).unwrap();

    assert_eq!(store.session(&session("c")), first);
    assert_pages(["c", "a", "b"], |page| {
        let found = store.read(&page, |read, page| read.rows().sessions(&workspace(), page));
        ids(&found, |session| &session.id)
    });
}

/// Children, other folders and other workspaces do not count.
pub fn latest_root_is_the_last_updated_then_the_newer(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let latest = |cwd: &'static str| {
        let found =
            store.read(&workspace(), move |read, ws| Ok(read.continued(ws, cwd, &id("new")).ok()));
        found.map(|session| session.id)
    };
    let (older, newer) = (turn("z-older", "turn-1"), session("a-newer"));
    store.at(10).create(&older.session);
    store.at(10).create(&newer);
    assert_eq!(latest("/project"), Some(newer.id));

    store.at(20).accept(&older, entered(&older, Phase::Running));
    store.at(30).accept(&older, spawned(&older, &turn("child", "turn-1"), "spawn"));
    store.at(40).create(&in_other_workspace("other"));
    assert_eq!(latest("/project"), Some(older.session.id));
    assert_eq!(latest("/project/src"), None);
}

/// A held turn is open, and a settled child is still a child.
pub fn children_and_open_turns_follow_the_tree(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let [root, z, done, a, leaf] = ["root", "z", "done", "a", "leaf"].map(|name| turn(name, "t"));
    let twin = in_other_workspace("root").turn(&id("t"));
    store.create_running(&root);
    for (parent, child) in [(&root, &z), (&root, &done), (&root, &a), (&z, &leaf)] {
        store.accept(&root, spawned(parent, child, "spawn"));
    }
    store.create_running(&twin);
    store.accept(&twin, spawned(&twin, &in_other_workspace("stranger").turn(&id("t")), "spawn"));
    store.accept(&root, ended(&done, Outcome::Completed));
    store.accept(&root, ended(&z, Outcome::Completed));

    let children = store.read(&root.session, |read, key| read.rows().children(key));
    assert_eq!(ids(&children, |child| &child.id), ["z", "done", "a"]);
    let open_below = |parent: &TurnKey| {
        ids(&store.read(parent, |read, key| read.rows().open_children(key)), |turn| &turn.session)
    };
    assert_eq!(open_below(&root), ["z", "a"]);
    assert!(open_below(&turn("root", "another")).is_empty());
    let open = store.read(&(), |read, ()| read.rows().open_turns());
    assert_eq!(ids(&open, |turn| &turn.session), ["root", "z", "a", "leaf", "root", "stranger"]);
}

/// Equal ids in other sessions play no part.
pub fn turns_are_paged_within_their_session(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    for key in [session("other"), in_other_workspace("s"), session("s")] {
        store.create(&key);
        for name in ["c", "a", "b"] {
            let turn = key.turn(&id(name));
            store.accept(&turn, ended(&turn, Outcome::Completed));
        }
    }
    let mut first = store.turn(&turn("s", "c"));
    first.planned = true;
    store.write_rows(&first, |rows, first| rows.put_turn(first)).unwrap();

    assert_eq!(store.turn(&turn("s", "c")), first);
    assert!(!store.turn(&turn("other", "c")).planned);
    assert_eq!(store.read(&turn("s", "d"), |read, key| read.rows().turn(key)), None);
    assert_pages(["c", "a", "b"], |page| {
        ids(&store.read(&page, |read, page| read.rows().turns(&session("s"), page)), |turn| {
            &turn.id
        })
    });
}

/// Paused prompts are in the queue; started and removed ones are not.
pub fn queue_holds_waiting_prompts_by_position(fixture: &dyn Fixture) {
    let (store, key) = (TestStore::open(fixture), session("s"));
    store.create(&key);
    let mut first = prompt("started");
    first.content.text = "a\0b\r\n日本語 🎉".to_owned();
    let file =
        Attachment::new("/é.png".into(), "image/png".into(), Encoding::Base64, "AA==".into());
    first.content.attachments.push(file);
    let started = store.submit(&key, first.clone()).unwrap();
    let [_, mut paused, mut removed, mut jumper] = ["queued", "paused", "removed", "jumper"]
        .map(|text| store.submit(&key, prompt(text)).unwrap());
    (paused.state, removed.state, jumper.position) =
        (PromptState::Paused, PromptState::Removed, -7);
    let changed = [paused, removed.clone(), jumper];
    store
        .write_rows(&changed, |rows, all| all.iter().try_for_each(|p| rows.put_prompt(p)))
        .unwrap();

    let queue = |key| store.read(&key, |read, key| read.rows().queue(key));
    assert_eq!(ids(&queue(key), |prompt| &prompt.request), ["jumper", "queued", "paused"]);
    assert_eq!(queue(in_other_workspace("s")), []);
    assert_eq!(store.read(&removed.key(), |read, key| read.rows().prompt(key)), Some(removed));
    let content = |key| store.read(&key, |read, key| read.rows().prompt_content(key));
    assert_eq!((content(started.key()), content(turn("s", "none"))), (Some(first.content), None));

    let waiting = queue(session("s")).remove(1).key();
    let edited = store.write(&waiting, |tx, key| {
        tx.edit_queued(&key.session, key.id.as_str(), "edited", &id("edit"))?;
        tx.read().prompt_content(key)
    });
    assert_eq!(edited.unwrap().text, "edited");
    assert_eq!(content(waiting).unwrap().text, "edited", "a second write replaces the first");
}

/// An answered interaction stays in its turn's list, in its place.
pub fn interactions_are_listed_by_turn_and_scope(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turns = four_scopes(&store);
    let root = &turns[1];
    store.accept(root, asked(root, approval("z", ToolKind::Edit)));
    turns.iter().for_each(|turn| store.accept(turn, asked(turn, question("a"))));
    let answered = store.answer(root, "z", allow(), None).unwrap().interaction;

    assert_eq!(store.interaction(root, "z"), answered);
    assert_eq!(store.read(&id("none"), |read, id| read.rows().interaction(id)), None);
    assert_eq!(ids(&store.interactions(root), |found| &found.asked.request), ["z", "a"]);
    assert_scopes(&turns, |scope| {
        let pending = store.read(&scope, |read, scope| read.rows().pending_interactions(scope));
        pending.iter().map(|found| found.turn_key()).collect()
    });
}

/// Open operations are oldest first, even if the clock went back.
pub fn operations_are_listed_by_subject_scope_and_age(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turns = four_scopes(&store);
    let root = &turns[1];
    turns.iter().for_each(|turn| store.accept(turn, asked(turn, question("a"))));
    store.accept(root, asked(root, question("b")));
    for (request, name) in [("a", "failed"), ("b", "other-request")] {
        let operation = prepare_answer(&store, root, request, name);
        store.fail(&store.claim(&operation, "worker", 10), retry_later()).unwrap();
    }
    let [_, first, ..] = [(3, "x", 30), (0, "z", 10), (1, "y", 10), (2, "x", 20)]
        .map(|(index, name, at)| prepare_answer(&store.at(at), &turns[index], "a", name));
    store.at(40).claim(&first, "worker", 50);

    assert_scopes(&turns, |scope| {
        let open = store.read(&scope, |read, scope| read.rows().open_operations(scope));
        open.into_iter().map(|operation| operation.subject.turn).collect()
    });
    let by_id = |space, name| {
        store.read(&(id(space), id(name)), |read, (space, id)| read.rows().operation(space, id))
    };
    assert_eq!(by_id("ws-2", "x").unwrap().subject.turn, turns[3]);
    assert_eq!(by_id("ws-2", "y"), None);
    let subject = by_id("ws-1", "y").unwrap().subject;
    let tried = store.read(&subject, |read, subject| read.rows().operations_on(subject));
    assert_eq!(ids(&tried, |operation| &operation.id), ["failed", "y"]);
    assert_eq!((tried[0].attempt, tried[1].created_at), (1, ms(10)));
}

/// Deleting a runtime that is not there is no error.
pub fn runtimes_are_listed_replaced_and_deleted(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let started = [session("c"), in_other_workspace("a"), session("b")].map(|key| {
        store.create(&key);
        store.start_agent(&key, AgentInfo::default())
    });
    let all = || store.read(&(), |read, ()| read.rows().runtimes());
    let mut expected = all();
    assert_eq!(ids(&expected, |runtime| &runtime.id), ids(&started, |id| id));

    (expected[0].state, expected[0].applied) = (RuntimeState::Retiring, 1 << 40);
    store.write_rows(&expected[0], |rows, first| rows.put_runtime(first)).unwrap();
    for _ in 0..2 {
        store.write_rows(&started[1], |rows, id| rows.delete_runtime(id)).unwrap();
    }
    expected.remove(1);
    assert_eq!(all(), expected);
    let by_id = |id| store.read(id, |read, id| read.rows().runtime(id));
    assert_eq!((by_id(&started[0]), by_id(&started[1])), (Some(expected.remove(0)), None));
}

/// A collaboration outlives its source, and can still be written.
pub fn collaborations_are_found_by_target_and_debt(fixture: &dyn Fixture) {
    let (store, source) = (TestStore::open(fixture), session("source"));
    store.create(&source);
    let mut made = ["c", "paid", "a"].map(|task| {
        store.collaborate(collaboration(CollaborationKind::Fork, &source, task)).unwrap()
    });
    for index in [2, 0] {
        made[index].owed = true;
        store.write_rows(&made[index], |rows, made| rows.put_collaboration(made)).unwrap();
    }

    let owed = |key: &SessionKey| store.read(key, |read, key| read.rows().owed_collaborations(key));
    assert_eq!(owed(&source), [made[0].clone(), made[2].clone()]);
    assert_eq!(owed(&in_other_workspace("source")), []);
    assert_eq!(store.read(&source, |read, key| read.rows().collaboration(key)), None);

    store.write_rows(&source, |rows, source| rows.delete_session(source)).unwrap();
    assert_eq!(store.collaboration(&made[1].target_key()), made[1]);
    made[1].answer = Some("a\0b".to_owned());
    store.write_rows(&made[1], |rows, made| rows.put_collaboration(made)).unwrap();
    assert_eq!(store.collaboration(&made[1].target_key()), made[1]);
}

/// Checks every way of paging through a list that holds `first`, `second` and `third`.
#[track_caller]
pub(super) fn assert_pages<Id: std::str::FromStr<Err: std::fmt::Debug>>(
    [first, second, third]: [&str; 3],
    page: impl Fn(Page<Id>) -> Vec<String>,
) {
    assert_eq!(page(Page::oldest(usize::MAX)), [first, second, third]);
    assert_eq!(page(Page::oldest(2)), [first, second]);
    assert_eq!(page(Page::newest(2)), [third, second]);
    assert_eq!(page(Page::oldest(1).beyond(Some(id(first)))), [second]);
    assert_eq!(page(Page::newest(9).beyond(Some(id(third)))), [second, first]);
    assert!(page(Page::oldest(0)).is_empty());
    assert!(page(Page::oldest(9).beyond(Some(id(third)))).is_empty());
    assert!(page(Page::oldest(9).beyond(Some(id("missing")))).is_empty());
    assert!(page(Page::newest(9).beyond(Some(id("missing")))).is_empty());
}

/// Running turns of a child, its root, another root, and a root of another workspace.
pub(super) fn four_scopes(store: &TestStore) -> [TurnKey; 4] {
    let turns = [
        turn("child", "t"),
        turn("root", "t"),
        turn("other", "t"),
        in_other_workspace("root").turn(&id("t")),
    ];
    turns[1..].iter().for_each(|root| store.create_running(root));
    store.accept(&turns[1], spawned(&turns[1], &turns[0], "spawn"));
    turns
}

/// Checks a list that holds one row for each of the [`four_scopes`], in their order.
#[track_caller]
pub(super) fn assert_scopes(turns: &[TurnKey; 4], list: impl Fn(Scope) -> Vec<TurnKey>) {
    assert_eq!(list(Scope::Session(session("child"))), turns[..1]);
    assert_eq!(list(Scope::Session(session("root"))), turns[1..2]);
    assert_eq!(list(Scope::Tree(session("root"))), turns[..2]);
    assert_eq!(list(Scope::Workspace(workspace())), turns[..3]);
    assert_eq!(list(Scope::Store), turns[..]);
}
