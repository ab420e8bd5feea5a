//! Renaming, the trash, erasing in steps, and search by the parts of words.

mod crashes;

use std::time::Duration;

use downbeat_domain::{
    Cursor, ErrorCode, MessageKind, MessageStatus, Outcome, Page, Result, Scope, SessionKey,
    TurnKey,
};

pub use self::crashes::*;
use crate::terms::{ended, id, refusal, session, spawned, turn, update, workspace, wrote};
use crate::{Fixture, TestStore};

fn say(store: &TestStore, turn: &TurnKey, name: &str, text: &str) {
    let message = update(name, MessageKind::Text).appending(text);
    store.accept(turn, wrote(turn, message.with_status(MessageStatus::Completed)));
}

/// Makes the root `name`, with one finished turn that says `text`.
fn finished(store: &TestStore, name: &str, text: &str) -> SessionKey {
    let turn = turn(name, "t");
    store.create_running(&turn);
    say(store, &turn, "answer", text);
    store.accept(&turn, ended(&turn, Outcome::Completed));
    turn.session
}

fn names(store: &TestStore) -> Vec<String> {
    let live = store.read(&(), |read, ()| read.sessions(&workspace(), &Page::oldest(9)));
    live.iter().map(|session| session.name.to_string()).collect()
}

/// The sessions of the messages that `query` finds.
fn found(store: &TestStore, query: &'static str) -> Vec<String> {
    let hits = store.read(&(), move |read, ()| read.search(&workspace(), query, 2));
    hits.iter().map(|hit| hit.session.to_string()).collect()
}

fn logged(store: &TestStore, key: &SessionKey) -> Vec<&'static str> {
    let scope = Scope::Session(key.clone());
    let page = store.read(&scope, |read, scope| read.events(scope, Cursor(0), 1000));
    page.events.iter().map(|event| event.body.name()).collect()
}

fn trash(store: &TestStore, key: &SessionKey, request: &'static str) -> Result<()> {
    store.write(key, move |tx, key| tx.trash_session(key, &id(request)))
}

fn restore(store: &TestStore, key: &SessionKey, name: Option<&'static str>) -> Result<()> {
    store
        .write(key, move |tx, key| tx.restore_session(key, name.map(id).as_ref(), &[], &id("back")))
}

/// A late repeat does not take back a later rename.
pub fn a_rename_happens_once_and_takes_no_name_in_use(fixture: &dyn Fixture) {
    let (store, key) = (TestStore::open(fixture), session("a"));
    [&key, &session("b")].into_iter().for_each(|key| store.create(key));
    let rename = |name: &'static str| {
        store.write(&key, move |tx, key| tx.rename_session(key, &id(name), &id(name)))
    };

    assert_eq!(refusal(rename("b")), ErrorCode::Conflict);
    rename("c").and(rename("d")).unwrap();
    store.without_events(|| rename("c")).unwrap();

    assert_eq!(names(&store), ["d", "b"]);
    assert_eq!(store.read(&(), |read, ()| read.resolve(&workspace(), "d")).key(), key);
    assert_eq!(logged(&store, &key), ["session_created", "session_renamed", "session_renamed"]);
}

/// Meanwhile its name is free. A child that was removed before stays in the trash.
pub fn the_trash_hides_a_tree_and_gives_it_back_whole(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    finished(&store, "older", "needle");
    let [root, early, late] = ["root", "early", "late"].map(|name| turn(name, "t"));
    store.create_running(&root);
    for child in [&early, &late] {
        store.accept(&root, spawned(&root, child, child.session.id.as_str()));
        say(&store, child, "answer", "needle");
        store.accept(child, ended(child, Outcome::Completed));
    }
    assert_eq!(refusal(trash(&store, &root.session, "rm")), ErrorCode::SubjectState);
    store.accept(&root, ended(&root, Outcome::Completed));
    let (messages, log) = (store.messages(&late.session), logged(&store, &late.session));

    trash(&store, &early.session, "first").unwrap();
    trash(&store.at(2), &root.session, "rm").unwrap();
    store.without_events(|| trash(&store, &root.session, "rm")).unwrap();

    assert_eq!(
        (names(&store), found(&store, "needle")),
        (vec!["older".into()], vec!["older".into()])
    );
    assert_eq!(logged(&store, &late.session), ["session_removed"]);
    assert_eq!(
        refusal(store.try_read(&(), |it, ()| it.resolve(&workspace(), "root"))),
        ErrorCode::NotFound
    );
    let listed = store.read(&(), |read, ()| read.trash(&workspace(), Duration::ZERO));
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.name.as_str())), ["root", "early"]);
    assert_eq!(refusal(restore(&store, &early.session, None)), ErrorCode::SubjectState);
    store
        .write(&session("older"), |tx, key| tx.rename_session(key, &id("root"), &id("r")))
        .unwrap();
    assert_eq!(refusal(restore(&store, &root.session, None)), ErrorCode::Conflict);

    restore(&store, &root.session, Some("again")).unwrap();
    store.without_events(|| restore(&store, &root.session, Some("again"))).unwrap();

    assert_eq!(names(&store), ["root", "again", "late"]);
    assert_eq!(found(&store, "needle"), ["late", "older"]);
    assert_eq!(store.messages(&late.session), messages);
    assert_eq!(logged(&store, &late.session), [log, vec!["session_restored"]].concat());

    assert_eq!(store.write(&root.session, |tx, key| tx.purge_session(key)), Ok(true));
    assert_eq!(store.read(&(), |read, ()| read.rows().deleted_sessions()), []);
}

/// No cursor is used again, and the last event says that the session is gone.
pub fn an_erasure_goes_in_steps_and_takes_nothing_else(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let kept = finished(&store, "kept", "shared words");
    let gone = finished(&store, "gone", "shared secret");
    let (head, messages) = (store.head(), store.messages(&kept));
    let erase = |key: &SessionKey| {
        store.write_rows(key, |rows, key| match rows.erase(key, 300)? {
            0 => Err(ErrorCode::LimitExceeded.because("more is left")),
            _ => Ok(()),
        })
    };
    assert_eq!(refusal(erase(&gone)), ErrorCode::LimitExceeded);
    assert_eq!(found(&store, "secret"), ["gone"], "a step that fails changes nothing");

    let mut steps = 0;
    while !logged(&store, &gone).is_empty() {
        store.write_rows(&gone, |rows, key| rows.erase(key, 300).map(drop)).unwrap();
        steps += 1;
        assert!(steps < 100, "a step got no further");
    }
    assert!(steps > 1);
    assert_eq!(store.write(&gone, |tx, key| tx.purge_session(key)), Ok(true));

    assert_eq!(store.event_names_after(head), ["session_removed"]);
    assert_eq!(store.read(&gone, |read, key| read.rows().session(key)), None);
    assert_eq!((found(&store, "shared"), found(&store, "secret")), (vec!["kept".into()], vec![]));
    assert_eq!(store.messages(&kept), messages);
}

/// A word's middle finds nothing, unless its script puts no space between words.
pub fn search_finds_the_starts_of_words_and_of_their_parts(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    finished(
        &store,
        "s",
        "Authentication: parseHTTPConfigFile(max_retries) ПрочитатьФайл ΟΔΟΣΤΡΩΜΑ",
    );
    finished(&store, "t", "ฉันชอบกินข้าวผัดมาก 设置配置文件 집에서");

    for (session, queries) in [
        ("s", &["auth", "Config", "configfile", "http parse", "retr", "файл", "ΟΔΟΣ"][..]),
        ("t", &["ข้าว", "ผัด", "กิ", "มาก", "配置", "집"]),
    ] {
        for query in queries {
            assert_eq!(found(&store, query), [session], "{query}");
        }
    }
    for query in ["thentic", "onfig", "a", "auth ข้าว", "ขาว", "auth'):*&|!\\ nothing"]
    {
        assert_eq!(found(&store, query), [""; 0], "{query}");
    }
}
